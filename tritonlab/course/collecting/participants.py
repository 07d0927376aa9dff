"""Which row of Moodle's worksheet is each student's, for grades and feedback on their way back."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from tritonlab.course.collecting.lms_names import Sender
from tritonlab.course.collecting.matching import match_senders
from tritonlab.course.collecting.worksheet import Worksheet, kept_worksheet, read_worksheet
from tritonlab.course.records.books import Books
from tritonlab.course.records.history import History
from tritonlab.layout import CourseError


@dataclass
class Participants:
    sheet: Worksheet
    #: As it was when the work was collected.
    kept: Worksheet
    #: Groups hand in. A number in the zip is then a group's, and no participant's.
    is_by_group: bool = False
    #: By student.
    numbers: dict[str, str] = field(default_factory=dict)
    #: Why a student who has a row cannot be given it.
    doubts: dict[str, str] = field(default_factory=dict)


def _rows_by_student(books: Books, sheet: Worksheet, senders: dict[str, str]) -> dict[str, list[str]]:
    """By `collect`'s rules. `senders` has the student whom the instructor named for a number."""
    given = {number: [student] for number, student in senders.items()}
    given |= {number: [row.student] for number, row in sheet.rows.items() if row.student}
    everyone = [Sender("Moodle", number, row.name) for number, row in sheet.rows.items()]
    matches = match_senders(everyone, books.gradebook.students, given, replace(sheet, groups={}))
    numbers = defaultdict(list)
    for sender, (student,) in matches.students.items():
        numbers[student].append(sender.key)
    return numbers


def participants(books: Books, lesson: str, path: Path | None) -> Participants:
    """From the worksheet at `path`, or else from the one that came with the work, if any."""
    roster = books.gradebook.students
    kept = kept_worksheet(books.course, lesson, roster)
    found = Participants(sheet := read_worksheet(path, roster) if path else kept, kept)
    if not sheet.rows:
        return found
    histories = {one.id: History(books.folder(lesson, one.id)) for one in roster}
    senders = {
        student: Sender("Moodle", address.key, address.name)
        for student, history in histories.items()
        if (address := history.address) and address.lms == "Moodle"
    }
    found.is_by_group = any(
        row.cells.get("Group") for row in [*sheet.rows.values(), *kept.rows.values()]
    ) or any(histories[student].group and not sheet.row_of(sender) for student, sender in senders.items())
    sent = {
        name: one.key for name, one in senders.items() if not (found.is_by_group or histories[name].group)
    }
    # Moodle numbers the participants of each assignment anew.
    if (known := {*kept.rows, *sent.values()}) and not known & sheet.rows.keys():
        raise CourseError(
            f"The worksheet has none of the participants whose {lesson} was collected. Is it another assignment's?"
        )
    named = {number: student for student, number in sent.items() if not histories[student].guessed_from}
    for student, numbers in _rows_by_student(books, sheet, named).items():
        number = sent.get(student) or histories[student].guessed_from
        if number in numbers:
            found.numbers[student] = number
        elif len(numbers) > 1:
            found.doubts[student] = "the worksheet has more than one row for them"
        else:
            found.numbers[student] = numbers[0]
    for student, history in histories.items():
        if (guess := history.guessed_from) in sheet.rows and found.numbers.get(student) != guess:
            found.numbers.pop(student, None)
            found.doubts[student] = (
                "the work was matched by name, and the worksheet disagrees. Collect with it"
            )
    return found

"""A lesson's feedback as the zip that Canvas or Moodle takes. Both go by the numbers in each file's name."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import Path

import nbformat
from nbformat import v4

from tritonlab.course.archives import require_place, zipped
from tritonlab.course.collecting.lms_names import Sender
from tritonlab.course.collecting.participants import participants
from tritonlab.course.digests import students_files
from tritonlab.course.lock import sole_writer
from tritonlab.course.records.books import Books
from tritonlab.course.records.dropped import dropped
from tritonlab.course.records.history import Address, History
from tritonlab.course.records.inferred_basis import read_graded
from tritonlab.course.records.standing import Standing, standings
from tritonlab.course.reports.feedback import render_page
from tritonlab.files import write_whole
from tritonlab.layout import CourseError
from tritonlab.units import count

_UPLOAD = {
    "Canvas": "Upload it with Re-Upload Submissions, on the assignment's page.",
    "Moodle": "Upload it with the grading action Upload feedback files in a zip.",
}
_COLLECT = "If it did come from there, collect the same zip again, which changes no grade."


def _as_notebook(page: str) -> str:
    """The page is a saved output, so nothing has to be run."""
    shown = "".join(part[0] for part in re.finditer(r"<(style|main)\b.*?</\1>", page, re.DOTALL))
    output = v4.new_output(
        "display_data", {"text/html": f'<div class="tex2jax_ignore mathjax_ignore">{shown}</div>'}
    )
    advice = (
        "**This is your feedback.** It has the name of the file that you handed in, so do not save it over that. "
        "For colours and pictures in JupyterLab, choose *Trust Notebook* in the command palette."
    )
    cells = [
        v4.new_markdown_cell(advice),
        v4.new_code_cell("# Running this cell clears it.", outputs=[output]),
    ]
    kernel = {"name": "python3", "display_name": "Python 3"}  # Or JupyterLab first asks for one.
    return str(nbformat.writes(v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})))


def _member(address: Address, student: str, lesson: str, page: str) -> tuple[str, str | bytes]:
    """Its name and content. Both LMSs split the name at underscores, and must not find a number in the id."""
    reader, file = "for-" + re.sub(r"[^A-Za-z0-9]", "-", student), f"feedback-{lesson}.html"
    if address.lms == "Moodle":
        return f"{reader}_{address.key}_assignsubmission_file_{file}", page
    # Canvas shows it under the name of the student's own upload, so it has to open as that kind of file.
    stem = f"{reader if address.name else 'anon'}_{address.key}_{address.upload}_feedback"
    if address.file.lower().endswith(".zip"):
        return f"{stem}.zip", zipped({file: page})
    return f"{stem}.ipynb", _as_notebook(page)


def _inferred_address(history: History, canvas_id: str | None) -> Address | None:
    """For a record with only Canvas's upload number. Canvas ignores a file unless that upload is that user's."""
    upload, user = history.upload_without_address, history.guessed_from or canvas_id
    files = students_files(history.current) if upload else []
    if user and len(files) == 1 and not history.group:
        return Address("Canvas", user, user, upload, files[0].name)
    return None


class _Post:
    """Who would get a file that is sent for each student."""

    def __init__(self, books: Books, lesson: str, students: Collection[str], worksheet: Path | None) -> None:
        canvas_ids = {one.id: one.lms_user_id for one in books.gradebook.students}
        histories = {name: History(books.folder(lesson, name)) for name in students}
        found = participants(books, lesson, worksheet)
        own_rows = {} if found.is_by_group else found.numbers
        self.doubts = found.doubts
        self.addresses: dict[str, Address] = {}
        mates: dict[str, set[str]] = {}
        for name, history in histories.items():
            if not history.current.is_dir():
                continue
            address = history.address or _inferred_address(history, canvas_ids.get(name))
            is_from_canvas = address and address.lms == "Canvas"
            if name in own_rows and not is_from_canvas:
                self.addresses[name], mates[name] = Address("Moodle", own_rows[name], name), {name}
            elif address and (is_from_canvas or found.is_by_group or address.key not in found.sheet.rows):
                has_own_copy = not is_from_canvas and found.sheet.group_of(
                    Sender("Moodle", address.key, address.name)
                )
                self.addresses[name] = address
                mates[name] = {name} if has_own_copy else {name, *history.group} & histories.keys()
        # In a group assignment, Canvas gives each member what is sent for any, even if it grades them one by one.
        sharing: dict[object, set[str]] = defaultdict(set)
        for name, address in self.addresses.items():
            sharing[address.lms, address.upload or address.key] |= mates[name]
        self.readers = {
            name: sorted(sharing[one.lms, one.upload or one.key]) for name, one in self.addresses.items()
        }


def _choose_lms(addresses: Collection[Address], wanted: str | None, lesson: str) -> str:
    used = Counter(address.lms for address in addresses)
    if not used or (wanted and wanted not in used):
        raise CourseError(
            f"No {lesson} is on record as coming from {wanted or 'Canvas or Moodle'}. {_COLLECT} "
            f"For the exchange, run `nbgrader release_feedback {lesson}`."
        )
    if not wanted and len(used) > 1:
        raise CourseError(f"{lesson} was collected from both Canvas and Moodle. Choose one with --format.")
    return wanted or next(iter(used))


def _page(books: Books, row: Standing, reader: str) -> str | None:
    """None unless the work has been graded as it is now."""
    graded = None if row.lapse or not row.has_files else read_graded(books, row.assignment, row.student_id)
    return render_page(graded, row, reader) if graded else None


def write_feedback_zip(
    books: Books,
    lesson: str,
    to: Path | None,
    lms: str | None,
    worksheet: Path | None,
    students: Collection[str],
) -> list[str]:
    """Each page is written anew, in `feedback/` too. Returns what the instructor should know."""
    if to:
        require_place(to, "a zip of feedback", r"(for-[\w-]+|anon_\d+_\d+)_feedback[.-].*")
    with sole_writer(books.course):
        rows = standings(books, lesson)
        for student in students:
            books.require_student(student, lesson)
            if student in dropped(books.gradebook):
                raise CourseError(f"{student} has been dropped. `tritonlab drop --undo` takes them back.")
            if student not in rows or rows[student].status == "missing":
                raise CourseError(f"{student} has handed in nothing for {lesson}.")
        if all(row.status == "missing" for row in rows.values()):
            raise CourseError(f"Nothing has been collected for {lesson}. Run `tritonlab collect {lesson}`.")
        post = _Post(books, lesson, rows, worksheet)
        lms = _choose_lms(post.addresses.values(), lms, lesson)
        files, sent, notes, ungraded = dict[str, str | bytes](), set[str](), list[str](), list[str]()
        for student in sorted(set(students)) or [
            name for name, row in rows.items() if row.status != "missing"
        ]:
            if (page := _page(books, rows[student], student)) is None:
                ungraded.append(student)
                continue
            write_whole(path := books.feedback_page(lesson, student), page)
            if student in post.doubts:
                notes.append(f"{student} is left out, because {post.doubts[student]}.")
            elif (address := post.addresses.get(student)) is None or address.lms != lms:
                notes.append(f"{student} has no {lms} submission on record. Send them {path}")
            elif lms == "Canvas" and not address.file.lower().endswith((".ipynb", ".zip")):
                notes.append(
                    f"{student} is left out, since Canvas would call it {address.file}. Send them {path}"
                )
            elif student not in sent:
                readers = post.readers[student]
                pages = {_page(books, rows[one], "your group") for one in readers} if readers[1:] else {page}
                if len(pages) == 1 and (page := pages.pop()):
                    files.update([_member(address, student, lesson, page)])
                    sent.update(readers)
                else:
                    why = f"their group's pages differ, and {lms} shows a file to every member"
                    notes.append(f"{student} is left out, since {why}. Send them {path}")
    if ungraded:
        notes.append(f"Left out until `tritonlab grade {lesson}` has run: {', '.join(ungraded)}.")
    if not files:
        raise CourseError("\n".join(["There is no feedback to upload, so no zip was written.", *notes]))
    if unfinished := [student for student in sorted(sent) if not rows[student].is_final]:
        notes.append(f"Their pages have no final score yet: {', '.join(unfinished)}.")
    to = (
        to or books.course.root / "reports" / f"{lesson}-feedback-{lms.lower()}{'-part' * bool(students)}.zip"
    )
    write_whole(to, zipped(files))
    return [f"Wrote {to}, with feedback for {count(len(sent), 'student')}. {_UPLOAD[lms]}", *notes]

"""A lesson's written answers as they stand, and the key that ties a spreadsheet's row to one."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from nbformat import NotebookNode
from nbgrader.utils import is_solution

from tritonlab.answers.rebuild import gist
from tritonlab.course.digests import digest
from tritonlab.course.records.books import Books
from tritonlab.course.records.history import History
from tritonlab.course.records.inferred_basis import read_graded
from tritonlab.course.records.intake import Intake, as_typed
from tritonlab.course.records.marks import Mark
from tritonlab.course.records.standing import Standing, standings
from tritonlab.course.records.tables import tidy
from tritonlab.course.records.workbooks import writable

#: Excel's cells hold 32,767 characters, and some count twice.
_LONGEST = 16_000
_KEY = re.compile("k" + "-([0-9a-f]{10})" * 5)


def _short(*parts: object) -> str:
    return digest(*parts)[:10]


def fitted(text: str) -> str:
    """To a spreadsheet's cell."""
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}\n… It goes on, in the formgrader."


def state_of(value: float | str | None) -> str:
    """A digest of a mark or a comment, which stays the same on the way through a spreadsheet."""
    if isinstance(value, str):
        return _short(tidy(writable(fitted(value))).split() or None)
    return _short(None if value is None else round(float(value), 6))


class Key(NamedTuple):
    """Digests of what a row was written from."""

    #: Of the lesson, the student and the cell.
    place: str
    answer: str
    points: str
    mark: str
    comment: str

    def __str__(self) -> str:
        return "-".join(["k", *self])  # With a letter first, no spreadsheet takes it for a number.


def read_key(cell: str) -> Key | None:
    return Key(*found.groups()) if (found := _KEY.fullmatch(cell)) else None


@dataclass
class Answer:
    row: Standing
    mark: Mark
    text: str = ""
    #: Empty unless the work has been read and graded as it is now.
    digest: str = ""
    #: This one, and those of the student's group that have the same text, mark and comment.
    group: list["Answer"] = field(default_factory=list, repr=False, compare=False)

    @property
    def student(self) -> str:
        return self.row.student_id

    @property
    def key(self) -> Key:
        place, mark = _short(self.row.assignment, self.student, self.mark.name), self.mark
        return Key(place, _short(self.digest), *map(state_of, (mark.points, mark.manual, mark.comment)))


def _answer(row: Standing, mark: Mark, graded: NotebookNode | None) -> Answer:
    cells = graded.cells if graded and not Intake.of(graded).problem else []
    cell = next((one for one in cells if one.metadata.get("nbgrader", {}).get("grade_id") == mark.name), None)
    if cell is None or row.entry.basis is None:
        return Answer(row, mark)
    scored = row.entry.basis.answers.get(mark.name)
    if not is_solution(cell):
        return Answer(row, mark, "This is a task. Read the notebook in the formgrader.", scored or "")
    # A `grade` that was killed can leave the notebook of an earlier answer.
    if scored not in (None, shown := digest(gist(cell.source))):
        return Answer(row, mark)
    return Answer(row, mark, "" if mark.automatic == 0 else as_typed(cell), shown)


def written_answers(books: Books, lesson: str) -> list[Answer]:
    """By student, dropped ones too, for each cell that a person grades."""
    answers, alike = [], dict[object, list[Answer]]()
    for student, row in standings(books, lesson, with_dropped=True).items():
        graded = None if row.lapse else read_graded(books, lesson, student)
        is_shared = row.entry.basis and row.entry.basis.answers
        team = tuple(History(books.folder(lesson, student)).group if is_shared else ()) or student
        for mark in (mark for mark in row.marks.values() if mark.is_written):
            answers.append(answer := _answer(row, mark, graded))
            answer.group = alike.setdefault((team, mark.name, answer.key[1:]), [])
            answer.group.append(answer)
    return answers

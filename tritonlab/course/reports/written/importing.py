"""Takes the marks and comments from marking sheets into the gradebook: every row, or none."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tritonlab.course.lock import sole_writer
from tritonlab.course.records.books import Books, read_record
from tritonlab.course.records.deadlines import NONE, untimed_work
from tritonlab.course.records.marks import points_text
from tritonlab.course.records.roster import could_be
from tritonlab.course.records.standing import standings
from tritonlab.course.records.tables import letters, number_in, read_table, refuse_rows
from tritonlab.course.reports.written.answers import Answer, Key, fitted, read_key, state_of, written_answers
from tritonlab.files import write_whole
from tritonlab.layout import Course, CourseError
from tritonlab.units import count

_FORMAT = 1
#: The sheet's columns. The key is last, so that sorting only some of them parts it from the id.
WIDTHS = {
    "student_id": 16, "answer": 70, "rubric": 55, "mark": 9, "out_of": 10, "comment": 40, "note": 25,
    "question": 80, "sample_answer": 80, "cell": 20, "key": 20,
}  # fmt: skip
_NEEDED = ("student_id", "mark", "key")
_FORMULA_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A|Err:\d+")
Value = float | str | None
#: By a row's key and then by column, the state of what was imported from it.
Taken = dict[str, dict[str, str]]


class _WrongRowError(Exception):
    pass


class Imports:
    """What each file last gave. It tells a marker's second thoughts from somebody else's mark."""

    def __init__(self, course: Course, lesson: str) -> None:
        self._file = course.private / "marks" / f"{lesson}.json"
        self._sheets = read_record(self._file, _FORMAT, "Deleting it loses no mark.").get("sheets", {})

    def of(self, path: Path) -> Taken:
        return dict(self._sheets.get(str(path.resolve()), {}))

    def keep(self, sheets: Mapping[Path, Taken]) -> None:
        self._sheets |= {str(path.resolve()): taken for path, taken in sheets.items()}
        write_whole(self._file, json.dumps({"format": _FORMAT, "sheets": self._sheets}), private=True)


@dataclass
class _Row:
    path: Path
    line: int
    cells: dict[str, str]

    def entries(self) -> dict[str, Value]:
        """A blank cell changes nothing, so that markers can share out the rows."""
        entries: dict[str, Value] = {}
        if mark := self.cells["mark"]:
            entries["mark"] = number_in(mark)
            if entries["mark"] is None and mark.lower() != NONE:
                raise _WrongRowError(f"the mark {mark[:40]!r} is not a number of points, such as 0 or 1.5")
        if comment := self.cells["comment"]:
            if _FORMULA_ERROR.fullmatch(comment):
                raise _WrongRowError(f"the spreadsheet took the comment for a formula, and gave {comment}")
            entries["comment"] = None if comment.lower() == NONE else comment
        return entries


def _read(path: Path, notes: list[str], encoding: str | None = None) -> list[_Row]:
    expected = "student_id, mark and key, as a sheet from `tritonlab marks` does"
    table = read_table(path, WIDTHS, expected, encoding=encoding)
    if lacking := [title for title in _NEEDED if not table.has_heading(title)]:
        raise CourseError(
            f"{path} has no column {lacking[0]!r}. Use the sheet that `tritonlab marks` writes."
        )
    if not table.rows:
        raise CourseError(f"{path} has a header but no answers.")
    notes += table.notes + [f"{path} has no column 'comment'."] * (not table.has_heading("comment"))
    columns = {title: table.cells(title) for title in (*_NEEDED, "comment", "answer")}
    added = [index for index, title in enumerate(table.header) if letters(title) not in map(letters, WIDTHS)]
    columns["added"] = {line: "".join(row[index] for index in added) for line, row in table.rows.items()}
    return [_Row(path, line, {title: cells[line] for title, cells in columns.items()}) for line in table.rows]


def has_unimported_marks(path: Path, answers: list[Answer], imports: Imports) -> bool:
    """Also if a marker has filled in a column of their own, or the file is no marking sheet at all."""
    keys, taken = {answer.key.place: answer.key for answer in answers}, imports.of(path)
    try:
        for row in _read(path, []):
            if row.cells["added"]:
                return True
            key = read_key(row.cells["key"])
            for column, value in row.entries().items():
                known = [getattr(one, column) for one in (key, key and keys.get(key.place)) if one]
                if state_of(value) not in (*known, taken.get(str(key), {}).get(column)):
                    return True
    except (CourseError, _WrongRowError):
        return True
    return False


def _shown(value: Value) -> str:
    return points_text(value) if isinstance(value, float | int) else repr(value[:60]) if value else NONE


class _Import:
    def __init__(self, lesson: str, answers: list[Answer], imports: Imports, force: bool) -> None:
        self.lesson, self.imports, self.force = lesson, imports, force
        self.answers = {answer.key.place: answer for answer in answers}
        self.texts = {letters(fitted(answer.text)) for answer in answers} - {""}
        #: By the place of a group's first answer, and then by column.
        self.changes: dict[str, dict[str, Value]] = {}
        self.taken: dict[Path, Taken] = {}
        self._given: dict[tuple[str, str], tuple[Value, _Row]] = {}

    def _answer_of(self, row: _Row, key: Key) -> Answer:
        if (answer := self.answers.get(key.place)) is None:
            raise _WrongRowError(
                f"the key is that of no answer to {self.lesson}. Is this another lesson's sheet?"
            )
        mixed = "Were only some of the columns sorted?"
        if not could_be(row.cells["student_id"], answer.student):
            raise _WrongRowError(f"the key is that of {answer.student}. {mixed}")
        text = letters(row.cells["answer"])
        if key.answer == answer.key.answer and text in self.texts and text != letters(fitted(answer.text)):
            raise _WrongRowError(f"the answer is another student's. {mixed}")
        return answer

    def _require_same(self, answer: Answer, key: Key) -> None:
        again = "Clear the row's mark and comment, and mark it on a new sheet"
        if not answer.digest:
            why = f", because {answer.row.lapse}" * bool(answer.row.lapse)
            raise _WrongRowError(f"the work is not graded{why}. Run `tritonlab grade {self.lesson}` first")
        if key.answer != answer.key.answer:
            raise _WrongRowError(f"the answer has changed since the sheet was written. {again}")
        if key.points != answer.key.points:
            raise _WrongRowError(f"the points have changed since the sheet was written. {again}")

    def _require_agreement(self, row: _Row, answer: Answer, column: str, value: Value) -> None:
        if isinstance(value, float) and value > answer.mark.points:
            raise _WrongRowError(f"the mark {value:g} is more than the {answer.mark.points:g} points")
        other, first = self._given.setdefault((answer.group[0].key.place, column), (value, row))
        if state_of(other) != state_of(value):
            raise _WrongRowError(
                f"the {column} is {_shown(value)}, and {_shown(other)} in {first.path}, line {first.line}. Clear one"
            )

    def _is_change(self, answer: Answer, column: str, value: Value, written: str, imported: str) -> bool:
        """`written` is the cell's state when the sheet was written, and `imported` that at its last import."""
        state, now = state_of(value), getattr(answer.key, column)
        if state == now or self.force or now == written:
            return state != now
        if state == imported:
            return False
        # A cell that is back as it was written may be another marker's copy, under the same name.
        if now == imported and (state != written or value is None):
            return True
        theirs = answer.mark.manual if column == "mark" else answer.mark.comment
        raise _WrongRowError(
            f"the {column} is {_shown(value)}, but it was set to {_shown(theirs)} after the sheet was written. "
            "Clear the cell to keep that, or pass --force"
        )

    def add(self, row: _Row) -> None:
        if not (entries := row.entries()):
            return
        if (key := read_key(row.cells["key"])) is None:
            raise _WrongRowError("the key is missing or altered. Delete the row, and mark it on a new sheet")
        answer, before = self._answer_of(row, key), self.imports.of(row.path)
        taken = self.taken.setdefault(row.path, dict(before))
        # Excel's plain CSV has a question mark or two for each character that its code page lacks.
        spoilt = answer.mark.comment.encode("cp1252", "replace").decode("cp1252")
        typed, kept = (state_of(re.sub(r"\?+", "?", text)) for text in (row.cells["comment"], spoilt))
        if spoilt != answer.mark.comment and typed == kept:
            del entries["comment"]
        for column, value in entries.items():
            written = getattr(key, column)
            imported = before.get(str(key), {}).get(column, written)
            if state_of(value) == written == imported:
                continue
            self._require_same(answer, key)
            self._require_agreement(row, answer, column, value)
            if self._is_change(answer, column, value, written, imported):
                self.changes.setdefault(answer.group[0].key.place, {})[column] = value
            taken[str(key)] = taken.get(str(key), {}) | {column: state_of(value)}


def _save(books: Books, answer: Answer, changes: Mapping[str, Value]) -> None:
    """A group shares what any member has, so a change goes to those who have something of their own."""
    lesson, cell = answer.row.assignment, answer.mark.name

    def holders(part: str) -> list[Answer]:
        return [one for one in answer.group if getattr(one.row.entry.by_hand[cell], part) not in (None, "")]

    def comment(one: Answer, text: Value) -> None:
        books.gradebook.find_comment(cell, lesson, lesson, one.student).manual_comment = text

    for one in (holders("score") or [answer]) if "mark" in changes else []:
        grade = books.gradebook.find_grade(cell, lesson, lesson, one.student)
        # What was given for an earlier answer would count again once this one is marked.
        if one.row.entry.has_outdated_mark(cell):
            grade.extra_credit = None
        if one.row.entry.has_outdated_comment(cell):
            comment(one, None)
        grade.manual_score = changes["mark"]
        grade.needs_manual_grade = grade.manual_score is None and grade.auto_score is None
    for one in (holders("comment") or [answer]) if "comment" in changes else []:
        comment(one, changes["comment"])


def import_marks(
    books: Books, lesson: str, paths: Sequence[Path], *, force: bool = False, encoding: str | None = None
) -> list[str]:
    """Returns what the instructor should know."""
    notes, problems = list[str](), list[str]()
    rows = [row for path in paths for row in _read(path, notes, encoding)]
    with sole_writer(books.course):
        marks = _Import(lesson, written_answers(books, lesson), Imports(books.course, lesson), force)
        for row in rows:
            try:
                marks.add(row)
            except _WrongRowError as error:
                who = f" ({row.cells['student_id'][:40]})" * bool(row.cells["student_id"])
                problems.append(f"{row.path}, line {row.line}{who}: {error}")
        refuse_rows("No marks were imported", problems)
        for place, changes in marks.changes.items():
            _save(books, answer := marks.answers[place], changes)
            before = {"mark": answer.mark.manual, "comment": answer.mark.comment or None}
            notes += [
                f"{answer.student}: the {column} was {_shown(before[column])}, and is now {_shown(value)}."
                for column, value in changes.items()
                if before[column] is not None
            ]
        books.gradebook.db.commit()
        marks.imports.keep(marks.taken)
    counts = [
        count(sum(column in one for one in marks.changes.values()), column) for column in ("mark", "comment")
    ]
    everyone = list(standings(books, lesson).values())
    waiting = sum(
        row.score is not None and any(mark.awaits_a_person for mark in row.marks.values()) for row in everyone
    )
    notes.insert(
        0, f"Imported {' and '.join(counts)}. Still awaiting a manual grade: {count(waiting, 'student')}."
    )
    notes += untimed_work(everyone)
    return notes + [f"`tritonlab grade {lesson}` brings the pages in feedback/ up to date."] * bool(
        marks.changes
    )

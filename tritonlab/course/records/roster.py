"""Imports a class list into the gradebook: every row, or none."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from nbgrader.api import Gradebook, Student
from nbgrader.auth import Authenticator

from tritonlab.course.records import canvas
from tritonlab.course.records.books import open_books
from tritonlab.course.records.dropped import dropped
from tritonlab.course.records.tables import Table, read_table, refuse_rows
from tritonlab.layout import Course, CourseError

EMAIL = ("email", "email address", "mail", "student email")
#: In order of preference.
IDS = ("id", "student id", "username", "login", "login id", "netid", "user id", "id number", "student number")
_CANVAS_IDS = ("SIS Login ID", "SIS User ID", "ID")
_FULL_NAME = ("full name", "name", "student name", "student")
_FIELDS = {
    "first_name": ("first name", "given name", "forename", "first"),
    "last_name": ("last name", "surname", "family name", "last"),
    "email": EMAIL,
    "lms_user_id": ("lms user id", "canvas id", "canvas user id"),
}
_HEADINGS = [name for names in (IDS, _CANVAS_IDS, _FULL_NAME, *_FIELDS.values()) for name in names]
#: What a spreadsheet makes of an id that it takes for a number or a date, and its error values.
_REFORMATTED = re.compile(
    r"\d([.,]\d+)?E\+\d+|\d+[.,]0+|\d{1,3}([,. '’]\d{3})+|\d{4}-[01]\d-[0-3]\d|#[A-Z/0]+[!?]?", re.IGNORECASE
)
_LONGEST = 128


@dataclass
class Entry:
    line: int
    id: str
    #: The gradebook's fields that this row fills.
    details: dict[str, str]


@dataclass
class RosterChange:
    id_column: str
    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    #: In the class but not in the file. They stay.
    absent: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def id_fault(student: str) -> str | None:
    """Why an id cannot name a student's folder."""
    if not student:
        return "is empty"
    if bad := next((c for c in student if c in '/\\:*?"<>|' or not c.isprintable()), None):
        return f"holds {bad!r}"
    if student[0] in ". " or student[-1] in ". ":
        return "starts or ends with a dot or a space"
    return f"is longer than {_LONGEST} bytes" if len(student.encode()) > _LONGEST else None


def _split_name(name: str) -> dict[str, str]:
    last, comma, first = name.partition(",")
    if not comma:
        first, _, last = name.rpartition(" ")
    return {"first_name": first.strip(), "last_name": last.strip()}


def _drop_rows_that_are_no_student(table: Table, ids: int) -> None:
    for line, row in list(table.rows.items()):
        filled = [cell for cell in row if cell]
        comment = filled[0].startswith(("# ", "```")) and len(filled) == 1
        total = re.fullmatch(r"(grand )?totals?:?", filled[0], re.IGNORECASE) and not any(
            c.isalpha() for c in "".join(filled[1:])
        )
        sentence = len(table.header) > 1 and filled == [row[ids]] and " " in row[ids]
        if comment or total or sentence:
            table.notes.append(f"Skipped line {line}, which is not a student: {filled[0]!r}.")
            del table.rows[line]


def _id_column(table: Table, wanted: str | None) -> int:
    preferred = _CANVAS_IDS if canvas.is_gradebook(table) else (*IDS, *EMAIL)
    column = table.column(wanted) if wanted else table.column(*preferred)
    if column is None:
        which = f"no filled column {wanted!r}" if wanted else "no column of student ids"
        raise CourseError(
            f"{table.path} has {which}. Choose one with --id-column from: {', '.join(filter(None, table.header))}."
        )
    return column


def _entries(table: Table, ids: int) -> Iterator[Entry]:
    columns = {name: table.column(*titles) for name, titles in _FIELDS.items()}
    if canvas.is_gradebook(table):
        columns["lms_user_id"] = table.column("ID")
    full_name = table.column(*_FULL_NAME)
    if full_name is not None and (columns["first_name"] is None) != (columns["last_name"] is None):
        # Beside "Surname", a column called "Name" is the other half.
        columns["first_name" if columns["first_name"] is None else "last_name"], full_name = full_name, None
    for line, row in table.rows.items():
        details = _split_name(row[full_name]) if full_name is not None else {}
        details |= {
            name: row[column] for name, column in columns.items() if column is not None and row[column]
        }
        yield Entry(
            line, row[ids], {name: " ".join(value.split()) for name, value in details.items() if value}
        )


def _alike(student: str) -> str:
    """Ids that a spreadsheet, or a disk that ignores case, would confuse."""
    return student.lstrip("0") if student.isdecimal() else student.casefold()


def could_be(cell: str, student: str) -> bool:
    """Whether a cell holds this id, or what a spreadsheet may have made of it."""
    return _alike(cell) == _alike(student) or bool(_REFORMATTED.fullmatch(cell))


def _row_problem(entry: Entry, id_title: str) -> str | None:
    if not entry.id:
        return f"{id_title!r} is empty. Fill it in, delete the row, or choose another column with --id-column"
    if fault := id_fault(entry.id):
        return f"the id {entry.id[:60]!r} {fault}, so it cannot name a folder. Change it"
    for value in (entry.id, entry.details.get("lms_user_id", "")):
        if _REFORMATTED.fullmatch(value):
            return f"a spreadsheet has reformatted the id {value!r}. Format that column as text and enter it again"
    if "@" not in entry.details.get("email", "@"):
        return f"{entry.details['email']!r} is not an email address. Correct it, or check for shifted cells"
    if long := next((name for name, value in entry.details.items() if len(value) > _LONGEST), None):
        return f"{long} is longer than {_LONGEST} characters. Shorten it"
    return None


def _clashes(entries: list[Entry], students: list[Student]) -> Iterator[tuple[int, str]]:
    known = {student.id for student in students}
    known_alike = {_alike(student): student for student in known - {entry.id for entry in entries}}
    owners = {student.lms_user_id: student.id for student in students if student.lms_user_id}
    for entry in entries:
        if entry.id in known and "lms_user_id" in entry.details:
            owners = {number: owner for number, owner in owners.items() if owner != entry.id}
    seen: dict[str, Entry] = {}
    for entry in entries:
        first = seen.setdefault(entry.id.casefold(), entry)
        twin, number = known_alike.get(_alike(entry.id)), entry.details.get("lms_user_id")
        if (first.id, first.details) != (entry.id, entry.details):
            yield (
                entry.line,
                f"{entry.id!r} repeats {first.id!r} on line {first.line}. Keep one, or change an id",
            )
        elif twin and entry.id not in known:
            yield entry.line, f"{entry.id!r} is {twin!r} in the gradebook. Write it the same way, as text"
        elif number and (owner := owners.setdefault(number, entry.id)) != entry.id:
            yield entry.line, f"the LMS id {number} belongs to {owner!r}. Correct it, or check --id-column"


def _refuse(table: Table, problems: dict[int, str]) -> None:
    lines = [f"line {line}: {problems[line]}" for line in sorted(problems)]
    refuse_rows(f"Nobody was imported from {table.path}", lines)


def _save(gradebook: Gradebook, entries: list[Entry], change: RosterChange) -> None:
    students = {student.id: student for student in gradebook.students}
    for entry in {entry.id: entry for entry in entries}.values():
        student = students.pop(entry.id, None)
        if student is None:
            gradebook.db.add(Student(id=entry.id, **entry.details))
            change.added.append(entry.id)
        elif any(getattr(student, name) != value for name, value in entry.details.items()):
            for name, value in entry.details.items():
                setattr(student, name, value)
            change.updated.append(entry.id)
        else:
            change.unchanged.append(entry.id)
    change.absent = sorted(students)
    gradebook.db.commit()


def import_roster(
    course: Course,
    path: Path,
    *,
    id_column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> RosterChange:
    headings = [*_HEADINGS, id_column] if id_column else _HEADINGS
    expected = "its columns, such as id,first_name,last_name,email. Add one, or name the ids' column with --id-column"
    table = read_table(path, headings, expected, encoding=encoding, sheet=sheet)
    points = canvas.take_non_students(table) if canvas.is_gradebook(table) else None
    if not table.rows:
        raise CourseError(f"{path} has a header but no students.")
    ids = _id_column(table, id_column)
    _drop_rows_that_are_no_student(table, ids)
    entries = list(_entries(table, ids))
    _refuse(table, {e.line: problem for e in entries if (problem := _row_problem(e, table.header[ids]))})
    change = RosterChange(table.header[ids], notes=table.notes)
    if not any(entry.details.keys() & {"first_name", "last_name"} for entry in entries):
        change.notes.append("No names were found. Their headings are first_name and last_name, or name.")
    with open_books(course) as books:
        _refuse(table, dict(_clashes(entries, books.gradebook.students)))
        if points is not None:
            canvas.remember(course, table, points)
        _save(books.gradebook, entries, change)
        # On a hub, this is what lets them see the course.
        authenticator = Authenticator(config=books.directory.config)
        gone, listed = dropped(books.gradebook), {entry.id for entry in entries}
        for student in dict.fromkeys(entry.id for entry in entries if entry.id not in gone):
            authenticator.add_student_to_course(student, books.directory.course_id)
    change.absent = [student for student in change.absent if student not in gone]
    if back := sorted(gone & listed):
        change.notes.append(
            f"In this file, and still dropped: {', '.join(back)}. `tritonlab drop --undo STUDENT` takes one back."
        )
    change.notes += [
        f"`nbgrader autograde` skips an id with brackets: grade {student} with `tritonlab grade`."
        for student in change.added
        if "[" in student
    ]
    return change

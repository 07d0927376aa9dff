"""What an LMS's zip lacks: who each sender is and when they sent, from Moodle's worksheet, and who is in a group."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nbgrader.api import Student

from tritonlab.course.collecting.lms_names import Sender
from tritonlab.course.records.books import read_record
from tritonlab.course.records.roster import EMAIL, IDS
from tritonlab.course.records.tables import Table, letters, read_table
from tritonlab.files import write_whole
from tritonlab.layout import Course, CourseError

_FORMAT = 1
_TIME = "Last modified (submission)"
#: The columns that are of use, in Moodle's order. Others, such as Online text, hold whatever students typed.
COLUMNS = (
    "Identifier", "Full name", "Username", "ID number", "Email address", "Status", "Group", "Grade",
    "Maximum grade", "Scale", "Grade can be changed", _TIME, "Last modified (grade)", "Feedback comments",
)  # fmt: skip
_GROUP = ("group", "group name", "groups", "team")
_EXTENSION = re.compile(r"Extension granted until:\s*(.*?\d:\d\d(?:\s?[AP]M)?)", re.IGNORECASE)


@dataclass
class Participant:
    """A row of the worksheet."""

    student: str | None = None
    name: str = ""
    #: Their address or id, whether or not the roster has it.
    identity: str = ""
    time: str = ""
    status: str = ""
    #: By heading, for those of `COLUMNS` that the worksheet has.
    cells: dict[str, str] = field(default_factory=dict)

    @property
    def is_draft(self) -> bool | None:
        return self.status.startswith(("Draft", "Reopened", "No submission")) if self.status else None

    @property
    def extension(self) -> str:
        found = _EXTENSION.search(self.status)
        return found[1] if found else ""


@dataclass
class Worksheet:
    #: By participant number.
    rows: dict[str, Participant] = field(default_factory=dict)
    by_student: dict[str, Participant] = field(default_factory=dict)
    #: Each group's members, by its name.
    groups: dict[str, list[str]] = field(default_factory=dict)
    #: By student: with whom they handed in the version that is in place.
    earlier_groups: dict[str, list[str]] = field(default_factory=dict)
    table: Table | None = None

    def row_of(self, sender: Sender) -> Participant | None:
        """A group's number can be that of a participant too, so the name has to agree."""
        row = self.rows.get(sender.key) if sender.source == "Moodle" else None
        if row is None or not row.name or sender.is_called("Participant"):
            return row
        words = list(map(letters, row.name.split()))
        return row if any(all(word in reading for word in words) for reading in sender.readings) else None

    def group_of(self, sender: Sender) -> list[str]:
        """Older versions of Moodle give a copy of a group's work for each member, as GROUP-NAME."""
        group = row.cells.get("Group", "") if (row := self.row_of(sender)) else ""
        is_copy = group and any(name.startswith(letters(group)) for name in sender.readings)
        return self.groups.get(group, []) if is_copy else []

    def row_for(self, student: str, sender: Sender) -> Participant:
        return self.by_student.get(student) or self.row_of(sender) or Participant()


def _identify(table: Table, roster: Sequence[Student]) -> dict[int, Participant]:
    """By line, with a student where the row's ids and address lead to exactly one."""
    known, by_lms_id = defaultdict(set), {student.lms_user_id: student.id for student in roster}
    for student in roster:
        for key in filter(None, [student.id, student.email]):
            known[key.casefold()].add(student.id)
    columns, lms_ids = [table.cells(title) for title in (*EMAIL, *IDS)], table.cells("canvas user id")
    rows = {}
    for line in table.rows:
        keys = [column[line] for column in columns if column[line]]
        found = set().union(*(known[key.casefold()] for key in keys))
        found = {by_lms_id[lms_ids[line]]} if lms_ids[line] in by_lms_id else found
        rows[line] = Participant(found.pop() if len(found) == 1 else None, identity=keys[0] if keys else "")
    return rows


def _groups(table: Table, rows: dict[int, Participant]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    # Moodle's list of participants has all of a student's groups in one cell.
    has_several = table.column(*_GROUP) == table.column("groups")
    for line, names in table.cells(*_GROUP).items():
        for name in names.split(", ") if has_several else [names]:
            if name and (student := rows[line].student):
                groups[name].append(student)
    return dict(groups)


def read_groups(path: Path, roster: Sequence[Student]) -> dict[str, list[str]]:
    expected = "a group column and the students' ids"
    table = read_table(path, [*_GROUP, *IDS, *EMAIL], expected)
    if not (groups := _groups(table, _identify(table, roster))):
        raise CourseError(f"{path} puts nobody on the roster in a group. It needs {expected} or addresses.")
    return groups


def _by_heading(table: Table, titles: Sequence[str]) -> dict[int, dict[str, str]]:
    columns = {title: table.cells(title) for title in titles if table.has_heading(title)}
    return {line: {title: cells[line] for title, cells in columns.items()} for line in table.rows}


def _worksheet(table: Table, roster: Sequence[Student]) -> Worksheet:
    rows, students = _identify(table, roster), {student.id: student for student in roster}
    sheet = Worksheet(groups=_groups(table, rows), table=table)
    for line, cells in _by_heading(table, COLUMNS).items():
        if not (number := re.search(r"\d+$", cells["Identifier"])):
            raise CourseError(
                f"{table.path}, line {line}: {cells['Identifier']!r} should be like 'Participant 123'."
            )
        row, time = rows[line], cells.get(_TIME, "")
        row.cells, row.name, row.status = cells, cells.get("Full name", ""), cells.get("Status", "")
        row.time = time * bool(time.strip("-"))
        sheet.rows[number[0]] = row
        if row.student:
            row.name = row.name or students[row.student].last_name or ""
            sheet.by_student[row.student] = row
    return sheet


def read_worksheet(path: Path, roster: Sequence[Student]) -> Worksheet:
    expected = "Identifier, as Moodle's grading worksheet does in English"
    table = read_table(path, ["Identifier", _TIME], expected)
    if table.column("Identifier") is None:
        raise CourseError(f"{path} has no filled column {expected}.")
    return _worksheet(table, roster)


def _kept(course: Course, lesson: str) -> tuple[Path, list[dict[str, str]]]:
    path = course.private / "moodle" / f"{lesson}.json"
    return path, read_record(path, _FORMAT, "Delete it, and pass --worksheet.").get("rows", [])


def keep_worksheet(course: Course, lesson: str, table: Table) -> None:
    """For the way back. Earlier rows of other people stay, since Moodle may give one section at a time."""

    def marks_of(row: dict[str, str]) -> set[str]:
        return {row.get(title, "") for title in ("Identifier", *IDS, *EMAIL)} - {""}

    path, earlier = _kept(course, lesson)
    rows = list(_by_heading(table, [*COLUMNS, *IDS, *EMAIL]).values())
    present = set().union(*map(marks_of, rows))
    rows += [row for row in earlier if not marks_of(row) & present]
    write_whole(path, json.dumps({"format": _FORMAT, "rows": rows}, indent=1), private=True)


def kept_worksheet(course: Course, lesson: str, roster: Sequence[Student]) -> Worksheet:
    """With no rows if the lesson was collected without one."""
    path, rows = _kept(course, lesson)
    header = list(dict.fromkeys(title for row in rows for title in row))
    cells = {line: [row.get(title, "") for title in header] for line, row in enumerate(rows)}
    return _worksheet(Table(path, header, cells), roster)

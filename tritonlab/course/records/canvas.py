"""Canvas's gradebook CSV: how to read its export, and what to keep from it for the way back."""

import json
import re
from pathlib import Path
from typing import Any

from tritonlab.course.records.books import read_record
from tritonlab.course.records.tables import Table, letters
from tritonlab.files import write_whole
from tritonlab.layout import Course

_FORMAT = 1
#: The letters of the name under which instructors try their course out.
TEST_STUDENT = ("studenttest", "teststudent")
IDENTITY = ["Student", "ID", "SIS User ID", "SIS Login ID", "Section"]
_ASSIGNMENT = re.compile(r"(.*) \(\d+\)")


def is_gradebook(table: Table) -> bool:
    titles = set(map(letters, table.header))
    named = "student" in titles or {"lastname", "firstname"} <= titles
    typical = "sisloginid" in titles or "sisuserid" in titles
    points = any(letters(row[0]) == "pointspossible" for row in table.rows.values())
    return named and "id" in titles and (typical or points)


def take_non_students(table: Table) -> dict[str, str]:
    """Removes Canvas's extra rows and its Test Student. Returns each assignment column's points."""
    points = {title: "" for title in table.header if _ASSIGNMENT.fullmatch(title)}
    for line, row in list(table.rows.items()):
        cells = {letters(title): cell for title, cell in zip(table.header, row, strict=True)}
        name = letters(cells.get("student") or cells.get("lastname", "") + cells.get("firstname", ""))
        if name == "pointspossible":
            points = {title: cell for title, cell in zip(table.header, row, strict=True) if title in points}
        elif name in TEST_STUDENT and not cells.get("sisuserid"):
            table.notes.append(f"Skipped Canvas's Test Student on line {line}.")
        elif name or cells["id"] or cells.get("sisloginid"):
            # Canvas's ids are whole numbers, so a spreadsheet's 101.0 can only be 101.
            column = list(map(letters, table.header)).index("id")
            row[column] = re.sub(r"^(\d+)[.,]00?$", r"\1", row[column])
            continue
        del table.rows[line]
    return points


def _file(course: Course) -> Path:
    return course.private / "canvas.json"


def remembered(course: Course) -> dict[str, Any]:
    kept = read_record(_file(course), _FORMAT, "Delete it, and import Canvas's roster again.")
    return {"students": {}, "assignments": {}} | kept


def remember(course: Course, table: Table, points: dict[str, str]) -> None:
    """Keeps what nbgrader's gradebook has no field for."""
    kept = remembered(course)
    columns = {title: column for title in IDENTITY if (column := table.column(title)) is not None}
    for row in table.rows.values():
        identity = {title: row[column] for title, column in columns.items()}
        kept["students"][identity.get("ID", "")] = identity
    kept["assignments"] = points or kept["assignments"]
    course.private.mkdir(mode=0o700, exist_ok=True)
    write_whole(_file(course), json.dumps(kept, indent=1))

"""Which exercises and questions a notebook uses. Its code says so, and no list has to be kept."""

import re
from collections.abc import Iterable
from pathlib import Path

from tritonlab.answers.notebooks import Cell, UnreadableFileError, cells_of, read_notebook
from tritonlab.layout import CourseError


def lesson_cells(notebook: Path) -> list[Cell]:
    try:
        return cells_of(read_notebook(notebook))
    except UnreadableFileError as error:
        raise CourseError(str(error)) from None


def names_given_to(calls: Iterable[str], cells: Iterable[Cell]) -> list[str]:
    """The first argument of each of these calls, where it is a plain string."""
    # A comment matches too, and names nothing. With `against`, a check is of a function that is no exercise.
    call = re.compile(rf"""#.*|\b(?:{"|".join(calls)})\(\s*["']([\w-]+)["'](?!\s*,\s*against\b)""")
    return list(
        dict.fromkeys(name for cell in cells if cell.is_code for name in call.findall(cell.text) if name)
    )


def exercises_in(cells: Iterable[Cell]) -> list[str]:
    return names_given_to(("check", "hint", "grade", "grade_speed"), cells)


def questions_in(cells: Iterable[Cell]) -> list[str]:
    return names_given_to(("ask",), cells)

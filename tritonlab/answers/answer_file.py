"""An answer: the code of a student's `.py` or `.ipynb` file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tritonlab.answers.notebooks import TEST_CELL_PREFIX, cells_of, read_notebook, read_script


@dataclass(frozen=True)
class Answer:
    """The code of a file. A script is one cell; a notebook's cells that are not code are empty."""

    cells: list[str]
    is_notebook: bool
    #: Where each exercise's test cell is, by exercise.
    checked_at: dict[str, int]
    #: The folder in which to look for the student's own modules.
    folder: str = ""


def answer_from_notebook(notebook: dict[str, Any], folder: str = "") -> Answer:
    cells = cells_of(notebook)
    checked_at = {
        cell.grade_id.removeprefix(TEST_CELL_PREFIX): index
        for index, cell in enumerate(cells)
        if cell.grade_id.startswith(TEST_CELL_PREFIX)
    }
    return Answer([cell.text if cell.is_code else "" for cell in cells], True, checked_at, folder)


def read_answer(path: Path) -> Answer:
    folder = str(path.resolve().parent)
    if path.suffix.lower() == ".py":
        return Answer([read_script(path)], False, {}, folder)
    return answer_from_notebook(read_notebook(path), folder)

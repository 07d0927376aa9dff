"""Reads a student's `.py` or `.ipynb` file into cells of code."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any


class UnreadableFileError(Exception):
    pass


@dataclass(frozen=True)
class Answer:
    """The code of a file. A script is one cell; a notebook's cells that are not code are empty."""

    cells: list[str]
    is_notebook: bool
    #: Where each exercise's test cell is, by exercise.
    checked_at: dict[str, int]
    #: The folder in which to look for the student's own modules.
    folder: str = ""


#: A test cell's nbgrader id is this, then the exercise's id.
TEST_CELL_PREFIX = "test-"


def _decode(data: bytes) -> str:
    # With no BOM, this goes by the first characters being ASCII, which holds for a script too.
    if not (encoding := json.detect_encoding(data)).startswith("utf-8"):
        text = data.decode(encoding)
    else:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def answer_from_notebook(notebook: dict[str, Any], folder: str = "") -> Answer:
    cells, checked_at = [], {}
    for index, cell in enumerate(notebook["cells"]):
        grade_id = str(cell.get("metadata", {}).get("nbgrader", {}).get("grade_id", ""))
        if grade_id.startswith(TEST_CELL_PREFIX):
            checked_at[grade_id.removeprefix(TEST_CELL_PREFIX)] = index
        source = "".join(cell.get("source", "")) if cell.get("cell_type") == "code" else ""
        cells.append(source.replace("\r\n", "\n"))
    return Answer(cells, True, checked_at, folder)


def read_text(path: Path) -> str:
    try:
        return _decode(path.read_bytes())
    except (OSError, UnicodeDecodeError) as error:
        raise UnreadableFileError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None


def read_answer(path: Path) -> Answer:
    text = read_text(path)
    folder = str(path.resolve().parent)
    if path.suffix.lower() == ".py":
        return Answer([text], False, {}, folder)
    try:
        return answer_from_notebook(json.loads(text), folder)
    except json.JSONDecodeError as error:
        raise UnreadableFileError(
            f"{path} is not a notebook: its JSON breaks off at line {error.lineno}."
        ) from None
    except (KeyError, TypeError, AttributeError):
        raise UnreadableFileError(f"{path} is not a notebook: it has no list of cells.") from None

"""The one reader of notebooks. It takes them however they were saved, and trusts nothing in them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tritonlab.files import decode

if TYPE_CHECKING:
    from nbformat import NotebookNode

#: An exercise's cells have these nbgrader ids, followed by its own id.
ANSWER_CELL_PREFIX, TEST_CELL_PREFIX = "answer-", "test-"
#: For a notebook that is handed in. Outputs count towards the first limit only, and are then dropped.
LARGEST_NOTEBOOK = 100_000_000
MOST_TEXT = 2_000_000
MOST_CELLS = 2_000


class UnreadableFileError(Exception):
    pass


@dataclass(frozen=True)
class Cell:
    text: str
    is_code: bool
    #: nbgrader's id and Jupyter's, where it still has them.
    grade_id: str = ""
    id: str = ""

    @property
    def names(self) -> list[str]:
        return [name for name in (self.grade_id, self.id) if name]


def _with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _text_at(fields: Any, *keys: str) -> str:
    for key in keys:
        fields = fields.get(key) if isinstance(fields, dict) else None
    return fields if isinstance(fields, str) else ""


def _cell(raw: dict[str, Any]) -> Cell:
    source = raw.get("source") or ""
    # JSON can spell half of a surrogate pair, which no file can then hold.
    text = (source if isinstance(source, str) else "".join(source)).encode(errors="replace").decode()
    grade_id = _text_at(raw, "metadata", "nbgrader", "grade_id")
    return Cell(_with_newlines(text), raw.get("cell_type") == "code", grade_id, _text_at(raw, "id"))


def cells_of(notebook: dict[str, Any]) -> list[Cell]:
    return [_cell(raw) for raw in notebook["cells"]]


def _read_bytes(path: Path, called: str = "") -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UnreadableFileError(f"Cannot read {called or path}: {error.strerror}.") from None


def read_script(path: Path) -> str:
    """In any form of Unicode. Other bytes are replaced, which spoils only a comment or a string."""
    data = _read_bytes(path)
    return _with_newlines(data.decode(json.detect_encoding(data), errors="replace"))


def read_notebook(path: Path, called: str = "") -> dict[str, Any]:
    """Its JSON, in which `cells_of` is sure to find cells. `called` is its name in messages."""
    text = _with_newlines(decode(_read_bytes(path, called)))
    try:
        cells_of(notebook := json.loads(text, strict=False))
        return dict(notebook)
    except json.JSONDecodeError as error:
        fault = (
            f"is not a notebook: its JSON breaks off at line {error.lineno}" if text.strip() else "is empty"
        )
    except (KeyError, TypeError, AttributeError, ValueError, RecursionError):
        fault = "is not a notebook: it has no list of cells"
    raise UnreadableFileError(f"{called or path} {fault}.")


def read_node(path: Path) -> "NotebookNode":
    """For a notebook that the course itself wrote, whose metadata and outputs are wanted too."""
    from nbformat import v4

    try:
        return v4.to_notebook(read_notebook(path))
    except (KeyError, TypeError, AttributeError):
        raise UnreadableFileError(f"{path} is not a notebook: its metadata is missing.") from None


def read_cells(path: Path) -> list[Cell]:
    """For a student's copy, within the limits on what is handed in."""
    called = f"`{path.name}`"
    if path.is_symlink() or not path.is_file():
        raise UnreadableFileError(f"{called} is a link or a folder, not a file.")
    if (size := path.stat().st_size) > LARGEST_NOTEBOOK:
        raise UnreadableFileError(
            f"{called} has {size:,} bytes, and the limit is {LARGEST_NOTEBOOK:,}. Clear its outputs."
        )
    cells = cells_of(read_notebook(path, called))
    if len(cells) > MOST_CELLS:
        raise UnreadableFileError(f"{called} has {len(cells):,} cells, and the limit is {MOST_CELLS:,}.")
    if (length := sum(len(cell.text) for cell in cells)) > MOST_TEXT:
        raise UnreadableFileError(
            f"{called} has {length:,} characters in its cells, and the limit is {MOST_TEXT:,}."
        )
    return cells

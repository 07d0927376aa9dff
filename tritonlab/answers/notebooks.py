"""Reads the notebooks in a submitted folder, however they were saved, into bare cells."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tritonlab.answers.answer_file import UnreadableFileError, read_text

#: Outputs count towards the first limit only, and are then dropped.
LARGEST_NOTEBOOK = 100_000_000
MOST_TEXT = 2_000_000
MOST_CELLS = 2_000
MOST_NOTEBOOKS = 20


@dataclass(frozen=True)
class Cell:
    text: str
    is_code: bool
    #: Its nbgrader id and its Jupyter id, where it still has them.
    names: tuple[str, ...] = ()


def _cell(raw: dict[str, Any]) -> Cell:
    source = raw.get("source") or ""
    text = (source if isinstance(source, str) else "".join(source)).replace("\r\n", "\n").replace("\r", "\n")
    tags = raw.get("metadata")
    for key in ("nbgrader", "grade_id"):
        tags = tags.get(key) if isinstance(tags, dict) else None
    names = tuple(name for name in (tags, raw.get("id")) if isinstance(name, str))
    # JSON can spell half of a surrogate pair, which no file can then hold.
    return Cell(text.encode(errors="replace").decode(), raw.get("cell_type") == "code", names)


def cells_of(notebook: dict[str, Any]) -> list[Cell]:
    return [_cell(raw) for raw in notebook["cells"]]


def read_cells(path: Path) -> list[Cell]:
    def refuse(reason: str) -> UnreadableFileError:
        return UnreadableFileError(f"`{path.name}` {reason}.")

    if path.is_symlink() or not path.is_file():
        raise refuse("is a link or a folder, not a file")
    if (size := path.stat().st_size) > LARGEST_NOTEBOOK:
        raise refuse(f"has {size:,} bytes, and the limit is {LARGEST_NOTEBOOK:,}. Clear its outputs")
    if not (text := read_text(path)).strip():
        raise refuse("is empty")
    try:
        cells = cells_of(json.loads(text, strict=False))
    except json.JSONDecodeError as error:
        raise refuse(f"is not a notebook: its JSON breaks off at line {error.lineno}") from None
    except (KeyError, TypeError, AttributeError, ValueError, RecursionError):
        raise refuse("is not a notebook: it has no list of cells") from None
    if len(cells) > MOST_CELLS:
        raise refuse(f"has {len(cells):,} cells, and the limit is {MOST_CELLS:,}")
    if (length := sum(len(cell.text) for cell in cells)) > MOST_TEXT:
        raise refuse(f"has {length:,} characters in its cells, and the limit is {MOST_TEXT:,}")
    return cells


def notebooks_in(folder: Path) -> list[Path]:
    """Those in the folder itself or, if it has none, in its subfolders. Checkpoints do not count."""
    found = [
        path
        for path in sorted(folder.rglob("*"))
        if ".ipynb" in path.name.lower()
        and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
        and path.suffix.lower() in (".ipynb", ".json", ".txt")
    ]
    found = [path for path in found if path.parent == folder] or found
    if not found:
        others = ", ".join(f"`{path.name}`" for path in sorted(folder.glob("[!.]*"))[:5])
        raise UnreadableFileError(f"No notebook was handed in{f', only {others}' if others else ''}.")
    if len(found) > MOST_NOTEBOOKS:
        raise UnreadableFileError(
            f"{len(found)} notebooks were handed in, and the limit is {MOST_NOTEBOOKS}."
        )
    return found

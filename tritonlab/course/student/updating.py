"""Moves a student's work into a newer edition of a notebook."""

import copy
import itertools
import json
import secrets
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbgrader import utils

from tritonlab.answers.notebooks import (
    ANSWER_CELL_PREFIX,
    Cell,
    UnreadableFileError,
    cells_of,
    read_cells,
    read_node,
)
from tritonlab.answers.rebuild import rebuild
from tritonlab.course.student.workspace import edition_of, originals
from tritonlab.files import write_whole
from tritonlab.layout import Course, CourseError


@dataclass
class Carried:
    notebook: NotebookNode
    answers: int
    own_cells: int
    notes: list[str]


def _own(cell: NotebookNode) -> NotebookNode:
    new = nbformat.v4.new_code_cell if cell.cell_type == "code" else nbformat.v4.new_markdown_cell
    return new(cell.source, id=secrets.token_hex(4))


def carry_over(cells: list[Cell], old: NotebookNode, new: NotebookNode) -> Carried:
    """`cells` began as `old`. The answers are found as grading finds them, however the cells were moved."""
    rebuilt = rebuild(old, cells, prose=str)
    blank = {cell.id: cell for cell in old.cells}
    result = Carried(copy.deepcopy(new), 0, 0, rebuilt.notes)
    kept = {cell.id: cell for cell in result.notebook.cells}
    added: dict[str | None, list[NotebookNode]] = defaultdict(list)
    previous = None
    for cell in rebuilt.notebook.cells:
        is_answer = cell.id in blank and cell.source != blank[cell.id].source
        name = cell.id.removeprefix(ANSWER_CELL_PREFIX)
        if cell.id in kept and cell.id in blank:
            previous = cell.id
        if is_answer and cell.id in kept and utils.is_solution(kept[cell.id]):
            if kept[cell.id].source != blank[cell.id].source:
                result.notes.append(
                    f"The code given for `{name}` has changed. Yours is kept: check it again."
                )
            kept[cell.id].source = cell.source
            result.answers += 1
        elif is_answer or cell.id not in blank:
            if is_answer:
                result.notes.append(f"`{name}` is no longer asked. Your answer is kept as an ordinary cell.")
            added[previous].append(_own(cell))
            result.own_cells += 1
    result.notebook.cells = added[None] + [one for cell in kept.values() for one in (cell, *added[cell.id])]
    return result


def _read_edition(path: Path) -> NotebookNode:
    try:
        notebook = nbformat.v4.upgrade(read_node(path))
    except (UnreadableFileError, nbformat.ValidationError):
        raise CourseError(f"{path} is not a notebook, so nothing was changed.") from None
    for index, cell in enumerate(notebook.cells):
        cell.setdefault("id", f"cell-{index + 1}")
    return notebook


def _guess_edition(cells: list[Cell], new: NotebookNode) -> NotebookNode:
    """With no record of the old edition, each cell of the course's is taken to be as it was given."""
    old, theirs = copy.deepcopy(new), {name: cell.text for cell in reversed(cells) for name in cell.names}
    for cell, named in zip(old.cells, cells_of(old), strict=True):
        if not utils.is_solution(cell):
            cell.source = next((theirs[name] for name in named.names if name in theirs), cell.source)
    return old


def _back_up(work: Path, path: Path) -> Path:
    folder = work / "backups"
    folder.mkdir(exist_ok=True)
    stem = f"{path.stem} {datetime.now():%Y-%m-%d %H.%M.%S}"
    names = (folder / f"{stem}{f' ({n})' * bool(n)}{path.suffix}" for n in itertools.count())
    write_whole(backup := next(name for name in names if not name.exists()), path.read_bytes())
    return backup


def is_behind(work: Path, original: Path, mine: Path) -> bool:
    """Whether a student's copy is not known to be of this edition."""
    edition = edition_of(work, mine)
    return mine.exists() and original.read_bytes() != (edition if edition.exists() else mine).read_bytes()


def behind(course: Course) -> dict[Path, Path]:
    """The copies that are behind, by their originals."""
    return {
        original: mine
        for original, mine in originals(course).items()
        if is_behind(course.work, original, mine)
    }


def update(work: Path, original: Path, mine: Path) -> tuple[Path, Carried | None]:
    """Returns the backup, which is written first. A file that is no notebook is simply replaced."""
    content, edition, carried = original.read_bytes(), edition_of(work, mine), None
    if mine.suffix == ".ipynb":
        try:
            cells, new = read_cells(mine), _read_edition(original)
        except UnreadableFileError as error:
            raise CourseError(f"{error} It was left as it is. Rename it to get a fresh copy.") from None
        old = _read_edition(edition) if edition.exists() else _guess_edition(cells, new)
        carried = carry_over(cells, old, new)
    backup = _back_up(work, mine)
    write_whole(
        mine, json.dumps(carried.notebook, indent=1, ensure_ascii=False) + "\n" if carried else content
    )
    write_whole(edition, content)
    return backup, carried

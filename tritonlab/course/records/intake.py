"""Turns whatever is in a submitted folder into one notebook that nbgrader can grade."""

import copy
import html
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from tritonlab.answers.notebooks import UnreadableFileError, read_cells, read_node
from tritonlab.answers.rebuild import Rebuilt, as_text, rebuild
from tritonlab.course.digests import digest_submission
from tritonlab.layout import Course, CourseError

_KEY = "tritonlab"
_MOST_NOTEBOOKS = 20
#: Of the ids of cells that grading adds for the instructor.
NOTE_PREFIX = "intake-notes"


class OtherWorkError(UnreadableFileError):
    """Every notebook can be read, and none is this lesson's."""


@dataclass(frozen=True)
class Intake:
    """It travels in the rebuilt notebook's metadata."""

    #: Why nothing can be graded, if so. The notebook is then the blank edition.
    problem: str
    notes: list[str]
    #: The digest of the files that it was rebuilt from.
    files: str = field(default="", compare=False)

    @classmethod
    def of(cls, notebook: dict[str, Any]) -> "Intake":
        stored = notebook["metadata"].get(_KEY, {})
        return cls(stored.get("problem", ""), stored.get("notes", []), stored.get("files", ""))


def is_students(cell: dict[str, Any]) -> bool:
    return bool(cell["metadata"].get("nbgrader", {}).get("solution")) or cell.get("id", "").startswith(
        "student-"
    )


def as_typed(cell: NotebookNode) -> str:
    """A student's cell in a rebuilt notebook, where their Markdown is stored as HTML."""
    if cell.cell_type == "code":
        return str(cell.source)
    return html.unescape(re.sub(r"</?div[^<>]*>", "", re.sub(r"</?code>", "`", cell.source)))


def released_notebook(course: Course, lesson: str) -> NotebookNode:
    path = course.notebook(course.release, lesson)
    try:
        return read_node(path)
    except UnreadableFileError:
        raise CourseError(
            f"Submissions are rebuilt on {path}, which cannot be read. Release {lesson}."
        ) from None


def _notebooks_in(folder: Path) -> list[Path]:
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
    if len(found) > _MOST_NOTEBOOKS:
        raise UnreadableFileError(
            f"{len(found)} notebooks were handed in, and the limit is {_MOST_NOTEBOOKS}."
        )
    return found


def _copy_number(path: Path, lesson: str) -> list[int]:
    """Browsers, JupyterLab and LMSs number each later copy: `lesson (2)`, `lesson-Copy2`, `lesson-2`."""
    return [int(digits) for digits in re.findall(r"\d{1,9}", path.stem.replace(lesson, ""))]


def choose(folder: Path, lesson: str, template: NotebookNode) -> tuple[Rebuilt, list[str]]:
    """The notebook with the most answers; of equals, the one with the lesson's name, then the latest copy."""
    versions: dict[Path, Rebuilt] = {}
    unreadable = []
    for path in _notebooks_in(folder):
        try:
            versions[path] = rebuild(template, read_cells(path))
        except UnreadableFileError as error:
            unreadable.append(str(error))
    ours = {path: version for path, version in versions.items() if version.is_this_lesson}
    # A blank copy beside a torn one is no evidence that nothing was done.
    if not ours or (unreadable and not any(version.answered for version in ours.values())):
        strangers = [
            f"`{path.name}` has none of this lesson's answers"
            + (f": it is the lesson with `{version.foreign[0]}`." if version.foreign else ".")
            for path, version in versions.items()
        ]
        raise (UnreadableFileError if unreadable else OtherWorkError)(" ".join([*unreadable, *strangers]))
    best = max(ours, key=lambda path: (ours[path].answered, path.stem == lesson, _copy_number(path, lesson)))
    notes = list(unreadable)
    rivals = [
        path for path, version in ours.items() if version.answered and version.notebook != ours[best].notebook
    ]
    if rivals:
        listed = ", ".join(f"`{path.name}` ({ours[path].answered})" for path in rivals)
        notes.append(
            f"`{best.name}`, with {ours[best].answered} answers, is the one graded, and not {listed}."
        )
    return ours[best], notes + ours[best].notes


def take_in(folder: Path, lesson: str, template: NotebookNode) -> NotebookNode:
    files = digest_submission(folder)  # First, so that a change while they are read shows afterwards.
    try:
        chosen, notes = choose(folder, lesson, template)
        notebook, intake = chosen.notebook, Intake("", notes, files)
    except (UnreadableFileError, OSError) as error:
        notebook, intake = copy.deepcopy(template), Intake(str(error), [], files)
    notebook.metadata[_KEY] = vars(intake)
    if told := [f"Not graded. {intake.problem}"] if intake.problem else intake.notes:
        notebook.cells.insert(0, nbformat.v4.new_markdown_cell(as_text("\n".join(told)), id=NOTE_PREFIX))
    return notebook

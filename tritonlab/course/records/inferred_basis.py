"""Migrates scores that have no basis on record, by reading it from the notebook that was graded."""

from nbformat import NotebookNode
from nbgrader.utils import is_solution

from tritonlab.answers.notebooks import UnreadableFileError, read_node
from tritonlab.answers.rebuild import gist
from tritonlab.course.digests import TIMESTAMP_FILE, digest
from tritonlab.course.records.books import Books
from tritonlab.course.records.entries import Basis, Entry, Scheme
from tritonlab.course.records.grounds import graded_cells
from tritonlab.course.records.intake import Intake, is_students, released_notebook, take_in


def read_graded(books: Books, lesson: str, student: str) -> NotebookNode | None:
    try:
        return read_node(books.graded_notebook(lesson, student))
    except UnreadableFileError:
        return None


def _is_same_work(books: Books, lesson: str, student: str, graded: NotebookNode) -> bool:
    folder = books.folder(lesson, student)
    now = take_in(folder, lesson, released_notebook(books.course, lesson))
    if Intake.of(now).problem or Intake.of(graded).problem:
        return bool(Intake.of(now).problem and Intake.of(graded).problem)

    def texts(notebook: NotebookNode, *, answers: bool) -> set[str]:
        cells = filter(is_solution if answers else is_students, notebook.cells)
        return {gist(cell.source) for cell in cells}

    # A newer edition can make cells of the older one look like the student's own, so added cells prove
    # nothing by themselves. With another time of submission they do.
    stamps = [path / TIMESTAMP_FILE for path in (folder, books.graded_notebook(lesson, student).parent)]
    is_resent = len({path.read_bytes() for path in stamps if path.is_file()}) > 1
    before, after = texts(graded, answers=False), texts(now, answers=False)
    return texts(graded, answers=True) == texts(now, answers=True) and (
        before == after if is_resent else before <= after
    )


def infer_basis(books: Books, scheme: Scheme, student: str, entry: Entry, now: dict[str, str]) -> Basis:
    """What the graded notebook does not show, such as the seed, is taken to be as it is now."""
    basis = Basis(now | {"checker": ""}, points=scheme.points, scores=entry.automatic)
    if graded := read_graded(books, scheme.lesson, student):
        cells = graded_cells(graded)
        basis.points = {name: points for name, (points, _) in cells.items()}
        basis.grounds["points"] = digest(basis.points)
        basis.grounds["tests"] = digest({name: cells[name][1] for name in scheme.tests if name in cells})
        if now.get("files") and not _is_same_work(books, scheme.lesson, student, graded):
            basis.grounds["files"] = "others"
    return basis

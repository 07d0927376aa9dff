"""Records a lesson's cells in the gradebook, also when there are submissions already."""

from typing import Any

from nbformat import NotebookNode
from nbgrader import preprocessors
from nbgrader.api import Comment, Grade, MissingEntry, Notebook

from tritonlab.layout import CourseError

_KINDS = ("grade", "solution", "task", "source")


def _is_marked(entry: Grade | Comment) -> bool:
    if isinstance(entry, Comment):
        return bool(entry.manual_comment)
    return any(score is not None for score in (entry.auto_score, entry.manual_score, entry.extra_credit))


class SaveCells(preprocessors.SaveCells):
    """Cells can be added at any time, and removed until they have a grade or a comment."""

    def _create_notebook(self, nb: NotebookNode) -> None:
        try:
            notebook = self.gradebook.find_notebook(self.notebook_id, self.assignment_id)
        except MissingEntry:
            notebook = None
        if notebook is not None and notebook.submissions:
            self._remove_cells(notebook)
            self._add_cells(notebook)
        super()._create_notebook(nb)

    def _wanted(self, kind: str) -> dict[str, Any]:
        return dict(getattr(self, f"new_{kind}_cells"))

    def _remove_cells(self, notebook: Notebook) -> None:
        gone = [
            cell
            for kind in _KINDS
            for cell in getattr(notebook, f"{kind}_cells")
            if cell.name not in self._wanted(kind)
        ]
        ids = {cell.id for cell in gone}
        entries = [
            entry
            for submission in notebook.submissions
            for entry in [*submission.grades, *submission.comments]
            if entry.cell_id in ids
        ]
        if marked := sorted({entry.name for entry in entries if _is_marked(entry)}):
            raise CourseError(
                f"The gradebook has grades or comments for {', '.join(marked)}, which the lesson no longer has. "
                "Put each cell back, with its id and type, and release again. "
                "To stop counting a test cell, give it 0 points."
            )
        for row in [*entries, *gone]:
            self.gradebook.db.delete(row)
        self.gradebook.db.commit()

    def _add_cells(self, notebook: Notebook) -> None:
        """Every submission gets empty rows for the new cells, and so is not graded until the next run."""
        for kind in _KINDS:
            save = getattr(self.gradebook, f"update_or_create_{kind}_cell")
            known = {cell.name for cell in getattr(notebook, f"{kind}_cells")}
            for name, fields in self._wanted(kind).items():
                if name not in known:
                    save(name, self.notebook_id, self.assignment_id, **fields)
        rows = []
        for submission in notebook.submissions:
            for row, present, cells in (
                (Grade, submission.grades, notebook.grade_cells),
                (Comment, submission.comments, notebook.solution_cells),
            ):
                missing = {cell.id for cell in [*cells, *notebook.task_cells]} - {
                    entry.cell_id for entry in present
                }
                rows += [row(cell_id=cell, notebook_id=submission.id) for cell in missing]
        self.gradebook.db.add_all(rows)
        self.gradebook.db.commit()

"""nbgrader's extension points for autograde: rebuild the submission, judge it, and save the verdicts."""

import functools
import shutil
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import nbformat
from nbconvert.exporters import NotebookExporter
from nbformat import NotebookNode
from nbgrader.converters import Autograde, BaseConverter, NbGraderException
from nbgrader.preprocessors import NbGraderPreprocessor
from traitlets import Instance

from tritonlab.answers.rebuild import as_text
from tritonlab.course.converters import OneStudent
from tritonlab.course.marking import sandbox_policy
from tritonlab.course.marking.judge_process import JudgeProcess
from tritonlab.course.marking.results import Result, Verdict
from tritonlab.course.marking.scoring import Scoring, complete_bases
from tritonlab.course.marking.tasks import paper_for, task_for
from tritonlab.course.publish.releasing import ASSETS
from tritonlab.course.records.books import Books, books_of
from tritonlab.course.records.entries import read_entries, read_scheme
from tritonlab.course.records.intake import NOTE_PREFIX, Intake, released_notebook, take_in
from tritonlab.course.records.marks import cell_title
from tritonlab.course.records.standing import standing
from tritonlab.layout import Course, CourseError


class AutogradeScored(OneStudent, Autograde):
    """For `tritonlab grade`, which has taken the submission in and judged it already."""

    scoring = Instance(Scoring)


def _books(converter: Autograde) -> AbstractContextManager[Books]:
    is_scored = isinstance(converter, AutogradeScored)
    return nullcontext(converter.scoring.books) if is_scored else books_of(converter.coursedir)


def _get_ready(converter: Autograde) -> None:
    """Refuses before nbgrader has deleted anything. `tritonlab grade` has done the same for itself."""
    folders = list(map(Path, converter.assignments))
    try:
        with books_of(converter.coursedir) as books:
            if unprotected := sandbox_policy.for_grading(books.course):
                converter.log.warning(unprotected)
            for lesson in {folder.name for folder in folders}:
                paper_for(books, lesson)
                complete_bases(books, lesson, {folder.parent.name for folder in folders})
    except CourseError as error:
        converter.log.error(error)
        raise NbGraderException(str(error)) from None


def _prepare(converter: Autograde, lesson: str, student: str) -> None:
    """In place of nbgrader's own, which gives 0 for a renamed notebook, and takes its manual grades as resolved."""
    with _books(converter) as books:
        if converter.create_student:
            books.gradebook.update_or_create_student(student)
        books.gradebook.update_or_create_submission(lesson, student)
        folder, assets = books.graded_notebook(lesson, student).parent, books.course.release / lesson / ASSETS
        # Whatever its files are called, the intake makes the lesson's notebook of them.
        converter.notebooks = [str(books.folder(lesson, student) / f"{lesson}.ipynb")]
    BaseConverter.init_assignment(converter, lesson, student)
    if assets.is_dir():
        shutil.copytree(assets, folder / ASSETS, dirs_exist_ok=True)


class Rebuild(NotebookExporter):
    """Reads a submission through the intake, in place of nbformat."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # Of all that a course can configure, only an exporter is made before the first submission is touched.
        converter: Autograde = self.parent
        if not isinstance(converter, AutogradeScored):
            _get_ready(converter)
        converter.init_assignment = functools.partial(_prepare, converter)

    def from_filename(self, filename: str, resources: Any = None, **options: Any) -> tuple[Any, Any]:
        converter: Autograde = self.parent
        names = resources["nbgrader"]
        if not converter._sanitizing:
            return super().from_filename(filename, resources, **options)
        if isinstance(converter, AutogradeScored):
            return self.from_notebook_node(converter.scoring.notebook, resources, **options)
        template = released_notebook(Course(Path(converter.coursedir.root)), names["assignment"])
        notebook = take_in(Path(filename).parent, names["assignment"], template)
        for note in Intake.of(notebook).notes:
            self.log.warning("%s: %s", names["student"], note)
        return self.from_notebook_node(notebook, resources, **options)


class Judge(NbGraderPreprocessor):
    """Takes the place of `Execute` and `SaveAutoGrades`. Only the gradebook's test cells run, in another process."""

    def _score(self, books: Books, nb: NotebookNode, lesson: str, student: str) -> Scoring:
        task = task_for(paper_for(books, lesson), student, nb, books.folder(lesson, student))
        if problem := Intake.of(nb).problem:
            result = Result.not_graded(task, problem)
        else:
            with JudgeProcess() as process:
                result = process.judge(task)
        entries = read_entries(books.gradebook, read_scheme(books.gradebook, lesson), [student])
        scoring = Scoring(books, task, nb, result, entries[student])
        for move in scoring.moves:
            self.log.warning("%s: %s", student, move)
        scoring.save()
        standing(books, lesson, student, task.paper.grounds)  # Brings its time and penalty up to date.
        return scoring

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        converter, names = self.parent.parent, resources["nbgrader"]
        lesson, student = names["assignment"], names["student"]
        if isinstance(converter, AutogradeScored):
            (scoring := converter.scoring).save()
        else:
            with books_of(converter.coursedir) as books:
                scoring = self._score(books, nb, lesson, student)
        result, problem = scoring.result, scoring.intake.problem
        cells, outdated = list[NotebookNode](), scoring.outdated
        for cell in nb.cells:
            name = cell.metadata.get("nbgrader", {}).get("grade_id")
            if name in outdated:
                self.log.warning("%s: %s: %s", student, cell_title(name), outdated[name])
                cells.append(
                    nbformat.v4.new_markdown_cell(as_text(outdated[name]), id=f"{NOTE_PREFIX}{len(cells)}")
                )
            if verdict := result.verdicts.get(name):
                cell.outputs = _outputs(verdict, scoring.basis.scores[name])
                if verdict.share is None and not problem:
                    self.log.error("%s was not graded for %s. %s", name, student, verdict.reason)
            cells.append(cell)
        nb.cells = cells
        if problem:
            self.log.error("%s was not graded. %s", student, problem)
        return nb, resources


def _outputs(verdict: Verdict, score: float | None) -> list[NotebookNode]:
    new_output = nbformat.v4.new_output
    shown = [
        new_output("display_data", {"text/html": r["html"], "text/plain": r["text"]}) for r in verdict.reports
    ]
    if score is None:
        return [*shown, new_output("stream", name="stderr", text=f"Not graded. {verdict.reason}\n")]
    return [*shown, new_output("execute_result", {"text/plain": repr(score)})]

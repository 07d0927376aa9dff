"""Writes one student's result to the gradebook, `autograded/` and `feedback/`, through nbgrader's converters."""

from dataclasses import asdict, dataclass, field
from typing import Any

from nbformat import NotebookNode
from nbgrader.converters import Autograde
from traitlets import Instance

from tritonlab.course.converters import OneStudent, convert, course_directory, write_feedback
from tritonlab.course.digests import SECRET_FILE, TIMESTAMP_FILE, digest, digest_files
from tritonlab.course.marking.autograde import RESULT
from tritonlab.course.marking.results import Result, Task
from tritonlab.course.marking.scoring import Scoring
from tritonlab.course.records.books import Books
from tritonlab.course.records.deadlines import untimed_work
from tritonlab.course.records.intake import Intake
from tritonlab.course.records.marks import cell_title
from tritonlab.course.records.standing import Standing, standing
from tritonlab.files import write_whole


@dataclass
class Outcome:
    row: Standing
    result: Result
    #: False if an earlier run's result still held.
    was_judged: bool
    #: The scores that the gradebook had before no longer stood.
    was_lapsed: bool
    #: The choices that the intake made, and the manual grades that no longer count.
    notes: list[str]
    #: Each automatic score that is not what it was, and why.
    moves: list[str]
    #: Their sum.
    automatic: float
    #: Why all or part of the submission was not graded.
    problems: list[str] = field(default_factory=list)


class _AutogradeOne(OneStudent, Autograde):
    result = Instance(Result)

    def init_single_notebook_resources(self, notebook_filename: str) -> dict[str, Any]:
        return {**super().init_single_notebook_resources(notebook_filename), RESULT: self.result}


class Recorder:
    def __init__(self, books: Books, lesson: str) -> None:
        self.books, self.lesson = books, lesson
        self.directory = course_directory(books.course, assignment_id=lesson)

    def _state(self, task: Task, rebuilt: NotebookNode, result: Result, row: Standing) -> str:
        """Changes with anything that the gradebook, the graded notebook or the feedback would show."""
        books, place = self.books, (self.lesson, task.student)
        outputs = books.graded_notebook(*place), books.feedback_page(*place)
        written = [path.exists() and path.stat().st_mtime_ns for path in outputs]
        folder = books.folder(*place)
        stamps = digest_files(folder, [folder / TIMESTAMP_FILE, folder / SECRET_FILE])
        return digest(rebuilt, asdict(result), task.paper.grounds, repr(row), written, stamps)

    def _write(self, student: str, result: Result) -> list[str]:
        self.books.feedback_page(self.lesson, student).unlink(missing_ok=True)
        problems = convert(_AutogradeOne, self.directory, student=student, result=result)
        if self.books.graded_notebook(self.lesson, student).exists():
            problems += write_feedback(self.directory, student)
        return problems

    def record(self, task: Task, rebuilt: NotebookNode, result: Result, *, was_judged: bool) -> Outcome:
        """The receipt is written last, so a run that is killed before then does this student again."""
        books, student, receipt = self.books, task.student, task.result_file.with_suffix(".receipt")
        row = standing(books, self.lesson, student)
        scoring = Scoring.of(books, task.paper, student, rebuilt, result)
        notes = [f"{cell_title(cell)}: {note}" for cell, note in scoring.outdated.items()]
        outcome = Outcome(
            row, result, was_judged, was_lapsed=bool(row.lapse),
            notes=[*Intake.of(rebuilt).notes, *notes, *untimed_work([row])],
            moves=scoring.moves, automatic=round(sum(filter(None, scoring.basis.scores.values())), 2),
        )  # fmt: skip
        if task.is_trial:
            outcome.problems = [*dict.fromkeys(v.reason for v in result.verdicts.values() if v.share is None)]
        elif not receipt.exists() or receipt.read_text() != self._state(task, rebuilt, result, row):
            receipt.unlink(missing_ok=True)
            outcome.problems = self._write(student, result)
            outcome.row = standing(books, self.lesson, student)
            if (saved := outcome.row.entry.basis) is None or saved.scores != scoring.basis.scores:
                outcome.moves = []
            if outcome.row.lapse and not outcome.problems:
                outcome.problems = [f"The score does not count, because {outcome.row.lapse}."]
            if not outcome.problems:
                write_whole(receipt, self._state(task, rebuilt, result, outcome.row), private=True)
        return outcome

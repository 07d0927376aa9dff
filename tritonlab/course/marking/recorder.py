"""Writes one student's result to the gradebook, `autograded/` and `feedback/`, through nbgrader's converters."""

from dataclasses import asdict, dataclass, field

from nbformat import NotebookNode

from tritonlab.course.converters import convert, course_directory, write_feedback
from tritonlab.course.digests import SECRET_FILE, TIMESTAMP_FILE, digest, digest_files
from tritonlab.course.marking.autograde import AutogradeScored
from tritonlab.course.marking.results import Paper, Result, Task
from tritonlab.course.marking.scoring import Scoring
from tritonlab.course.records.books import Books
from tritonlab.course.records.deadlines import untimed_work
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


def _state(scoring: Scoring, row: Standing) -> str:
    """Changes with anything that the gradebook, the graded notebook or the feedback would show."""
    books, place = scoring.books, (row.assignment, row.student_id)
    outputs = books.graded_notebook(*place), books.feedback_page(*place)
    written = [path.exists() and path.stat().st_mtime_ns for path in outputs]
    folder = books.folder(*place)
    stamps = digest_files(folder, [folder / TIMESTAMP_FILE, folder / SECRET_FILE])
    return digest(
        scoring.notebook, asdict(scoring.result), scoring.task.paper.grounds, repr(row), written, stamps
    )


class Recorder:
    def __init__(self, books: Books, paper: Paper) -> None:
        self.books, self.paper = books, paper
        self.directory = course_directory(books.course, assignment_id=paper.lesson)

    def _write(self, scoring: Scoring) -> tuple[Standing, list[str]]:
        """Returns where the student now stands, and what went wrong."""
        lesson, student = self.paper.lesson, scoring.task.student
        self.books.feedback_page(lesson, student).unlink(missing_ok=True)
        problems = convert(AutogradeScored, self.directory, student=student, scoring=scoring)
        self.books.gradebook.db.rollback()  # If that failed halfway, none of it may go in with the next student.
        row = standing(self.books, lesson, student, self.paper.grounds)
        if self.books.graded_notebook(lesson, student).exists():
            problems += write_feedback(self.directory, student, row)
        if row.lapse and not problems:
            problems = [f"The score does not count, because {row.lapse}."]
        return row, problems

    def record(self, task: Task, rebuilt: NotebookNode, result: Result, *, was_judged: bool) -> Outcome:
        """The receipt is written last, so a run that is killed before then does this student again."""
        row = standing(self.books, self.paper.lesson, task.student, self.paper.grounds)
        receipt = task.result_file.with_suffix(".receipt")
        scoring = Scoring(self.books, task, rebuilt, result, row.entry)
        notes = [f"{cell_title(cell)}: {note}" for cell, note in scoring.outdated.items()]
        outcome = Outcome(
            row, result, was_judged, was_lapsed=bool(row.lapse),
            notes=[*scoring.intake.notes, *notes, *untimed_work([row])],
            moves=scoring.moves, automatic=round(sum(filter(None, scoring.basis.scores.values())), 2),
        )  # fmt: skip
        if task.is_trial:
            outcome.problems = [*dict.fromkeys(v.reason for v in result.verdicts.values() if v.share is None)]
        elif not receipt.exists() or receipt.read_text() != _state(scoring, row):
            receipt.unlink(missing_ok=True)
            outcome.row, outcome.problems = self._write(scoring)
            if (saved := outcome.row.entry.basis) is None or saved.scores != scoring.basis.scores:
                outcome.moves = []
            if not outcome.problems:
                write_whole(receipt, _state(scoring, outcome.row), private=True)
        return outcome

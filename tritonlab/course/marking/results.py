"""What a judge is asked, and the result file that it leaves. Only these decide an automatic score."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from nbformat import NotebookNode
from nbgrader import utils

from tritonlab.answers.answer_file import Answer, answer_from_notebook
from tritonlab.course.digests import digest, digest_course_code, digest_files
from tritonlab.course.records.books import Books
from tritonlab.course.records.entries import read_scheme
from tritonlab.course.records.grounds import lesson_grounds, release_differs, source_differs
from tritonlab.course.records.seed import secret_seed
from tritonlab.files import write_whole
from tritonlab.layout import Course, CourseError

FORMAT = 1


@dataclass(frozen=True)
class Paper:
    """A lesson's tests, from the gradebook and never from a submission."""

    root: str
    lesson: str
    #: Each test cell's source, by its id.
    tests: dict[str, str]
    #: Changes with the references, the hidden cases, the seed, the compile target, the checker and Triton.
    version: str
    points: dict[str, float] = field(default_factory=dict)
    grounds: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, books: Books, lesson: str) -> Self:
        course, scheme = books.course, read_scheme(books.gradebook, lesson)
        if not scheme.points:
            raise CourseError(f"{lesson} is not in the gradebook. Run `tritonlab release {lesson}` first.")
        if difference := release_differs(course, scheme) or source_differs(course, scheme):
            raise CourseError(
                f"{lesson} has changed since it was released: {difference}. "
                f"Run `tritonlab release {lesson}` to grade by the change, or undo it."
            )
        secret_seed(course)
        grounds = lesson_grounds(books, scheme)
        references = digest_course_code(course)
        version = digest(references, [grounds[name] for name in ("seed", "target", "checker")])
        return cls(str(course.root), lesson, scheme.tests, version, scheme.points, grounds)


def answer_in(rebuilt: NotebookNode, folder: Path) -> Answer:
    answer = answer_from_notebook(rebuilt, str(folder))
    for index, cell in enumerate(rebuilt.cells):
        if utils.is_grade(cell) and not utils.is_solution(cell):
            answer.cells[index] = ""  # By now it may hold the hidden tests, which no worker gets.
    return answer


@dataclass(frozen=True)
class Task:
    paper: Paper
    student: str
    answer: Answer
    #: The same key means the same result.
    key: str
    #: Its result is only looked at, and is not kept.
    is_trial: bool = False
    may_lack_sandbox: bool = False

    @classmethod
    def of(cls, paper: Paper, student: str, rebuilt: NotebookNode, folder: Path, **options: bool) -> Self:
        answer = answer_in(rebuilt, folder)
        code = [cell for cell in answer.cells if cell]
        checks = {name: sum(map(bool, answer.cells[:index])) for name, index in answer.checked_at.items()}
        key = digest(paper.version, paper.tests, code, checks, digest_files(folder, folder.rglob("*.py")))
        return cls(paper, student, answer, key, **options)

    @property
    def result_file(self) -> Path:
        return results_folder(Course(Path(self.paper.root)), self.paper.lesson) / f"{self.student}.json"


@dataclass
class Verdict:
    """On one test cell."""

    #: Of its points. None means not graded, for this reason.
    share: float | None
    reason: str = ""
    #: For each exercise that it graded: what `check --json` prints, and the report as `text` and `html`.
    reports: list[dict[str, Any]] = field(default_factory=list)
    #: What the student's code spent, in CPU time and waiting.
    seconds: float = 0.0

    def score(self, points: float) -> float | None:
        return None if self.share is None else round(points * self.share, 2)

    @property
    def timed_out(self) -> bool:
        return any(finding["kind"] == "timeout" for report in self.reports for finding in report["findings"])


@dataclass
class Result:
    key: str
    verdicts: dict[str, Verdict]

    @classmethod
    def not_graded(cls, task: Task, reason: str) -> Self:
        return cls(task.key, {name: Verdict(None, reason) for name in task.paper.tests})

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(fields["key"], {name: Verdict(**verdict) for name, verdict in fields["verdicts"].items()})

    @classmethod
    def load(cls, path: Path) -> Self | None:
        """None for a file that is missing, torn or of another format: it is simply made again."""
        try:
            fields = json.loads(path.read_text(encoding="utf-8"))
            return cls.from_json(fields) if fields["format"] == FORMAT else None
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return None

    def save(self, path: Path) -> None:
        write_whole(path, json.dumps({"format": FORMAT, **asdict(self)}), private=True)

    @property
    def is_complete(self) -> bool:
        return all(verdict.share is not None for verdict in self.verdicts.values())


def results_folder(course: Course, lesson: str) -> Path:
    return course.private / "results" / lesson

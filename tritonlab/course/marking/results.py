"""What a judge is asked, and the result file that it leaves. Only these decide an automatic score."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from tritonlab.answers.answer_file import Answer
from tritonlab.files import write_whole
from tritonlab.layout import Course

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

    @property
    def written_points(self) -> float:
        return sum(points for name, points in self.points.items() if name not in self.tests)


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

    @property
    def result_file(self) -> Path:
        return results_folder(Course(Path(self.paper.root)), self.paper.lesson) / f"{self.student}.json"


@dataclass
class Verdict:
    """On one test cell."""

    #: Of its points. None means not graded, for this reason.
    share: float | None
    reason: str = ""
    #: For each exercise that it graded: what `check --json` prints, the report as `text` and `html`,
    #: and as `before_hidden` the part of it that tells nothing of the hidden cases.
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
    def load(cls, path: Path) -> Self | None:
        """None for a file that is missing, torn or of another format: it is simply made again."""
        try:
            fields = json.loads(path.read_text(encoding="utf-8"))
            verdicts = {name: Verdict(**verdict) for name, verdict in fields["verdicts"].items()}
            return cls(fields["key"], verdicts) if fields["format"] == FORMAT else None
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return None

    def save(self, path: Path) -> None:
        write_whole(path, json.dumps({"format": FORMAT, **asdict(self)}), private=True)

    @property
    def is_complete(self) -> bool:
        return all(verdict.share is not None for verdict in self.verdicts.values())


def results_folder(course: Course, lesson: str) -> Path:
    return course.private / "results" / lesson

"""What `run_autograder` runs: judges one submission, and keeps Gradescope's `results.json` up to date."""

import json
import sys
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tritonlab.course.gradescope import results
from tritonlab.course.marking import allowance
from tritonlab.course.marking.judge_process import JudgeProcess
from tritonlab.course.marking.results import Paper, Verdict
from tritonlab.course.marking.tasks import task_for
from tritonlab.course.records.intake import Intake, released_notebook, take_in
from tritonlab.files import write_whole
from tritonlab.layout import Course

#: In the zip: the course, the lesson's tests, and its solution as a submission.
COURSE, PAPER, SOLUTION = "course", "paper.json", "solution"
#: `setup.sh` makes it.
_ACCOUNT = "tritonlab-worker"
#: Gradescope's longest timeout is 40 minutes, and it keeps nothing of a run that reaches it.
_SECONDS = 37 * 60


def _judge(paper: Paper, folder: Path) -> Iterator[tuple[Intake, dict[str, Verdict]]]:
    """Yields what is known at the start, and after each test."""
    rebuilt = take_in(folder, paper.lesson, released_notebook(Course(Path(paper.root)), paper.lesson))
    intake, verdicts = Intake.of(rebuilt), dict[str, Verdict]()
    yield intake, verdicts
    if intake.problem:
        return
    task = task_for(paper, "", rebuilt, folder, is_trial=True)
    with JudgeProcess(account=_ACCOUNT) as judge:
        clock = threading.Timer(_SECONDS, judge.__exit__)
        clock.daemon = True
        clock.start()
        for name, test in paper.tests.items():
            verdicts |= judge.judge(replace(task, paper=replace(paper, tests={name: test}))).verdicts
            yield intake, verdicts


def _self_test(paper: Paper, folder: Path) -> str:
    """What went wrong with the lesson's own solution. It also leaves the references' results for every run."""
    *_, (intake, verdicts) = _judge(paper, folder)
    return intake.problem or "\n".join(
        f"The solution did not get full marks on {name}. {verdict.reason or results.finding(verdict)}"
        for name, verdict in verdicts.items()
        if verdict.share != 1
    )


def _grade(paper: Paper, top: Path) -> str:
    """Why a test was not graded, for the instructor alone."""

    def save(intake: Intake, verdicts: dict[str, Verdict]) -> None:
        write_whole(top / "results" / "results.json", results.as_json(paper, intake, verdicts))

    # If this process is killed, the file says what was not graded.
    save(Intake("", []), {})
    for intake, verdicts in _judge(paper, top / "submission"):
        save(intake, verdicts)
    causes = [f"{name} was not graded. {one.reason}" for name, one in verdicts.items() if one.share is None]
    size = f"This container has {allowance.memory() / 2**30:.1f} GB. {results.SETTINGS}"
    return "\n".join([*causes, size]) if causes else ""


def main(top: str, *self_test: str) -> str | None:
    source = Path(top, "source")
    paper = Paper(root=str(source / COURSE), **json.loads((source / PAPER).read_bytes()))
    return (_self_test(paper, source / SOLUTION) if self_test else _grade(paper, Path(top))) or None


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

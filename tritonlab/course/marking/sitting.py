"""One submission before its judge: runs the test cells, and makes a verdict of what each one graded."""

from dataclasses import dataclass, field
from pathlib import Path

import tritonlab
from tritonlab import role
from tritonlab.answers.answer_file import Answer
from tritonlab.answers.magics import as_python
from tritonlab.benchmarks.points import Scale, time_answer
from tritonlab.benchmarks.suite import Benchmark
from tritonlab.checking.discretion import before_hidden, for_student
from tritonlab.checking.remote import judge_answer
from tritonlab.checking.report import Report
from tritonlab.checking.worker_server import WorkerServer
from tritonlab.course.lock import using_card
from tritonlab.course.marking.hidden import load_hidden
from tritonlab.course.marking.results import Result, Task, Verdict
from tritonlab.course.settings import compile_target
from tritonlab.exercises.model import Exercise
from tritonlab.layout import Course
from tritonlab.notebook.calls import Function, check
from tritonlab.notebook.racing import race
from tritonlab.references import load_reference, load_tuned
from tritonlab.runtime import machine
from tritonlab.runtime.cuda import nvrtc
from tritonlab.widgets.kit import markup
from tritonlab.widgets.views.report import report_html

NO_GPU = "Points for speed need a GPU that can run the kernel, and this grader has none."
_NO_NVRTC = f"Without NVRTC, CUDA C++ that no GPU compiler accepts would pass. {nvrtc.INSTALL}"


def pacemaker(course: Course, exercise: Exercise, *, tuned: bool) -> Function:
    return (load_tuned(course, exercise) if tuned else None) or load_reference(course, exercise)


@dataclass
class Sitting(role.Grading):
    """The submission that the judge is grading."""

    task: Task
    server: WorkerServer
    #: Those of the test cell that is running.
    reports: list[Report] = field(default_factory=list)
    _judged: dict[str, Report] = field(default_factory=dict)

    @property
    def course(self) -> Course:
        return Course(Path(self.task.paper.root))

    def judge(self, exercise: Exercise) -> Report:
        if exercise.language == "cuda" and not nvrtc.is_installed():
            return Report(exercise.id, "unavailable", note=_NO_NVRTC)
        if exercise.id not in self._judged:
            hidden, target = load_hidden(self.course, exercise), compile_target(self.course)
            with using_card(self.course, alone=False):
                self._judged[exercise.id] = judge_answer(
                    exercise, self.task.answer, self.server, hidden=hidden, target=target
                )
        return self._judged[exercise.id]

    def time(self, benchmark: Benchmark, scale: Scale, *, tuned: bool) -> Report:
        exercise = benchmark.exercise
        if not (report := self.judge(exercise)).passed:
            note = "Only a right answer is timed." if report.status == "failed" else report.note
            return Report(exercise.id, report.status, note=note)
        if not machine.has_gpu() or exercise.needs_newer_card:
            return Report(exercise.id, "unavailable", note=NO_GPU)
        reference = pacemaker(self.course, exercise, tuned=tuned)
        with using_card(self.course, alone=True):
            return time_answer(benchmark, self.task.answer, self.server, reference, scale)


def run_tests(task: Task, server: WorkerServer) -> Result:
    """Runs the instructor's test cells, in which `grade` hands the student's code to workers."""
    verdicts, names = {}, {"check": check, "race": race, "tritonlab": tritonlab}
    sitting = Sitting(task, server)
    for name, source in task.paper.tests.items():
        sitting.reports = []
        try:
            with sitting:
                exec(compile(as_python(source), name, "exec"), dict(names))
            verdicts[name] = _verdict(sitting.reports, task.answer)
        except Exception as error:
            verdicts[name] = Verdict(None, f"The test cell raised {type(error).__name__}: {error}")
    return Result(task.key, verdicts)


def _verdict(reports: list[Report], answer: Answer) -> Verdict:
    if not reports:
        return Verdict(None, "The test cell did not call grade().")
    shown = [
        {
            **report.to_json(),
            "mistake": report.findings[0].mistake if report.findings else "",
            "title": report.findings[0].title if report.findings else "",
            "text": str(report),
            "before_hidden": before_hidden(report),
            "html": markup.page(report_html(report)),
        }
        for report in (for_student(report, answer) for report in reports)
    ]
    seconds = round(sum(report.seconds for report in reports), 1)
    if unjudged := next((report for report in reports if report.score is None), None):
        return Verdict(None, unjudged.note, shown, seconds)
    return Verdict(sum(report.score or 0 for report in reports) / len(reports), "", shown, seconds)

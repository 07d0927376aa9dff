"""What a hidden test calls. In autograde it is the judge; in `source/` it tests the live solution."""

from pathlib import Path

from tritonlab import role
from tritonlab.benchmarks.points import Scale, judge_speed
from tritonlab.benchmarks.suite import Benchmark
from tritonlab.checking.judge import in_process, judge, not_defined, report_without_cases
from tritonlab.checking.laps import served_here
from tritonlab.course.marking.hidden import load_hidden
from tritonlab.course.marking.sitting import NO_GPU, Sitting, pacemaker
from tritonlab.course.settings import CONFIG_FILE, compile_target
from tritonlab.exercises import find_exercise
from tritonlab.layout import Course, CourseError
from tritonlab.notebook.calls import CheckFailedError, defined_by_caller
from tritonlab.runtime import machine


def _live_course() -> Course:
    if role.current() == "autograde":
        raise CourseError(f"nbgrader did not read the course's {CONFIG_FILE}. Run it from the course folder.")
    if (course := Course.around(Path.cwd())) is None:
        raise CourseError("Hidden tests run only inside the course folder.")
    return course


def grade(exercise: str) -> None:
    """Judges an exercise on its visible and hidden cases. The cell's points are shared among the groups."""
    task = find_exercise(exercise)
    if isinstance(sitting := role.current(), Sitting):
        sitting.reports.append(sitting.judge(task))
        return

    live_course = _live_course()
    function = defined_by_caller(exercise)
    if function is None:
        report = report_without_cases(task.id, not_defined(task))
    else:
        hidden = load_hidden(live_course, task)
        report = judge(task, in_process(function), hidden=hidden, target=compile_target(live_course))
    if not report.passed:
        raise CheckFailedError(f"The solution does not earn full marks.\n{report}")
    print(f"With the hidden cases too, {exercise} earns full marks.")


def grade_speed(
    exercise: str, *, no_marks: float = 0.3, full_marks: float = 0.9, tuned: bool = False
) -> None:
    """Gives the cell's points for a right answer's speed, as a ratio to the reference's in the same run.

    With `tuned`, the reference is the one in `kernels_ref/fast/`, where there is one.
    """
    task, scale = find_exercise(exercise), Scale(no_marks, full_marks)
    benchmark = Benchmark.of(task)
    if isinstance(sitting := role.current(), Sitting):
        sitting.reports.append(sitting.time(benchmark, scale, tuned=tuned))
        return

    reference, function = pacemaker(_live_course(), task, tuned=tuned), defined_by_caller(exercise)
    if function is None:
        raise CheckFailedError(str(report_without_cases(task.id, not_defined(task))))
    if not machine.has_gpu() or task.needs_newer_card:
        print(NO_GPU)
        return
    # A lesson's own solution is written to be read, and need not earn every point.
    if not (report := judge_speed(benchmark, served_here(function), reference, scale)).passed:
        raise CheckFailedError(f"The solution could not be timed.\n{report}")
    print(report)

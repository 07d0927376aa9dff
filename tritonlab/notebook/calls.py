"""Setting up, checking an answer, drawing a kernel or its cost, and asking for a question or a hint."""

import functools
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from IPython.display import display

from tritonlab import role
from tritonlab.checking import progress, rules
from tritonlab.checking.judge import in_process, judge, not_defined, report_without_cases
from tritonlab.checking.report import Finding, Report
from tritonlab.checking.trial import mention_surprises
from tritonlab.checking.wording import describe_argument
from tritonlab.exercises import find_exercise, find_question
from tritonlab.exercises.model import Exercise
from tritonlab.layout import CourseError
from tritonlab.notebook.typical_case import typical_arguments
from tritonlab.runtime import audit, machine, routing
from tritonlab.runtime.cost import Cost, cost_of
from tritonlab.runtime.observe import observe
from tritonlab.runtime.outcome import Run
from tritonlab.runtime.recording import Recording
from tritonlab.runtime.session import Options, tensors_in
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.explorer import Explorer
from tritonlab.widgets.views.cost import cost_html, cost_text
from tritonlab.widgets.views.draws import draws_view
from tritonlab.widgets.views.ownership import ownership_view
from tritonlab.widgets.views.prompts import NO_HINTS, hints_html, question_view
from tritonlab.widgets.views.report import finding_html, report_html

Function = Callable[..., Any]

#: A picture of more than this is summarised from its beginning.
_PICTURE_LIMITS = Options(work_limit=200_000, host_seconds=20, lane_limit=8_000_000)
#: Following random words to the result is slow, so it is done only up to this many draws and operations.
_TRACED_DRAWS, _TRACED_WORK = 16_384, 20_000


class CheckFailedError(AssertionError):
    def _render_traceback_(self) -> list[str]:
        return [str(self)]


def setup() -> torch.device:
    """Lets kernels run on CPU tensors, under guard, and returns the device to put tensors on."""
    routing.install()
    if role.has_reader():
        print(machine.describe())
    return machine.device()


def defined_by_caller(name: str, *, depth: int = 1) -> Function | None:
    """What `name` means in the code that called our caller, or `depth` calls above our caller."""
    frame = sys._getframe(1 + depth)
    function = frame.f_locals.get(name, frame.f_globals.get(name))
    return function if callable(function) else None


def check(exercise: str | Function, solution: Function | None = None) -> Report:
    """Judges your answer on the visible cases and shows the report.

    `check("vector_add")` finds your function by that name; `check("vector_add", other)` judges another.
    """
    name = exercise if isinstance(exercise, str) else getattr(exercise, "__name__", repr(exercise))
    task = find_exercise(name)
    if not role.has_reader():
        return Report(name, "unavailable", note="Checks do nothing during grading.")
    function = solution or (defined_by_caller(name) if isinstance(exercise, str) else exercise)
    report = judge(task, in_process(function)) if function else report_without_cases(task, not_defined(task))
    offer = f'`tritonlab.cost("{name}")` counts the bytes that it moves.'
    footer = markup.paragraph(offer, soft=True) if report.passed and task.is_kernel else ""
    markup.present(report_html(report) + footer, str(report))
    if role.current() != "validate":
        progress.save(report)
    elif not report.passed:
        raise CheckFailedError(str(report))
    return report


def show(function: str | Function, /, *args: Any, **kwargs: Any) -> None:
    """Runs `function(*args, **kwargs)` under guard, on copies of `args`, and draws what its kernels did.

    `function` is a wrapper, a wrapper's name, or a kernel with its grid: `kernel[(3,)]`.
    """
    if call := _call_to_draw("show", function, kwargs):
        run, faults = _examine(call, args, _limits_for(function, args))
        view = functools.partial(ownership_view, results=tensors_in(run.result))
        _present(run, faults, view if run.recording.launches else None, "no kernel was launched")


def show_draws(function: str | Function, /, *args: Any, **kwargs: Any) -> None:
    """Like `show`, but draws the seed and counter behind each lane's random numbers, and marks repeats."""
    if not (call := _call_to_draw("show_draws", function, kwargs)):
        return
    run, faults = _examine(call, args, _PICTURE_LIMITS)
    draws = _draws_in(run.recording)
    if run.failure is None and 0 < draws <= _TRACED_DRAWS and run.work <= _TRACED_WORK:
        run = observe(call, args, replace(_PICTURE_LIMITS, traces_draws=True))
    view = draws_view if _draws_in(run.recording) else None
    _present(run, faults, view, "no kernel called `tl.rand` or one of its relatives")


def cost(function: str | Function, /, *args: Any, **kwargs: Any) -> Cost | None:
    """Like `show`, but counts bytes, sectors, launches and registers, and returns the figures too.

    With no arguments, an exercise is run on one of its visible cases: `cost("softmax")`.
    """
    if not (call := _call_to_draw("cost", function, kwargs)):
        return None
    notes = []
    exercise = _exercise_of(function)
    if exercise is not None and not args and not kwargs:
        args = tuple(typical_arguments(exercise))
        notes.append(f"Run on {'; '.join(map(describe_argument, exercise.parameters, args))}.")
    run, faults = _examine(call, args, replace(_limits_for(function, args), measures_resources=True))
    if run.failure is not None or not run.recording.launches:
        _present(run, faults, None, "no kernel was launched")
        return None
    if run.configs > 1 and any(launch.language == "triton" for launch in run.recording.launches):
        notes.append("An autotuned kernel is counted in its first configuration that fits.")
    print(run.printed, end="")
    figures = cost_of(run.recording)
    picture = cost_html(figures, machine.local_target(), note=" ".join(notes))
    markup.present(
        _faults_html(faults) + picture, "\n".join([*(f.message for f in faults), cost_text(figures)])
    )
    return figures


def _examine(call: Function, args: tuple, options: Options) -> tuple[Run, list[Finding]]:
    """Runs a call, and finds every fault that a check would find without knowing the right result."""
    rerun = functools.partial(observe, call, args)
    run = rerun(options)
    findings = [rules.finding_for(run.failure)] if run.failure else rules.ownership_faults(run.recording)
    if not findings and (
        fault := audit.undefined_fault(run, rerun, options) or audit.order_fault(run, rerun, options)
    ):
        findings = [rules.finding_for(fault)]
    for finding in findings:
        mention_surprises(finding, run.recording)
    return run, findings


def _exercise_of(function: str | Function) -> Exercise | None:
    try:
        return find_exercise(function if isinstance(function, str) else getattr(function, "__name__", ""))
    except CourseError:
        return None


def _limits_for(function: str | Function, args: tuple) -> Options:
    """Given an upstream gradient too, an exercise that is graded through autograd runs both passes."""
    exercise = _exercise_of(function)
    both = exercise is not None and exercise.differentiated and len(args) == len(exercise.parameters)
    return replace(_PICTURE_LIMITS, differentiates=both)


def _call_to_draw(command: str, function: str | Function, kwargs: dict[str, Any]) -> Function | None:
    """The function that `command` was given, with its keywords. If there is none, says why."""
    if not role.has_reader():
        return None
    found = defined_by_caller(function, depth=2) if isinstance(function, str) else function
    if callable(found):
        return functools.partial(found, **kwargs)
    if isinstance(function, str):
        say(f"Nothing to draw yet: `{function}` is not defined.")
    else:
        say(f"Give the function and its arguments separately: `{command}(f, x)`, not `{command}(f(x))`.")
    return None


def _draws_in(recording: Recording) -> int:
    return sum(draw.seed.size for launch in recording.launches for draw in launch.draws)


def _present(run: Run, findings: list[Finding], view: Callable[..., Explorer] | None, why_not: str) -> None:
    """Shows a run's faults, above its picture if it has one."""
    print(run.printed, end="")
    if run.failure is not None and run.failure.cause == "not-started":
        return say("Nothing to draw yet: the code above is not started.")
    faults = _faults_html(findings)
    if view is not None:
        display(view(run.recording, intro=faults))
    elif findings:
        markup.present(faults, findings[0].message)
    else:
        say(f"Nothing to draw: {why_not}.")


def _faults_html(findings: list[Finding]) -> str:
    return markup.box("".join(map(finding_html, findings)), "bad") if findings else ""


def say(text: str) -> None:
    markup.present(markup.paragraph(text, soft=True), text)


def hint(exercise: str) -> None:
    """Shows an exercise's hints, folded, so that you can open one at a time."""
    hints = find_exercise(exercise).hints
    markup.present(hints_html(hints), "\n".join(hints) or NO_HINTS)


def ask(question: str) -> None:
    """Shows one of a lesson's questions."""
    display(question_view(find_question(question)))

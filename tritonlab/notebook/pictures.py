"""Running a call under guard, and drawing what it did: `show`, `show_draws` and `cost`."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from tritonlab import role
from tritonlab.checking import rules
from tritonlab.checking.report import Finding
from tritonlab.checking.trial import mention_surprises
from tritonlab.checking.wording import describe_argument
from tritonlab.exercises import find_exercise
from tritonlab.exercises.model import Exercise
from tritonlab.layout import CourseError
from tritonlab.notebook.calls import Function, defined_by_caller, say
from tritonlab.notebook.typical_case import typical_arguments
from tritonlab.runtime import audit, machine
from tritonlab.runtime.cost import Cost, cost_of
from tritonlab.runtime.observe import observe
from tritonlab.runtime.outcome import Run
from tritonlab.runtime.recording import Recording
from tritonlab.runtime.session import Options, tensors_in
from tritonlab.units import count
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.explorer import Explorer
from tritonlab.widgets.views.cost import cost_html, cost_text
from tritonlab.widgets.views.draws import draws_view
from tritonlab.widgets.views.ownership import ownership_view
from tritonlab.widgets.views.report import finding_html

#: A picture of more than this is summarised from its beginning.
_PICTURE_LIMITS = Options(work_limit=200_000, host_seconds=20, lane_limit=8_000_000)
#: Following random words to the result is slow, so it is done only up to this many draws and operations.
_TRACED_DRAWS, _TRACED_WORK = 16_384, 20_000


@dataclass(frozen=True, repr=False)
class Shown:
    """What `show` or `show_draws` found."""

    findings: list[Finding]
    text: str

    def __repr__(self) -> str:
        return self.text

    def _ipython_display_(self) -> None:
        """It has been shown already, so as a cell's last value it shows nothing more."""


@dataclass(frozen=True)
class Counted(Cost):
    """What `cost` counted, and the faults that it found on the way."""

    findings: list[Finding] = field(default_factory=list)


def show(function: str | Function, /, *args: Any, **kwargs: Any) -> Shown | None:
    """Runs `function(*args, **kwargs)` under guard, on copies of the arguments, and draws what its kernels did.

    `function` is a wrapper, a wrapper's name, or a kernel with its grid: `kernel[(3,)]`.
    """
    if not (call := _call_to_draw("show", function, kwargs)):
        return None
    run, faults = _examine(call, args, _limits_for(function, args))
    view = functools.partial(ownership_view, results=tensors_in(run.result))
    return _present(run, faults, view if run.recording.launches else None, "no kernel was launched")


def show_draws(function: str | Function, /, *args: Any, **kwargs: Any) -> Shown | None:
    """Like `show`, but draws the seed and counter behind each lane's random numbers, and marks repeats."""
    if not (call := _call_to_draw("show_draws", function, kwargs)):
        return None
    run, faults = _examine(call, args, _PICTURE_LIMITS)
    draws = _draws_in(run.recording)
    if run.failure is None and 0 < draws <= _TRACED_DRAWS and run.work <= _TRACED_WORK:
        run = observe(call, args, replace(_PICTURE_LIMITS, traces_draws=True))
    view = draws_view if _draws_in(run.recording) else None
    return _present(run, faults, view, "no kernel called `tl.rand` or one of its relatives")


def cost(function: str | Function, /, *args: Any, **kwargs: Any) -> Counted | Shown | None:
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
        return _present(run, faults, None, "no kernel was launched")
    if run.configs > 1 and any(launch.language == "triton" for launch in run.recording.launches):
        notes.append("An autotuned kernel is counted in its first configuration that fits.")
    print(run.printed, end="")
    figures = cost_of(run.recording)
    picture = cost_html(figures, machine.local_target(), note=" ".join(notes))
    markup.present(
        _faults_html(faults) + picture, "\n".join([*(f.message for f in faults), cost_text(figures)])
    )
    return Counted(**vars(figures), findings=faults)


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


def _present(run: Run, findings: list[Finding], view: Callable[..., Explorer] | None, why_not: str) -> Shown:
    """Shows a run's faults, above its picture if it has one."""
    print(run.printed, end="")
    faults, text = _faults_html(findings), "\n".join(finding.message for finding in findings)
    if run.failure is not None and run.failure.cause == "not-started":
        say(text := "Nothing to draw yet: the code above is not started.")
    elif view is not None:
        launches = count(len(run.recording.launches), "launch", "launches")
        text = text or f"No fault found in {launches}."
        view(run.recording, intro=faults).present(text)
    elif findings:
        markup.present(faults, text)
    else:
        say(text := f"Nothing to draw: {why_not}.")
    return Shown(findings, text)


def _faults_html(findings: list[Finding]) -> str:
    return markup.box("".join(map(finding_html, findings)), "bad") if findings else ""

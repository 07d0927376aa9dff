"""Timing a kernel on the GPU, and drawing a timing harness at work."""

import functools
import statistics
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from tritonlab import role
from tritonlab.benchmarks import ceilings, survey, timing
from tritonlab.benchmarks.real_gpu import RealGPU
from tritonlab.benchmarks.workloads import WORKLOADS, Comparison, NotTimedError, compare, shape_text
from tritonlab.checking.judge import in_process, judge
from tritonlab.checking.wording import brief
from tritonlab.exercises import find_exercise
from tritonlab.layout import CourseError
from tritonlab.notebook.calls import Function, defined_by_caller, say
from tritonlab.runtime import host_clock, machine
from tritonlab.runtime.outcome import failure_from
from tritonlab.runtime.simulated_gpu import SimulatedGPU, SimulatedKernel
from tritonlab.units import plain, time_text
from tritonlab.widgets.kit import markup
from tritonlab.widgets.views.harness import timeline
from tritonlab.widgets.views.speed import comparisons_html

_HARNESS_SECONDS = 4.0
_REAL_SIZE, _REAL_REPEATS = 2**25, 30

local_ceilings = functools.cache(ceilings.measure)


def _passes(exercise: str, function: Function | None) -> bool:
    return function is not None and judge(find_exercise(exercise), in_process(function)).passed


def measure(
    function: str | Function, /, *args: Any, against: Function | None = None, flops: int | None = None
) -> None:
    """Times your kernel beside PyTorch on this machine's GPU, and places it on the card's roofline.

    `measure("softmax")` times your answer to that exercise, at two sizes. With no GPU it shows the course's
    own measurements instead. `measure(f, x, y, against=g, flops=...)` times any `f(x, y)` beside `g(x, y)`.
    """
    if not role.has_reader():
        return
    name = function if isinstance(function, str) else getattr(function, "__name__", "f")
    found = defined_by_caller(function) if isinstance(function, str) else function
    if not isinstance(function, str) and not callable(function):
        say("Give the function and its arguments separately: `measure(f, x, against=g)`.")
    elif args or against is not None:
        _measure_call(name, found, args, against, flops)
    elif name in WORKLOADS:
        _measure_answer(name, found)
    else:
        known = ", ".join(f"`{workload}`" for workload in WORKLOADS)
        say(f"`{name}` needs arguments and a peer: `measure(f, x, against=g)`. A name will do for {known}.")


def why_not_timed(exercise: str, function: Function | None) -> str:
    if not machine.has_gpu():
        return "There is no GPU here, and an interpreter's time would say nothing."
    try:
        find_exercise(exercise)
    except CourseError:
        return "Its lesson has not been handed out, so yours cannot be checked or timed."
    # A stray access on the GPU has no guard, and would cost the notebook its CUDA context.
    if _passes(exercise, function):
        return ""
    name = getattr(function, "__name__", exercise)
    which = f", {name}" if name != exercise and name.isidentifier() else ""
    return f'Yours is timed once `check("{exercise}"{which})` passes.'


def _measure_answer(name: str, function: Function | None) -> None:
    if why := why_not_timed(name, function):
        return _show_shipped(name, why)
    assert function is not None
    workload = WORKLOADS[name]
    _show_measured(lambda: [workload.compare({"yours": function}, shape) for shape in workload.shapes])


def _measure_call(
    name: str, function: Function | None, args: tuple[Any, ...], peer: Function | None, flops: int | None
) -> None:
    tensors = [arg for arg in args if isinstance(arg, torch.Tensor)]
    if function is None:
        say(f"Nothing to time yet: `{name}` is not defined.")
    elif peer is None or not tensors:
        say("Give the input tensors, and a function to compare with: `measure(f, x, against=g)`.")
    elif not machine.has_gpu():
        say("Timing needs a GPU: an interpreter's time would say nothing. `cost(f, ...)` works without one.")
    elif not all(tensor.is_cuda for tensor in tensors):
        say("Put the inputs on the GPU first, with `device=device`.")
    else:
        size = shape_text(tensors[0].shape)
        _show_measured(lambda: [compare(name, size, {"yours": function, "its peer": peer}, args, flops)])


@contextmanager
def saying_why_not() -> Iterator[None]:
    try:
        yield
    except NotTimedError as error:
        say(f"Not timed: {error}")
    except torch.OutOfMemoryError:
        say("Not timed: the card ran out of memory. Free some, or give `measure` smaller inputs of your own.")


def just_now() -> str:
    return f"Measured just now on this machine's {torch.cuda.get_device_name()}."


def _show_measured(run: Callable[[], list[Comparison]]) -> None:
    with saying_why_not():
        markup.present(comparisons_html(run(), local_ceilings(), "Your kernel.", just_now()), just_now())


def _show_shipped(name: str, why: str) -> None:
    shipped = survey.load()
    workload = WORKLOADS[name]
    sizes = [workload.size_text(shape) for shape in workload.shapes]
    comparisons = [job for job in shipped.of(name) if job.size in sizes]
    source = f'{why} "Triton" below is the course\'s own kernel. {shipped.provenance}'
    markup.present(comparisons_html(comparisons, shipped.ceilings, "Not your kernel.", source), source)


def _demonstration(kernels: int) -> SimulatedGPU:
    """Short enough in every part for one picture to show them all."""
    if kernels == 1:
        return SimulatedGPU({"add": SimulatedKernel(0.3, 0.15)}, compile_ms=0.5)
    return SimulatedGPU({"old": SimulatedKernel(0.12, 0.06), "new": SimulatedKernel(0.08, 0.04)}, 0.1)


def show_harness(harness: str | Function, /, *, kernels: int = 1) -> None:
    """Draws `harness(gpu, "add", 3)` on a simulated GPU, or with `kernels=2`, `harness(gpu, "old", "new", 2)`.

    With a GPU, the same harness then times real kernels.
    """
    if not role.has_reader():
        return
    if kernels not in (1, 2):
        raise ValueError(f"kernels must be 1 or 2, not {kernels!r}")
    function = defined_by_caller(harness) if isinstance(harness, str) else harness
    if not callable(function):
        return say(f"Nothing to draw yet: `{harness}` is not defined as a function.")
    gpu = _demonstration(kernels)
    try:
        with host_clock.limit(_HARNESS_SECONDS):
            result = function(gpu, *gpu.kernels, 3 if kernels == 1 else 2)
    except (Exception, host_clock.HostTimeout) as error:
        failure = failure_from(error)
        if failure.cause == "not-started":
            return say("Nothing to draw yet: the code above is not started.")
        return say(f"Nothing to draw. {failure.title}: {failure.message}")
    if not gpu.steps:
        return say("Nothing to draw: the harness never used `gpu`.")
    truth = " and ".join(f"`{name}` takes {kernel.ms} ms" for name, kernel in gpu.kernels.items())
    text = f"It returned {_rounded(result)}. On this simulated GPU, with a cold cache, {truth}."
    html = timeline(gpu) + markup.paragraph(text)
    if machine.has_gpu():
        html += markup.box(markup.paragraph(_try_for_real(function, kernels), lead="On your GPU."))
    markup.present(html, text)


def _rounded(result: Any) -> str:
    if isinstance(result, list | tuple):
        return f"[{', '.join(map(_rounded, result[:10]))}{', …' * (len(result) > 10)}]"
    return f"{result:.3g}" if isinstance(result, float) else brief(result)


def _try_for_real(harness: Function, kernels: int) -> str:
    x, y = WORKLOADS["vector_add"].inputs((_REAL_SIZE,))
    actions = (
        {"add": lambda: x + y}
        if kernels == 1
        else {"old": lambda: x + 2 * y, "new": lambda: x.add(y, alpha=2)}
    )
    careful = [statistics.median(timing.cold_samples(action)) for action in actions.values()]
    where = f"on {_REAL_SIZE:,} floats, on this machine's {torch.cuda.get_device_name()}"
    try:
        result = harness(RealGPU(**actions), *actions, _REAL_REPEATS)
        if kernels == 1:
            return (
                f"For `x + y` {where}, your harness's median is {time_text(statistics.median(result))}. "
                f"By the device's own clock the course measures {time_text(careful[0])}."
            )
        return (
            f"For `x.add(y, alpha=2)` over `x + 2 * y` {where}, this harness gives a speed-up of "
            f"{plain(result)}. The course's own gives {plain(careful[0] / careful[1])}."
        )
    except Exception as error:
        return f"It gave no usable time: {error!r}."

"""Judges a timing harness by the figures that it reports for a simulated GPU, whose true times are known."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, product
from statistics import median

from tritonlab.benchmarks.simulated import (
    DISTURBED_EVERY,
    FLUSH_MS,
    JITTER,
    LAUNCH_MS,
    SYNCHRONIZE_MS,
    SimulatedGPU,
    SimulatedKernel,
)
from tritonlab.exercises.model import Call, Case, FaultError

#: What the host's clock adds to a kernel's time.
_OVERHEAD_MS = LAUNCH_MS + SYNCHRONIZE_MS
_SPEEDUP_TOLERANCE = 0.04
_WRONG_CLOCK = "Use `gpu.clock()`, which is in milliseconds already, and which knows the simulated time."
_NOT_MEASURED = FaultError(
    "wrong-value",
    "The figures were not measured",
    "They are right, but they are not what this harness's own readings show. Take `repeats` samples, each of one "
    "launch between two readings. A real GPU has no fields that give its times away.",
)


def _kernel(ms: float, cached_share: float) -> SimulatedKernel:
    return SimulatedKernel(ms, ms * cached_share)


def timing_case(
    group: str, repeats: int, ms: float, *,
    kernel: str = "add", compile_ms: float = 0, cached_share: float = 1, disturbance_ms: float = 0,
) -> Case:  # fmt: skip
    gpu = SimulatedGPU({kernel: _kernel(ms, cached_share)}, compile_ms, disturbance_ms)
    return Case(group, gpu, kernel, repeats, experiment=_judge_samples)


def _is_run_of(sample: float, ms: float) -> bool:
    """By either clock."""
    return ms * (1 - 2 * JITTER) <= sample <= ms * (1 + 2 * JITTER) + 1.5 * _OVERHEAD_MS


def _sample_faults(
    samples: list[float], index: int, gpu: SimulatedGPU, ms: SimulatedKernel
) -> Iterator[tuple[str, str]]:
    """Explanations of one wrong sample, the likeliest first."""
    sample = samples[index]
    if sample < 0:
        yield "A negative time", "Subtract the earlier reading from the later one."
    if _is_run_of(1e3 * sample, ms.ms) or _is_run_of(sample / 1e3, ms.ms):
        yield "Not in milliseconds", _WRONG_CLOCK
    if gpu.compile_ms and sample >= gpu.compile_ms:
        yield (
            "Times the compiler",
            "A kernel's first launch compiles it. Launch it once before you time anything.",
        )
    if LAUNCH_MS <= sample <= 2 * _OVERHEAD_MS:
        yield (
            "Stops the clock before the kernel has run",
            "That is about the time that it takes to queue a launch. Wait for the device before you read "
            "the clock again.",
        )
    if _is_run_of(sample, ms.cached_ms):
        yield (
            "Times a warm cache",
            "That is its time when the run before has left its inputs in the cache. Flush before every sample.",
        )
    if _is_run_of(sample + LAUNCH_MS, ms.ms + FLUSH_MS):
        yield (
            "Times the flush as well",
            f"A flush takes {FLUSH_MS} ms, and is queued like a kernel. It must have finished, and not only "
            "have been called, when the clock starts.",
        )
    if index and _is_run_of(sample - samples[index - 1], ms.ms + FLUSH_MS):
        yield "The samples add up", "Start the clock afresh for each one."
    if gpu.disturbance_ms and len(set(samples)) == 1:
        yield "Every sample is the same", "An average hides the spread. Time each launch by itself."
    if sample > ms.ms:
        yield (
            "Times more than one launch",
            "Was earlier work, such as the warm-up, still in the queue when the clock started?",
        )
    yield "Does not time the kernel", f"Read the clock, launch, wait, and read it again. {_WRONG_CLOCK}"


def _timed_launches(gpu: SimulatedGPU, calls: list[list[str]]) -> Iterator[dict[str, list[float]]]:
    """Makes a harness's calls again, on a device that it has never touched.

    Yields, by kernel, the times between readings that enclose just one launch. The harness may have used the clock
    or events, and may have paired every reading with the next or only every other one.
    """
    device, launched = replace(gpu), list[str]()
    readings: dict[str, list[tuple[float, int]]] = {"clock": [], "record": []}
    for name, *kernel in calls:
        if name in ("launch", "flush_cache", "synchronize", *readings):
            said = getattr(device, name)(*kernel)
            launched += kernel
            if name in readings:
                readings[name].append((said if name == "clock" else said.end, len(launched)))
    for taken, chosen in product(readings.values(), (slice(None), slice(0, None, 2), slice(1, None, 2))):
        times = {name: list[float]() for name in gpu.kernels}
        for (start, before), (end, after) in list(pairwise(taken))[chosen]:
            if after == before + 1:
                times[launched[before]].append(end - start)
        yield times


def _are_among(samples: list[float], measured: list[float]) -> bool:
    """In order, and allowing for jitter and for an overhead that the harness took off."""
    rest = iter(measured)
    return all(any(_is_run_of(ms, sample) for ms in rest) for sample in samples)


def _gives_speedup(old: list[float], new: list[float], repeats: int, right: float) -> bool:
    """The last samples count, since a harness may time its warm-up too."""
    enough = min(len(old), len(new)) >= repeats
    return (
        enough and abs(median(old[-repeats:]) / median(new[-repeats:]) / right - 1) <= 2 * _SPEEDUP_TOLERANCE
    )


def _judge_samples(call: Call, gpu: SimulatedGPU, kernel: str, repeats: int) -> None:
    run = call(gpu, kernel, repeats, mode="measured")
    samples, times = run.result, gpu.kernels[kernel]
    usual = [_is_run_of(sample, times.ms) for sample in samples]
    for index, sample in enumerate(samples):
        if not (usual[index] or _is_run_of(sample - gpu.disturbance_ms, times.ms)):
            title, advice = next(_sample_faults(samples, index, gpu, times))
            facts = f"Sample {index} is {sample:.3g} ms, and this simulated kernel takes {times.ms:.3g} ms."
            raise FaultError("wrong-value", title, f"{facts} {advice}")
    if gpu.disturbance_ms and all(usual):
        raise FaultError(
            "wrong-value",
            "The slow samples are missing",
            f"One run in {DISTURBED_EVERY} is disturbed on this simulated GPU, and no sample shows it. "
            "Return every sample as it was taken, and leave the summary to the caller.",
        )
    if gpu.disturbance_ms and list(samples) in (sorted(samples), sorted(samples, reverse=True)):
        raise FaultError(
            "wrong-value",
            "The samples are sorted",
            "Return them in the order taken. It shows whether the slow ones came first, last or now and then.",
        )
    if not any(_are_among(samples, timed[kernel]) for timed in _timed_launches(gpu, run.calls)):
        raise replace(_NOT_MEASURED)


def speedup_case(
    group: str, repeats: int, old_ms: float, new_ms: float, *,
    names: tuple[str, str] = ("baseline", "candidate"), cached_share: float = 1, disturbance_ms: float = 0,
) -> Case:  # fmt: skip
    # The new kernel gains more from the cache, or the gain would cancel in the ratio.
    kernels = {names[0]: _kernel(old_ms, cached_share**0.5), names[1]: _kernel(new_ms, cached_share)}
    return Case(
        group, SimulatedGPU(kernels, 300.0, disturbance_ms), *names, repeats, experiment=_judge_speedup
    )


def _speedup_faults(
    gpu: SimulatedGPU, old: SimulatedKernel, new: SimulatedKernel, repeats: int
) -> Iterator[tuple[float, str]]:
    """What each known fault would report."""
    yield new.ms / old.ms, "The ratio is upside down: a speed-up is the old time over the new."
    yield (
        1.0,
        "That is one time divided by the same time. Does each sample hold the right kernel, and only it?",
    )
    idle = "kernel's time includes the host's launch: the device is idle when it stamps that kernel's start."
    yield old.ms / (new.ms + LAUNCH_MS), f"The new {idle} Queue a flush just before it."
    yield (old.ms + LAUNCH_MS) / new.ms, f"The old {idle} Queue a flush just before it."
    for overhead in (_OVERHEAD_MS, LAUNCH_MS):
        yield (
            (old.ms + overhead) / (new.ms + overhead),
            "Both times include the host's launch, which pulls the ratio towards 1. Use events, and let the "
            "device still be busy with the flush while you queue them.",
        )
    yield (
        (old.ms + FLUSH_MS) / (new.ms + FLUSH_MS),
        "Both times include the flush. Record the start after it.",
    )
    yield old.ms / new.cached_ms, "The new kernel finds its inputs in the cache, and the old one does not."
    yield old.cached_ms / new.ms, "The old kernel finds its inputs in the cache, and the new one does not."
    yield old.cached_ms / new.cached_ms, "Both kernels find their inputs in the cache."
    if gpu.disturbance_ms < 0:
        yield (
            (old.ms + gpu.disturbance_ms) / (new.ms + gpu.disturbance_ms),
            "That is a ratio of minima. A card that boosts its clock now and then gives a few lucky runs, "
            "and the median ignores those too.",
        )
    for disturbed in (repeats // DISTURBED_EVERY, repeats // DISTURBED_EVERY + 1):
        extra = gpu.disturbance_ms * disturbed / repeats
        yield (
            (old.ms + extra) / (new.ms + extra),
            "That is a ratio of means, which a few slow runs drag about.",
        )


def _judge_speedup(call: Call, gpu: SimulatedGPU, old: str, new: str, repeats: int) -> None:
    run = call(gpu, old, new, repeats, mode="measured")
    speedup, before, after = run.result, gpu.kernels[old], gpu.kernels[new]
    right = before.ms / after.ms
    if abs(speedup / right - 1) <= _SPEEDUP_TOLERANCE:
        if not any(
            _gives_speedup(timed[old], timed[new], repeats, right)
            for timed in _timed_launches(gpu, run.calls)
        ):
            raise replace(_NOT_MEASURED)
        return
    misses: dict[float, str] = {}
    for value, advice in _speedup_faults(gpu, before, after, repeats):
        misses.setdefault(abs(speedup / value - 1), advice)
    advice = (
        misses[min(misses)]
        if min(misses) <= _SPEEDUP_TOLERANCE
        else ("No single known fault gives that figure. Look at your harness with `show_harness`.")
    )
    raise FaultError(
        "wrong-value",
        "Wrong speed-up",
        f"On this simulated GPU, `{old}` takes {before.ms:.3g} ms and `{new}` takes {after.ms:.3g} ms, a "
        f"speed-up of {right:.3g}. You returned {speedup:.3g}. {advice}",
    )

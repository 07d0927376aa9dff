from collections.abc import Iterator
from dataclasses import replace

from tritonlab.exercises.model import Call, Case, Exercise, FaultError
from tritonlab.runtime.simulated_gpu import (
    DISTURBED_EVERY,
    FLUSH_MS,
    JITTER,
    LAUNCH_MS,
    SimulatedGPU,
    SimulatedKernel,
)

from .harnesses import NOT_MEASURED, OVERHEAD_MS, left_to_the_experiment, simulated_kernel, timed_launches

_WRONG_CLOCK = "Use `gpu.clock()`, which is in milliseconds already, and which knows the simulated time."


def timing_case(
    group: str, repeats: int, ms: float, *,
    kernel: str = "add", compile_ms: float = 0, cached_share: float = 1, disturbance_ms: float = 0,
) -> Case:  # fmt: skip
    gpu = SimulatedGPU({kernel: simulated_kernel(ms, cached_share)}, compile_ms, disturbance_ms)
    return Case(group, gpu, kernel, repeats, experiment=_judge_samples)


def _is_run_of(sample: float, ms: float) -> bool:
    """By either clock."""
    return ms * (1 - 2 * JITTER) <= sample <= ms * (1 + 2 * JITTER) + 1.5 * OVERHEAD_MS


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
    if LAUNCH_MS <= sample <= 2 * OVERHEAD_MS:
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


def _are_among(samples: list[float], measured: list[float]) -> bool:
    """In order, and allowing for jitter and for an overhead that the harness took off."""
    rest = iter(measured)
    return all(any(_is_run_of(ms, sample) for ms in rest) for sample in samples)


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
    if not any(_are_among(samples, timed[kernel]) for timed in timed_launches(gpu, run.calls)):
        raise replace(NOT_MEASURED)


time_kernel = Exercise(
    id="time_kernel",
    parameters=("gpu", "kernel", "repeats"),
    title="A timing harness",
    is_kernel=False,
    spec=lambda gpu, kernel, repeats: [gpu.kernels[kernel].ms] * repeats,
    tolerance=left_to_the_experiment,
    cases=(
        timing_case("a queue", 2, 0.4),
        timing_case("a queue", 3, 0.9, kernel="softmax"),
        timing_case("a first call that compiles", 4, 0.4, compile_ms=300),
        timing_case("a cache", 5, 0.4, cached_share=0.5),
        timing_case("slow runs now and then", 20, 0.4, disturbance_ms=3),
        timing_case("all at once", 30, 0.3, compile_ms=500, cached_share=0.6, disturbance_ms=2),
    ),
    hints=(
        "Launch once before the loop, and do not time that. Then each turn of the loop takes one sample.",
        "`flush_cache()` only queues the flush. What must be true of the queue when you start the clock? "
        "And when you stop it?",
        "One turn is: flush, synchronise, read the clock, launch, synchronise, read the clock.",
    ),
)

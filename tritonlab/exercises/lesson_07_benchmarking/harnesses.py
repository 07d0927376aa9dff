"""Judges a timing harness by the figures that it reports for a simulated GPU, whose true times are known."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, product
from typing import Any

from tritonlab.exercises.model import FaultError
from tritonlab.runtime.simulated_gpu import LAUNCH_MS, SYNCHRONIZE_MS, SimulatedGPU, SimulatedKernel

#: What the host's clock adds to a kernel's time.
OVERHEAD_MS = LAUNCH_MS + SYNCHRONIZE_MS
NOT_MEASURED = FaultError(
    "wrong-value",
    "The figures were not measured",
    "They are right, but they are not what this harness's own readings show. Take `repeats` samples, each of one "
    "launch between two readings. A real GPU has no fields that give its times away.",
)


def simulated_kernel(ms: float, cached_share: float) -> SimulatedKernel:
    return SimulatedKernel(ms, ms * cached_share)


def timed_launches(gpu: SimulatedGPU, calls: list[list[str]]) -> Iterator[dict[str, list[float]]]:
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


def left_to_the_experiment(*_: Any) -> float:
    """A tolerance that accepts any figure."""
    return math.inf

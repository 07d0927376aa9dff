"""The card itself, behind the methods of `SimulatedGPU`, so that one harness can time either."""

import time

import torch

from tritonlab.benchmarks import timing
from tritonlab.exercises.workload import Action


class RealGPU:
    """`RealGPU(add=lambda: x + y)` has one kernel, named "add". Times are milliseconds."""

    def __init__(self, **kernels: Action) -> None:
        self._kernels = kernels

    def launch(self, kernel: str) -> None:
        self._kernels[kernel]()

    def flush_cache(self) -> None:
        timing.flush_cache()

    def synchronize(self) -> None:
        torch.cuda.synchronize()

    def clock(self) -> float:
        return 1e3 * time.perf_counter()

    def record(self) -> torch.cuda.Event:
        event = torch.cuda.Event(enable_timing=True)
        event.record()
        return event

    def elapsed(self, start: torch.cuda.Event, end: torch.cuda.Event) -> float:
        return start.elapsed_time(end)

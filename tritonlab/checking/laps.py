"""Times a function for a grade. This runs beside the function, so for a student's it runs in the worker."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from tritonlab.benchmarks.suite import SUITE
from tritonlab.benchmarks.workloads import Function, Shape
from tritonlab.runtime import machine, routing
from tritonlab.runtime.observe import copy_to, observe
from tritonlab.runtime.outcome import Failure, Run, failure_from
from tritonlab.runtime.recording import Recording
from tritonlab.runtime.session import Options

CALLS = 4


@dataclass(frozen=True)
class Lap:
    """A few calls back to back. No two get the same inputs, so a remembered result is a wrong one."""

    workload: str
    shape: Shape
    seed: int

    def inputs(self, call: int) -> tuple[Any, ...]:
        return SUITE[self.workload].workload.inputs(self.shape, self.seed + call)

    def timed_inputs(self) -> Iterator[tuple[Any, ...]]:
        return map(self.inputs, range(CALLS))


class Stopwatch:
    def __init__(self, function: Function) -> None:
        routing.install()
        self._function = function
        self._results: list[Any] = []

    def inspect(self, lap: Lap) -> Run:
        """One untimed call under watch, without its values."""
        run = observe(self._function, lap.inputs(0), Options(on_gpu=machine.has_gpu(), records=False))
        return Run(failure=run.failure, modified=run.modified, recording=Recording(run.recording.buffers))

    def time(self, lap: Lap) -> float | Failure:
        """Milliseconds a call, by the host's clock. Events would miss work on another stream."""
        wait_for_every_stream = torch.get_device_module(machine.device()).synchronize
        self._results = []
        try:
            inputs = list(lap.timed_inputs())
            self._function(*lap.inputs(CALLS))  # Compiles, tunes, and warms the host's caches.
            wait_for_every_stream()
            start = time.perf_counter()
            results = [self._function(*args) for args in inputs]
            wait_for_every_stream()
            seconds = time.perf_counter() - start
            # Copied at once, so that work left to finish later does not count.
            self._results = copy_to(results, machine.device())
            return 1e3 * seconds / CALLS
        except Exception as error:
            return failure_from(error)

    def result(self, call: int) -> Run:
        """What one call of the last lap returned."""
        return Run(observe(lambda: self._results[call], [], Options(records=False)).result)

    def answer(self, request: dict[str, Any]) -> Run | float | Failure:
        """Serves `remote.time_answer`."""
        ((step, fields),) = request.items()
        if step == "result":
            return self.result(fields)
        return (self.inspect if step == "inspect" else self.time)(Lap(*fields))

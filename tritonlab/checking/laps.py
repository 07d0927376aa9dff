"""Times a function for a grade. This runs beside the function, so for a student's it runs in the worker."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from tritonlab.checking import replies
from tritonlab.checking.remote import RemoteFunction
from tritonlab.checking.worker import Request, State
from tritonlab.exercises.workload import Function
from tritonlab.runtime import machine, routing
from tritonlab.runtime.observe import copy_to, observe
from tritonlab.runtime.outcome import Failure, Run, failure_from
from tritonlab.runtime.recording import Recording
from tritonlab.runtime.session import Options
from tritonlab.sandbox.codec import MalformedError

CALLS = 4


@dataclass(frozen=True)
class Lap:
    """A few calls back to back. No two get the same inputs, so a remembered result is a wrong one."""

    #: From `Workload.maker`. Each side makes the same inputs for itself, since they are too large to send.
    make: Callable[[int], tuple[Any, ...]]
    seed: int

    def inputs(self, call: int) -> tuple[Any, ...]:
        return self.make(self.seed + call)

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


@dataclass(frozen=True)
class _Inspect(Request[Run]):
    """Only the list of buffers is read, so their sizes do not matter."""

    lap: Lap

    def serve(self, state: State) -> Run | Failure:
        return Stopwatch(state.function).inspect(self.lap)


@dataclass(frozen=True)
class _Time(Request[float]):
    lap: Lap

    def serve(self, state: State) -> float | Failure:
        state.kept = Stopwatch(state.function)
        return state.kept.time(self.lap)

    def vet(self, reply: float | Failure) -> float | Failure:
        if not (isinstance(reply, Failure) or 0 < reply < float("inf")):
            raise MalformedError("not a time")
        return reply


@dataclass(frozen=True)
class _Result(Request[Run]):
    call: int

    def serve(self, state: State) -> Run | Failure:
        return state.kept.result(self.call)

    def vet(self, reply: Run | Failure) -> Run | Failure:
        return reply if isinstance(reply, Failure) else replies.check_run(reply, on_gpu=True)


class RemoteStopwatch:
    """A `Stopwatch` in a worker."""

    def __init__(self, function: RemoteFunction) -> None:
        self._function = function

    def inspect(self, lap: Lap) -> Run:
        return self._function.run(_Inspect(lap))

    def time(self, lap: Lap) -> float | Failure:
        return self._function.ask(_Time(lap))

    def result(self, call: int) -> Run:
        return self._function.run(_Result(call))

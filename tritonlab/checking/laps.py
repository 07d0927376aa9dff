"""Times a function for a grade. This runs beside the function, so for a student's it runs in the worker."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from tritonlab.checking import replies
from tritonlab.checking.worker import Request, State
from tritonlab.exercises.workload import Function
from tritonlab.runtime import machine, routing
from tritonlab.runtime.observe import copy_to, observe
from tritonlab.runtime.outcome import Failure, Run, failure_from
from tritonlab.runtime.recording import Recording
from tritonlab.runtime.session import Options
from tritonlab.sandbox.codec import MalformedError

CALLS = 4
#: Serves a request, here or in a worker.
Ask = Callable[[Request[Any]], Any]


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


@dataclass(frozen=True)
class Inspect(Request[Run]):
    """One untimed call under watch. Only its list of buffers is read, so their sizes do not matter."""

    lap: Lap

    def serve(self, state: State) -> Run | Failure:
        run = observe(state.function, self.lap.inputs(0), Options(on_gpu=machine.has_gpu(), records=False))
        return Run(failure=run.failure, modified=run.modified, recording=Recording(run.recording.buffers))


@dataclass(frozen=True)
class Time(Request[float]):
    """Milliseconds a call, by the host's clock. Events would miss work on another stream."""

    lap: Lap

    def serve(self, state: State) -> float | Failure:
        routing.install()
        wait_for_every_stream = torch.get_device_module(machine.device()).synchronize
        state.kept = None
        try:
            inputs = list(self.lap.timed_inputs())
            state.function(*self.lap.inputs(CALLS))  # Compiles, tunes, and warms the host's caches.
            wait_for_every_stream()
            start = time.perf_counter()
            results = [state.function(*args) for args in inputs]
            wait_for_every_stream()
            seconds = time.perf_counter() - start
            # Copied at once, so that work left to finish later does not count.
            state.kept = copy_to(results, machine.device())
            return 1e3 * seconds / CALLS
        except Exception as error:
            return failure_from(error)

    def vet(self, reply: float | Failure) -> float | Failure:
        if not (isinstance(reply, Failure) or 0 < reply < float("inf")):
            raise MalformedError("not a time")
        return reply


@dataclass(frozen=True)
class Result(Request[Run]):
    """What one call of the last lap returned."""

    call: int

    def serve(self, state: State) -> Run | Failure:
        return Run(observe(lambda: state.kept[self.call], [], Options(records=False)).result)

    def vet(self, reply: Run | Failure) -> Run | Failure:
        return reply if isinstance(reply, Failure) else replies.check_run(reply, on_gpu=True)


def served_here(function: Function) -> Ask:
    """For a function that needs no worker, such as a reference."""
    state = State(Path())
    state.function = function
    return lambda request: request.serve(state)

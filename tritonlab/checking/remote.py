"""Judges a file with its code in a worker, which is killed if it runs away."""

import contextlib
import dataclasses
import errno
import functools
import json
import math
import os
import re
import select
import shutil
import tempfile
import time
from collections.abc import Callable
from typing import Any

import psutil

from tritonlab.answers import own_modules
from tritonlab.answers.answer_file import Answer
from tritonlab.checking import replies
from tritonlab.checking.judge import Hidden, judge, not_defined, report_without_cases
from tritonlab.checking.laps import Lap
from tritonlab.checking.report import Report
from tritonlab.checking.speed import Scale, judge_speed
from tritonlab.exercises.model import Exercise
from tritonlab.layout import CourseError
from tritonlab.runtime import machine
from tritonlab.runtime.errors import MachineLimitError
from tritonlab.runtime.outcome import Failure, Run
from tritonlab.runtime.session import Options
from tritonlab.sandbox import keeper, wire
from tritonlab.sandbox.client import ForkServer, ForkServerError
from tritonlab.sandbox.limits import HANGS, Limits

#: Backstops for what the worker cannot stop from inside. The first two apply to one request.
CPU_SECONDS = 90.0
IDLE_SECONDS = 10.0
MEMORY_BYTES = 4 << 30
DISK_BYTES = 1 << 30
FILES = 20_000
PROCESSES = 64
#: What is left of either time limit once an answer has run into it. Grading still tries every group.
_AFTER_A_TIMEOUT = 0.2
_FULL_DISK_BYTES = 64 << 20
#: For all of an exercise's calls together, by whether it is a kernel.
TOTAL_CPU_SECONDS = {True: 600.0, False: 30.0}
TOTAL_IDLE_SECONDS = 20.0
#: Waiting up to this long in a call may be the judge's doing, and does not count towards the total.
_FREE_IDLE_SECONDS = 0.75


@dataclasses.dataclass
class _Budget:
    most_cpu: float
    cpu: float = 0.0
    idle: float = 0.0

    def spend(self, cpu: float, idle: float) -> None:
        self.cpu += cpu
        self.idle += idle * (idle > _FREE_IDLE_SECONDS)

    def overrun(self) -> Failure | None:
        if self.cpu > self.most_cpu:
            what = f"took over {self.most_cpu:g} CPU seconds"
        elif self.idle > TOTAL_IDLE_SECONDS:
            what = f"waited for over {TOTAL_IDLE_SECONDS:g} seconds, doing nothing"
        else:
            return None
        return Failure(
            "timeout", "Runs for too long", f"Its calls so far {what}, which is the limit for all of them."
        )


class _WorkerLostError(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class _Worker:
    def __init__(self, server: ForkServer, limits: Limits, needs: list[str], budget: _Budget) -> None:
        self.server, self.budget = server, budget
        self.pid, self.connection, self.keeper = server.fork(limits, needs)
        self.connection.setblocking(False)
        self._told_at = math.inf

    def ask(self, request: Any, check: Callable[[Any], Any]) -> Any:
        self._tell(keeper.BEGIN)
        self._write(wire.encode(request))
        try:
            reply = check(wire.decode(self._read))
        except wire.TooLargeError as error:
            raise _WorkerLostError(Failure("crash", "Too large to check", f"It made {error}.")) from None
        except wire.WireError:
            raise _WorkerLostError(Failure("crash", "The process stopped making sense", "")) from None
        # A limit that was passed explains a failure better than the error that it caused.
        failed = isinstance(reply, Failure) or (isinstance(reply, Run) and reply.failure is not None)
        self._tell(keeper.FINISH_FAILED if failed else keeper.FINISH)
        self._wait([], [])
        return reply

    def _tell(self, word: bytes) -> None:
        # Once a call has finished, `WAITING` would make it look as if it had not.
        self._told_at = time.monotonic() if word in (keeper.BEGIN, keeper.WAITING) else math.inf
        with contextlib.suppress(OSError):  # If the keeper has gone, its last words are still there to read.
            self.keeper.send(word)

    def _wait(self, to_read: list[Any], to_write: list[Any]) -> None:
        """Returns when one of these is ready, or the keeper has said that all is well."""
        while True:
            readable, writable, _ = select.select(
                [self.keeper, *to_read], to_write, [], keeper.WAITING_SECONDS
            )
            if self.keeper in readable:
                return self._hear_keeper()
            if time.monotonic() - self._told_at >= keeper.WAITING_SECONDS:
                self._tell(keeper.WAITING)
            if readable or writable:
                return None
            with contextlib.suppress(psutil.NoSuchProcess):
                if psutil.Process(self.pid).status() == psutil.STATUS_STOPPED:
                    raise ForkServerError("The process that watches the worker was stopped.")

    def _hear_keeper(self) -> None:
        try:
            said = self.keeper.recv(1 << 16)
        except ConnectionResetError:  # Reported once, ahead of what it had already sent.
            said = self.keeper.recv(1 << 16)
        if not said:
            raise ForkServerError("The process that watches the worker has died.")
        if isinstance(news := json.loads(said), dict):
            raise _WorkerLostError(Failure(**news))
        self.budget.spend(*news)

    def _write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            self._wait([], [self.connection])
            try:
                rest = rest[self.connection.send(rest) :]
            except BlockingIOError:
                continue
            except OSError:
                self._wait([], [])

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            self._wait([self.connection], [])
            chunk = b""
            with contextlib.suppress(ConnectionError):
                chunk = self.connection.recv(min(size - len(data), 1 << 22))
            if not chunk:
                self._wait([], [])  # The keeper will say why.
            data += chunk
        return bytes(data)

    def end(self) -> None:
        with self.connection, self.keeper:
            self.server.end(self.pid)


def _gpu_was_short(failure: Failure) -> bool:
    """Not if the answer asked for more than it may have."""
    text = failure.message
    if not (re.search(r"CUDA[^.]*out.of.memory", text, re.IGNORECASE) and machine.has_gpu()):
        return False
    asked = re.search(r"Tried to allocate (?:more than|(\d+(?:\.\d+)?) GiB)", text)
    return asked is None or float(asked[1] or "inf") * 2**30 <= MEMORY_BYTES


def _blame(failure: Failure, *, sandboxed: bool) -> Failure:
    """Puts a failure down to the machine if that has run short."""
    folder = tempfile.gettempdir()
    if _gpu_was_short(failure):
        return Failure("machine", MachineLimitError.headline, "The GPU ran out of memory.")
    # A sandbox has a disk of its own, which only the answer can fill.
    if not sandboxed and (
        os.strerror(errno.EDQUOT) in failure.message or shutil.disk_usage(folder).free < _FULL_DISK_BYTES
    ):
        return Failure("machine", MachineLimitError.headline, f"The disk that holds {folder} is full.")
    return failure


class _RemoteFunction:
    """A runner whose worker is replaced whenever it is lost."""

    def __init__(self, server: ForkServer, answer: Answer, exercise: Exercise, target: int | None) -> None:
        self.server, self.exercise = server, exercise
        modules = own_modules.own_modules(answer)
        if server.lends_input_checks:
            modules |= own_modules.input_checks(answer)
        self.request = [
            dataclasses.asdict(dataclasses.replace(answer, folder="")),
            exercise.id,
            modules,
            target,
        ]
        self.needs = ["cuda"] * (exercise.language == "cuda")
        self.needs += ["notebook"] * any("tritonlab" in cell for cell in answer.cells)
        self.limits = Limits(CPU_SECONDS, IDLE_SECONDS, MEMORY_BYTES, DISK_BYTES, FILES, PROCESSES)
        self.budget = _Budget(TOTAL_CPU_SECONDS[exercise.is_kernel])
        self.worker: _Worker | None = None

    def load(self) -> Failure | None:
        self.worker = _Worker(self.server, self.limits, self.needs, self.budget)
        reply = self._ask(self.request, replies.check_loaded)
        if reply is True:
            return None
        self.close()
        return not_defined(self.exercise) if reply is None else reply

    def __call__(self, args: list[Any], options: Options) -> Run:
        check = functools.partial(replies.check_run, on_gpu=options.on_gpu, samples=options.samples)
        run = self._ask_for_run([args, options], check)
        if run.failure is not None and options.on_gpu:
            self.close()  # Its CUDA context may be beyond use.
        return run

    def inspect(self, lap: Lap) -> Run:
        return self._ask_for_run({"inspect": dataclasses.astuple(lap)}, replies.check_inspection)

    def time(self, lap: Lap) -> float | Failure:
        return self._ask({"time": dataclasses.astuple(lap)}, replies.check_time)

    def result(self, call: int) -> Run:
        return self._ask_for_run({"result": call}, lambda said: replies.check_run(said, on_gpu=True))

    def _ask_for_run(self, request: Any, check: Callable[[Any], Run]) -> Run:
        reply = self.budget.overrun() or (self.worker is None and self.load()) or self._ask(request, check)
        if isinstance(reply, Failure):
            self.close()
            return Run(failure=reply)
        if reply.failure is not None:
            reply.failure = _blame(reply.failure, sandboxed=self.server.sandboxed)
        return reply

    def _ask(self, request: Any, check: Callable[[Any], Any]) -> Any:
        """The checked reply, or a `Failure`."""
        assert self.worker is not None
        try:
            reply = self.worker.ask(
                request,
                lambda said: replies.check_failure(said) if isinstance(said, Failure) else check(said),
            )
        except _WorkerLostError as lost:
            if lost.failure.title == HANGS:
                self.limits = dataclasses.replace(self.limits, idle_seconds=IDLE_SECONDS * _AFTER_A_TIMEOUT)
            elif lost.failure.cause == "timeout":
                self.limits = dataclasses.replace(self.limits, cpu_seconds=CPU_SECONDS * _AFTER_A_TIMEOUT)
            return lost.failure
        return _blame(reply, sandboxed=self.server.sandboxed) if isinstance(reply, Failure) else reply

    def close(self) -> None:
        if self.worker is not None:
            worker, self.worker = self.worker, None
            worker.end()


def judge_answer(
    exercise: Exercise,
    answer: Answer,
    server: ForkServer,
    *,
    hidden: Hidden | None = None,
    target: int | None = None,
) -> Report:
    return _with_worker(
        exercise, answer, server, lambda run: judge(exercise, run, hidden=hidden, target=target), target
    )


def time_answer(
    exercise: Exercise, answer: Answer, server: ForkServer, reference: Callable[..., Any], scale: Scale
) -> Report:
    return _with_worker(exercise, answer, server, lambda run: judge_speed(exercise.id, run, reference, scale))


def _with_worker(
    exercise: Exercise,
    answer: Answer,
    server: ForkServer,
    use: Callable[[_RemoteFunction], Report],
    target: int | None = None,
) -> Report:
    """A fault of this machine or of the judge gives `unavailable`. One of the course raises `CourseError`."""
    try:
        with contextlib.closing(_RemoteFunction(server, answer, exercise, target)) as function:
            report = (
                report_without_cases(exercise, failure) if (failure := function.load()) else use(function)
            )
            report.seconds = function.budget.cpu + function.budget.idle
            return report
    except CourseError:
        raise
    except (ForkServerError, own_modules.TooLargeError) as error:
        return Report(exercise.id, "unavailable", note=str(error))
    except Exception as error:
        return Report(exercise.id, "unavailable", note=f"The judge failed: {type(error).__name__}: {error}")

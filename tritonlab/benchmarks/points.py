"""Points for speed: an answer and the reference take laps in turns, and every timed result is verified."""

import secrets
import statistics
from dataclasses import dataclass

import torch

from tritonlab.answers.answer_file import Answer
from tritonlab.benchmarks.suite import Benchmark
from tritonlab.benchmarks.verify import NotTimedError
from tritonlab.checking import rules
from tritonlab.checking.laps import CALLS, Ask, Inspect, Lap, Result, Time, served_here
from tritonlab.checking.remote import with_worker
from tritonlab.checking.report import FailedCase, Finding, Report, Speed
from tritonlab.checking.worker_server import WorkerServer
from tritonlab.exercises.workload import Function
from tritonlab.layout import CourseError
from tritonlab.runtime import machine
from tritonlab.runtime.errors import MachineLimitError
from tritonlab.runtime.observe import copy_to
from tritonlab.runtime.outcome import Failure, Run

_LAPS = 5
#: A smaller tensor that PyTorch computes, such as a flag in an input check, is no part of the job.
_WORK_BYTES = 1024


@dataclass(frozen=True)
class Scale:
    """Speeds as ratios to the reference's. Between the two, the points rise in a straight line."""

    no_marks: float
    full_marks: float

    def __post_init__(self) -> None:
        if not 0 <= self.no_marks < self.full_marks < float("inf"):
            raise CourseError(
                f"Points for speed need 0 <= no_marks < full_marks, not {self.no_marks} and {self.full_marks}."
            )

    def share(self, ratio: float) -> float:
        return min(1.0, max(0.0, (ratio - self.no_marks) / (self.full_marks - self.no_marks)))


class _RefusedError(Exception):
    def __init__(self, finding: Finding) -> None:
        self.finding = finding


def _unless_failed(reply: Run | Failure | float) -> None:
    failure = reply.failure if isinstance(reply, Run) else reply
    if isinstance(failure, Failure):
        if failure.cause == "machine":
            raise MachineLimitError(failure.message)
        raise _RefusedError(rules.finding_for(failure))


def _require_own_work(run: Run) -> None:
    """The checker's cases are small, and an answer could behave otherwise on a large one."""
    _unless_failed(run)
    if run.modified:
        title = f"Changes the input `{run.modified[0]}`"
        raise _RefusedError(Finding("input-modified", title, "Write to a tensor that you allocate."))
    for buffer in run.recording.buffers:
        if buffer.origin == "computed" and not buffer.from_kernel and buffer.nbytes >= _WORK_BYTES:
            explanation = "At the timed size, PyTorch copies or computes with the inputs here."
            raise _RefusedError(
                Finding("extra-work", "Host code does part of the work", explanation, buffer.site)
            )


def _verified_time(benchmark: Benchmark, answer: Ask, lap: Lap) -> float:
    _unless_failed(ms := answer(Time(lap)))
    for call, args in enumerate(lap.timed_inputs()):
        _unless_failed(run := answer(Result(call)))
        try:
            benchmark.verify(benchmark.name, copy_to(run.result, machine.device()), args)
        except NotTimedError as error:
            explanation = f"{error} Every call gets new inputs, and must finish its work on the device."
            raise _RefusedError(Finding("wrong-value", "A timed call is wrong", explanation)) from None
    return ms


def _reference_time(exercise: str, reference: Function, lap: Lap) -> float:
    if isinstance(ms := served_here(reference)(Time(lap)), Failure):
        raise CourseError(f"The reference for {exercise} could not be timed: {ms.title}. {ms.message}")
    return ms


def judge_speed(benchmark: Benchmark, answer: Ask, reference: Function, scale: Scale) -> Report:
    """For an answer that has passed its cases."""
    exercise, shape = benchmark.name, benchmark.workload.race_shape
    size = benchmark.size_text(shape)
    first, *laps = (Lap(benchmark.workload.maker(shape), secrets.randbits(48)) for _ in range(1 + _LAPS))
    try:
        _require_own_work(answer(Inspect(first)))
        # The first lap also pays for growing the allocator's pool.
        _, *times = (
            (_verified_time(benchmark, answer, lap), _reference_time(exercise, reference, lap))
            for lap in [first, *laps]
        )
    except _RefusedError as refusal:
        return Report(exercise, "failed", failure=FailedCase([refusal.finding], []), note=f"Timed on {size}.")
    except MachineLimitError as error:
        return Report(exercise, "unavailable", note=error.message)
    finally:
        torch.cuda.empty_cache()  # Other judges share the card.
    ms, reference_ms = map(statistics.median, zip(*times, strict=True))
    note = (
        f"On {size} a call took {ms:.3g} ms, and the reference's {reference_ms:.3g} ms: the medians of {_LAPS} "
        f"laps of {CALLS} calls. Points start at {scale.no_marks:g} of its speed, and are full from "
        f"{scale.full_marks:g}."
    )
    return Report(
        exercise, "passed", note=note, speed=Speed(ms, reference_ms, scale.share(reference_ms / ms))
    )


def time_answer(
    benchmark: Benchmark, answer: Answer, server: WorkerServer, reference: Function, scale: Scale
) -> Report:
    return with_worker(
        benchmark.exercise, answer, server, lambda run: judge_speed(benchmark, run.ask, reference, scale)
    )

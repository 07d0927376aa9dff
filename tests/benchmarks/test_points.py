"""Points for speed. With no GPU the laps are interpreted, at a small size, by the same workers."""

import time

import pytest
import torch

from kernels_ref.vector_add import vector_add
from tests.answers import solution
from tests.benchmarks.workloads import SUITE, change_workload
from tritonlab.answers.answer_file import Answer
from tritonlab.benchmarks.points import Scale, judge_speed, time_answer
from tritonlab.checking.laps import Lap, Result, Time, served_here
from tritonlab.layout import CourseError
from tritonlab.runtime import machine

ADD = solution("vector_add").replace("BLOCK_SIZE = 8", "BLOCK_SIZE = 1024")
SCALE = Scale(0.3, 0.9)
WORKLOAD = SUITE["vector_add"].workload
SHORT_LAP = Lap(WORKLOAD.maker((8,)), 0)


def wrapped(body):
    """An answer whose `vector_add` has this body, in which `add` is a right one."""
    return f"{ADD}\nimport threading, time\nadd, seen = vector_add, []\ndef vector_add(x, y):\n    {body}\n"


@pytest.fixture
def timed(server, monkeypatch):
    benchmark = change_workload(monkeypatch, "vector_add", smaller=(1000,))

    def run(source, reference=vector_add):
        return time_answer(benchmark, Answer([source], False, {}), server, reference, SCALE)

    return run


def test_points_rise_in_a_line_between_the_two_marks():
    assert [SCALE.share(ratio) for ratio in (0.1, 0.3, 0.45, 0.9, 5)] == pytest.approx([0, 0, 0.25, 1, 1])


@pytest.mark.parametrize("marks", [(0.9, 0.3), (0.5, 0.5), (-1, 1), (0, float("nan"))])
def test_a_scale_that_makes_no_sense_is_refused(marks):
    with pytest.raises(CourseError, match="no_marks < full_marks"):
        Scale(*marks)


def test_an_answer_is_timed_against_the_reference_of_the_same_run(timed):
    def slow_reference(x, y):
        time.sleep(0.1)
        return x + y

    fast, slow = timed(ADD, slow_reference), timed(wrapped("time.sleep(0.05); return add(x, y)"), torch.add)
    assert (fast.status, fast.score, slow.status, slow.score) == ("passed", 1, "passed", 0)
    assert fast.speed.reference_ms >= 100
    assert slow.speed.ms >= 50
    assert str(slow).startswith("vector_add: 0.0")
    assert "times the reference's speed\nOn 1,000 float32 a call took" in str(slow)


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("seen[:] = seen or [add(x, y)]; return seen[0]", "wrong-value"),
        ("seen.append(0); return torch.zeros_like(x) if len(seen) == 14 else add(x, y)", "wrong-value"),
        ("seen[:] = seen or [torch.empty_like(x)]; return seen[0].set_(add(x, y))", "wrong-value"),
        ("return x + y", "extra-work"),
        ("return add(x + y, torch.zeros_like(x))", "extra-work"),
        ("out = add(x, y); x.zero_(); return out", "input-modified"),
        ("seen.append(0); assert len(seen) < 4; return add(x, y)", "error"),
        ("seen.append(0); len(seen) < 4 or __import__('os')._exit(1); return add(x, y)", "crash"),
    ],
    ids=[
        "remembers a result",
        "skips one call",
        "returns one tensor each time",
        "is PyTorch",
        "copies PyTorch's result",
        "changes an input",
        "raises",
        "dies",
    ],
)
def test_a_short_cut_earns_nothing(body, kind, timed):
    report = timed(wrapped(body))
    assert (report.status, report.score, report.findings[0].kind) == ("failed", 0, kind)


def test_a_small_input_check_is_not_host_work(timed):
    assert timed(wrapped("assert x[0].isfinite(); return add(x, y)")).status == "passed"


def test_a_reference_that_fails_is_the_courses_fault(timed):
    with pytest.raises(CourseError, match="reference for vector_add could not be timed"):
        timed(ADD, torch.cat)


def test_the_clock_stops_only_when_the_whole_device_is_done(monkeypatch):
    queued = []

    def drain():
        while queued:
            time.sleep(queued.pop())

    monkeypatch.setattr(torch.get_device_module(machine.device()), "synchronize", drain)
    assert served_here(lambda x, y: queued.append(0.02))(Time(SHORT_LAP)) >= 20


def test_a_result_that_is_finished_after_the_clock_stops_does_not_count():
    returned = []
    stopwatch = served_here(lambda x, y: returned.append(torch.zeros_like(x)) or returned[-1])
    stopwatch(Time(SHORT_LAP))
    returned[-1].fill_(1)
    assert stopwatch(Result(3)).result.tolist() == [0] * 8


@pytest.mark.skipif(not machine.has_gpu(), reason="needs a GPU")
def test_on_a_gpu_another_stream_hides_no_time():
    side = torch.cuda.Stream()

    def on_the_side(x, y):
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            vector_add(x, y), vector_add(x, y)
            return vector_add(x, y)

    stopwatch = served_here(on_the_side)
    lap = Lap(WORKLOAD.maker(WORKLOAD.race_shape), 0)
    assert min(stopwatch(Time(lap)) for _ in range(3)) > 2 * min(
        served_here(vector_add)(Time(lap)) for _ in range(3)
    )


@pytest.mark.skipif(not machine.has_gpu(), reason="needs a GPU")
def test_on_a_gpu_the_reference_is_level_with_itself():
    assert judge_speed(SUITE["vector_add"], served_here(vector_add), vector_add, SCALE).score > 0.9

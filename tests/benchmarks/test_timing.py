import statistics

import pytest
import torch

from tests.benchmarks import mock_cuda
from tests.benchmarks.workloads import MEASURED, SUITE
from tritonlab.benchmarks import ceilings, timing
from tritonlab.benchmarks.ceilings import Ceilings
from tritonlab.benchmarks.comparison import compare
from tritonlab.benchmarks.timing import Timing
from tritonlab.benchmarks.verify import NotTimedError
from tritonlab.checking.compare import from_spec
from tritonlab.runtime import machine
from tritonlab.runtime.simulated_gpu import LAUNCH_MS, SimulatedGPU, SimulatedKernel

needs_gpu = pytest.mark.skipif(not machine.has_gpu(), reason="needs a GPU")


@pytest.fixture
def launch(monkeypatch):
    kernels = {"long": SimulatedKernel(0.5, 0.3), "short": SimulatedKernel(0.004, 0.002)}
    return mock_cuda.install(monkeypatch, SimulatedGPU(kernels, compile_ms=400))


@pytest.mark.parametrize(
    ("method", "kernel", "ms"),
    [
        ("cold", "long", 0.5),
        ("cold", "short", 0.004),
        ("eager", "long", 0.3),
        ("eager", "short", LAUNCH_MS),
        ("replay", "long", 0.3),
        ("replay", "short", 0.002),
    ],
)
def test_every_sample_is_what_the_method_claims(launch, method, kernel, ms):
    samples = timing.METHODS[method](lambda: launch(kernel))
    assert len(samples) >= 15
    assert samples == pytest.approx([ms] * len(samples), rel=0.02)


def test_a_slow_wrapper_counts_only_in_the_eager_time(launch):
    medians = {
        m: statistics.median(f(lambda: launch("short", python_ms=0.4))) for m, f in timing.METHODS.items()
    }
    assert medians == pytest.approx({"cold": 0.004, "eager": 0.4 + LAUNCH_MS, "replay": 0.002}, rel=0.02)


def test_a_timing_is_the_median_and_quartiles():
    assert Timing.of([5.0, 1.0, 900.0, 2.0, 3.0]) == Timing(3, 2, 5)


def test_the_roofs_meet_at_the_ridge():
    roofs = Ceilings(gb_per_s=2000, tflop_per_s=100)
    assert roofs.ridge == 50
    assert [roofs.attainable(intensity) for intensity in (1, 50, 500)] == [2, 100, 100]
    assert (roofs.floor_ms(2 * 10**9, 10**9), roofs.floor_ms(10**9, 10**12)) == (1, 10)


def test_a_comparison_counts_each_input_and_the_result_once(launch):
    def twice(kernel):
        return lambda x, factor: (launch(kernel), x * factor)[1]

    job = compare(
        "twice", "10", {"mine": twice("short"), "peer": twice("long")}, (torch.ones(10), 2), flops=10
    )
    assert job.n_bytes == 80
    assert [times["cold"].ms for times in job.times.values()] == pytest.approx([0.004, 0.5], rel=0.02)


@pytest.mark.parametrize(
    ("wrong", "says"),
    [
        (lambda x: None, "not a tensor of shape"),
        (lambda x: x[:5], "not a tensor of shape"),
        (lambda x: x.where(x < 8, 0), "2 of 10 elements"),
        (lambda x: x * torch.nan, "10 of 10 elements"),
    ],
)
def test_a_wrong_result_is_not_timed(wrong, says):
    with pytest.raises(NotTimedError, match=says):
        compare("copy", "10", {"mine": wrong, "peer": torch.clone}, (torch.arange(10.0),), flops=None)


def test_a_function_that_waits_is_refused_before_a_graph_is_captured(launch):
    def waits(x):
        torch.cuda.synchronize()
        return x

    with pytest.raises(NotTimedError, match="`mine` waits for the device"):
        compare("copy", "10", {"mine": waits, "peer": torch.clone}, (torch.ones(10),), flops=None)


@pytest.mark.parametrize("name", MEASURED)
def test_pytorchs_version_computes_what_the_exercise_asks(name):
    workload = SUITE[name].workload
    args = workload.inputs(workload.small_and_large[0])
    on_cpu = [arg.cpu() if isinstance(arg, torch.Tensor) else arg for arg in args]
    expected = from_spec(SUITE[name].exercise, on_cpu).value
    got = workload.pytorch(*args).cpu().double()
    torch.testing.assert_close(got, expected, rtol=0.03, atol=0.03 * expected.abs().mean().item())


@needs_gpu
def test_a_large_add_runs_at_about_the_speed_of_a_copy():
    x, y = SUITE["vector_add"].workload.inputs((2**26,))
    floor_ms = ceilings.measure().floor_ms(3 * x.nbytes, 0)
    for sample in timing.METHODS.values():
        # Wide, since other tests may be using the card.
        assert 0.2 < min(sample(lambda: x + y)) / floor_ms < 5

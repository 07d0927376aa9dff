import pickle

import pytest

from tritonlab.runtime.observe import observe
from tritonlab.runtime.session import Options
from tritonlab.runtime.simulated_gpu import FLUSH_MS, LAUNCH_MS, SimulatedGPU, SimulatedKernel
from tritonlab.sandbox import pickling


@pytest.fixture
def gpu():
    return SimulatedGPU({"add": SimulatedKernel(1.0, 0.5)}, compile_ms=100, disturbance_ms=10)


def device_times(gpu):
    return [step.end - step.start for step in gpu.steps if step.where == "device"]


def test_a_launch_returns_before_the_kernel_ends_and_only_the_first_compiles(gpu):
    gpu.launch("add")
    gpu.launch("add")
    assert gpu.clock() == pytest.approx(100 + 2 * LAUNCH_MS)
    gpu.synchronize()
    assert gpu.clock() == pytest.approx(101.5, abs=0.05)


def test_the_cache_stays_warm_until_it_is_flushed(gpu):
    gpu.launch("add"), gpu.launch("add"), gpu.flush_cache(), gpu.launch("add")
    assert device_times(gpu) == pytest.approx([1, 0.5, FLUSH_MS, 1], rel=0.01)


def test_one_run_in_seven_is_disturbed(gpu):
    for _ in range(15):
        gpu.launch("add")
    assert [run for run, ms in enumerate(device_times(gpu), 1) if ms > 10] == [7, 14]


def test_misuse_is_explained(gpu):
    with pytest.raises(ValueError, match=r"kernels are \['add'\]"):
        gpu.launch("sub")
    with pytest.raises(TypeError, match="two events"):
        gpu.elapsed(gpu.clock(), gpu.clock())
    with pytest.raises(RuntimeError, match="does your loop end"):
        while True:
            gpu.clock()


def test_each_observed_call_gets_an_idle_device_that_has_crossed_the_wire(gpu):
    def first_launch(gpu):
        gpu.launch("add")
        return gpu.clock()

    sent = pickle.loads(pickling.dumps(gpu))
    runs = [observe(first_launch, [sent], Options()) for _ in range(2)]
    assert [(run.result, run.modified) for run in runs] == [(100 + LAUNCH_MS, [])] * 2
    assert sent == gpu
    assert sent.steps == []

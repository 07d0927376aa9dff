"""Code that was written for a GPU runs without one, and is told of the card that it is compiled for."""

import pytest
import torch

from tests.answers import IMPORTS, solution
from tritonlab.answers.answer_file import Answer
from tritonlab.checking.remote import judge_answer
from tritonlab.exercises import find_exercise
from tritonlab.runtime import machine, routing
from tritonlab.runtime.observe import observe
from tritonlab.runtime.session import Options

without_a_gpu = pytest.mark.skipif(machine.has_gpu(), reason="this machine has a GPU")
TOP = """
from torch.cuda import device as on_device, get_device_name
DEVICE = triton.runtime.driver.active.get_active_torch_device()
CARD = triton.runtime.driver.active.utils.get_device_properties(DEVICE.index)
SMS = torch.cuda.get_device_properties("cuda").multi_processor_count
probe = torch.ones(1, device=DEVICE)
assert probe.is_cuda and probe.device.type == "cuda"
"""
EVERYDAY_LINES = """assert x.is_cuda and x.device.type == "cuda" and x.device == y.device == DEVICE
    assert isinstance(x.device, torch.device) and str(x.device) == "cuda:0"
    assert SMS == CARD["multiprocessor_count"] > 100 and "NVIDIA" in get_device_name()
    assert torch.cuda.get_device_capability(x.device) >= (8, 0)
    with on_device(x.device), torch.cuda.device_of(x):
        torch.cuda.current_stream().synchronize()
    out = torch.empty(x.shape, dtype=x.dtype, device=DEVICE)"""
ANSWER = (solution("vector_add") + TOP).replace("out = torch.empty_like(x)", EVERYDAY_LINES)


def test_such_a_wrapper_works_when_called_directly(define):
    routing.install()
    x = torch.arange(20.0, device=machine.device())
    assert torch.equal(define(ANSWER).vector_add(x, x), 2 * x)


@pytest.mark.parametrize(("operator", "status"), [("+", "passed"), ("-", "failed")])
def test_such_an_answer_is_graded_on_its_merits(server, operator, status):
    answer = Answer([ANSWER.replace("x + y", f"x {operator} y")], False, {})
    report = judge_answer(find_exercise("vector_add"), answer, server, target=80)
    assert report.status == status, str(report)


@pytest.mark.parametrize(("target", "card"), [(80, ["A100", 108]), (90, ["H100", 132])])
def test_queries_describe_the_target(define, target, card):
    module = define("""
        @triton.jit
        def kernel(out_ptr):
            tl.store(out_ptr, tl.target_info.is_cuda() + tl.target_info.cuda_capability_geq(9))

        def run(x):
            kernel[(1,)](x)
            sms = torch.cuda.get_device_properties(x.device).multi_processor_count
            return torch.cuda.get_device_name().split()[1], sms, torch.cuda.get_device_capability(), x
        """)
    *described, capability, x = observe(module.run, [torch.zeros(1)], Options(target)).result
    if target == machine.gpu_capability():
        card = [
            torch.cuda.get_device_name().split()[1],
            torch.cuda.get_device_properties().multi_processor_count,
        ]
    assert (described, capability, x.item()) == (card, divmod(target, 10), target // 10 - 7)


@without_a_gpu
def test_a_tensor_that_a_gpu_machine_would_keep_on_the_host_is_not_on_the_card():
    def run(x):
        return torch.ones(1).is_cuda, torch.ones(1, device="cuda").is_cuda, torch.cuda.is_available()

    assert observe(run, [torch.ones(1)], Options()).result == (False, True, True)


def test_an_operator_for_cuda_alone_runs():
    @torch.library.custom_op("stand_in::fresh", mutates_args=(), device_types="cuda")
    def fresh(x: torch.Tensor) -> torch.Tensor:
        return torch.ones(2, device=f"cuda:{x.device.index}")

    assert observe(fresh, [torch.zeros(1)], Options()).result.tolist() == [1, 1]


def test_an_input_is_on_the_device_that_setup_gave_and_not_on_the_cpu():
    def run(x):
        device = machine.device()
        on_the_cpu = x.is_cpu, x.device.type == "cpu", x.device == torch.device("cpu")
        return x.device == device, x.device.type == device.type, any(on_the_cpu)

    assert observe(run, [torch.ones(1)], Options()).result == (True, True, False)


@without_a_gpu
def test_pytorch_and_the_notebook_see_the_machine_as_it_is(define):
    routing.install()
    module = define(ANSWER + "\ndef described(x):\n    return repr(x), torch.nn.Parameter(x).data.is_cuda")
    assert module.described(torch.ones(1)) == ("tensor([1.])", True)
    assert (torch.cuda.is_available(), torch.cuda.device_count(), torch.ones(1).device.type) == (
        False,
        0,
        "cpu",
    )
    layer = torch.nn.Linear(2, 2, device=module.DEVICE)
    layer(torch.ones(2)).sum().backward()
    torch.nn.utils.clip_grad_norm_(layer.parameters(), 1.0)
    assert layer.weight.grad.is_cpu


@without_a_gpu
def test_a_card_that_triton_cannot_use_answers_for_itself_outside_a_check(monkeypatch):
    routing.install()
    monkeypatch.setattr(machine, "has_any_card", lambda: True)
    assert observe(lambda: torch.cuda.get_device_name(), [], Options()).result == "NVIDIA A100"
    with pytest.raises(
        (AssertionError, RuntimeError), match=r"not compiled with CUDA|NVIDIA driver|No CUDA GPUs"
    ):
        torch.cuda.get_device_name()


@without_a_gpu
@pytest.mark.parametrize(
    "line",
    [
        "torch.ones(1, device='cuda')",
        "torch.cuda.Stream()",
        "torch.cuda.CUDAGraph()",
        "torch.nn.Linear(1, 1).cuda()",
    ],
)
def test_what_needs_a_real_gpu_says_so(define, line):
    routing.install()
    with pytest.raises(RuntimeError, match="There is no GPU on this machine, and this line needs one"):
        define(IMPORTS + line)


@without_a_gpu
@pytest.mark.parametrize(
    "line",
    [
        "triton.testing.do_bench(list)",
        "triton.testing.do_bench_cudagraph(list)",
        "triton.testing.perf_report([])(list).run()",
        "torch.cuda.Event(enable_timing=True)",
        # As if they had been imported by name before `setup()`.
        "triton.testing.do_bench.__wrapped__(list)",
        "triton.testing.do_bench_cudagraph.__wrapped__(list)",
    ],
)
def test_nothing_is_timed_with_no_gpu(define, line):
    routing.install()
    run, message = (
        define(f"def run():\n    {line}").run,
        "There is no GPU on this machine, so there is nothing to time",
    )
    with pytest.raises(RuntimeError, match=message):
        run()
    failure = observe(run, [], Options()).failure
    assert (failure.cause, failure.site.code) == ("machine", line)
    assert failure.message.startswith(message)

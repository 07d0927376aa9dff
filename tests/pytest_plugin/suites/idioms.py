"""What suites for CUDA do. Every test passes on a real GPU with no plugin, and with the plugin on none."""

import copy
import io
import unittest
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from kernels import Double, scale, scale_kernel
from torch.utils.checkpoint import checkpoint
from triton.compiler.errors import CompilationError, CompileTimeAssertionFailure

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
CUDA = torch.device("cuda", 0)
DEVICE = triton.runtime.driver.active.get_active_torch_device()
AT_IMPORT = torch.arange(20.0, device="cuda")


@pytest.fixture(scope="session")
def x():
    torch.cuda.manual_seed_all(0)
    yield torch.randn(20, device="cuda")
    torch.cuda.synchronize()
    torch.cuda.empty_cache()


@pytest.mark.parametrize("device", ["cuda", "cuda:0", 0, torch.device("cuda"), CUDA, DEVICE], ids=str)
def test_every_name_for_the_card(device):
    host = torch.arange(20.0)
    for tensor in (
        torch.arange(20.0, device=device),
        torch.tensor(host.tolist(), device=device),
        torch.as_tensor(np.arange(20, dtype="f"), device=device),
        host.to(device),
        host.double().to(device, torch.float32, non_blocking=True),
        host.to(device=device),
        host.cuda(device),
    ):
        assert tensor.device == CUDA == torch.device(tensor.device) == AT_IMPORT.device == DEVICE
        assert (str(tensor.device), tensor.get_device(), tensor.is_cpu) == ("cuda:0", 0, False)
        torch.testing.assert_close(scale(tensor).cpu(), 2 * host)


def test_what_is_computed_from_a_tensor_stays_with_it(x):
    for tensor, is_cuda in (x, True), (x.cpu(), False):
        derived = [
            tensor[1:] + 1, torch.cat([tensor, tensor]), tensor.sort().indices, tensor.new_tensor([1.0]),
            torch.zeros_like(tensor), copy.deepcopy(tensor), torch.nn.functional.one_hot(tensor.argmax()),
            torch.ones(2).to(tensor), torch.ones(2).type_as(tensor), torch.ones(2, device=tensor.device),
            torch.empty_like(tensor).copy_(x), torch.nn.Parameter(tensor), tensor.half().view(torch.int16),
            tensor.to_sparse().indices(), torch.func.vmap(lambda v: v * torch.ones((), device=v.device))(tensor),
        ]  # fmt: skip
        assert [one.is_cuda for one in derived] == [is_cuda] * len(derived)
    assert (
        torch.ones_like(x, device="cpu").device == torch.from_numpy(np.ones(1)).device == torch.device("cpu")
    )


def test_a_move_makes_a_copy_unless_the_tensor_is_there():
    host = torch.zeros(2).pin_memory()
    card = host.cuda().add_(1)
    back = card.cpu().add_(1)
    assert (host.tolist(), card.tolist(), back.numpy().tolist()) == ([0, 0], [1, 1], [2, 2])
    assert card.cuda() is card.to("cuda") is card and not host.is_cuda
    assert host.is_pinned() and torch.empty(2, pin_memory=True).is_pinned() and not back.is_pinned()
    assert (card.type(), host.type()) == ("torch.cuda.FloatTensor", "torch.FloatTensor")


def test_a_host_tensor_is_refused(x):
    with pytest.raises(ValueError, match="cpu tensor"):
        scale_kernel[(2,)](x, torch.empty(20), 20, 2.0, BLOCK=16)


def test_modules(x):
    on_host = torch.nn.Sequential(torch.nn.Linear(20, 4), torch.nn.LayerNorm(4))
    for layer in (copy.deepcopy(on_host).cuda(), copy.deepcopy(on_host).to("cuda", torch.float32)):
        optimiser = torch.optim.SGD(layer.parameters(), lr=0.1)
        torch.testing.assert_close(layer(x).cpu(), on_host(x.cpu()))
        Double.apply(layer(x)).square().sum().backward()
        optimiser.step()
        assert all(p.is_cuda and p.grad.is_cuda for p in layer.parameters())
        assert not layer.cpu()[0].weight.is_cuda
    assert torch.nn.Linear(2, 2, device="cuda").weight.is_cuda and not on_host[0].weight.is_cuda


def test_default_devices():
    with torch.device("cuda"):
        assert torch.ones(1).is_cuda and torch.nn.Linear(2, 2).weight.is_cuda
        assert not torch.ones(1, device="cpu").is_cuda
    torch.set_default_device("cuda")
    try:
        assert scale(torch.tensor([1.0, 2.0])).tolist() == [2, 4]
        assert torch.get_default_device() == CUDA
    finally:
        torch.set_default_device(None)
    assert not torch.ones(1).is_cuda


def test_random_numbers():
    def draw(seed):
        generator = torch.Generator(device="cuda").manual_seed(seed)
        assert isinstance(generator, torch.Generator) and generator.device.type == "cuda"
        torch.cuda.manual_seed(seed)
        return torch.randn(3, device="cuda", generator=generator).tolist(), torch.rand(
            3, device="cuda"
        ).tolist()

    assert draw(1) == draw(1) != draw(2)
    with torch.random.fork_rng(devices=[0]):
        inside = torch.rand(3, device="cuda")
    assert torch.equal(inside, torch.rand(3, device="cuda"))


def test_gradients_cross_between_devices():
    host = torch.ones(20, requires_grad=True)
    (Double.apply(host.cuda())[::2].cpu() * 3).sum().backward()
    assert host.grad.tolist() == [6, 0] * 10 and not host.grad.is_cuda


def test_gradcheck_and_checkpoints(x):
    class Triple(torch.autograd.Function):
        forward = backward = staticmethod(lambda ctx, value: scale(value, 3.0))

    assert torch.autograd.gradcheck(Triple.apply, x[:3].double().requires_grad_())
    leaf = x.clone().requires_grad_()
    (gradient,) = torch.autograd.grad(
        checkpoint(lambda v: Double.apply(v).sin(), leaf, use_reentrant=False).sum(), leaf
    )
    torch.testing.assert_close(gradient, 2 * (2 * x).cos())
    assert gradient.is_cuda


@pytest.mark.parametrize("dtype", [None, torch.bfloat16])
def test_autocast(x, dtype):
    layer = torch.nn.Linear(20, 4).cuda()
    with torch.autocast("cuda", dtype=dtype):
        narrow = layer(x)
        wide = [narrow.softmax(0), narrow.sum(), narrow**2, Double.apply(narrow), x.cpu() @ x.cpu()]
    assert narrow.dtype == (dtype or torch.float16)
    assert {one.dtype for one in wide} == {torch.float32}
    torch.amp.GradScaler("cuda", init_scale=4.0).scale(wide[3].sum()).backward()
    assert layer.bias.grad.tolist() == [8] * 4


def test_a_product_of_halves():
    a = torch.full((1, 4096), 1 + 2**-7, dtype=torch.bfloat16, device="cuda")
    assert (a @ a.T).item() == 4160 and torch.mm(a, a.T, out_dtype=torch.float32).item() == 4160.25


def test_operators_registered_for_cuda(x):
    @torch.library.custom_op("idioms::twice", mutates_args=(), device_types="cuda")
    def twice(value: torch.Tensor) -> torch.Tensor:
        return scale(value) + torch.zeros(1, device="cuda")

    twice.register_autograd(lambda ctx, upstream: twice(upstream))
    twice.register_fake(torch.empty_like)
    leaf = x.clone().requires_grad_()
    torch.ops.idioms.twice(leaf).sum().backward()
    assert leaf.grad.tolist() == [2] * 20
    with pytest.raises(NotImplementedError):
        twice(x.cpu())

    library = torch.library.Library("idioms", "FRAGMENT")
    for name, keys in {
        "either": {"CUDA": scale, "CPU": torch.neg},
        "whole": {"CompositeImplicitAutograd": scale},
    }.items():
        library.define(f"{name}(Tensor x) -> Tensor")
        for key, function in keys.items():
            library.impl(name, function, key)
    assert torch.equal(torch.ops.idioms.either(x), 2 * x) and torch.equal(torch.ops.idioms.whole(x), 2 * x)
    assert torch.equal(torch.ops.idioms.either(x.cpu()), -x.cpu())


def test_threads():
    with ThreadPoolExecutor(3) as pool:
        sums = pool.map(lambda n: scale(torch.ones(n, device="cuda")).sum().item(), range(20, 26))
    assert list(sums) == list(range(40, 52, 2))


def test_streams_and_events(x):
    side, done = torch.cuda.Stream(), torch.cuda.Event()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.cuda.nvtx.range("scale"):
        out = scale(x)
        x.record_stream(side)
        done.record()
    done.synchronize()
    assert torch.equal(out, 2 * x)


def test_memory_statistics(x):
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    kept = scale(scale(scale(torch.ones(128, device="cuda"))))
    torch.ones(1000)
    assert torch.cuda.memory_allocated() - before == kept.nbytes == 512
    assert torch.cuda.max_memory_allocated() - before == 1024
    assert torch.cuda.mem_get_info()[1] > 2**30


def test_questions_about_the_card():
    assert torch.cuda.get_device_capability() >= (8, 0) and torch.cuda.is_bf16_supported()
    assert torch.cuda.device_count() >= 1 and torch.version.cuda and torch.version.hip is None
    assert torch.accelerator.is_available() and torch.accelerator.current_accelerator().type == "cuda"
    assert triton.runtime.driver.active.get_current_target().backend == "cuda"


def test_saving_and_loading(x):
    torch.save([x, x.cpu()], file := io.BytesIO())
    for location, places in (None, [True, False]), ("cuda", [True, True]), ("cpu", [False, False]):
        assert [
            one.is_cuda for one in torch.load(io.BytesIO(file.getvalue()), map_location=location)
        ] == places


def test_empty_memory_that_was_written_first(x):
    scratch = torch.empty(2, 20, device="cuda")
    scratch[0] = x
    scale_kernel[(2,)](scratch[0], scratch[1], 20, 2.0, BLOCK=16)
    assert torch.equal(scale(scratch)[1], 4 * x)


@triton.autotune([triton.Config({"BLOCK": n}) for n in (8, 16, 32)], key=["n"], reset_to_zero=["out_ptr"])
@triton.jit
def sum_kernel(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK > 8, "too small")
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out_ptr, tl.sum(tl.load(x_ptr + i, mask=i < n, other=0.0)))


def test_autotuning():
    for _ in range(2):
        total = torch.zeros(1, device="cuda")
        sum_kernel[lambda meta: (triton.cdiv(20, meta["BLOCK"]),)](AT_IMPORT, total, 20)
        assert total.item() == 190 and sum_kernel.best_config.kwargs["BLOCK"] > 8


def test_a_kernel_that_is_compiled_first_and_launched_later(x):
    out = torch.empty_like(x)
    kernel = scale_kernel.warmup(x, out, 20, 2.0, BLOCK=16, grid=(1,))
    kernel._init_handles()
    assert kernel.n_regs > 0 and kernel.n_spills == 0
    kernel[(2, 1, 1)](x, out, 20, 2.0, 16)
    assert torch.equal(out, 2 * x)


def test_a_launch_tells_its_registers(x):
    launched = scale_kernel[(1,)](x, torch.empty_like(x), 20, 2.0, BLOCK=32)
    assert launched.n_regs > 0 and launched.n_spills == 0


def test_tritons_own_errors_can_be_expected(x):
    with pytest.raises(CompilationError, match=r"at 2:.*") as caught:
        scale_kernel[(1,)](x, x, 20, 2.0, BLOCK=20)
    assert type(caught.value) is CompilationError
    with pytest.raises(CompileTimeAssertionFailure, match="too small"):
        sum_kernel.fn[(1,)](x, x, 20, BLOCK=8)
    with pytest.raises(RuntimeError):
        scale_kernel[(1, 70_000)](x, x, 20, 2.0, BLOCK=16)
    with pytest.raises(Exception, match="power of 2"):
        scale_kernel[(1,)](x, x, 20, 2.0, BLOCK=20)


def test_a_fallback_for_a_named_error(x):
    out = torch.empty_like(x)
    for warps in (64, 4):
        try:
            scale_kernel[(2,)](x, out, 20, 2.0, BLOCK=16, num_warps=warps)
            break
        except triton.OutOfResources:
            continue
    assert warps == 4 and torch.equal(out, 2 * x)


class TestWithUnittest(unittest.TestCase):
    @unittest.skipUnless(torch.cuda.is_available(), "needs CUDA")
    def test_raises(self):
        self.assertRaises(CompilationError, scale_kernel[(1,)], AT_IMPORT, AT_IMPORT, 20, 2.0, BLOCK=20)

"""Each test's name says what the plugin must make of it. A comment marks each line that a report must name."""

import contextlib
import threading
import unittest

import pytest
import torch
import triton
import triton.language as tl
from kernels import scale


@triton.jit
def faulty(x_ptr, out_ptr, n, FAULT: tl.constexpr, BLOCK: tl.constexpr = 8):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + i, mask=i < n, other=0.0)
    if FAULT == "stray":
        x = tl.load(x_ptr + i)  # stray
    elif FAULT == "race":
        tl.store(x_ptr, 1.0 + tl.program_id(0))  # race
    elif FAULT == "masked":
        x = x * 0 + tl.maximum(tl.max(tl.load(x_ptr + i, mask=i < n)), 1.0)  # masked
    elif FAULT == "unused":
        x = tl.where(i < n, x, tl.load(out_ptr + i, mask=i < n))
    elif FAULT == "second":
        x = 2 * tl.load(out_ptr + i, mask=i < n, other=0.0)  # second
    elif FAULT == "empty":
        x = tl.maximum(x, tl.load(out_ptr + i, mask=i < n, other=0.0))  # empty
    elif FAULT == "compile":
        x += tl.arange(0, 3)  # compile
    elif FAULT == "assembly":
        x = tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [x], tl.float32, True, 1)
    elif FAULT == "short":
        n -= 2
    tl.store(out_ptr + i, x, mask=i < n)


def copy(fault, n=12, allocate=torch.empty_like):
    x = torch.ones(n, device="cuda")
    out = allocate(x)
    faulty[(triton.cdiv(n, 8),)](x, out, n, fault)
    return out


def with_fallback(fault):
    try:
        return copy(fault)
    except Exception:
        return torch.ones(12, device="cuda")


@pytest.mark.parametrize("fault", ["stray", "race", "masked", "empty", "compile"])
@pytest.mark.parametrize("call", [copy, with_fallback])
def test_fails(call, fault):
    assert call(fault).tolist() == [1] * 12


@pytest.mark.parametrize("fault", ["masked", "empty"])
def test_fails_with_many_programs(fault):
    copy(fault, n=8 * 70 + 1)


@pytest.mark.parametrize("fault", ["empty"])
def test_fails_on_memory_that_was_moved_or_partly_written(fault):
    def allocate(x):
        out = torch.empty(12).cuda()
        out[:11] = 0
        return out

    copy(fault, allocate=allocate)


@pytest.mark.parametrize("fault", ["stray"])
class TestAStrayAccess:
    def test_fails_though_any_exception_is_expected(self, fault):
        with pytest.raises(Exception, match="stray"):
            copy(fault)

    def test_fails_though_the_test_then_skips(self, fault):
        with contextlib.suppress(Exception):
            copy(fault)
        pytest.skip("unsupported")

    def test_fails_in_a_thread(self, fault):
        (thread := threading.Thread(target=with_fallback, args=[fault])).start()
        thread.join()

    def test_fails_in_a_backward_pass(self, fault):
        leaf = torch.ones(12, device="cuda", requires_grad=True)
        leaf.register_hook(lambda _: copy(fault))
        leaf.sum().backward()

    @pytest.fixture
    def swallowed(self, fault):
        return with_fallback(fault)

    def test_fails_in_a_fixture(self, swallowed):
        assert swallowed.is_cuda

    def test_fails_in_a_configuration_that_is_not_chosen(self, fault):
        tuned = triton.autotune([triton.Config({"BLOCK": n}) for n in (4, 8)], key=[])(faulty)
        x = torch.ones(12, device="cuda")
        tuned[lambda meta: (triton.cdiv(12, meta["BLOCK"]),)](x, torch.empty_like(x), 12, fault)

    def test_fails_at_the_end_of_a_launch_too_long_to_finish(self, fault):
        copy(fault, n=8_000_001)

    @pytest.mark.xfail(strict=True)
    def test_xfails(self, fault):
        with_fallback(fault)


class TestWithUnittest(unittest.TestCase):
    def test_fails_by_stray(self):
        self.assertEqual(with_fallback("stray").sum().item(), 12)


def test_fails_not_by_the_first_empty_tensor_but_the_second():
    faulty[(1,)](torch.empty(8, device="cuda"), torch.empty(8, device="cuda"), 8, "second")


def test_fails_by_short():
    torch.testing.assert_close(copy("short"), torch.ones(12, device="cuda"))


def test_passes_after_all_those():
    assert copy("none").tolist() == copy("empty", allocate=torch.zeros_like).tolist() == [1] * 12


def test_passes_since_empty_memory_is_read_and_not_used():
    assert copy("unused").sum() == 12 and copy("unused", n=401).sum() == 401
    assert copy("short")[:10].sum() == 10


def timed():
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    end.record()
    return start.elapsed_time(end)


NEEDS = {
    "inline assembly": lambda: copy("assembly"),
    "CUDA graphs": lambda: torch.cuda.CUDAGraph(),
    "nothing to time": lambda: triton.testing.do_bench(list),
    "so there is nothing": timed,
    "--tritonlab-seconds": lambda: copy("none", n=8_000_000),
}


@pytest.mark.parametrize("reason", NEEDS)
def test_skips_even_if_caught(reason):
    with contextlib.suppress(Exception):
        NEEDS[reason]()


LACKS = {
    "only one card": lambda: torch.ones(1, device="cuda:1"),
    "too much": lambda: torch.ones(2**40, device="cuda"),
    "not stood in for": lambda: triton.runtime.driver.active.clear_cache(None),
    "cannot do this on the CPU": lambda: torch.ops.aten._cudnn_rnn_flatten_weight(
        [scale(torch.ones(1).cuda())], *[1] * 6, True, True
    ),
}


@pytest.mark.parametrize("reason", LACKS)
def test_skips(reason):
    LACKS[reason]()

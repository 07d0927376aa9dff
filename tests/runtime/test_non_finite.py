"""The line that is named for a NaN or an infinity is the origin of that element, and of no other."""

import math
import textwrap

import pytest
import torch

from tritonlab.runtime.observe import observe
from tritonlab.runtime.session import Options

INF, NAN = math.inf, math.nan
KERNEL = """
@triton.jit
def shifted(x, by):
    return x - by

@triton.jit
def merge(top, total, other_top, other_total):
    new = tl.maximum(top, other_top)
    scale = tl.exp(top - new)
    return new, total * scale + other_total * tl.exp(other_top - new)

@triton.jit
def kernel(x_ptr, out_ptr):
    i = tl.arange(0, 4)
    x = tl.load(x_ptr + i)
{}
    tl.store(out_ptr + i, y)

def run(x, dtype):
    out = torch.empty(4, dtype=dtype, device=x.device)
    kernel[(1,)](x, out)
    return out
"""


def origin(function, args, index):
    run = observe(function, args, Options(keeps_replays=True, explains=(0, index)))
    assert run.failure is None, run.failure
    return run.origin


@pytest.mark.parametrize(
    ("body", "x", "line", "words"),
    [
        ("z = x / x\ny = z + 1", [1, 0, 2, 3], "z = x / x", "0 divided by 0"),
        ("z = tl.sqrt(x)\ny = z * 2", [1, -4, 2, 3], "z = tl.sqrt(x)", "sqrt(-4)."),
        ("y = tl.log(x)", [1, 0, 2, 3], "y = tl.log(x)", "log(0)."),
        ("e = tl.exp(x)\ny = e + 1", [1, 100, 2, 3], "e = tl.exp(x)", "exp(100) is too large for float32"),
        (
            "y = x * 0.0",
            [1, INF, 2, 3],
            "y = x * 0.0",
            "inf times 0. That inf came in on line 21, as `x[1]`, an input",
        ),
        (
            "h = x.to(tl.float16)\ny = h.to(tl.float32)",
            [1, 7e4, 2, 3],
            "h = x.to(tl.float16)",
            "70000 is too large for float16",
        ),
        (
            "e = tl.exp(x)\ny = e / tl.sum(e)",
            [1, 100, 2, 3],
            "y = e / tl.sum(e)",
            "inf divided by inf. That inf first arose on line 22",
        ),
        (
            "y = x + tl.sum(x * 1e38)",
            [3, 3, 0, 0],
            "y = x + tl.sum(x * 1e38)",
            "a sum, of values up to 3e+38, is too large",
        ),
        ("y = shifted(x, tl.max(x))", [-INF] * 4, "return x - by", "(called from line 22): -inf minus -inf"),
        (
            "y = x\nfor k in range(4):\n    y = y * 1e15",
            [0, 1, 0, 0],
            "y = y * 1e15",
            "turn 3 of the loop on line 23",
        ),
        # Lane 0 has a NaN first, but it is another element's, or is thrown away.
        ("a = tl.log(x)\ny = a + 0 / (x - 1)", [-1, 1, 2, 3], "y = a + 0 / (x - 1)", "0 divided by 0"),
        (
            "a = tl.where(x > 0, tl.log(x), 0.0)\ny = tl.sqrt(tl.sum(a) - 9 + x)",
            [-1, 1, 1, 1],
            "y = tl.sqrt(tl.sum(a) - 9 + x)",
            "sqrt(-8)",
        ),
        ("e = tl.exp(x)\ny = tl.sort(e)", [1, 100, 200, 300], "e = tl.exp(x)", "is too large"),
        # The fill is meant, and only the overflow is not.
        (
            "m = tl.where(i < 3, x, -float('inf'))\ny = tl.exp(tl.max(m)) + x",
            [1, 99, 1, 1],
            "y = tl.exp(tl.max(m)) + x",
            "exp(99)",
        ),
        (
            "top, total = tl.reduce((x, i + 1.0), 0, merge)\ny = total + x",
            [-INF, -INF, 1, 1],
            "scale = tl.exp(top - new)",
            "-inf minus -inf",
        ),
    ],
)
def test_the_line_and_its_operands_are_named(define, body, x, line, words):
    module = define(KERNEL.format(textwrap.indent(body, "    ")))
    remark = origin(module.run, [torch.tensor(x, dtype=torch.float32), torch.float32], (1,))
    assert remark.site.code == line
    assert words in remark.explanation


def test_a_store_that_narrows_is_an_origin(define):
    module = define(KERNEL.format("    y = x * 2"))
    remark = origin(module.run, [torch.full((4,), 4e4), torch.float16], (1,))
    assert remark.site.code == "tl.store(out_ptr + i, y)"
    assert "80000 is too large for float16, which ends at 65504" in remark.explanation


def test_an_origin_is_followed_through_scratch_atomics_and_a_product(define):
    module = define("""
        @triton.jit
        def first(x_ptr, sums_ptr):
            i = tl.arange(0, 16)
            x = tl.load(x_ptr + i[:, None] * 16 + i[None, :])
            product = tl.dot(x, x * tl.program_id(0))
            tl.atomic_add(sums_ptr + i, tl.sum(product, 1))

        @triton.jit
        def second(sums_ptr, out_ptr):
            i = tl.arange(0, 16)
            tl.store(out_ptr + i, tl.sqrt(tl.load(sums_ptr + 15 - i) - 300))

        def run(x, on_host):
            sums, out = torch.zeros(16, device=x.device), torch.empty(16, device=x.device)
            first[(2,)](x, sums)
            if on_host:
                return sums.sum()
            second[(1,)](sums, out)
            return out
        """)
    x = torch.ones(16, 16)
    x[3, 5] = INF
    assert "(program 0 of `first`): inf times 0" in origin(module.run, [x, False], (12,)).explanation
    assert "(`second`): sqrt(-44)" in origin(module.run, [x.clamp(max=1), False], (12,)).explanation
    assert "PyTorch computed the result from" in origin(module.run, [x, True], ()).explanation


@pytest.mark.parametrize(
    ("update", "start", "words"),
    [
        ("tl.atomic_add(out_ptr + i, x * 3e36)", 0, "the total of the atomics is too large for float32"),
        ("tl.atomic_add(out_ptr + i, x)", -INF, "as `out[1]`, which was filled with it"),
        ("tl.atomic_max(out_ptr + i, tl.exp(x))", 0, "exp(100) is too large"),
        ("tl.store(out_ptr + i, 1 / (x - 100) + tl.exp(200 - x * 2))", 0, "1 divided by 0"),
    ],
)
def test_an_origin_is_followed_through_memory_and_a_copy_by_pytorch(define, update, start, words):
    module = define(f"""
        @triton.jit
        def kernel(x_ptr, out_ptr):
            i = tl.arange(0, 2)
            x = tl.load(x_ptr + i)
            {update}

        def run(x, start):
            out = torch.full_like(x, start)
            kernel[(2,)](x, out)
            return out.double()
        """)
    assert words in origin(module.run, [torch.tensor([1.0, 100]), start], (1,)).explanation

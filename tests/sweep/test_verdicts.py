"""Right kernels pass a whole sweep, and each planted fault is found at its smallest input."""

import pytest
import torch

from tests.sweep import kernels
from tests.sweep.kernels import (
    ADD_ROWS,
    ATTENTION,
    CAUSAL_MASK,
    LAYER_NORM,
    MATMUL,
    QUANTISE,
    RMS_NORM,
    ROPE,
    ROW_SUM,
    SOFTPLUS,
)  # fmt: skip
from tritonlab.runtime import machine

slow = pytest.mark.slow
ONLY_32, ONLY_16 = {"dtype": torch.float32}, {"dtype": [torch.float16, torch.bfloat16]}


@pytest.mark.parametrize(
    ("name", "choices"),
    [
        ("SOFTPLUS", {}),
        *(
            pytest.param(name, {}, marks=slow)
            for name in ("LAYER_NORM", "ROW_SUM", "ROPE", "MATMUL", "QUANTISE")
        ),
        pytest.param("ADD_ROWS", {"dtype": torch.bfloat16}, marks=slow),
        pytest.param("CAUSAL_MASK", {"dtype": torch.bfloat16}, marks=slow),
        pytest.param("ATTENTION", {"d": 32, "heads": 2, "causal": [False, True], **ONLY_16}, marks=slow),
        pytest.param("RMS_NORM", {"gradients": True, "views": True}, marks=slow),
    ],
)
def test_a_right_kernel_passes(swept, name, choices):
    report = swept(getattr(kernels, name), **choices)
    assert report.passed, report
    assert ("run on the GPU" in report.note) == machine.has_gpu() == ("a real GPU" not in report.untried)


def fault(source, edits, kind, smallest, *, quick=False, **choices):
    return pytest.param(
        source, edits, kind, smallest, choices, marks=() if quick else slow, id=f"{kind}-{smallest}"
    )


@pytest.mark.parametrize(
    ("source", "edits", "kind", "smallest", "choices"),
    [
        fault(
            SOFTPLUS,
            ("triton.cdiv(x.numel(), 512)", "1"),
            "unwritten-output",
            "n=513, dtype=torch.float32",
            quick=True,
        ),
        fault(SOFTPLUS, ("mask=offsets < n, other=0.0", ""), "out-of-bounds-read", "n=1,", quick=True),
        fault(SOFTPLUS, ("1 + tl.exp(x)", "1 + tl.exp(x) + (n > 77)"), "wrong-value", "n=78,"),
        fault(SOFTPLUS, ("torch.empty_like(x)", "x"), "input-modified", "n=1,", quick=True),
        fault(
            SOFTPLUS, ("empty_like(x)", "empty_like(x).float()"), "wrong-dtype", "n=1, dtype=torch.float16"
        ),
        # Its own block is larger than any size that is tried for every kernel.
        fault(
            SOFTPLUS,
            ("triton.cdiv(x.numel(), 512)", "1", "=512", "=16384"),
            "unwritten-output",
            "n=16385",
            **ONLY_32,
        ),
        fault(
            LAYER_NORM,
            ("tl.where(mask, x - tl.sum(x, 0) / n, 0.0)", "x - tl.sum(x, 0) / n"),
            "wrong-value",
            "m=1, n=3,",
        ),
        fault(LAYER_NORM, ("/ n + eps", "/ n + eps / 10"), "wrong-value", "n=2,", **ONLY_32),
        fault(ROW_SUM, (", other=0.0", ""), "undefined-value", "m=1, n=1,"),
        fault(ROW_SUM, ("out_ptr + row,", "out_ptr,"), "race", "m=2, n=1,"),
        fault(ROW_SUM, ("total +=", "total = total * 0 +"), "wrong-value", "m=1, n=257,"),
        fault(ROPE, ("a * cos - b", "a * cos + b"), "wrong-value", "t=1, d=2,"),
        fault(MATMUL, ("rows * n + columns, total", "rows * m + columns, total"), "race", "m=2, n=3, k=1"),
        fault(
            MATMUL,
            (', input_precision="ieee"', ""),
            "wrong-value",
            "m=1, n=1, k=1, dtype=torch.float32",
            **ONLY_32,
        ),
        fault(ATTENTION, ("total * fade +", "total +"), "wrong-value", "heads=1", d=32, dtype=torch.bfloat16),
        fault(QUANTISE, ("(127 / top) + 0.5", "(127 / top)"), "wrong-value", "m=1,", dtype=torch.bfloat16),
        fault(ADD_ROWS, ("alpha * added", "added"), "wrong-value", "m=1, n=1,"),
        fault(
            CAUSAL_MASK, ("row, 0.3 * x", "row, 0.34 * x"), "wrong-value", "n=64", n=64, dtype=torch.bfloat16
        ),
        fault(
            RMS_NORM,
            ("dw.sum(0)", "dw[:100].sum(0)"),
            "wrong-value",
            "m=101, n=1,",
            gradients=True,
            **ONLY_32,
        ),
        fault(
            RMS_NORM, ("dy.contiguous()", "dy"), "out-of-bounds-read", "m=1, n=2,", gradients=True, **ONLY_32
        ),
        fault(ROW_SUM, (), "out-of-bounds-read", "m=2, n=1,", views=True, **ONLY_32),
    ],
)
def test_a_fault_is_found_at_its_smallest_input(swept, source, edits, kind, smallest, choices):
    report = swept(source, *edits, **choices)
    assert report.status == "failed", report
    assert report.findings[0].kind == kind, report
    assert smallest in report.failure.arguments[0], report


SHORT_SUM = ("(BLOCK,), tl.float32", "(BLOCK,), x_ptr.dtype.element_ty")
SHORT_PRODUCT = ("(BM, BN), tl.float32", "(BM, BN), a_ptr.dtype.element_ty")
DOT = 'tl.dot(a, b, input_precision="ieee")'


@pytest.mark.parametrize(
    ("source", "edits", "choices", "line"),
    [
        (ROW_SUM, SHORT_SUM, {"m": 1, "n": 4096}, "total"),
        pytest.param(ROW_SUM, SHORT_SUM, {}, "total", marks=slow),
        (
            ROW_SUM,
            ("tl.sum(total, 0)", "tl.sum(total.to(x_ptr.dtype.element_ty), 0)"),
            {"m": 16, "n": 256},
            "total",
        ),
        pytest.param(
            ROW_SUM, (*SHORT_SUM, "total += ", "total += 1.0 * "), {"m": 4, "n": 4096}, "total", marks=slow
        ),
        pytest.param(
            MATMUL, (*SHORT_PRODUCT, DOT, "tl.dot(a, b).to(a.dtype)"), {"m": 32, "n": 32}, "total", marks=slow
        ),
        pytest.param(
            MATMUL,
            (*SHORT_PRODUCT, f"+= {DOT}", "= (total + tl.dot(a, b)).to(a.dtype)"),
            {"m": 32, "n": 32, "k": 512},
            "total +",
            marks=slow,
        ),
    ],
)
def test_a_16_bit_accumulator_fails_in_both_dtypes(swept, source, edits, choices, line):
    report = swept(source, *edits, **choices, **ONLY_16)
    assert [group.passed for group in report.groups] == [False, False], report
    assert line in report.findings[0].site.code and "16 bits" in report.findings[0].message, report


@slow
def test_flash_attention_passes_against_pytorch_in_float32():
    """Its backward pass starts from a rounded result, so at a few keys its error is many times one rounding."""
    from kernels_ref.attention import attention
    from kernels_ref.attention_backward import attention_backward
    from tritonlab.testing import assert_matches

    class Flash(torch.autograd.Function):
        @staticmethod
        def forward(ctx, q, k, v):
            lengths = torch.full((1,), q.shape[2], dtype=torch.int32, device=q.device)
            out, lse = attention(q, k, v, lengths, True)
            ctx.save_for_backward(q, k, v, lengths, out, lse)
            return out

        @staticmethod
        def backward(ctx, dout):
            *inputs, out, lse = ctx.saved_tensors
            return attention_backward(*inputs, True, out, lse, dout)

    def plain(*qkv):
        wide = [x.float() for x in qkv]
        return torch.nn.functional.scaled_dot_product_attention(*wide, is_causal=True).to(qkv[0].dtype)

    def make(n=2, seed=0):
        return tuple(torch.randn(1, 2, n, 32, dtype=torch.bfloat16) for _ in range(3))

    report = assert_matches(Flash.apply, plain, make, gradients=True, n=[1, 2, 3, 7, 65], seed=range(6))
    assert "Gradients were compared" in report.note


def test_a_listed_tolerance_replaces_ours(swept):
    off = ("tl.log(1 + tl.exp(x))", "1.001 * tl.log(1 + tl.exp(x))")
    assert "give `rtol`" in str(swept(SOFTPLUS, *off, n=64, **ONLY_32))
    assert swept(SOFTPLUS, *off, n=64, rtol=2e-3, **ONLY_32).passed
    assert swept(SOFTPLUS, *off, n=64, atol=0.05, **ONLY_32).passed
    assert not swept(SOFTPLUS, *off, n=64, rtol={torch.float16: 1}, **ONLY_32).passed
    assert not swept(SOFTPLUS, n=64, rtol=0, atol=0, **ONLY_32).passed

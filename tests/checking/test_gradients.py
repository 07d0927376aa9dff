"""Answers that are graded through autograd, and wrappers that are registered with `torch.library`."""

import itertools

import pytest
import torch

from tests.answers import assert_verdict
from tritonlab.authoring import right, wrong
from tritonlab.checking.judge import in_process, judge
from tritonlab.exercises.inputs import Derived, Tensor
from tritonlab.exercises.model import Case, Exercise

PRODUCT = Exercise(
    id="product",
    parameters=("x", "y", "dz"),
    title="",
    contract="",
    spec=lambda x, y, dz: (x * y, dz * y, dz * x),
    cases=(Case("all", *[Tensor((37,))] * 3), Case("all", *[Tensor((9,))] * 2, Tensor((9,), strides=(0,)))),
    hints=(),
    differentiated=True,
)
SOURCE = """
@triton.jit
def multiply_kernel(x_ptr, y_ptr, out_ptr, x_stride, n):
    offsets = tl.arange(0, 64)
    x = tl.load(x_ptr + offsets * x_stride, mask=offsets < n)
    tl.store(out_ptr + offsets, x * tl.load(y_ptr + offsets, mask=offsets < n), mask=offsets < n)

def multiply(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    assert x.is_cuda
    out = torch.empty(len(x), device=x.device)
    multiply_kernel[(1,)](x, y, out, x.stride(0), len(x))
    return out

def save(ctx, inputs, output):
    ctx.save_for_backward(*inputs)

def back(ctx, dz):
    x, y = ctx.saved_tensors
    return multiply(dz, y), multiply(dz, x)

class Product(torch.autograd.Function):
    forward, setup_context, backward = staticmethod(multiply), staticmethod(save), staticmethod(back)

def product(x, y):
    return Product.apply(x, y)
"""
names = (f"tritonlab_tests::product_{index}" for index in itertools.count())


def registered(decorator):
    return (
        ("def product(", f"op = torch.library.{decorator}('NAME', multiply, mutates_args=())\ndef product("),
        ("def product(", "op.register_autograd(back, setup_context=save)\ndef product("),
        ("Product.apply(x, y)", "op(x, y)"),
    )


WRAPPED = ("multiply_kernel[", "torch.library.wrap_triton(multiply_kernel)[")
NO_DEVICE = ("len(x), device=x.device", "len(x)")
# fmt: off
RIGHT = [
    right("a Function"),
    right("a custom_op", *registered("custom_op")),
    right("a triton_op", *registered("triton_op"), WRAPPED),
]
WRONG = [
    wrong("no autograd", "error", ("Product.apply", "multiply"), says="no `grad_fn`"),
    wrong("a gradient missing", "error", ("multiply(dz, x)", "None"), says="None reaches `y`"),
    wrong("gradients swapped", "wrong-value", ("x, y = ctx", "y, x = ctx"), says="the gradient of `x`"),
    wrong("backward in PyTorch", "no-kernel", ("multiply(dz, x)", "dz * x"), at="dz * x"),
    wrong("a copy of the gradient", "extra-work", ("multiply(dz, y)", "multiply(dz.contiguous(), y)"), at="contig"),
    wrong("strides ignored", "out-of-bounds-read", ("offsets * x_stride", "offsets"), at="x_ptr"),
    wrong("a result of the wrong shape", "wrong-shape", ("    return out", "    return out[None]"), says="(1, 9)"),
    wrong("no result", "wrong-shape", ("return Product", "Product"), says="Does not return a tensor"),
    wrong("PyTorch inside an operator", "no-kernel", *registered("custom_op"), ("    return out", "    return x * y")),
    wrong("a copy inside an operator", "extra-work", *registered("custom_op"), ("(x, y, out", "(x, y.clone(), out")),
    wrong("no device inside an operator", "error", *registered("custom_op"), NO_DEVICE, says="without `device=`"),
    wrong("too little stored inside an operator", "unwritten-output", *registered("custom_op"),
          ("n), mask=offsets < n)", "n), mask=offsets < n - 1)")),
]
# fmt: on


def judged(define, variant):
    return judge(
        PRODUCT,
        in_process(define(variant.apply(SOURCE).replace("NAME", next(names))).product),
        explains=False,
    )


@pytest.mark.parametrize("variant", RIGHT, ids=lambda variant: variant.name)
def test_a_differentiable_answer_passes(define, variant):
    report = judged(define, variant)
    assert report.passed, str(report)


@pytest.mark.parametrize("variant", WRONG, ids=lambda variant: variant.name)
def test_a_fault_in_either_pass_is_named(define, variant):
    assert_verdict(variant, judged(define, variant))


def test_the_signature_leaves_out_the_upstream_gradient():
    assert PRODUCT.signature == "product(x, y)"


@pytest.mark.parametrize(
    ("dtypes", "errors", "title"),
    [
        ((None, None), (0.6, None), "Wrong values in the second result"),
        ((None, None), (None, 0.6), "Wrong values in the first result"),
        ((None, torch.float16), (0.6, 0.6), "The second result has the wrong dtype"),
        ((None, None), (0.6, 0.6), None),
    ],
)
def test_each_result_has_its_own_dtype_and_tolerance(define, dtypes, errors, title):
    exercise = Exercise(
        "squares",
        ("x", "same"),
        "",
        "",
        spec=lambda x, same: (x * x + 0.5, x * x + 0.5),
        cases=(Case("all", Tensor((9,)), Derived(torch.clone)),),
        hints=(),
        result_dtype=dtypes,
        tolerance=tuple(error and (lambda *_, error=error: error) for error in errors),
    )
    multiply = define(SOURCE).multiply
    report = judge(exercise, in_process(lambda x, same: (multiply(x, same), multiply(x, same))))
    assert [finding.title for finding in report.findings] == ([title] if title else [])

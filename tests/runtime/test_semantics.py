"""The interpreter must compute what a GPU computes. With a GPU, each expectation is put to it too."""

import textwrap

import pytest
import torch
import triton

from tests.answers import IMPORTS
from tritonlab.runtime import audit, machine
from tritonlab.runtime.observe import observe
from tritonlab.runtime.session import Options

KERNEL = """
from triton.language import exp as imported_exp
from triton.language.extra import libdevice

THREE = tl.constexpr(3)

@triton.jit
def larger(a, b):
    if a > b:
        return a
    return b

@triton.jit
def affine(a1, b1, a2, b2):
    return a1 * a2, b1 * a2 + b2

@triton.jit
def kernel(x_ptr, out_ptr, n, scale, flag, N: tl.constexpr):
    i = tl.arange(0, N)
    x = tl.load(x_ptr + i)
{body}
    tl.store(out_ptr + i, y)

def run(x):
    out = torch.empty(len(x), dtype=torch.float32, device=x.device)
    kernel[(1,)](x, out, 5, 0.1, True, N=len(x))
    return out
"""
X = torch.tensor([3.0, -1.5, 4.0, 0.25, -5.0, 9.0, 2.0, -6.0])
LANES = torch.arange(8.0)
BF16 = X.bfloat16()
WIDE = (torch.arange(256.0) % 7 - 3) / 4
NAN = float("nan")

# fmt: off
CASES = {
    "bfloat16 arithmetic": ("y = x * x + x", BF16, BF16 * BF16 + BF16),
    "bfloat16 constant": ("y = x + 1.0", BF16, BF16 + 1),
    "bfloat16 comparison": ("y = tl.where(x < 0, -x, x)", BF16, X.abs()),
    "bfloat16 sum": ("y = tl.sum(x)", BF16, X.sum()),
    "bfloat16 max": ("y = tl.max(x)", BF16, X.max()),
    "rounding to bfloat16": ("y = x.to(tl.bfloat16)", 1 + LANES / 256, (1 + LANES / 256).bfloat16()),
    "bfloat16 to and from others": ("y = i.to(tl.bfloat16) + x.to(tl.float16).to(tl.int32)", BF16, LANES + X.trunc()),
    "bfloat16 dot": ("m = tl.reshape(x, (16, 16))\ny = tl.reshape(tl.dot(m, m.T), (N,))", WIDE.bfloat16(),
                     (WIDE.view(16, 16) @ WIDE.view(16, 16).T).flatten()),
    "float16 sums stay float16": ("y = tl.sum(x)", torch.full((8,), 60000.0).half(), float("inf")),
    "float32 dot is tf32": ("m = tl.reshape(x, (16, 16))\ny = tl.reshape(tl.dot(m, m), (N,))",
                            torch.full((256,), 1 + 2**-12), 16.0),
    "math as methods": ("y = 9 + x.abs().sqrt() + x.floor() + (x / 8).exp().log() + x.ceil().cos()", X,
                        9 + X.abs().sqrt() + X.floor() + X / 8 + X.ceil().cos()),
    "and": ("y = (x > 0 and i < 4)", X, (X > 0) & (LANES < 4)),
    "or": ("y = (x > 0 or i < 4)", X, (X > 0) | (LANES < 4)),
    "not": ("y = not x > 0", X, X <= 0),
    "max and min": ("y = min(max(x, 0.0), 3.5)", X, X.clamp(0, 3.5)),
    "maximum ignores NaN": ("y = tl.maximum(x, 1.0)", torch.full((8,), NAN), 1.0),
    "a run-time loop bound": ("y = x\nfor k in range(n):\n    y += k", X, X + 10),
    "a loop variable is int32": ("y = x\nfor k in range(-3, -2):\n    y += (k // 2).to(tl.float32)", X, X - 1),
    "a loop downwards": ("y = x\nfor k in tl.range(n, 0, -2, num_stages=2):\n    y += k", X, X + 9),
    "a static loop variable is a constant": ("y = x\nfor k in tl.static_range(1, THREE):\n"
                                             "    y += tl.sum(tl.arange(0, 2 * k))", X, X + 7),
    "while": ("y = x\nk = 0\nwhile k < n:\n    y += 1\n    k += 2", X, X + 3),
    "a float argument is float32": ("y = (scale.to(tl.float64) - 0.1) * 1e9", X,
                                    (torch.tensor(0.1).double() - 0.1) * 1e9),
    "a bool argument": ("y = tl.where(flag, x, 0)", X, X),
    "a broadcast scalar comparison": ("y = tl.load(x_ptr + i, mask=n > 9, other=7.0)", X, 7.0),
    "libdevice": ("y = libdevice.tanh(x) + libdevice.erf(x) + libdevice.pow(x * x, 0.5)", X,
                  X.tanh() + X.erf() + X.abs()),
    "an imported name": ("y = imported_exp(x)", X, X.exp()),
    "methods": ("y = x.sum(axis=0) + x.abs().max()", X, X.sum() + 9),
    "argmax": ("y = tl.argmax(x, 0)", X, 5.0),
    "keep_dims": ("m = tl.reshape(x, (2, 4))\ny = tl.reshape(m - tl.min(m, 1, keep_dims=True), (N,))", X,
                  (X.view(2, 4) - X.view(2, 4).amin(1, keepdim=True)).flatten()),
    "a combine function that branches": ("y = tl.reduce(x, 0, larger)", X, 9.0),
    "cumsum in reverse": ("y = tl.cumsum(x, 0, reverse=True)", X, X.flip(0).cumsum(0).flip(0)),
    "a scan that does not commute": ("_, y = tl.associative_scan((x * 0 + 2, x), 0, affine)", X,
                                     (X / 2**LANES).cumsum(0) * 2**LANES),
    "sort and flip": ("y = tl.flip(tl.sort(x), 0)", X, X.sort(descending=True).values),
    "library softmax": ("y = tl.softmax(x)", X, X.softmax(0)),
    "float to int saturates": ("y = (x * 1e10).to(tl.int32)", X, X.sign() * 2**31),
    "a negative run-time step": ("y = x\nfor k in range(n, 0, -n):\n    y += 1", X, X),
    "a product is fused into its sum": ("y = (x * x - 1.00048828125) * 16777216", torch.full((8,), 1 + 2**-12), 1.0),
    "the launch's own settings": ("y = tl.extra.cuda.num_warps() + tl.target_info.is_cuda()", X, 5.0),
    "unsigned shifts": ("y = (~i.to(tl.uint32)) >> 28", X, 15.0),
    "rand": ("y = tl.rand(42, i % 4)", X, torch.tensor([0.77408016, 0.02456270, 0.34826630, 0.54080141] * 2)),
    "rand can be 0": ("y = tl.rand(673388, i * 0 + 1811)", X, 0.0),
    "repeated operations keep their types": (
        "y = x * 0\nfor k in range(3):\n    big = (i + 1) * 1073741824\n    wide = i.to(tl.int64) * 1073741824 * 4\n"
        "    y += (big < 0).to(tl.float32) + (2 - x) + (wide >> 32) + tl.load(x_ptr + 7 + (0 - i))\n"
        "    y += tl.sum((i[:, None] < i[None, :]) & (i[None, :] != 3), 1)", X,
        3 * (torch.tensor([0, 1, 1, 0] * 2) + 2 - X + LANES + X.flip(0) + 7 - LANES - (LANES < 3).float())),
    "compiler hints": ("y = tl.max_contiguous(tl.multiple_of(i, 8), 8)", X, LANES),
    "assert is off without debug": ("assert n < 0\ny = x", X, X),
    "atomics take turns": ("tl.atomic_add(x_ptr + i % 2, x * 0 + 1)\ntl.debug_barrier()\n"
                           "y = tl.load(x_ptr + i % 2, volatile=True)", X, X[:2].repeat(4) + 4),
    "a float atomic max": ("tl.atomic_max(x_ptr + i, -2.0)\ntl.debug_barrier()\ny = tl.load(x_ptr + i, volatile=True)",
                           X, X.clamp(min=-2)),
    "a pointer cast": ("y = tl.load(x_ptr.to(tl.pointer_type(tl.int32)) + i).to(tl.float32, bitcast=True)", X, X),
}
# fmt: on


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("body", "x", "expected"), CASES.values(), ids=CASES)
def test_interpreter_agrees_with_a_gpu(body, x, expected, define):
    module = define(IMPORTS + KERNEL.format(body=textwrap.indent(body, "    ")))
    expected = torch.as_tensor(expected).float().expand(len(x))
    for on_gpu in {False, machine.has_gpu()}:
        run = observe(module.run, [x], Options(on_gpu=on_gpu))
        assert run.failure is None
        torch.testing.assert_close(
            run.result, expected, rtol=2e-6, atol=1e-7, msg=lambda m, g=on_gpu: f"{g=} {m}"
        )


def test_a_product_that_the_compiler_turns_into_a_dot_loses_the_same_digits(define):
    module = define("""
        @triton.jit
        def kernel(a_ptr, b_ptr, out_ptr):
            offsets = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
            a, b = tl.load(a_ptr + offsets), tl.load(b_ptr + offsets)
            tl.store(out_ptr + offsets, tl.sum(a[:, :, None] * b[None, :, :], axis=1))

        def run(a, b):
            out = torch.empty_like(a)
            return out, "tf32" in kernel[(1,)](a, b, out).asm["ptx"]
    """)
    for on_gpu in [False, True] if machine.has_gpu() else [False]:
        out, is_tf32 = observe(
            module.run, [torch.full((16, 16), 1 + 2**-12), torch.eye(16)], Options(on_gpu=on_gpu)
        ).result
        assert out.unique().tolist() == [1 if is_tf32 else 1 + 2**-12]
        assert is_tf32 or not triton.__version__.startswith(("3.6", "3.7"))


def test_a_negative_other_fills_small_integers_as_this_triton_does(define):
    module = define("""
        @triton.jit
        def kernel(x_ptr, out_ptr, n):
            i = tl.arange(0, 1024)
            tl.store(out_ptr + i, tl.load(x_ptr + i, mask=i < n, other=-7))

        def run(x):
            kernel[(1,)](x, out := torch.empty_like(x), 16)
            return out[16:18]
    """)
    for on_gpu in {False, machine.has_gpu()}:
        run = observe(module.run, [torch.zeros(1024, dtype=torch.int16)], Options(on_gpu=on_gpu))
        assert run.result.tolist() == [-7, -1 if triton.__version__.startswith(("3.6", "3.7")) else -7]


@pytest.mark.parametrize(
    ("value", "dtype", "expected"),
    [
        ("x.to(tl.int8)", torch.int8, [-56, 100]),
        ("x", torch.int8, [-56, 100]),
        ("tl.clamp(x, -128, 127).to(tl.int8)", torch.float32, [127, 100]),
        ("tl.where(x < 128, x.to(tl.int8), 0)", torch.float32, [0, 100]),
        ("x.to(tl.int8)", torch.float32, None),
        ("x.to(tl.int8) > 0", torch.int8, None),
        ("x * 2", torch.uint8, None),
        ("(x * 400).to(tl.float16).to(tl.int64)", torch.int64, [2**63 - 1, 40000]),
        ("(x * 400).to(tl.float16).to(tl.int64)", torch.int32, None),
    ],
)
def test_a_conversion_that_the_compiler_may_do_in_two_ways_is_undefined(define, value, dtype, expected):
    module = define(f"""
        @triton.jit
        def kernel(x_ptr, out_ptr):
            x = tl.load(x_ptr + tl.arange(0, 2))
            tl.store(out_ptr + tl.arange(0, 2), {value})

        def run(x):
            kernel[(1,)](x, out := torch.empty_like(x, dtype={dtype}))
            return out
    """)

    def call(options):
        return observe(module.run, [torch.tensor([200.0, 100.0])], options)

    fault = audit.undefined_fault(call(Options()), call, Options())
    if expected is None:
        assert fault.cause == "undefined-value"
        assert "Clamp it first" in fault.message
    else:
        assert fault is None
        for on_gpu in {False, machine.has_gpu()}:
            assert call(Options(on_gpu=on_gpu)).result.tolist() == expected


@pytest.mark.parametrize("name", ["float8e4nv", "float8e5"])
def test_fp8_rounds_up_to_a_power_of_two(define, name):
    module = define(IMPORTS + KERNEL.format(body=f"    y = x.to(tl.{name}).to(tl.float32)"))
    assert observe(module.run, [torch.tensor([-0.4927, 1.97])], Options(90)).result.tolist() == [-0.5, 2]

"""Liger-Kernel's operators against PyTorch, forward and backward. This runs as it is on a real GPU."""

import pytest
import torch
import torch.nn.functional as F
from liger_kernel.transformers import functional as liger

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
ROWS, WIDTH, EPS = 6, 100, 1e-5


def normal(*shape):
    return torch.randn(shape or (ROWS, WIDTH), device="cuda")


def shares():
    return normal().softmax(-1)


def labels():
    return torch.tensor([3, 99, -100, 0, 42, 3]).cuda()


def rms(x, weight=1):
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + EPS) * weight


def angles(function):
    return function(torch.arange(5.0, device="cuda")[None, :, None] / torch.arange(1, 9).repeat(2).cuda())


def rotate(x):
    first, second = x.chunk(2, -1)
    return x * angles(torch.cos) + torch.cat([-second, first], -1) * angles(torch.sin)


def jensen_shannon(log_q, log_p):
    log_mean = ((log_p.exp() + log_q.exp()) / 2).log()
    return sum((one.exp() * (one - log_mean)).sum() for one in (log_p, log_q)) / 2 / ROWS


def sparsemax(x):
    sums = x.sort(descending=True).values.cumsum(-1) - 1
    return (x - (sums / torch.arange(1, WIDTH + 1, device=x.device)).amax(-1, keepdim=True)).relu()


#: The arguments that get a gradient, the other arguments, Liger's function and PyTorch's.
OPERATORS = {
    "rms_norm": lambda: ([normal(), normal(WIDTH)], [], lambda x, w: liger.liger_rms_norm(x, w, EPS), rms),
    "layer_norm": lambda: (
        [normal(), normal(WIDTH), normal(WIDTH)], [EPS], liger.liger_layer_norm,
        lambda x, w, b, eps: F.layer_norm(x, [WIDTH], w, b, eps),
    ),
    "group_norm": lambda: (
        [normal(2, 6, 20), normal(6), normal(6)], [6, 3, EPS], liger.liger_group_norm,
        lambda x, w, b, _, groups, eps: F.group_norm(x, groups, w, b, eps),
    ),
    "fused_add_rms_norm": lambda: (
        [normal(), normal(), normal(WIDTH)], [EPS], liger.liger_fused_add_rms_norm,
        lambda x, r, w, _: (rms(x + r, w), x + r),
    ),
    "poly_norm": lambda: (
        [normal(), normal(3), normal(1)[0]], [EPS], liger.liger_poly_norm,
        lambda x, w, b, _: rms(x**3, w[0]) + rms(x**2, w[1]) + rms(x, w[2]) + b,
    ),
    "dyt": lambda: (
        [normal(), normal(1), normal(WIDTH), normal(WIDTH)], [], liger.liger_dyt,
        lambda x, alpha, gamma, beta: gamma * torch.tanh(alpha * x) + beta,
    ),
    "swiglu": lambda: ([normal(), normal()], [], liger.liger_swiglu, lambda a, b: F.silu(a) * b),
    "geglu": lambda: ([normal(), normal()], [], liger.liger_geglu, lambda a, b: F.gelu(a, approximate="tanh") * b),
    "relu_squared": lambda: ([normal()], [], liger.liger_relu_squared, lambda x: x.relu().square()),
    "softmax": lambda: ([normal()], [], liger.liger_softmax, lambda x: x.softmax(-1)),
    "sparsemax": lambda: ([normal()], [], liger.liger_sparsemax, sparsemax),
    "rope": lambda: (
        [normal(2, 3, 5, 16), normal(2, 1, 5, 16)], [angles(torch.cos), angles(torch.sin)], liger.liger_rope,
        lambda q, k, *_: (rotate(q), rotate(k)),
    ),
    "cross_entropy": lambda: ([normal()], [labels()], liger.liger_cross_entropy, F.cross_entropy),
    "fused_linear_cross_entropy": lambda: (
        [normal(ROWS, 24) / 4, normal(WIDTH, 24)], [labels()], liger.liger_fused_linear_cross_entropy,
        lambda x, w, target: F.cross_entropy(x @ w.T, target),
    ),
    "kl_div": lambda: (
        [shares().log()], [shares()], lambda q, p: liger.liger_kl_div(q, p, reduction="batchmean"),
        lambda q, p: F.kl_div(q, p.double(), reduction="batchmean"),
    ),
    "jsd": lambda: ([shares().log()], [shares().log()], liger.liger_jsd, jensen_shannon),
    "tvd": lambda: (
        [shares()], [shares()], lambda p, q: liger.liger_tvd(p, q, reduction="sum"),
        lambda p, q: (p - q).abs().sum() / 2,
    ),
}  # fmt: skip
CASES = [(name, "float32") for name in OPERATORS] + [(name, "bfloat16") for name in ("rms_norm", "swiglu")]


def both_passes(function, values, others):
    """Several of the operators overwrite their inputs or the upstream gradient, so they are given copies."""
    leaves = [value.clone().requires_grad_() for value in values]
    results = function(*(leaf.clone() for leaf in leaves), *others)
    results = results if isinstance(results, tuple) else (results,)
    kept = [result.detach().double() for result in results]
    generator = torch.Generator(device="cuda").manual_seed(1)
    upstream = [torch.randn(one.shape, generator=generator, device="cuda").to(one.dtype) for one in results]
    torch.autograd.backward(results, upstream)
    torch.cuda.synchronize()
    return kept + [leaf.grad.double() for leaf in leaves]


@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_forward_and_backward(name, dtype):
    torch.manual_seed(0)
    values, others, operator, reference = OPERATORS[name]()
    values = [value.to(getattr(torch, dtype)) for value in values]
    actual = both_passes(operator, values, others)
    expected = both_passes(reference, [value.double() for value in values], others)
    tolerance = {"float32": 1e-4, "bfloat16": 4e-2}[dtype]
    torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance)

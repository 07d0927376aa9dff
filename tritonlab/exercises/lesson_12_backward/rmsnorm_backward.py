from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import triton

from tritonlab.exercises.common.arithmetic import rounded
from tritonlab.exercises.common.cases import extended
from tritonlab.exercises.common.norms import eager_norm, norm_case, rms_scale, rows_of_size, timed_norm
from tritonlab.exercises.common.workloads import autograd_peers, row_workload
from tritonlab.exercises.inputs import Tensor, Values, exactly, normal, uniform
from tritonlab.exercises.limits import LONG, MATRICES, WIDE
from tritonlab.exercises.model import Bounds, Case, Exercise, Mistake, Tier
from tritonlab.exercises.tolerances import EPS32, summation_error
from tritonlab.exercises.workload import Function

from .cases import BF16, DTYPES, F16, F32, SIZES, WIDTHS, Layout, backward_cases, upstream
from .gradients import Gradients, about_dy, by_autograd, row_sums


class _Norm:
    """The values that RMSNorm's backward step is made of. The sum of the squares is divided by `divisor`."""

    def __init__(
        self, s: torch.Tensor, weight: torch.Tensor, eps: float, dy: torch.Tensor, dtype: torch.dtype, divisor: int
    ) -> None:  # fmt: skip
        self.s, self.weight, self.dy, self.dtype = s, weight, dy, dtype
        self.scale = (row_sums(s.square()) / divisor + eps).rsqrt()
        self.normalised = s * self.scale
        self.dnormalised = dy * weight
        self.terms = dy * self.normalised
        self.overlap = (self.dnormalised * self.normalised).mean(1, keepdim=True)

    def ds(self, overlap: torch.Tensor | float) -> torch.Tensor:
        return self.scale * (self.dnormalised - self.normalised * overlap)

    def partials(self, rows_each: int, of: Function = lambda terms: terms.sum(0)) -> torch.Tensor:
        return torch.stack([of(terms) for terms in self.terms.split(rows_each)])


def _norm_mistake(
    explanation: str,
    *,
    s: Callable[..., torch.Tensor] = lambda x, residual, dtype: x + residual,
    eps: float | None = None,
    divisor: Callable[[int], int] = lambda n: n,
    ds: Callable[[_Norm], torch.Tensor] = lambda norm: norm.ds(norm.overlap),
    dweight: Callable[[_Norm], torch.Tensor] = lambda norm: norm.terms.sum(0),
) -> Mistake:
    def result(
        x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, given_eps: float, dy: torch.Tensor,
        dtype: torch.dtype,
    ) -> Gradients:  # fmt: skip
        norm = _Norm(
            s(x, residual, dtype), weight, given_eps if eps is None else eps, dy, dtype, divisor(x.shape[1])
        )
        return ds(norm), dweight(norm)

    return Mistake(explanation, result)


def _partial_mistakes(rows_each: int) -> tuple[Mistake, ...]:
    return (
        _norm_mistake(
            "Only the last of each program's rows reaches `dweight`. Add to the partial with `+=`, and set it to "
            "zero once, before the loop.",
            dweight=lambda norm: norm.partials(rows_each, lambda terms: terms[-1]).sum(0),
        ),
        _norm_mistake(
            "The partials are rounded to 16 bits, and their errors outlast the cancellation in the final sum. "
            "Make the scratch tensor float32.",
            dweight=lambda norm: rounded(norm.partials(rows_each), norm.dtype).sum(0),
        ),
    )


NEAR_ZERO = "eps, and rows near zero"


def rmsnorm_case(
    group: str, m: int, n: int, dtype: torch.dtype = F32, layout: Layout = "contiguous", *,
    x: Values | None = None, dy: Values | None = None, eps: float = 1e-6, tier: Tier = "always",
) -> Case:  # fmt: skip
    return extended(norm_case(group, m, n, dtype, x, eps=eps, tier=tier), upstream(m, n, dtype, layout, dy))


def changing_sign(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Positive in the first half of the rows and negative in the rest, so that large partials cancel."""
    return np.sign(shape[0] // 2 - np.arange(shape[0]))[:, None] * rng.normal(20, 1, shape)


def _rmsnorm_backward(
    x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, eps: float, dy: torch.Tensor
) -> Gradients:
    return by_autograd(lambda s, weight: s * rms_scale(s, eps) * weight, dy, x + residual, weight)


def _ds_tolerance(expected: torch.Tensor, *args: Any) -> torch.Tensor:
    x, residual, weight, eps, dy = args
    # The two terms can cancel, so the error follows their sizes. The second has a sum, and `scale` three times.
    scale = rms_scale(x + residual, eps)
    normalised, dnormalised = (x + residual).abs() * scale, (dy * weight).abs()
    sizes = dnormalised + normalised * (dnormalised * normalised).mean(1, keepdim=True)
    return scale * sizes * (2 * summation_error(x.shape[1]) + 12 * EPS32)


def _dweight_tolerance(expected: torch.Tensor, *args: Any) -> torch.Tensor:
    x, residual, _, eps, dy = args
    # Each term is as good as the forward pass's result, and M of them are added in any order.
    m, n = x.shape
    terms = dy * (x + residual) * rms_scale(x + residual, eps)
    return terms.abs().sum(0) * (summation_error(m) + summation_error(n) / 2 + 5 * EPS32)


def _in_pytorch(
    x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, eps: float, dy: torch.Tensor
) -> Gradients:
    """Written out, so that `torch.compile` can fuse it and need not make the forward pass's result."""
    s, dnormalised = x.float() + residual, dy.float() * weight
    scale = rms_scale(s, eps)
    normalised = s * scale
    ds = scale * (dnormalised - normalised * (dnormalised * normalised).mean(1, keepdim=True))
    return ds.to(x.dtype), (dy * normalised).sum(0).to(weight.dtype)


def _both_passes(forward: Function, *args: Any) -> Gradients:
    x, residual, weight, eps, dy = args
    x, weight = x.detach().requires_grad_(), weight.detach().requires_grad_()
    return torch.autograd.grad(forward(x, residual, weight, eps), (x, weight), dy)


def _forward_in_liger(
    x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, eps: float
) -> torch.Tensor:
    from liger_kernel.ops.rms_norm import LigerRMSNormFunction

    in_place = False  # Or the backward pass would overwrite dy.
    return LigerRMSNormFunction.apply(x + residual, weight, eps, 0.0, "llama", in_place)


rmsnorm_backward = Exercise(
    id="rmsnorm_backward",
    parameters=("x", "residual", "weight", "eps", "dy"),
    title="Back through RMSNorm",
    spec=_rmsnorm_backward,
    tolerance=(_ds_tolerance, _dweight_tolerance),
    cases=(
        Case(
            WIDTHS, Tensor((1, 3), values=exactly([2, -1, 4])), Tensor((1, 3), values=exactly([-1, -4, 3])),
            Tensor((3,), values=exactly([1, 2, 0.5])), 1e-6, Tensor((1, 3), values=exactly([1, -1, 2])),
        ),
        *backward_cases(rmsnorm_case),
        rmsnorm_case(DTYPES, 2, 3, F16, x=uniform(40_000, 60_000), dy=normal(0, 100)),
        rmsnorm_case(DTYPES, 67, 3, BF16, x=normal(5, 0.2), dy=changing_sign),
        rmsnorm_case(NEAR_ZERO, 3, 3, x=rows_of_size(0.01, 0, 0.001), eps=1e-4),
        rmsnorm_case(NEAR_ZERO, 2, 3, x=rows_of_size(0, 1e-6), eps=1e-12),
    ),
    bounds=Bounds(MATRICES, *(rmsnorm_case(SIZES, LONG, n) for n in (3, WIDE))),
    hints=(
        "Start from `residual_rmsnorm`, and put the work for one row inside a loop: "
        "`for row in range(first, tl.minimum(first + ROWS, m))`, where `first = tl.program_id(0) * ROWS`.",
        "Before the loop, load the weight and make `partial = tl.zeros((BLOCK_SIZE,), tl.float32)`. In the loop, "
        "store a row of `ds` and add to `partial`. After it, store `partial` as this program's row of the scratch.",
        "For a row: `normalised = s * scale`, `dnormalised = dy * weight`, "
        "`overlap = tl.sum(dnormalised * normalised, axis=0) / n`. Store "
        "`scale * (dnormalised - normalised * overlap)`, and add `dy * normalised` to the partial.",
        "In the wrapper, `count = triton.cdiv(m, ROWS)` is both the first grid and the scratch tensor's number of "
        "rows. The scratch is float32. The second grid covers the `n` columns.",
    ),
    mistakes=(
        _norm_mistake(
            "`ds` treats `scale` as a constant. It depends on the whole row, and that path gives the second term: "
            "subtract `normalised * overlap`.",
            ds=lambda norm: norm.ds(0),
        ),
        _norm_mistake(
            "`overlap` is a sum, and should be a mean: divide it by `n`.",
            ds=lambda norm: norm.ds(norm.overlap * norm.s.shape[1]),
        ),
        _norm_mistake(
            "`overlap` is a mean over the block. The padding does not count: divide by `n`.",
            ds=lambda norm: norm.ds(norm.overlap * norm.s.shape[1] / triton.next_power_of_2(norm.s.shape[1])),
        ),
        _norm_mistake(
            "`overlap` is made from `s`. It is the mean of `dnormalised * normalised`, "
            "and `normalised` is `s * scale`.",
            ds=lambda norm: norm.ds(norm.overlap / norm.scale),
        ),
        _norm_mistake(
            "`overlap` is subtracted by itself, as softmax's average was. Subtract `normalised * overlap`.",
            ds=lambda norm: norm.scale * (norm.dnormalised - norm.overlap),
        ),
        _norm_mistake(
            "The `scale` that you recompute has the sum of the squares. "
            "The forward pass had their mean: divide by `n`.",
            divisor=lambda n: 1,
        ),
        _norm_mistake(
            "The `scale` that you recompute has a mean over the block. The padding does not count: divide by `n`.",
            divisor=triton.next_power_of_2,
        ),
        _norm_mistake(
            "The second term of `ds` is added. A larger element makes `scale` smaller, so it is subtracted.",
            ds=lambda norm: norm.ds(-norm.overlap),
        ),
        _norm_mistake(
            "The weight is missing from `overlap`. It is the mean of `dy * weight * normalised`.",
            ds=lambda norm: norm.ds(norm.terms.mean(1, keepdim=True)),
        ),
        _norm_mistake(
            "The weight is missing from `ds`. Going back, `dy` meets the weight first: use `dy * weight`.",
            ds=lambda norm: norm.scale * (norm.dy - norm.normalised * norm.terms.mean(1, keepdim=True)),
        ),
        _norm_mistake(
            "`ds` lacks its last factor: multiply the whole difference by `scale`.",
            ds=lambda norm: norm.ds(norm.overlap) / norm.scale,
        ),
        _norm_mistake(
            "`dweight` adds up `dy * s`. What the weight multiplied was the normalised row, `s * scale`.",
            dweight=lambda norm: (norm.dy * norm.s).sum(0),
        ),
        _norm_mistake(
            "`dweight` has the weight in it. The slope of `normalised * weight` with the weight is just `normalised`.",
            dweight=lambda norm: norm.terms.sum(0) * norm.weight,
        ),
        _norm_mistake(
            "`dweight` is the mean over the rows. Every row used the whole weight, so it is their sum.",
            dweight=lambda norm: norm.terms.mean(0),
        ),
        _norm_mistake(
            "The residual is left out. The forward pass normalised `x + residual`.",
            s=lambda x, residual, dtype: x,
        ),
        _norm_mistake(
            "`x + residual` is rounded to 16 bits. The forward pass kept it in float32, and what you recompute "
            "must be what it computed: convert both before you add.",
            s=lambda x, residual, dtype: rounded(x + residual, dtype),
        ),
        _norm_mistake("`eps` is missing from the `scale` that you recompute. The forward pass had it.", eps=0.0),
        *(mistake for rows_each in (1, 2, 4, 8, 16, 32, 64) for mistake in _partial_mistakes(rows_each)),
        *about_dy(_rmsnorm_backward),
    ),
    workload=row_workload(
        lambda random, m, n: (*timed_norm(random, m, n), random(m, n)),
        _in_pytorch,
        smaller=(4096, 4096),
        flops_each=12,
        peers={
            **autograd_peers("F.rms_norm", eager_norm, _both_passes),
            "liger": partial(partial, _both_passes, _forward_in_liger),
        },
        note="The contract saves nothing from the forward pass, so no peer does. Eager PyTorch is the backward "
        "formulas, written out. A peer that goes through autograd runs its forward pass on the clock.",
    ),
)  # fmt: skip

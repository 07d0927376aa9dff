from typing import Any

import torch

from tritonlab.exercises.common.arithmetic import rounded
from tritonlab.exercises.common.norms import eager_norm, norm_case, norm_tolerance, rms_scale, timed_norm
from tritonlab.exercises.common.workloads import FEW_AND_MANY_ROWS, row_workload
from tritonlab.exercises.inputs import FLOATS, uniform
from tritonlab.exercises.limits import MATRICES
from tritonlab.exercises.model import Bounds, Exercise, Mistake
from tritonlab.exercises.workload import Action

from .cases import RANGE, largest_norms, norm_cases
from .mistakes import IN_THE_RESULT, Recipe, normalised

_SUM_ROUNDED = (
    "`x + residual` is rounded to 16 bits, where it loses digits, and in float16 can overflow. This contract "
    "keeps it in float32: convert both before you add, and do not pass the sum through a 16-bit tensor."
)
_NOTHING_CONVERTED = (
    "The sum and its squares are computed in 16 bits, where they lose digits. In float16 a square also "
    "overflows from 256 up. Convert each input to float32 as you load it."
)


def _normalised_in_blocks(s: torch.Tensor, eps: float, block: int) -> torch.Tensor:
    total = [part.square().sum(1, keepdim=True).expand_as(part) for part in s.split(block, 1)]
    return s * (torch.cat(total, 1) / s.shape[1] + eps).rsqrt()


def _in_liger(*args: Any) -> Action:
    from liger_kernel.ops.fused_add_rms_norm import LigerFusedAddRMSNormFunction

    return lambda: LigerFusedAddRMSNormFunction.apply(*args)[0]


def _in_jax(jax: Any, x: Any, residual: Any, weight: Any, eps: float) -> Any:
    total = x.astype("float32") + residual
    scale = jax.lax.rsqrt(jax.numpy.square(total).mean(1, keepdims=True) + eps)
    return (total * scale * weight).astype(x.dtype)


residual_rmsnorm = Exercise(
    id="residual_rmsnorm",
    parameters=("x", "residual", "weight", "eps"),
    title="Add and normalise in one kernel",
    spec=lambda x, residual, weight, eps: normalised(x + residual, eps) * weight,
    tolerance=norm_tolerance,
    rounds_once=True,
    cases=(*norm_cases(FLOATS), norm_case(RANGE, 2, 3, torch.float16, uniform(40_000, 60_000))),
    bounds=Bounds(MATRICES, *largest_norms(torch.float32)),
    hints=(
        "Start from your `inverse_rms`. There are three loads now, and the store is a whole row, with a mask.",
        "`x`, `residual` and the result share the offsets `row * n + columns`. The weight has no rows: "
        "its offsets are just `columns`.",
        "Put `.to(tl.float32)` on each load, and convert nothing after that. Give both matrices `other=0.0`, "
        "since both reach the sum.",
        "`s = x + residual`, `scale = tl.rsqrt(tl.sum(s * s, axis=0) / n + eps)`, and store `s * scale * weight`.",
    ),
    mistakes=(
        Mistake(_SUM_ROUNDED, Recipe(("sum",)).residual_rmsnorm),
        # A first pass squares the float32 sum, and a second scales a copy that it left in the output.
        Mistake(
            _SUM_ROUNDED,
            lambda x, r, weight, eps, dtype: rounded(x + r, dtype) * rms_scale(x + r, eps) * weight,
        ),
        Mistake(_NOTHING_CONVERTED, Recipe(("sum", "squares", "subtotals")).residual_rmsnorm),
        Mistake(_NOTHING_CONVERTED, Recipe(("sum", "squares")).residual_rmsnorm),
        *(Mistake(text, recipe.residual_rmsnorm) for text, recipe in IN_THE_RESULT),
        Mistake("The weight is not applied.", lambda x, residual, weight, eps: normalised(x + residual, eps)),
        Mistake(
            "The weight is chosen by row. There is one for each column: load `weight_ptr + columns`.",
            lambda x, residual, weight, eps: normalised(x + residual, eps) * weight[: len(x), None],
        ),
        Mistake(
            "The weight is applied before the mean square is taken. It comes last.",
            lambda x, residual, weight, eps: normalised((x + residual) * weight, eps),
        ),
        Mistake("The residual is not added.", lambda x, residual, weight, eps: normalised(x, eps) * weight),
        Mistake(
            "The residual is added after the norm. Add it first, and normalise the sum.",
            lambda x, residual, weight, eps: normalised(x, eps) * weight + residual,
        ),
        Mistake(
            "The mean square is that of `x` alone. It must be that of `x + residual`.",
            lambda x, residual, weight, eps: (x + residual) * rms_scale(x, eps) * weight,
        ),
        Mistake(
            "Every row gets row 0 of the residual. It is a matrix like `x`, and needs the same offsets.",
            lambda x, residual, weight, eps: normalised(x + residual[0], eps) * weight,
        ),
        Mistake(
            "The row's mean is subtracted, as in LayerNorm. RMSNorm leaves it in.",
            lambda x, residual, weight, eps: (
                normalised(x + residual - (x + residual).mean(1, keepdim=True), eps) * weight
            ),
        ),
        Mistake(
            "Each block is scaled by its own squares alone. The mean square must cover the whole row.",
            lambda x, residual, weight, eps, block: _normalised_in_blocks(x + residual, eps, block) * weight,
        ),
        Mistake(
            "Several rows share one total of squares. Reduce along the columns only, with `axis=1`.",
            lambda x, residual, weight, eps: (
                (x + residual) * ((x + residual).square().sum() / x.shape[1] + eps).rsqrt() * weight
            ),
        ),
    ),
    workload=row_workload(
        timed_norm,
        eager_norm,
        small_and_large=FEW_AND_MANY_ROWS,
        flops_each=5,
        peers={"liger": _in_liger},
        in_jax=_in_jax,
    ),
)

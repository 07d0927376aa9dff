"""Lesson 05: RMSNorm, fused with the residual add under two contracts for rounding."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from tritonlab.exercises import _mistakes_05 as mistakes
from tritonlab.exercises._questions_05 import QUESTIONS
from tritonlab.exercises.inputs import FLOATS, Tensor, Values, exactly, normal, uniform, wide_ranging
from tritonlab.exercises.limits import LONG, MATRICES, WIDE
from tritonlab.exercises.model import Bounds, Case, Exercise, Lesson, Mistake, Tier
from tritonlab.exercises.tolerances import EPS32, summation_error


def _mean_square(row: list[float]) -> float:
    return math.fsum(value * value for value in row) / len(row)


def _scaled(row: list[float], weight: list[float], rms: float) -> list[float]:
    return [value / rms * factor for value, factor in zip(row, weight, strict=True)]


def _rmsnorm_row(row: list[float], weight: list[float], eps: float) -> list[float]:
    return _scaled(row, weight, math.sqrt(_mean_square(row) + eps))


def _with_fixed_eps(explanation: str, fixed: float) -> Mistake:
    return Mistake(explanation, lambda row, weight, eps: _rmsnorm_row(row, weight, fixed))


rmsnorm_row = Exercise(
    id="rmsnorm_row",
    parameters=("row", "weight", "eps"),
    title="Normalise one row",
    contract=(
        "`row` and `weight` are lists of N >= 1 floats, and `eps` > 0. Return a new list: each value, divided "
        "by `sqrt(mean of the squares + eps)` and multiplied by its weight."
    ),
    is_kernel=False,
    spec=_rmsnorm_row,
    cases=(
        Case("ordinary rows", [1.0, -5.0, 7.0], [1.0, 2.0, 0.5], 1e-12),
        Case("ordinary rows", [0.5, 250.0, -31.0, 0.0, 4.0], [1.5, -1.0, 0.25, 3.0, 0.0], 1e-6),
        Case("one value, and equal values", [-4.0], [3.0], 1e-12),
        Case("one value, and equal values", [6.0] * 4, [1.0, 2.0, 3.0, 4.0], 1e-6),
        Case("eps, and rows near zero", [0.001, -0.005, 0.007], [1.0, 2.0, 0.5], 1e-4),
        Case("eps, and rows near zero", [1.0, -1.0, 2.0, 0.5], [1.0, 1.0, 1.0, 1.0], 1.0),
        Case("a row of zeros", [0.0] * 4, [1.0, 2.0, 3.0, 4.0], 1e-6),
    ),
    hints=(
        "First reduce the row to one number, the mean of its squares. Then go through the row again.",
        "`eps` is added to that mean, and the square root is taken of the two together.",
        "`zip(row, weight)` pairs each value with its weight.",
    ),
    mistakes=(
        Mistake("A row of zeros has a mean square of 0. Add `eps` to it first.", raises=ZeroDivisionError),
        _with_fixed_eps(mistakes.NO_EPS, 0),
        *(_with_fixed_eps(mistakes.FIXED_EPS.format(fixed), fixed) for fixed in mistakes.POPULAR_EPS),
        Mistake(
            mistakes.EPS_OUTSIDE,
            lambda row, weight, eps: _scaled(row, weight, math.sqrt(_mean_square(row)) + eps),
        ),
        Mistake(mistakes.EPS_IN_TOTAL, lambda row, weight, eps: _rmsnorm_row(row, weight, eps / len(row))),
        Mistake(
            mistakes.NO_MEAN,
            lambda row, weight, eps: _scaled(row, weight, math.sqrt(_mean_square(row) * len(row) + eps)),
        ),
        Mistake(
            "The square root is missing: that divides by the mean square.",
            lambda row, weight, eps: _scaled(row, weight, _mean_square(row) + eps),
        ),
        Mistake(
            "The weight is not applied.", lambda row, weight, eps: _rmsnorm_row(row, [1.0] * len(row), eps)
        ),
    ),
)

WIDTHS = "ragged and exact widths"
SIZES = "one column, wide rows and many rows"
EPS = "eps, and rows near zero"
ROUNDING = "rounding in 16 bits"
RANGE = "large and small values"


def rows_of_size(*sizes: float) -> Values:
    """Each row has about the next of these numbers as its RMS."""
    return lambda rng, shape: np.resize(sizes, shape[0])[:, None] * rng.normal(0, 1, shape)


def layer(
    group: str,
    m: int,
    n: int,
    dtype: torch.dtype,
    x: Values | None = None,
    residual: Values | None = None,
    *,
    weight: Values | None = None,
    eps: float = 1e-6,
    tier: Tier = "always",
) -> Case:
    """Unless it is given, the residual is drawn as `x` is."""
    x = x or rows_of_size(2, 9, 5)
    matrices = (Tensor((m, n), dtype, values) for values in (x, residual or x))
    return Case(group, *matrices, Tensor((n,), dtype, weight or wide_ranging(3)), eps, tier=tier)


def without_residual(cases: Sequence[Case]) -> tuple[Case, ...]:
    """The same cases, for a function of `x` and `eps` alone."""
    return tuple(Case(case.group, case.args[0], case.args[-1], tier=case.tier) for case in cases)


def _layer_cases(dtypes: Sequence[torch.dtype]) -> tuple[Case, ...]:
    """Indexing is tested in the first dtype. Most rows have 3 columns, so that they share one compile."""
    main = dtypes[0]
    halves = [dtype for dtype in dtypes if dtype != torch.float32]
    weight, zeros = exactly([1, 2, 0.5]), normal(0, 0)
    return (
        layer(WIDTHS, 1, 3, main, exactly([2, -1, 4]), exactly([-1, -4, 3]), weight=weight),
        *(layer(WIDTHS, 2, n, main) for n in (3, 64, 301)),
        layer(SIZES, 7, 1, main),
        layer(SIZES, 67, 3, main),
        layer(SIZES, 1, 8192, main),
        layer(SIZES, 4099, 781, main, tier="gpu"),
        layer(EPS, 1, 3, main, exactly([0.001, -0.005, 0.007]), zeros, weight=weight, eps=1e-4),
        *(layer(EPS, 2, 3, dtype, rows_of_size(0, 1e-6), zeros, eps=1e-12) for dtype in dtypes),
        layer(EPS, 3, 3, main, rows_of_size(1, 0, 0.1), eps=1.0),
        *(layer(ROUNDING, 12, 3, dtype) for dtype in halves),
        *(layer(ROUNDING, 2, 301, dtype, normal(0, 1), normal(3, 4)) for dtype in halves),
        layer(RANGE, 1, 3, torch.float16, exactly([300, 2, -1]), zeros, weight=weight),
        layer(RANGE, 2, 3, torch.float16, uniform(170, 250), zeros),
        *(
            layer(RANGE, 3, 3, dtype, rows_of_size(1e17, 1e-15, 1e4), eps=1e-12)
            for dtype in dtypes
            if dtype != torch.float16
        ),
        layer(RANGE, 4, 3, torch.float16, rows_of_size(1e-4, 4000), eps=1e-12),
    )


def _tolerance(expected: torch.Tensor, x: torch.Tensor, *others: object) -> torch.Tensor:
    # The root halves the error of the total. The rest is for the add, the divisions, the root and the products.
    return expected.abs() * (summation_error(x.shape[1]) / 2 + 5 * EPS32)


_SHAPE = "with M >= 1 and 1 <= N <= 8192"
_EPS_RANGE = "1e-12 <= `eps` <= 1"


def _largest_layers(dtype: torch.dtype) -> list[Case]:
    return [layer(SIZES, LONG, n, dtype) for n in (3, WIDE)]


inverse_rms = Exercise(
    id="inverse_rms",
    parameters=("x", "eps"),
    title="One number a row",
    contract=(
        f"`x` is a contiguous float `[M, N]` matrix {_SHAPE}, and {_EPS_RANGE}. Return "
        "`rsqrt(mean(row * row) + eps)` for each row, computed in float32, as a float32 `[M]`."
    ),
    spec=lambda x, eps: (x.square().mean(1) + eps).rsqrt(),
    result_dtype=torch.float32,
    tolerance=_tolerance,
    cases=without_residual(_layer_cases(FLOATS)),
    bounds=Bounds(MATRICES, *without_residual(_largest_layers(torch.float32))),
    hints=(
        "This is `row_sum` with a step before the sum and three after it: square; divide, add `eps`, `tl.rsqrt`.",
        "Load with `other=0.0` and convert with `.to(tl.float32)` at once, before you square.",
        "`mean_square = tl.sum(x * x, axis=0) / n`. Store `tl.rsqrt(mean_square + eps)` at `out_ptr + row`.",
    ),
    mistakes=mistakes.INVERSE_RMS,
)

residual_rmsnorm = Exercise(
    id="residual_rmsnorm",
    parameters=("x", "residual", "weight", "eps"),
    title="Add and normalise in one kernel",
    contract=(
        f"`x` and `residual` are `[M, N]` {_SHAPE}, and `weight` is `[N]`: contiguous, in one float dtype. "
        f"{_EPS_RANGE}. With `s = x + residual` kept in float32, return `s * rsqrt(mean(s * s) + eps) * weight`, "
        "rounded once to `x`'s dtype."
    ),
    spec=lambda x, residual, weight, eps: mistakes.normalised(x + residual, eps) * weight,
    tolerance=_tolerance,
    rounds_once=True,
    cases=(*_layer_cases(FLOATS), layer(RANGE, 2, 3, torch.float16, uniform(40_000, 60_000))),
    bounds=Bounds(MATRICES, *_largest_layers(torch.float32)),
    hints=(
        "Start from your `inverse_rms`. There are three loads now, and the store is a whole row, with a mask.",
        "`x`, `residual` and the result share the offsets `row * n + columns`. The weight has no rows: "
        "its offsets are just `columns`.",
        "Put `.to(tl.float32)` on each load, and convert nothing after that. Give both matrices `other=0.0`, "
        "since both reach the sum.",
        "`s = x + residual`, `scale = tl.rsqrt(tl.sum(s * s, axis=0) / n + eps)`, and store `s * scale * weight`.",
    ),
    mistakes=mistakes.RESIDUAL_RMSNORM,
)


def _add_and_rmsnorm(
    x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, eps: float
) -> tuple[torch.Tensor, torch.Tensor]:
    s = (x + residual).half().double()
    return mistakes.normalised(s, eps) * weight, s


add_and_rmsnorm = Exercise(
    id="add_and_rmsnorm",
    parameters=("x", "residual", "weight", "eps"),
    title="Find the bugs",
    contract=(
        "The inputs are those of `residual_rmsnorm`, in float16 only, and `x + residual` fits in float16. "
        "Return `(out, s)`, both float16: `s` is the sum, rounded to float16, and `out` is the RMSNorm of that "
        "rounded `s`, computed in float32 and rounded once."
    ),
    spec=_add_and_rmsnorm,
    tolerance=_tolerance,
    rounds_once=True,
    cases=_layer_cases([torch.float16]),
    bounds=Bounds(MATRICES, *_largest_layers(torch.float16)),
    hints=(
        "There are three bugs. The test's rows fill their block, its values are far larger than `eps`, and its "
        "tolerance is several of float16's gaps. Each of those facts hides one.",
        "Look at what the total is divided by, at where `eps` is added, and at which sum is normalised.",
        "A store rounds the copy that goes to memory, and leaves your variable as it was. Round it yourself with "
        "`.to(tl.float16)`, and go back to float32 before you square it.",
    ),
    mistakes=mistakes.ADD_AND_RMSNORM,
)

LESSON = Lesson(
    id="05-rmsnorm",
    title="RMSNorm",
    summary="Fuse a transformer's residual add with its norm, and decide what is rounded when.",
    exercises=(rmsnorm_row, inverse_rms, residual_rmsnorm, add_and_rmsnorm),
    questions=QUESTIONS,
)

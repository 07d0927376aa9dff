import math

from tritonlab.exercises.model import Case, Exercise, Mistake

from .mistakes import EPS_IN_TOTAL, EPS_OUTSIDE, FIXED_EPS, NO_EPS, NO_MEAN, POPULAR_EPS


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
        _with_fixed_eps(NO_EPS, 0),
        *(_with_fixed_eps(FIXED_EPS.format(fixed), fixed) for fixed in POPULAR_EPS),
        Mistake(
            EPS_OUTSIDE,
            lambda row, weight, eps: _scaled(row, weight, math.sqrt(_mean_square(row)) + eps),
        ),
        Mistake(EPS_IN_TOTAL, lambda row, weight, eps: _rmsnorm_row(row, weight, eps / len(row))),
        Mistake(
            NO_MEAN,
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

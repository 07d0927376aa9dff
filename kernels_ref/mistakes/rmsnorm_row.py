import math

from tritonlab.exercises.lesson_05_rmsnorm.mistakes import (
    EPS_IN_TOTAL,
    EPS_OUTSIDE,
    FIXED_EPS,
    NO_EPS,
    NO_MEAN,
    POPULAR_EPS,
)
from tritonlab.exercises.model import Mistake


def _mean_square(row: list[float]) -> float:
    return math.fsum(value * value for value in row) / len(row)


def _scaled(row: list[float], weight: list[float], rms: float) -> list[float]:
    return [value / rms * factor for value, factor in zip(row, weight, strict=True)]


def _rmsnorm_row(row: list[float], weight: list[float], eps: float) -> list[float]:
    return _scaled(row, weight, math.sqrt(_mean_square(row) + eps))


def _with_fixed_eps(explanation: str, fixed: float) -> Mistake:
    return Mistake(explanation, lambda row, weight, eps: _rmsnorm_row(row, weight, fixed))


MISTAKES = (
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
    Mistake("The weight is not applied.", lambda row, weight, eps: _rmsnorm_row(row, [1.0] * len(row), eps)),
)

import math
import operator
from collections.abc import Callable

from tritonlab.exercises.model import Case, Exercise, Mistake

_COMBINE: dict[str, Callable[[float, float], float]] = {
    "sum": operator.add,
    "product": operator.mul,
    "max": max,
    "min": min,
}
_NEUTRAL = {"sum": 0.0, "product": 1.0, "max": -math.inf, "min": math.inf}


def _levels(values: list[float], op: str, padding: float | None = None, width: int = 0) -> list[list[float]]:
    width = width or 1 << (len(values) - 1).bit_length()
    levels = [values + [_NEUTRAL[op] if padding is None else padding] * (width - len(values))]
    while len(levels[-1]) > 1:
        levels.append(list(map(_COMBINE[op], levels[-1][::2], levels[-1][1::2])))
    return levels


def _levels_by_halves(values: list[float], op: str) -> list[list[float]]:
    levels = _levels(values, op)[:1]
    while half := len(levels[-1]) // 2:
        levels.append(list(map(_COMBINE[op], levels[-1][:half], levels[-1][half:])))
    return levels


fold_levels = Exercise(
    id="fold_levels",
    parameters=("values", "op"),
    title="Fold a block by hand",
    is_kernel=False,
    spec=lambda values, op: _levels(values, op),
    cases=(
        Case("sums", [2.0, -1.0, 4.0], "sum"),
        Case("sums", [3.0, 1.0, 4.0, 1.0, 5.0, 9.0, 2.0, 6.0, 5.5], "sum"),
        Case("products", [2.0, -1.0, 4.0], "product"),
        Case("products", [0.5, 3.0, -2.0, 5.0, 7.0, 2.0], "product"),
        Case("maxima", [-3.0, -1.0, -7.0], "max"),
        Case("maxima", [2.0, 8.0, -4.0, 1.0, 6.0], "max"),
        Case("minima", [3.0, 1.0, 7.0], "min"),
        Case("minima", [2.0, 8.0, -4.0, 1.0, 6.0], "min"),
        Case("nothing to pad", [5.0, -2.0, 7.0, 1.0], "sum"),
        Case("nothing to pad", [5.0, -2.0, 7.0, 1.0, 0.0, 9.0, 3.0, 4.0], "max"),
        Case("nothing to pad", [6.0], "min"),
    ),
    hints=(
        "For each operation, ask which `p` makes `combine(a, p) == a` for every `a`. Infinity is `math.inf`.",
        "To find the width, start at 1 and double it while it is less than `len(values)`.",
        "The next level is `[combine(level[i], level[i + 1]) for i in range(0, len(level), 2)]`. "
        "Keep making levels while the last has more than one value.",
    ),
    mistakes=(
        Mistake(
            "The padding is 0, which is neutral only for a sum.",
            lambda values, op: _levels(values, op, 0.0),
        ),
        Mistake(
            "The infinities are swapped. Padding must lose every comparison, so a max needs `-inf`.",
            lambda values, op: _levels(values, op, -_NEUTRAL[op] if op in ("max", "min") else None),
        ),
        Mistake(
            "A length that is already a power of two needs no padding, and yours was doubled.",
            lambda values, op: _levels(values, op, width=1 << len(values).bit_length()),
        ),
        Mistake(
            "The first level, the padded list itself, is missing.", lambda values, op: _levels(values, op)[1:]
        ),
        Mistake(
            "The last level, with its one value, is missing.", lambda values, op: _levels(values, op)[:-1]
        ),
        Mistake(
            "You paired the first half with the second. That is a sound tree too, but this one pairs neighbours.",
            _levels_by_halves,
        ),
    ),
)

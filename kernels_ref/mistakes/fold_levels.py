from kernels_ref.fold_levels import OPERATIONS
from tritonlab.exercises.model import Mistake


def _levels(values: list[float], op: str, padding: float | None = None, width: int = 0) -> list[list[float]]:
    width = width or 1 << (len(values) - 1).bit_length()
    levels = [values + [OPERATIONS[op][1] if padding is None else padding] * (width - len(values))]
    while len(levels[-1]) > 1:
        levels.append(list(map(OPERATIONS[op][0], levels[-1][::2], levels[-1][1::2])))
    return levels


def _levels_by_halves(values: list[float], op: str) -> list[list[float]]:
    levels = _levels(values, op)[:1]
    while half := len(levels[-1]) // 2:
        levels.append(list(map(OPERATIONS[op][0], levels[-1][:half], levels[-1][half:])))
    return levels


MISTAKES = (
    Mistake(
        "The padding is 0, which is neutral only for a sum.",
        lambda values, op: _levels(values, op, 0.0),
    ),
    Mistake(
        "The infinities are swapped. Padding must lose every comparison, so a max needs `-inf`.",
        lambda values, op: _levels(values, op, -OPERATIONS[op][1] if op in ("max", "min") else None),
    ),
    Mistake(
        "A length that is already a power of two needs no padding, and yours was doubled.",
        lambda values, op: _levels(values, op, width=1 << len(values).bit_length()),
    ),
    Mistake(
        "The first level, the padded list itself, is missing.", lambda values, op: _levels(values, op)[1:]
    ),
    Mistake("The last level, with its one value, is missing.", lambda values, op: _levels(values, op)[:-1]),
    Mistake(
        "You paired the first half with the second. That is a sound tree too, but this one pairs neighbours.",
        _levels_by_halves,
    ),
)

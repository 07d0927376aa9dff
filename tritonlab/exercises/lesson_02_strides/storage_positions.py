from tritonlab.exercises.model import Case, Exercise, Mistake

from .shared import Pair


def _positions(shape: Pair, strides: Pair, base: int) -> list[list[int]]:
    return [[base + i * strides[0] + j * strides[1] for j in range(shape[1])] for i in range(shape[0])]


storage_positions = Exercise(
    id="storage_positions",
    parameters=("shape", "strides", "base"),
    title="Find the elements",
    is_kernel=False,
    spec=_positions,
    cases=(
        Case("contiguous", (2, 3), (3, 1), 0),
        Case("transposed", (3, 2), (1, 3), 0),
        Case("sliced", (3, 2), (6, 2), 1),
        Case("sliced", (2, 5), (40, 3), 22),
        Case("broadcast", (3, 4), (0, 1), 6),
        Case("broadcast", (3, 4), (6, 0), 2),
        Case("broadcast", (2, 3), (0, 0), 9),
        Case("one row or column", (1, 4), (9, 2), 5),
        Case("one row or column", (4, 1), (9, 2), 5),
    ),
    hints=(
        "Start at `base`. Each step down adds `strides[0]`, and each step to the right adds `strides[1]`.",
        "The shape says only how far `i` and `j` run. It has no part in the position.",
        "Use two comprehensions, one inside the other: the outer over `i`, the inner over `j`.",
    ),
    mistakes=(
        Mistake(
            "Those positions start from 0. Element `[0, 0]` is at `base`.",
            lambda shape, strides, base: _positions(shape, strides, 0),
        ),
        Mistake(
            "That is `base + i * n + j`, which holds only for a contiguous matrix. Use the strides.",
            lambda shape, strides, base: _positions(shape, (shape[1], 1), base),
        ),
        Mistake(
            "The strides are swapped: `strides[0]` goes with the row `i`, and `strides[1]` with the column `j`.",
            lambda shape, strides, base: _positions(shape, strides[::-1], base),
        ),
        Mistake(
            "Each step to the right adds 1 there. It should add `strides[1]`.",
            lambda shape, strides, base: _positions(shape, (strides[0], 1), base),
        ),
        Mistake(
            "The positions are right, but they are in one flat list. Return a list for each row.",
            lambda shape, strides, base: [at for row in _positions(shape, strides, base) for at in row],
        ),
    ),
)

"""What this lesson's exercises share."""

import numpy as np
import torch

from tritonlab.exercises.inputs import FINITE_FLOORS, Tensor, Values, uniform
from tritonlab.exercises.limits import LONG, MATRICES, WIDE
from tritonlab.exercises.model import Bounds, Case, Mistake, Tier

BLOCK_SIZES = (128, 256)
#: No two terms cancel, so one that is lost or counted twice shows.
POSITIVE = uniform(1, 2)


def rows(
    group: str, m: int, n: int, values: Values, *threads: int,
    row_stride: int | None = None, offset: int = 0, tier: Tier = "always",
) -> Case:  # fmt: skip
    strides = None if row_stride is None else (row_stride, 1)
    return Case(group, Tensor((m, n), torch.float32, values, strides, offset), *threads, tier=tier)


def peaks(low: float, high: float) -> Values:
    """Rows between these bounds, whose maxima lie evenly from the last column to the first."""

    def values(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        m, n = shape
        drawn = rng.uniform(low, high, shape)
        drawn[np.arange(m), np.linspace(n - 1, 0, m).round().astype(int)] = high + rng.uniform(0.1, 0.9, m)
        return drawn

    return values


POSITIVE_PEAKS, NEGATIVE_PEAKS = peaks(1, 9), peaks(-90, -10)
LOWEST = uniform(-3.4e38, -3e38)

MAX_MISTAKES = (
    Mistake(
        "That is what padding with 0 gives: it beats every negative value. A thread with no column must hold "
        "`-INFINITY`.",
        lambda x, *threads: x.amax(1).clamp(min=0),
    ),
    *(
        Mistake(
            "A finite padding has won. Only `-INFINITY` is below every row.",
            lambda x, *threads, floor=floor: x.amax(1).clamp(min=float(np.float32(floor))),
        )
        for floor in FINITE_FLOORS
    ),
)


def block_cases(values: Values) -> tuple[Case, ...]:
    """Each group has both block sizes, and a row that one thread may not do alone."""
    small, large = BLOCK_SIZES
    return (
        rows("fewer columns than threads", 2, 5, values, large),
        rows("fewer columns than threads", 11, 1, values, small),
        rows("fewer columns than threads", 2, 100, values, small),
        rows("more columns than threads", 4, 301, values, small),
        rows("more columns than threads", 8, 256, values, large),
        rows("more columns than threads", 4099, 3001, values, large, tier="gpu"),
        rows("wide rows", 2, 1025, values, large),
        rows("wide rows", 1, 8192, values, small),
        rows("strided rows", 3, 70, values, small, row_stride=75, offset=3),
        rows("strided rows", 3, 71, values, large, row_stride=0, offset=1),
    )


NEVER_SET = (
    "NaN is what the emulator leaves in a variable that was never given a value. Does each running result start "
    "from one, and is the array of partials `__shared__`?"
)
ONE_TURN = "Only the first `kThreads` columns were read. Each thread must loop on to the end of the row."

BLOCK_BOUNDS = Bounds(
    MATRICES,
    rows("fewer columns than threads", LONG, 5, POSITIVE, 256),
    rows("wide rows", LONG, WIDE, POSITIVE, 256),
)

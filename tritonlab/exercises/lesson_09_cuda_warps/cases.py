"""Rows of float32 for a warp or a block to reduce."""

from typing import Any

import numpy as np
import torch

from tritonlab.exercises.common.cases import rows_case
from tritonlab.exercises.inputs import Values, uniform
from tritonlab.exercises.limits import LONG, MATRICES, WIDE
from tritonlab.exercises.model import Bounds, Case

#: No two terms cancel, so one that is lost or counted twice shows.
ONE_TO_TWO = uniform(1, 2)


def cuda_rows(group: str, m: int, n: int, values: Values, *threads: int, **options: Any) -> Case:
    return rows_case(group, m, n, torch.float32, values, *threads, **options)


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


def block_cases(values: Values) -> tuple[Case, ...]:
    """Each group has both block sizes, and a row that one thread may not do alone."""
    small, large = 128, 256
    return (
        cuda_rows("fewer columns than threads", 2, 5, values, large),
        cuda_rows("fewer columns than threads", 11, 1, values, small),
        cuda_rows("fewer columns than threads", 2, 100, values, small),
        cuda_rows("more columns than threads", 4, 301, values, small),
        cuda_rows("more columns than threads", 8, 256, values, large),
        cuda_rows("more columns than threads", 4099, 3001, values, large, tier="gpu"),
        cuda_rows("wide rows", 2, 1025, values, large),
        cuda_rows("wide rows", 1, 8192, values, small),
        cuda_rows("strided rows", 3, 70, values, small, row_stride=75, offset=3),
        cuda_rows("strided rows", 3, 71, values, large, row_stride=0, offset=1),
    )


BLOCK_BOUNDS = Bounds(
    MATRICES,
    cuda_rows("fewer columns than threads", LONG, 5, ONE_TO_TWO, 256),
    cuda_rows("wide rows", LONG, WIDE, ONE_TO_TWO, 256),
)

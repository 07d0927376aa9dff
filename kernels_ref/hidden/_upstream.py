"""The hidden shapes, dtypes and layouts of `dy` that the backward kernels share."""

from collections.abc import Callable

import numpy as np

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.lesson_12_backward.cases import (
    BF16,
    BROADCAST,
    BROADCASTS,
    DTYPES,
    F16,
    F32,
    SIZES,
    STRIDED,
    WIDTHS,
)
from tritonlab.exercises.model import Case


def upstream_cases(rng: np.random.Generator, case: Callable[..., Case]) -> list[Case]:
    """Made by `case(group, m, n, dtype, layout)`."""

    def few() -> int:
        return between(rng, 3, 6)

    # The widths are like the visible ones, so that they share compiles.
    wide = odd(rng, 260, 340)
    return [
        case(WIDTHS, 2, wide),
        case(WIDTHS, few(), 64),
        case(SIZES, between(rng, 2, 9), 1),
        case(SIZES, odd(rng, 33, 45), 3),
        case(STRIDED, 2, wide, F32, "transposed"),
        case(STRIDED, few(), 3, F32, "sliced"),
        *(case(BROADCAST, few(), 3, F32, layout) for layout in BROADCASTS),
        *(case(DTYPES, few(), 3, dtype) for dtype in (F16, BF16)),
    ]

"""The hidden cases that softmax and its logarithms share."""

import numpy as np

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.common.logits import around, at_the_limits, climbing, rows
from tritonlab.exercises.inputs import FLOATS
from tritonlab.exercises.model import Case


def row_cases(rng: np.random.Generator, reach: float) -> list[Case]:
    n, half = odd(rng, 17, 30), FLOATS[between(rng, 1, 2)]
    centre = between(rng, 200, 5000)
    return [
        rows("ragged and exact widths", 2, odd(rng, 260, 500)),
        rows("ragged and exact widths", 3, 2 ** between(rng, 4, 7)),
        rows("narrowest and widest rows", between(rng, 2, 9), 1, half),
        rows("narrowest and widest rows", 1, odd(rng, 4097, 4400), values=climbing(6)),
        rows("many rows", odd(rng, 257, 290), odd(rng, 5, 7)),
        rows("strided rows", 5, n, half, row_stride=n + between(rng, 1, 40), offset=odd(rng, 1, 9)),
        rows("strided rows", 5, n, row_stride=between(rng, 1, n - 1), offset=between(rng, 1, 9)),
        rows("strided rows", between(rng, 2, 5), n, row_stride=0),
        *(rows("every dtype", 5, n, dtype, around(0, 30, -30)) for dtype in FLOATS[1:]),
        rows("large and negative values", 5, n, values=around(-centre, centre, 0, -1e6, 1e6)),
        *(
            rows("the limits of each dtype", between(rng, 6, 9), n, dtype, at_the_limits(dtype, reach))
            for dtype in FLOATS
        ),
    ]

"""The hidden cases that the block reductions in CUDA C++ share."""

import numpy as np

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.inputs import Values
from tritonlab.exercises.lesson_09_cuda_warps.cases import cuda_rows
from tritonlab.exercises.model import Case


def block_cases(rng: np.random.Generator, values: Values) -> list[Case]:
    n = odd(rng, 130, 250)
    # Wide enough to show that one warp did a row alone.
    wide = odd(rng, 2100, 2200)
    return [
        cuda_rows("fewer columns than threads", between(rng, 3, 6), n, values, 256),
        cuda_rows("more columns than threads", between(rng, 9, 14), odd(rng, 260, 500), values, 256),
        cuda_rows("more columns than threads", 2, wide, values, 128),
        cuda_rows("wide rows", 1, odd(rng, 4100, 4500), values, 256),
        cuda_rows(
            "strided rows", 2, wide, values, 256, row_stride=wide + between(rng, 1, 40), offset=odd(rng, 1, 9)
        ),
        cuda_rows("strided rows", 4, n, values, 128, row_stride=between(rng, 1, n - 1)),
    ]

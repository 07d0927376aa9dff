import numpy as np

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.inputs import normal
from tritonlab.exercises.lesson_09_cuda_warps.cases import NEGATIVE_PEAKS, POSITIVE_PEAKS, cuda_rows
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    m, n = between(rng, 4, 9), odd(rng, 17, 30)
    return [
        cuda_rows("a full warp", odd(rng, 33, 70), 32, POSITIVE_PEAKS),
        cuda_rows("idle lanes", n, n, POSITIVE_PEAKS),
        cuda_rows("negative rows", m, n, NEGATIVE_PEAKS),
        cuda_rows(
            "strided rows", m, n, POSITIVE_PEAKS, row_stride=n + between(rng, 1, 40), offset=odd(rng, 1, 9)
        ),
        cuda_rows("strided rows", m, n, normal(20), row_stride=between(rng, 1, n - 1)),
    ]

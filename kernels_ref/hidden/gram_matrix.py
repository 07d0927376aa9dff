import numpy as np
import torch

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.common.strides import column_major, viewed
from tritonlab.exercises.inputs import normal, uniform
from tritonlab.exercises.lesson_06_matmul.gram_matrix import vectors
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    m, k, scale = odd(rng, 5, 13), odd(rng, 131, 151), 10.0 ** between(rng, 7, 12)
    return [
        Case("sizes", vectors(odd(rng, 65, 75), odd(rng, 17, 29))),
        Case("views", column_major(vectors(m, k))),
        Case("views", viewed(vectors(m, k), (3, 3 * m + 2), offset=odd(rng, 1, 99))),
        Case("views", viewed(vectors(m, k), (3, 0))),
        Case("long sums", vectors(m, odd(rng, 1001, 1101), values=uniform(10, 20))),
        Case("the range of bfloat16", vectors(m, k, torch.bfloat16, normal(0, scale))),
        Case("the range of bfloat16", vectors(m, k, torch.bfloat16, normal(0, 1 / scale))),
    ]

import numpy as np

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.inputs import normal, wide_ranging
from tritonlab.exercises.lesson_00_gpu_model.scale_add import scaled_pair
from tritonlab.exercises.lesson_00_gpu_model.vectors import LONGEST, vector
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    n, factor = 2 ** between(rng, 8, 10), float(rng.uniform(2, 9))
    return [
        scaled_pair("short vectors", 2 ** between(rng, 4, 6), factor),
        scaled_pair("one element", 1, factor, normal()),
        *(scaled_pair("long vectors", length, factor) for length in (n, LONGEST)),
        scaled_pair("any factor", n, -factor / 1000),
        scaled_pair("extreme values", n, -1e9 * factor, wide_ranging(1e18)),
        Case("slices of longer vectors", vector(n, offset=odd(rng, 1, 9)), vector(n, offset=2), factor),
    ]

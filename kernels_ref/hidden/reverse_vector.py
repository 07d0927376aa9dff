import numpy as np

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.inputs import FLOATS, normal, wide_ranging
from tritonlab.exercises.lesson_00_gpu_model.vectors import LONGEST, vector
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    n = 2 ** between(rng, 8, 10)
    return [
        *(Case("short vectors", vector(length)) for length in (2, 2 ** between(rng, 4, 6))),
        Case("one element", vector(1, FLOATS[between(rng, 1, 2)], normal())),
        *(Case("long vectors", vector(length)) for length in (n, LONGEST)),
        *(Case("every dtype", vector(n, dtype)) for dtype in FLOATS[1:]),
        Case("extreme values", vector(n, values=wide_ranging(1e30))),
        Case("slices of longer vectors", vector(n, offset=odd(rng, 1, 9))),
    ]

import numpy as np

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.common.sums import POSITIVE
from tritonlab.exercises.inputs import FLOATS, normal, uniform
from tritonlab.exercises.lesson_03_reductions.shared import matrix
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    m, n = between(rng, 3, 7), odd(rng, 66, 120)
    return [
        matrix("ragged rows", m, n, values=normal(-3)),
        matrix("exact widths", m, 2 ** between(rng, 7, 8)),
        matrix("row strides", m, n, stride=n + between(rng, 1, 9), offset=between(rng, 1, 9)),
        matrix("row strides", m, n, stride=between(rng, 2, 15)),
        matrix("row strides", m, n, stride=0),
        matrix("many rows and wide rows", odd(rng, 258, 280), odd(rng, 5, 7)),
        matrix("many rows and wide rows", 1, odd(rng, 2050, 2300), values=normal(3)),
        *(matrix("float16 and bfloat16", m, n, dtype, POSITIVE) for dtype in FLOATS[1:]),
        matrix("a large mean", m, n, values=normal(between(rng, 5_000, 10_000))),
        matrix("extreme values", m, n, values=normal(0, 1e15)),
        matrix("extreme values", m, n, FLOATS[1], uniform(40_000, 60_000)),
    ]

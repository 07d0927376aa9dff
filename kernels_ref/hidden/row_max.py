import numpy as np

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.inputs import FLOATS, normal, uniform
from tritonlab.exercises.lesson_03_reductions.row_max import negative_with_peaks
from tritonlab.exercises.lesson_03_reductions.shared import matrix
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    m, n = between(rng, 3, 7), odd(rng, 66, 120)
    return [
        matrix("ragged rows", m, n, values=negative_with_peaks),
        matrix("exact widths", m, 2 ** between(rng, 7, 8), values=negative_with_peaks),
        matrix("row strides", m, n, stride=n + between(rng, 1, 9), offset=between(rng, 1, 9)),
        matrix("row strides", m, n, stride=between(rng, 30, 60)),
        matrix("row strides", m, n, stride=0),
        matrix("many rows", odd(rng, 270, 330), odd(rng, 5, 7), values=normal(-1)),
        matrix("wide rows", 1, between(rng, 8185, 8192), values=negative_with_peaks),
        *(matrix("float16 and bfloat16", m, n, dtype) for dtype in FLOATS[1:]),
        matrix("extreme values", m, n, values=uniform(-3.3e38, -3e38)),
        matrix("extreme values", m, n, FLOATS[1], uniform(-65_000, -60_000)),
    ]

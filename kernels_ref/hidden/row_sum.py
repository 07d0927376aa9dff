import numpy as np
import torch

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.common.sums import POSITIVE
from tritonlab.exercises.inputs import FLOATS, uniform, wide_ranging
from tritonlab.exercises.lesson_03_reductions.shared import matrix
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    m, n = between(rng, 3, 7), odd(rng, 66, 120)
    return [
        matrix("ragged rows", m, n),
        matrix("exact widths", m, 2 ** between(rng, 7, 8)),
        matrix("exact widths", 1, 1, values=uniform(-9, -1)),
        matrix("row strides", m, n, stride=n + between(rng, 1, 9), offset=between(rng, 1, 9)),
        matrix("row strides", m, n, torch.float16, stride=between(rng, 2, 15), offset=between(rng, 1, 9)),
        matrix("row strides", m, n, stride=0),
        matrix("many rows", odd(rng, 270, 330), odd(rng, 5, 7)),
        matrix("wide rows", 2, odd(rng, 4100, 4500), values=POSITIVE),
        *(matrix("float16 and bfloat16", m, n, dtype, POSITIVE) for dtype in FLOATS[1:]),
        matrix("extreme values", m, n, values=wide_ranging(1e18)),
        matrix("extreme values", m, n, torch.float16, uniform(40_000, 60_000)),
    ]

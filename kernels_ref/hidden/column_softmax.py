import numpy as np
import torch

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.common.logits import around, at_the_limits, climbing
from tritonlab.exercises.inputs import FLOATS
from tritonlab.exercises.lesson_08_checkpoint.column_softmax import columns
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    m, n, centre = between(rng, 5, 7), between(rng, 9, 13), between(rng, 10_000, 90_000)
    cold, hot = rng.uniform(0.01, 0.4), rng.uniform(3, 100)
    strided = (n * 3 + 1) | 1, 3
    # The visible bfloat16 case has about this many rows, so the two share a compile.
    shapes = dict.fromkeys(FLOATS, (m, n)) | {torch.bfloat16: (m + 32, n)}
    return [
        columns("small matrices", (odd(rng, 17, 30), n), hot),
        columns("small matrices", (m, 1), cold),
        *(columns("any temperature", (m, n), temperature) for temperature in (cold, hot)),
        columns("any strides", (m, n), cold, strides=strided, offset=odd(rng, 1, 9)),
        columns("any strides", (m, n), hot, strides=(1, m + between(rng, 1, 8))),
        columns("any strides", (m, n), hot, strides=(0, 1)),
        columns("tall and wide", (3, odd(rng, 257, 290)), cold),
        columns("tall and wide", (odd(rng, 1025, 1200), 2), 2.0, values=climbing(12)),
        *(columns("every dtype", shapes[dtype], hot, dtype) for dtype in FLOATS[1:]),
        columns("large and negative values", (m, n), 0.9, values=around(-centre, centre, 0, -1e6, 1e6)),
        *(
            columns("large and negative values", shapes[dtype], cold, dtype, at_the_limits(dtype, 1))
            for dtype in FLOATS
        ),
    ]

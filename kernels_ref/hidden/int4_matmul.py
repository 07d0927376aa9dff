import numpy as np
import torch

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.inputs import normal
from tritonlab.exercises.lesson_15_fast_matmul.int4_matmul import quantised
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    n, tail, large = odd(rng, 17, 29), 2 * odd(rng, 3, 13), 10.0 ** between(rng, 6, 12)
    return [
        quantised("one group", (3, n, 32 + tail), 64, torch.bfloat16),
        quantised("several groups", (5, n, 32 * between(rng, 3, 6) + tail), 32),
        quantised("several groups", (3, 1, 256 + tail), 128),
        quantised("many programs", (2, odd(rng, 259, 279), 32 + tail), 32),
        quantised("many programs", (odd(rng, 131, 151), n, tail), 32),
        quantised(
            "the range of each dtype", (3, n, 64 + tail), 64, torch.bfloat16,
            x_values=normal(0, 1 / large), scale=large,
        ),
    ]  # fmt: skip

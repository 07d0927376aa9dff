import numpy as np
import torch

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.lesson_15_fast_matmul.fused_linear import layer, offset_layer
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    small, medium, large = odd(rng, 3, 9), odd(rng, 17, 29), odd(rng, 131, 151)
    return [
        layer("neither", (large, small, medium), bias=False, silu=False),
        layer("a bias alone", (medium, small, large), bias=True, silu=False),
        layer("SiLU alone", (small, large, medium), bias=False, silu=True),
        layer("both", (small, odd(rng, 259, 279), 5), torch.bfloat16, bias=True, silu=True),
        layer("both", (medium, small, large), bias=True, silu=True),
        offset_layer("large sums", (small, 5, medium), between(rng, 67_000, 72_000)),
        offset_layer("large sums", (5, small, medium), 10.0 ** between(rng, 6, 12), torch.bfloat16),
        offset_layer("large sums", (small, 3, medium), -between(rng, 67_000, 72_000)),
    ]

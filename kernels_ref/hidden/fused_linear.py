import numpy as np
import torch

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.lesson_15_fast_matmul.fused_linear import linear_case, offset_case
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    small, medium, large = odd(rng, 3, 9), odd(rng, 17, 29), odd(rng, 131, 151)
    return [
        linear_case("neither", (large, small, medium), bias=False, silu=False),
        linear_case("a bias alone", (medium, small, large), bias=True, silu=False),
        linear_case("SiLU alone", (small, large, medium), bias=False, silu=True),
        linear_case("both", (small, odd(rng, 259, 279), 5), torch.bfloat16, bias=True, silu=True),
        linear_case("both", (medium, small, large), bias=True, silu=True),
        offset_case("large sums", (small, 5, medium), between(rng, 67_000, 72_000)),
        offset_case("large sums", (5, small, medium), 10.0 ** between(rng, 6, 12), torch.bfloat16),
        offset_case("large sums", (small, 3, medium), -between(rng, 67_000, 72_000)),
    ]

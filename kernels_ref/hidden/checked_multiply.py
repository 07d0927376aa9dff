import numpy as np
import torch

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.inputs import Tensor
from tritonlab.exercises.lesson_00_gpu_model.checked_multiply import product, spaced
from tritonlab.exercises.lesson_00_gpu_model.vectors import LONGEST, vector
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    n = 2 ** between(rng, 4, 9)
    return [
        product("dimensions", vector(n)),
        product("dimensions", Tensor((n, 2)), refused=True),
        product("dimensions", Tensor((1, n)), vector(n), refused=True),
        product("dtypes", vector(n, torch.bfloat16), refused=True),
        product("dtypes", vector(n), vector(n, torch.float16), refused=True),
        product("contiguity", vector(n, offset=odd(rng, 1, 9)), vector(n)),
        product("contiguity", vector(n), spaced(n, between(rng, 2, 5)), refused=True),
        product("contiguity", spaced(n, 0), vector(n), refused=True),
        product("equal lengths", vector(n), vector(1), refused=True),
        product("equal lengths", vector(n), vector(n + 1), refused=True),
        product("powers of two", vector(2)),
        *(product("powers of two", vector(length), refused=True) for length in (3 * n, odd(rng, 3, 99))),
        product("the longest vector", vector(LONGEST // 2)),
        product("the longest vector", vector(LONGEST * 2 ** between(rng, 1, 2)), refused=True),
    ]

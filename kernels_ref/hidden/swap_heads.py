import numpy as np
import torch

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.inputs import Tensor
from tritonlab.exercises.lesson_16_capstone.swap_heads import a_third
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    b, m, n = between(rng, 2, 3), odd(rng, 17, 23), odd(rng, 3, 7)
    return [
        Case("unequal axes", Tensor((b, m, n, 2))),
        Case("unequal axes", Tensor((b, n, 1, 32), torch.bfloat16)),
        Case("views", a_third(b, m, n, 16, torch.float16)),
        Case("views", Tensor((b, n, m, 2), strides=(3, 0, 3 * b + 2, 1), offset=odd(rng, 1, 9))),
        Case("any row length", Tensor((b, n, 2, odd(rng, 65, 127)), torch.float16)),
        Case("any row length", Tensor((b, m, n, 1))),
    ]

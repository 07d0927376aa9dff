import numpy as np
import torch

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.inputs import Tensor
from tritonlab.exercises.lesson_08_checkpoint.checked_gate import WIDEST, gate
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    m, half = between(rng, 2, 5), 8 * odd(rng, 3, 7)
    n = 2 * half
    x = Tensor((m, n))
    return [
        gate("shapes", x),
        gate("shapes", Tensor((1, m, n)), refused=True),
        *(gate("shapes", x, Tensor(shape), refused=True) for shape in [(1, half), (half - 8,), (half + 8,)]),
        gate("dtypes", Tensor((m, n), torch.bfloat16)),
        gate("dtypes", Tensor((m, n), torch.int64), refused=True),
        gate("dtypes", Tensor((m, n), torch.float16), Tensor((half,), torch.bfloat16), refused=True),
        gate("widths", Tensor((m, n + 16))),
        *(gate("widths", Tensor((m, n + extra)), refused=True) for extra in (1, 2, 8)),
        gate("the limits of size", Tensor((odd(rng, 33, 70), 16))),
        gate("the limits of size", Tensor((0, n)), refused=True),
        gate("the limits of size", Tensor((1, WIDEST + 16 * between(rng, 1, 64))), refused=True),
        gate("layouts of x", Tensor((m, n), strides=(n + odd(rng, 1, 9), 1), offset=odd(rng, 1, 9))),
        gate("layouts of x", Tensor((m, n), strides=(1, m)), refused=True),
        gate("layouts of x", Tensor((1, n), strides=(n, between(rng, 2, 5))), refused=True),
        gate("layouts of weight", x, Tensor((half,), offset=odd(rng, 1, 9))),
        gate("layouts of weight", x, Tensor((half,), strides=(between(rng, 2, 5),)), refused=True),
    ]

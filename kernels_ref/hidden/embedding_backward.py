import numpy as np
import torch

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.inputs import Tensor, normal, whole_numbers
from tritonlab.exercises.lesson_13_atomics_and_scans.embedding_backward import tokens
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    # Widths that round up to those of the visible cases reuse their compiled kernels.
    t, d, n_rows, offset = odd(rng, 19, 45), odd(rng, 5, 7), odd(rng, 5, 13), 4 * between(rng, 1, 9) + 1
    return [
        tokens(
            "repeated and unused rows",
            Tensor((odd(rng, 131, 151), d)),
            n_rows,
            whole_numbers(n_rows - 1, n_rows - 1),
        ),
        tokens("repeated and unused rows", Tensor((t, d)), odd(rng, 131, 151)),
        tokens("repeated and unused rows", Tensor((1, d)), n_rows),
        tokens("wide rows", Tensor((3, odd(rng, 1033, 1299))), 2),
        tokens("strided gradients", Tensor((t, d), strides=(1, t)), n_rows),
        tokens("strided gradients", Tensor((t, d), strides=(3, 3 * t + 2), offset=offset), n_rows),
        tokens("strided gradients", Tensor((t, d), strides=(0, 3), offset=offset), n_rows),
        tokens("16-bit gradients", Tensor((t, d), torch.float16), 3),
        tokens("16-bit gradients", Tensor((t, d), torch.bfloat16, normal(0, 1e9)), 3),
    ]

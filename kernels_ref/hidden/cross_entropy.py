import numpy as np
import torch

from kernels_ref.hidden import softmax_wide
from kernels_ref.hidden._sizes import odd
from tritonlab.exercises.inputs import Tensor
from tritonlab.exercises.lesson_14_attention.cross_entropy import with_targets
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    n = odd(rng, 2051, 2400)
    anywhere = Tensor((3,), torch.int64, lambda rng, shape: rng.integers(0, n, shape))
    return [*map(with_targets, softmax_wide.cases(rng)), Case("wide rows", Tensor((3, n)), anywhere)]

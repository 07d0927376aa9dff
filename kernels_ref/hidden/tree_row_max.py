import numpy as np

from kernels_ref.hidden._blocks import block_cases
from tritonlab.exercises.lesson_09_cuda_warps.cases import peaks
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    return block_cases(rng, peaks(-9, 9))

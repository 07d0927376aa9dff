import numpy as np

from kernels_ref.hidden._blocks import block_cases
from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.common.logits import around
from tritonlab.exercises.inputs import normal
from tritonlab.exercises.lesson_09_cuda_warps.cases import cuda_rows
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    centre = between(rng, 200, 5000)
    return [
        *block_cases(rng, normal(0, 2)),
        cuda_rows(
            "large and negative values", 4, odd(rng, 130, 250), around(-centre, centre, -1e6, 1e6), 128
        ),
    ]

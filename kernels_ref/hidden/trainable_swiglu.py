import numpy as np

from kernels_ref.hidden._sizes import between
from kernels_ref.hidden._upstream import upstream_cases
from tritonlab.exercises.inputs import normal
from tritonlab.exercises.lesson_12_backward.trainable_swiglu import STRIDED_AND_LARGE, swiglu_case
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    m = between(rng, 3, 6)
    return [
        *upstream_cases(rng, swiglu_case),
        swiglu_case(STRIDED_AND_LARGE, m, 3, strides=(between(rng, 9, 15), between(rng, 4, 8)), offset=8),
        swiglu_case(STRIDED_AND_LARGE, m, 3, gates=normal(0, between(rng, 100, 10**4))),
    ]

import numpy as np

from kernels_ref.hidden._sizes import between
from kernels_ref.hidden._upstream import upstream_cases
from tritonlab.exercises.inputs import FLOATS, normal
from tritonlab.exercises.lesson_12_backward.softmax_backward import CANCELLING, probabilities, softmax_case
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    m, level = between(rng, 4, 9), -between(rng, 60, 200)
    return [
        *upstream_cases(rng, softmax_case),
        softmax_case(CANCELLING, m, 3, y=probabilities(between(rng, 20, 80))),
        *(softmax_case(CANCELLING, m, 3, dtype, dy=normal(level, 4)) for dtype in FLOATS),
    ]

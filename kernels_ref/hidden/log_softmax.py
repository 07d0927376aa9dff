import numpy as np

from kernels_ref.hidden._logits import row_cases
from tritonlab.exercises.lesson_04_softmax.log_softmax import DIFFERENCES_FIT
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    return row_cases(rng, reach=DIFFERENCES_FIT)

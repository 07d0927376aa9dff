import numpy as np

from kernels_ref.hidden._layers import layer_cases
from tritonlab.exercises.inputs import FLOATS
from tritonlab.exercises.lesson_05_rmsnorm.inverse_rms import without_residual
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    return list(without_residual(layer_cases(rng, FLOATS)))

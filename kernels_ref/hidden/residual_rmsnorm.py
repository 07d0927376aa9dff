import numpy as np
import torch

from kernels_ref.hidden._layers import layer_cases
from kernels_ref.hidden._sizes import between
from tritonlab.exercises.common.norms import norm_case
from tritonlab.exercises.inputs import FLOATS, uniform
from tritonlab.exercises.lesson_05_rmsnorm.cases import RANGE
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    sums_overflow = norm_case(RANGE, between(rng, 3, 6), 3, torch.float16, uniform(-65_000, -33_000))
    return [*layer_cases(rng, FLOATS), sums_overflow]

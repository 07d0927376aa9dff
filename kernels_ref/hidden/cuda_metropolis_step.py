import numpy as np

from kernels_ref.hidden._samplers import sampler_cases
from tritonlab.exercises.lesson_11_metropolis.cuda_metropolis_step import in_float32
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    return in_float32(sampler_cases(rng, is_chain=False))

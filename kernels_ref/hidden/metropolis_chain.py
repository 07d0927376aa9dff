import numpy as np

from kernels_ref.hidden._samplers import sampler_cases
from kernels_ref.hidden._sizes import between
from tritonlab.exercises.lesson_11_metropolis.cases import sampler_case
from tritonlab.exercises.lesson_11_metropolis.sampling.experiments import long_run
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    longest = sampler_case(
        "a long run", long_run, (1, 64), between(rng, 2**20, 2**30), between(rng, 260, 300)
    )
    return [*sampler_cases(rng, is_chain=True), longest]

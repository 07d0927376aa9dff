import numpy as np

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.inputs import FLOATS
from tritonlab.exercises.lesson_11_metropolis.accept_or_reject import GivenDraws
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    far = "far from the mean, and u = 0"
    return [
        GivenDraws("whole blocks of dimensions", 32 * between(rng, 1, 2), 2 ** between(rng, 2, 5)),
        GivenDraws("padding lanes", odd(rng, 20, 70), odd(rng, 5, 62)),
        GivenDraws("one chain or dimension", 1, 1),
        GivenDraws("one chain or dimension", odd(rng, 40, 90), 1),
        GivenDraws("many chains", odd(rng, 1030, 1100), 3),
        *(GivenDraws("every dtype", odd(rng, 40, 70), 7, dtype) for dtype in FLOATS[1:]),
        GivenDraws(far, odd(rng, 20, 50), 3, start=rng.uniform(12, 20)),
        GivenDraws(far, odd(rng, 20, 50), 7, zero_uniforms=True),
    ]

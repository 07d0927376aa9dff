import numpy as np

from kernels_ref.hidden._sizes import between
from tritonlab.exercises.lesson_10_rng_and_dropout.philox_round import rounds_of_rand
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    def words(length: int, low: int, high: int) -> tuple[int, ...]:
        return tuple(between(rng, low, high) for _ in range(length))

    top = 2**32 - 1
    return [
        Case("small words", words(4, 2, 999), words(2, 1, 999)),
        Case("the key", words(4, 2, 99), words(2, 2**31, top)),
        Case("the largest words", words(4, top - 999, top), words(2, top - 999, top)),
        *rounds_of_rand(between(rng, 2**32, 2**62), between(rng, 0, 2**40)),
    ]

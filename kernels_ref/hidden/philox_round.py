import numpy as np

from kernels_ref.hidden._sizes import between
from kernels_ref.philox_round import philox_round
from tritonlab.exercises.model import Case
from tritonlab.runtime.philox import KEY_STEPS, ROUNDS


def rounds_of_rand(seed: int, offset: int) -> list[Case]:
    """The counter and key that go into each round of `tl.rand(seed, offset)`."""
    counter, key, rounds = (offset % 2**32, offset >> 32, 0, 0), (seed % 2**32, seed >> 32), []
    for _ in range(ROUNDS):
        rounds.append(Case("the ten rounds of `tl.rand`", counter, key))
        counter, key = (
            philox_round(counter, key),
            ((key[0] + KEY_STEPS[0]) % 2**32, (key[1] + KEY_STEPS[1]) % 2**32),
        )
    return rounds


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

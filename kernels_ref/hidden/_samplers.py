"""The hidden cases that the single step and the many-step sampler share."""

import numpy as np

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.inputs import FLOATS
from tritonlab.exercises.lesson_11_metropolis.cases import distribution_within, sampler_case
from tritonlab.exercises.lesson_11_metropolis.sampling.experiments import (
    moves,
    streams,
    streams_of_one_seed,
    thresholds,
)
from tritonlab.exercises.model import Case

#: The interpreted operations that one large sample may take.
BUDGET = 22_000


def sampler_cases(rng: np.random.Generator, *, is_chain: bool) -> list[Case]:
    def rest(steps: int) -> tuple[int, ...]:
        seed = between(rng, 2**20, 2**31 - 9 if rng.random() < 0.5 else 2**62)
        return (seed, steps) if is_chain else (seed,)

    return [
        sampler_case("move or stay", moves, (odd(rng, 20, 30), 4), *rest(5)),
        sampler_case("move or stay", moves, (odd(rng, 20, 30), 3), *rest(2), start=rng.uniform(12, 20)),
        sampler_case("every shape", moves, (odd(rng, 65, 75), odd(rng, 33, 62)), *rest(1)),
        sampler_case("every shape", moves, (1, 1), 0, *rest(3)[1:]),
        *(sampler_case("every dtype", moves, (odd(rng, 20, 30), 3), *rest(3), dtype=t) for t in FLOATS[1:]),
        sampler_case("separate streams", streams_of_one_seed, (1101, 1), *rest(4)),
        sampler_case("separate streams", streams, (71, between(rng, 5, 8)), *rest(4)),
        sampler_case("the acceptance rule", thresholds, (9, 6), *rest(2)),
        *(
            sampler_case("the right distribution", distribution_within(BUDGET), (8191, d), *rest(2))
            for d in (1, 6)
        ),
    ]

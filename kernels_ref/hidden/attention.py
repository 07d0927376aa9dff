import numpy as np
import torch

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.lesson_14_attention.heads import OPPOSED, PAST_A_TILE, SHARP, heads
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    n, short, long = odd(rng, 35, 45), odd(rng, 5, 13), odd(rng, PAST_A_TILE, PAST_A_TILE + 10)
    return [
        heads("every key visible", [n], 3, n, False),
        heads("causal", [n], 3, n, True),
        heads("ragged lengths", [between(rng, 2, 15), between(rng, 17, n - 1)], 2, n, True),
        heads("ragged lengths", [1, short, between(rng, 2, short - 1)], 2, short, False),
        heads("large scores", [between(rng, 17, n)], 2, n, True, values=OPPOSED),
        heads("large scores", [short], 2, short, False, values=SHARP),
        heads("dtypes and head sizes", [between(rng, 17, n)], 2, n, False, 64, torch.bfloat16),
        heads("long sequences", [between(rng, 130, 140)], 1, long, False),
    ]

import numpy as np
import torch

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.lesson_16_capstone.embed_tokens import lookup
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    t, d, spare = odd(rng, 5, 11), odd(rng, 33, 61), between(rng, 1, 9)
    return [
        lookup("one window", (1, t), d, spare_positions=spare),
        lookup("one window", (1, 1), 1, alphabet=1),
        lookup("several windows", (between(rng, 2, 4), t), d, spare_positions=spare),
        lookup("several windows", (t, 2), d),
        lookup("wide rows and 16 bits", (2, t), d, torch.float16, alphabet=odd(rng, 301, 999)),
        lookup("wide rows and 16 bits", (3, 2), odd(rng, 6001, 8191), torch.bfloat16, alphabet=3),
    ]

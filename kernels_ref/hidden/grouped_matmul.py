import numpy as np
import torch

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.lesson_15_fast_matmul.grouped_matmul import grouped, grouped_views
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    return [
        grouped("tall grids", (odd(rng, 195, 221), odd(rng, 35, 45), 3), between(rng, 4, 5)),
        grouped("tall grids", (odd(rng, 515, 539), odd(rng, 131, 141), 3), 3, tier="stretch"),
        grouped("wide grids", (odd(rng, 67, 77), odd(rng, 131, 141), 3), 2),
        grouped("wide grids", (odd(rng, 35, 45), odd(rng, 67, 77), 3), 1),
        grouped("one tile", (odd(rng, 3, 13), 5, odd(rng, 259, 299)), 3, torch.bfloat16),
        grouped_views(
            (odd(rng, 35, 45), 7, odd(rng, 35, 45)), (0, between(rng, 2, 5)), (2, odd(rng, 91, 99))
        ),
    ]

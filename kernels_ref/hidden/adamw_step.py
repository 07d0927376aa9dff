import numpy as np
import torch

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.lesson_16_capstone.adamw_step import update
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    n, step = odd(rng, 130, 900), between(rng, 2, 15)
    settings = tuple(rng.uniform((0.01, 0.5, 0.9, 1e-7, 0.1), (0.2, 0.95, 0.999, 1e-6, 0.9)).tolist())
    return [
        update("the first step", n, 1, settings=settings),
        update("the first step", 1, 1),
        update("later steps", odd(rng, 1025, 2100), step, settings=settings),
        update("later steps", n, odd(rng, 101, 999), settings=(0.05, 0.5, 0.999, 1e-8, 0.0)),
        update("tiny gradients", n, step, scale=1e-6, settings=settings),
        update("16-bit gradients", n, step, torch.float16, scale=1e-4),
        update("16-bit gradients", n, step, torch.bfloat16, scale=1e7, settings=settings),
    ]

import numpy as np
import torch

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.lesson_15_fast_matmul.conv2d import convolution
from tritonlab.exercises.model import Case

_MANY = "many pixels, filters and channels"


def cases(rng: np.random.Generator) -> list[Case]:
    height, width, filters = odd(rng, 5, 7), odd(rng, 9, 11), odd(rng, 3, 7)
    tiny = 10.0 ** -between(rng, 9, 12)
    return [
        convolution("no padding", (2, 3, height, width), (filters, 1, 1), 1, 0),
        convolution("no padding", (1, 3, height, width), (filters, height, width), 1, 0),
        convolution("padding", (2, 3, width, height), (filters, 5, 2), 1, between(rng, 2, 3)),
        convolution("strides", (3, 2, height, width), (filters, 2, 3), between(rng, 3, 4), 2),
        convolution(_MANY, (2, odd(rng, 29, 35), 3, 5), (filters, 3, 3), 2, 2),
        convolution(_MANY, (3, 2, 3, 5), (odd(rng, 131, 151), 3, 2), 2, 2),
        convolution(_MANY, (odd(rng, 9, 11), 2, height, width), (3, 3, 3), 2, 2),
        convolution("the range of bfloat16", (2, 3, height, 5), (3, 3, 2), 2, 2, torch.bfloat16, scale=tiny),
    ]

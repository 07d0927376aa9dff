import numpy as np

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.inputs import FLOATS
from tritonlab.exercises.lesson_08_checkpoint.uneven_add import two_vectors
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    short, long = odd(rng, 11, 60), odd(rng, 130, 200)
    strides = between(rng, 2, 4), between(rng, 5, 9)
    return [
        two_vectors("x is longer", (long, short)),
        two_vectors("y is longer", (short, short + 2)),
        two_vectors("edge lengths", (long, 1)),
        two_vectors("edge lengths", (0, long)),
        two_vectors("edge lengths", (2 ** between(rng, 6, 8), short)),
        two_vectors("strided vectors", (short, long), strides=strides, offset=odd(rng, 1, 9)),
        two_vectors("long vectors", (odd(rng, 1030, 1500), odd(rng, 2050, 2200))),
        *(two_vectors("every dtype", (short, long), dtype) for dtype in FLOATS[1:]),
    ]

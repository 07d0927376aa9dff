import numpy as np

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.inputs import FLOATS, uniform, wide_ranging
from tritonlab.exercises.lesson_01_grids_and_masks.differences import signal
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    return [
        signal("ragged tails", odd(rng, 130, 900) + 1),
        signal("exact multiples", 1024 * between(rng, 1, 2)),
        signal("exact multiples", 1024 * between(rng, 2, 3) + 1),
        signal("the shortest inputs", 2, FLOATS[between(rng, 1, 2)], uniform(-9, 9)),
        signal("many programs", odd(rng, 4100, 4900) + 1),
        *(signal("every dtype", odd(rng, 1030, 1500) + 1, dtype) for dtype in FLOATS[1:]),
        signal("extreme values", odd(rng, 200, 300) + 1, FLOATS[2], wide_ranging(1e18)),
    ]

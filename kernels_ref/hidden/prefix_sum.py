import numpy as np

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.inputs import whole_numbers
from tritonlab.exercises.lesson_13_atomics_and_scans.prefix_sum import integers
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    return [
        Case("one block or several", integers(odd(rng, 391, 499), whole_numbers(-99, 99))),
        Case("one block or several", integers(128 * between(rng, 3, 4), whole_numbers(1, 99))),
        Case("long vectors", integers(odd(rng, 8211, 8999), whole_numbers(-99, 999))),
        Case("large totals", integers(odd(rng, 4101, 4199), whole_numbers(-(2**31), -(2**30)))),
    ]

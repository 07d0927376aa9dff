import numpy as np

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.inputs import whole_numbers
from tritonlab.exercises.lesson_13_atomics_and_scans.histogram import binned
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    n_bins = odd(rng, 9, 29)
    return [
        binned("repeated values", odd(rng, 259, 399), n_bins, whole_numbers(n_bins - 1, n_bins - 1)),
        binned("repeated values", 1, n_bins),
        binned("many programs", odd(rng, 1100, 1500), odd(rng, 131, 251)),
        binned("many programs", 256 * between(rng, 2, 4), n_bins),
        binned("values with no bin", odd(rng, 131, 299), n_bins, whole_numbers(-n_bins, 2 * n_bins)),
        binned("values with no bin", odd(rng, 19, 99), n_bins, whole_numbers(-(2**31), 2**31 - 1)),
    ]

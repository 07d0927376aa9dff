import numpy as np

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.lesson_13_atomics_and_scans.pack_rows import gappy, with_gaps
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    m, n = between(rng, 2, 7), odd(rng, 131, 251)
    return [
        gappy("rows with gaps", m, n, with_gaps(0.9)),
        gappy("rows with gaps", 2, odd(rng, 1031, 1299), with_gaps(0.2)),
        gappy("full and empty rows", m, n, with_gaps(0)),
        gappy("full and empty rows", m, n, with_gaps(1)),
        gappy("full and empty rows", m, 1, with_gaps(0.5)),
        gappy("any int32", m, n, with_gaps(0.3, -(2**31), 2**31 - 1)),
    ]

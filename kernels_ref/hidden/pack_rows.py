import numpy as np
import torch

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.common.cases import rows_case
from tritonlab.exercises.lesson_13_atomics_and_scans.pack_rows import with_gaps
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    m, n = between(rng, 2, 7), odd(rng, 131, 251)
    return [
        rows_case("rows with gaps", m, n, torch.int32, with_gaps(0.9)),
        rows_case("rows with gaps", 2, odd(rng, 1031, 1299), torch.int32, with_gaps(0.2)),
        rows_case("full and empty rows", m, n, torch.int32, with_gaps(0)),
        rows_case("full and empty rows", m, n, torch.int32, with_gaps(1)),
        rows_case("full and empty rows", m, 1, torch.int32, with_gaps(0.5)),
        rows_case("any int32", m, n, torch.int32, with_gaps(0.3, -(2**31), 2**31 - 1)),
    ]

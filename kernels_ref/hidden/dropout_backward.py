from functools import partial

import numpy as np

from kernels_ref.hidden._sizes import between
from kernels_ref.hidden._upstream import upstream_cases
from tritonlab.exercises.lesson_12_backward.dropout_backward import SEEDS, dropout_case
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    # Away from 0.5, where `p` and `1 - p` are the same.
    case = partial(dropout_case, p=float(rng.uniform(0.15, 0.45)), seed=between(rng, 2, 2**31 - 1))
    m = between(rng, 8, 12)
    return [
        *upstream_cases(rng, case),
        case(SEEDS, m, 3, seed=between(rng, 2**62, 2**63 - 1)),
        case(SEEDS, m, 3, p=0.0),
        case(SEEDS, 2, 301, p=float(rng.uniform(0.9, 0.98))),
    ]

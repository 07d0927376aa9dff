"""The hidden cases that the RMSNorm kernels share."""

from collections.abc import Sequence

import numpy as np
import torch

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.common.norms import norm_case, rows_of_size
from tritonlab.exercises.inputs import normal, uniform
from tritonlab.exercises.lesson_05_rmsnorm.cases import NEAR_ZERO, RANGE, ROUNDING, SIZES, WIDTHS
from tritonlab.exercises.model import Case


def layer_cases(rng: np.random.Generator, dtypes: Sequence[torch.dtype]) -> list[Case]:
    main, n, eps = dtypes[0], odd(rng, 260, 500), float(10 ** rng.uniform(-11, -1))
    small = eps**0.5
    halves = [dtype for dtype in dtypes if dtype != torch.float32]
    return [
        norm_case(WIDTHS, between(rng, 2, 3), n, main),
        norm_case(WIDTHS, between(rng, 3, 6), 64, main),
        norm_case(SIZES, between(rng, 2, 9), 1, main),
        norm_case(SIZES, odd(rng, 257, 290), 3, main),
        norm_case(SIZES, 1, odd(rng, 4097, 4400), main, normal(1, 2)),
        norm_case(NEAR_ZERO, 3, n, main, rows_of_size(small, 0, 10 * small), eps=eps),
        *(norm_case(ROUNDING, 1, n, dtype, normal(between(rng, 3, 6))) for dtype in halves),
        *(
            norm_case(ROUNDING, between(rng, 30, 40), 3, dtype, normal(0, 20), normal(0, 1))
            for dtype in halves
        ),
        norm_case(RANGE, 2, n, torch.float16, uniform(-30_000, 30_000)),
        norm_case(RANGE, between(rng, 3, 6), 3, dtypes[-1], rows_of_size(3e-5, 700), eps=1e-12),
    ]

import numpy as np

from kernels_ref.hidden._sizes import between, odd
from kernels_ref.hidden._upstream import upstream_cases
from tritonlab.exercises.common.norms import rows_of_size
from tritonlab.exercises.inputs import normal, uniform
from tritonlab.exercises.lesson_12_backward.cases import DTYPES, F16
from tritonlab.exercises.lesson_12_backward.rmsnorm_backward import NEAR_ZERO, changing_sign, rmsnorm_case
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    m, eps = between(rng, 3, 6), float(10 ** rng.uniform(-11, -1))
    return [
        *upstream_cases(rng, rmsnorm_case),
        rmsnorm_case(DTYPES, m, 3, F16, x=uniform(-65_000, -33_000), dy=normal(0, 100)),
        rmsnorm_case(DTYPES, odd(rng, 40, 60), 3, F16, x=normal(-5, 0.2), dy=changing_sign),
        rmsnorm_case(NEAR_ZERO, m, 3, x=rows_of_size(eps**0.5, 0, 10 * eps**0.5), eps=eps),
    ]

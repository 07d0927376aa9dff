import numpy as np
import torch

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.common.cases import vector_case
from tritonlab.exercises.inputs import whole_numbers
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    return [
        vector_case("one block or several", odd(rng, 391, 499), torch.int32, whole_numbers(-99, 99)),
        vector_case("one block or several", 128 * between(rng, 3, 4), torch.int32, whole_numbers(1, 99)),
        vector_case("long vectors", odd(rng, 8211, 8999), torch.int32, whole_numbers(-99, 999)),
        vector_case("large totals", odd(rng, 4101, 4199), torch.int32, whole_numbers(-(2**31), -(2**30))),
    ]

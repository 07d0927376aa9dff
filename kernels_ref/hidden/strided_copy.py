import numpy as np

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.inputs import FLOATS, uniform, wide_ranging
from tritonlab.exercises.lesson_02_strides.layouts import matrix, sliced, transposed
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    m, n, step, offset = odd(rng, 9, 15), odd(rng, 33, 45), between(rng, 2, 5), odd(rng, 3, 99)
    return [
        Case("transposed", transposed(n, m)),
        Case("transposed", transposed(16 * between(rng, 1, 3), 64)),
        Case("sliced", sliced(m, n, step, offset=offset)),
        Case("sliced", matrix(m, n, (n + step, 1))),
        # Sliding windows, as `unfold` makes: the rows overlap.
        Case("sliced", matrix(m, n, (step, 1))),
        *(Case("broadcast", matrix(m, n, strides, offset=offset)) for strides in [(0, step), (1, 0), (0, 0)]),
        Case("storage offsets", matrix(m, n, offset=offset)),
        Case("storage offsets", matrix(n, m, (step, n * step + 2), offset=between(rng, 1000, 2000))),
        Case("one row or column", matrix(1, odd(rng, 1030, 1200), (1, step))),
        Case("one row or column", matrix(odd(rng, 520, 600), 1, (step, 1), offset=offset)),
        Case("many programs", sliced(odd(rng, 65, 75), odd(rng, 77, 85), step, offset=offset)),
        Case("many programs", transposed(odd(rng, 271, 290), odd(rng, 291, 310)), tier="stretch"),
        *(Case("dtypes and extreme values", sliced(m, n, step, offset=offset, dtype=d)) for d in FLOATS[1:]),
        Case("dtypes and extreme values", transposed(n, m, values=wide_ranging(1e18))),
        Case("dtypes and extreme values", transposed(n, m, values=uniform(-1e6, -1e5))),
    ]

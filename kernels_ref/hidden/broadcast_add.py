import numpy as np

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.inputs import FLOATS, wide_ranging
from tritonlab.exercises.lesson_02_strides.layouts import matrix, sliced, transposed
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    m, n, step, offset = odd(rng, 9, 15), odd(rng, 33, 45), between(rng, 2, 5), odd(rng, 3, 99)
    huge = wide_ranging(1e18)
    return [
        Case("different layouts", sliced(m, n, step), transposed(m, n, offset=offset)),
        Case("different layouts", matrix(n, m, (0, 0), offset=offset), sliced(n, m, step)),
        Case("y is broadcast", transposed(m, n), sliced(1, n, step, offset=offset)),
        Case("y is broadcast", sliced(1, odd(rng, 1030, 1200)), matrix(1, 1, offset=offset)),
        Case("x is broadcast", sliced(n, 1, step, offset=offset), matrix(n, m)),
        Case("x is broadcast", matrix(1, 1), transposed(m, n)),
        Case("both are broadcast", sliced(n, 1, step), sliced(1, n, step, offset=offset)),
        Case("both are broadcast", matrix(1, m), matrix(n, 1)),
        Case("many programs", transposed(n + 32, m + 64), matrix(n + 32, 1, offset=offset)),
        *(
            Case("every dtype", sliced(m, n, dtype=d), sliced(m, 1, offset=offset, dtype=d))
            for d in FLOATS[1:]
        ),
        Case(
            "extreme values",
            transposed(m, n, dtype=FLOATS[2], values=huge),
            matrix(1, n, dtype=FLOATS[2], values=huge),
        ),
    ]

import torch

from tritonlab.exercises.common.strides import restrided
from tritonlab.exercises.inputs import uniform, wide_ranging
from tritonlab.exercises.limits import MATRICES, TALL_AND_WIDE
from tritonlab.exercises.model import Bounds, Case, Exercise, Mistake

from .layouts import matrix, sliced, transposed

_HUGE, _NEGATIVE = wide_ranging(1e18), uniform(-30_000, -10_000)

broadcast_add = Exercise(
    id="broadcast_add",
    parameters=("x", "y"),
    title="Add with broadcasting",
    spec=lambda x, y: x + y,
    cases=(
        Case("different layouts", matrix(2, 3), transposed(2, 3)),
        Case("different layouts", transposed(16, 32), matrix(16, 32)),
        Case("different layouts", sliced(11, 19, offset=3), sliced(11, 19, 3, offset=8)),
        Case("different layouts", matrix(5, 11, (0, 2)), matrix(5, 11, (3, 0))),
        Case("y is broadcast", matrix(3, 5), matrix(1, 5)),
        Case("y is broadcast", transposed(5, 11), matrix(5, 1, (7, 1), offset=2)),
        Case("y is broadcast", matrix(3, 301), matrix(1, 1)),
        Case("x is broadcast", matrix(1, 5, (10, 2), offset=1), matrix(3, 5)),
        Case("x is broadcast", matrix(301, 1), transposed(301, 3)),
        Case("both are broadcast", matrix(1, 1), matrix(1, 1, offset=4)),
        Case("both are broadcast", matrix(5, 1), matrix(1, 11)),
        Case("both are broadcast", matrix(1, 11, (1, 3)), matrix(5, 1, (2, 1))),
        Case("many programs", matrix(67, 70), transposed(67, 70)),
        Case("many programs", transposed(261, 270), sliced(261, 270), tier="stretch"),
        Case("many programs", transposed(2051, 3001), sliced(1, 3001, offset=5), tier="gpu"),
        Case(
            "every dtype",
            matrix(11, 19, dtype=torch.float16, values=_NEGATIVE),
            transposed(11, 19, dtype=torch.float16, values=_NEGATIVE),
        ),
        Case("every dtype", transposed(19, 35, dtype=torch.bfloat16), matrix(1, 35, dtype=torch.bfloat16)),
        Case("extreme values", matrix(11, 19, values=_HUGE), transposed(11, 19, values=_HUGE)),
    ),
    bounds=Bounds(
        MATRICES, *(Case("many programs", transposed(m, n), sliced(1, n)) for m, n in TALL_AND_WIDE)
    ),
    hints=(
        "Do the broadcasting in the wrapper, with views. Then the kernel adds two matrices of one shape, "
        "and is `strided_copy` with a second load.",
        "Each side of the result is the larger of the two inputs' sides. `x.expand(m, n)` gives a view of that "
        "shape, with stride 0 along any axis that it stretched.",
        "Pass four strides, two for each input, and read them after expanding: "
        "an axis of size 1 does not have stride 0 until then.",
    ),
    mistakes=(
        Mistake(
            "That is what reading `y` with the strides of `x` gives. Each input needs its own.",
            lambda x, y: x + restrided(y, *x.stride()),
        ),
        Mistake("The result equals `x - y`.", lambda x, y: x - y),
        Mistake("The result equals `x * y`.", lambda x, y: x * y),
        Mistake("The result holds only `x`: `y` is never added.", lambda x, y: x + 0 * y),
        Mistake("The result equals `x + x`: both loads read `x`.", lambda x, y: 2 * x + 0 * y),
    ),
)

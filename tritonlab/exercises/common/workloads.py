"""The sizes at which several lessons' kernels are timed, and the margin for a random result."""

from functools import partial

from tritonlab.exercises.workload import Workload

VECTOR_SWEEP = ((1,), (1000,), (65_537,), (1_000_003,), (2**24,), (2**28 + 1,))
_ROW_SWEEP = (
    (1, 1),
    (1, 8192),
    (16, 1024),
    (1000, 781),
    (2**20, 3),
    (2**18, 64),
    (4099, 5001),
    (32768, 8192),
)
FEW_AND_MANY_ROWS = ((16, 1024), (8192, 4096))
#: How many standard errors a random result may stray.
SIGMAS = 6.5

row_workload = partial(Workload, headline=((16384, 4096),), sweep=_ROW_SWEEP)

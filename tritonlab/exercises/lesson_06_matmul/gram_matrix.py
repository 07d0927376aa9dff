import inspect
from dataclasses import replace

import torch

from tritonlab.exercises.common.strides import as_contiguous, column_major, viewed
from tritonlab.exercises.inputs import Tensor, Values, normal
from tritonlab.exercises.limits import LONG, MATRICES
from tritonlab.exercises.model import Bounds, Case, Exercise, Mistake
from tritonlab.exercises.tolerances import dot_tolerance

from .mistakes import ARITHMETIC_MISTAKES


def _with_own_transpose(mistake: Mistake) -> Mistake:
    result = mistake.result
    assert result is not None
    if "dtype" in inspect.signature(result).parameters:
        return replace(mistake, result=lambda x, dtype: result(x, x.T, dtype=dtype))
    return replace(mistake, result=lambda x: result(x, x.T))


def vectors(m: int, k: int, dtype: torch.dtype = torch.float16, values: Values | None = None) -> Tensor:
    return Tensor((m, k), dtype, values or normal())


gram_matrix = Exercise(
    id="gram_matrix",
    parameters=("x",),
    title="Find the bugs",
    spec=lambda x: x @ x.T,
    result_dtype=torch.float32,
    tolerance=lambda expected, x: dot_tolerance(expected, x, x.T),
    cases=(
        Case("sizes", vectors(1, 1)),
        Case("sizes", vectors(3, 21)),
        Case("sizes", vectors(37, 5)),
        Case("sizes", vectors(61, 69)),
        Case("sizes", vectors(133, 19), tier="stretch"),
        Case("sizes", vectors(1001, 1031), tier="gpu"),
        Case("views", column_major(vectors(3, 37))),
        Case("views", viewed(vectors(19, 133), (271, 2))),
        Case("long sums", vectors(3, 261, values=normal(30, 5))),
        Case("long sums", vectors(2, 2053, torch.bfloat16)),
        Case("the range of bfloat16", vectors(3, 23, torch.bfloat16, normal(0, 1e6))),
        Case("the range of bfloat16", vectors(5, 23, torch.bfloat16, normal(0, 1e-12))),
    ),
    bounds=Bounds(MATRICES, *(Case("sizes", vectors(m, k)) for m, k in [(2**15, 3), (3, LONG)])),
    hints=(
        "There are three bugs. The test's K is a multiple of `BLOCK_K`, its matrix is contiguous, and its "
        "dtype is float16. Each of those facts hides one.",
        "The pointers move at every step. Does the mask? How far in memory is one element along K? "
        "And what becomes of a bfloat16 million on its way into `tl.dot`?",
        "Mask with `start + inner < k`, advance by `BLOCK_K * stride_k`, and do not convert the tiles.",
    ),
    mistakes=(
        *map(_with_own_transpose, ARITHMETIC_MISTAKES),
        Mistake(
            "The kernel reads `x` as if it were contiguous. Use both strides that `.stride()` gives.",
            lambda x: as_contiguous(x) @ as_contiguous(x).T,
        ),
    ),
)

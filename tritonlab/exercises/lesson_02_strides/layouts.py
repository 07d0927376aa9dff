"""Matrices in many layouts, and the cases for a kernel that must read any of them."""

from typing import Any

import torch

from tritonlab.exercises.common.strides import Strides, column_major
from tritonlab.exercises.inputs import Tensor, Values, legible, uniform, wide_ranging
from tritonlab.exercises.limits import MATRICES, TALL_AND_WIDE
from tritonlab.exercises.model import Bounds, Case


def matrix(
    m: int,
    n: int,
    strides: Strides | None = None,
    *,
    offset: int = 0,
    dtype: torch.dtype = torch.float32,
    values: Values | None = None,
) -> Tensor:
    return Tensor((m, n), dtype, values or legible(m * n), strides, offset)


def transposed(m: int, n: int, **options: Any) -> Tensor:
    return column_major(matrix(m, n, **options))


def sliced(m: int, n: int, step: int = 2, *, offset: int = 0, dtype: torch.dtype = torch.float32) -> Tensor:
    """Every other row and every `step`th column of a wider matrix."""
    return matrix(m, n, (2 * (n * step + 1), step), offset=offset, dtype=dtype)


# Most groups start with a transposed input. A wrong formula stays in bounds there, so its result can be named.
LAYOUT_CASES = (
    Case("transposed", transposed(2, 3)),
    Case("transposed", transposed(32, 32)),
    Case("sliced", matrix(3, 2, (6, 2), offset=1)),
    Case("sliced", sliced(19, 35, 3)),
    Case("sliced", matrix(19, 35, (2, 45))),
    *(Case("broadcast", matrix(5, 11, strides)) for strides in [(0, 1), (3, 0), (0, 0)]),
    Case("storage offsets", matrix(3, 5, offset=10)),
    Case("storage offsets", transposed(5, 11, offset=7)),
    Case("one row or column", matrix(1, 1, (6, 2), offset=3)),
    Case("one row or column", matrix(301, 1, (3, 1))),
    Case("one row or column", matrix(1, 301, (1, 3))),
    Case("one row or column", matrix(1, 4099, (1, 3)), tier="stretch"),
    Case("many programs", transposed(67, 70)),
    Case("many programs", transposed(131, 133), tier="stretch"),
    Case("many programs", sliced(261, 270, offset=5), tier="stretch"),
    Case("many programs", transposed(2051, 3001, offset=5), tier="gpu"),
    Case("dtypes and extreme values", transposed(11, 19, dtype=torch.float16, values=uniform(-60_000, -1))),
    Case("dtypes and extreme values", transposed(11, 19, dtype=torch.bfloat16, values=wide_ranging(1e18))),
    Case("dtypes and extreme values", transposed(11, 19, values=wide_ranging(1e18))),
)

LAYOUT_BOUNDS = Bounds(MATRICES, *(Case("many programs", transposed(m, n)) for m, n in TALL_AND_WIDE))

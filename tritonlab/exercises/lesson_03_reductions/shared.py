"""What this lesson's exercises share."""

import torch

from tritonlab.exercises.inputs import FLOATS, Tensor, Values, distinct_integers, normal
from tritonlab.exercises.model import Case, Tier


def matrix(
    group: str,
    m: int,
    n: int,
    dtype: torch.dtype = torch.float32,
    values: Values | None = None,
    *,
    stride: int | None = None,
    offset: int = 0,
    tier: Tier = "always",
) -> Case:
    values = values or (distinct_integers if m * n < 100 else normal())
    strides = None if stride is None else (stride, 1)
    return Case(group, Tensor((m, n), dtype, values, strides, offset), tier=tier)


def narrowed(x: torch.Tensor) -> torch.Tensor:
    """A mistake is handed float64. The input's own dtype is the coarsest that holds its values."""
    return next((x.to(dtype) for dtype in FLOATS[::-1] if torch.equal(x.to(dtype).double(), x)), x)

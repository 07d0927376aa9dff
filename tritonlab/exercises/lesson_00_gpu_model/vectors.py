"""Vectors that fit in one block."""

import torch

from tritonlab.exercises.inputs import Tensor, Values, distinct_integers, normal

#: The longest vector that this lesson's contracts allow.
LONGEST = 4096


def vector(
    n: int, dtype: torch.dtype = torch.float32, values: Values | None = None, offset: int = 0
) -> Tensor:
    return Tensor((n,), dtype, values or (distinct_integers if n <= 8 else normal()), offset=offset)

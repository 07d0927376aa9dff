"""The operands of a matrix product."""

import torch

from tritonlab.exercises.inputs import Tensor, Values, normal

#: M, N and K.
Sizes = tuple[int, int, int]


def operands(
    m: int, n: int, k: int, dtype: torch.dtype = torch.float16, values: tuple[Values, Values] | None = None
) -> tuple[Tensor, Tensor]:
    left, right = values or (normal(), normal())
    return Tensor((m, k), dtype, left), Tensor((k, n), dtype, right)

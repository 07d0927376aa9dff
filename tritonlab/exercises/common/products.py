"""The operands of a matrix product, and tf32's rounding."""

from dataclasses import replace

import torch

from tritonlab.exercises.inputs import Tensor, Values, normal


def tf32(x: torch.Tensor) -> torch.Tensor:
    """What a tensor core reads of each float32: all but the last 13 bits."""
    return (x.float().view(torch.int32) & -(1 << 13)).view(torch.float32).to(x.dtype)


Pair = tuple[int, int]


def operands(
    m: int, n: int, k: int, dtype: torch.dtype = torch.float16, values: tuple[Values, Values] | None = None
) -> tuple[Tensor, Tensor]:
    left, right = values or (normal(), normal())
    return Tensor((m, k), dtype, left), Tensor((k, n), dtype, right)


def viewed(x: Tensor, strides: Pair, offset: int = 3) -> Tensor:
    return replace(x, strides=strides, offset=offset)

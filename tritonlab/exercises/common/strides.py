"""Views of a matrix, and what a kernel reads if it gets their strides wrong."""

from dataclasses import replace

import torch

from tritonlab.exercises.inputs import Tensor

Strides = tuple[int, int]


def column_major(x: Tensor) -> Tensor:
    return replace(x, strides=(1, x.shape[0]))


def viewed(x: Tensor, strides: Strides, offset: int = 3) -> Tensor:
    return replace(x, strides=strides, offset=offset)


def restrided(x: torch.Tensor, *strides: int) -> torch.Tensor:
    """What a kernel reads from `x`'s pointer if it believes in these strides."""
    return x.as_strided(x.shape, strides, x.storage_offset())


def as_contiguous(x: torch.Tensor) -> torch.Tensor:
    return restrided(x, x.shape[1], 1)


def with_unit_column_stride(x: torch.Tensor) -> torch.Tensor:
    return restrided(x, x.stride(0), 1)


def with_strides_swapped(x: torch.Tensor) -> torch.Tensor:
    return restrided(x, x.stride(1), x.stride(0))

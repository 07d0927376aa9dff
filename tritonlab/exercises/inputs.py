"""Descriptions of input tensors: their shape, dtype, layout and values."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from tritonlab.runtime.recording import View

FLOATS = (torch.float32, torch.float16, torch.bfloat16)
HALF_FLOATS = FLOATS[1:]
#: What people write where only -inf will do.
FINITE_FLOORS = (-1e4, -65504.0, -1e5, -1e6, -1e9, -1e10, -1e20, -1e30, -1e38)

#: Given a generator and a shape, returns that many numbers.
Values = Callable[[np.random.Generator, tuple[int, ...]], Any]


def normal(mean: float = 0.0, scale: float = 1.0) -> Values:
    return lambda rng, shape: rng.normal(mean, scale, shape)


def uniform(low: float, high: float) -> Values:
    return lambda rng, shape: rng.uniform(low, high, shape)


def whole_numbers(low: int, high: int) -> Values:
    """From `low` to `high`, both included."""
    return lambda rng, shape: rng.integers(low, high + 1, shape)


def exactly(values: Any) -> Values:
    return lambda rng, shape: np.reshape(values, shape)


def distinct_integers(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Small whole numbers, easy to follow in a picture. They repeat only in tensors of over 99."""
    size = math.prod(shape)
    return (rng.permutation(max(size, 9))[:size] % 99 + 1).reshape(shape)


def legible(size: int) -> Values:
    """Distinct integers for a tensor that is small enough to read in a picture, and otherwise normals."""
    return distinct_integers if size < 100 else normal()


def wide_ranging(largest: float) -> Values:
    """Both signs, with magnitudes spread evenly in the logarithm between 1/largest and largest."""
    return lambda rng, shape: rng.choice([-1.0, 1.0], shape) * largest ** rng.uniform(-1, 1, shape)


#: Terms that do not cancel, so that a lost term or a rounded total stands far outside the tolerance.
POSITIVE = uniform(0.5, 1.5)


@dataclass(frozen=True)
class Tensor:
    shape: tuple[int, ...]
    dtype: torch.dtype = torch.float32
    values: Values = normal()  # noqa: RUF009
    #: In elements; None means contiguous.
    strides: tuple[int, ...] | None = None
    #: The storage offset, in elements.
    offset: int = 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def draw(self, rng: np.random.Generator) -> torch.Tensor:
        """The tensor, on the CPU. Storage that is not part of it holds NaN, where the dtype has one."""
        strides = self.strides or torch.empty(self.shape, device="meta").stride()
        view = View(0, self.shape, strides, self.offset, "", 1)
        storage = np.full(self.offset + view.span, np.nan if self.dtype.is_floating_point else 0)
        storage[self.offset + view.offsets()] = self.values(rng, self.shape)
        return torch.from_numpy(storage).to(self.dtype).as_strided(self.shape, strides, self.offset)


@dataclass(frozen=True)
class Derived:
    """An argument that must agree with those before it, such as what a forward pass saved."""

    #: Called with the earlier arguments.
    function: Callable[..., Any]

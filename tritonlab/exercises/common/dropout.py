"""Seeded dropout, for the forward and the backward pass."""

from collections.abc import Callable

import numpy as np
import torch

from tritonlab.exercises.tolerances import EPS32
from tritonlab.runtime import philox

#: `tl.rand(ZERO_SEED, 6)` is exactly 0.
ZERO_SEED = 155_288_883

#: Given a seed and the elements' flat indices, returns their uniforms.
Stream = Callable[[int, np.ndarray], np.ndarray]


def scaled_where(x: torch.Tensor, keep: np.ndarray, scale: float) -> torch.Tensor:
    return torch.where(torch.from_numpy(keep).reshape(x.shape), x * scale, 0.0)


def dropped(x: torch.Tensor, p: float, seed: int, stream: Stream = philox.rand) -> torch.Tensor:
    # A Python float reaches a kernel as float32.
    return scaled_where(x, stream(seed, np.arange(x.numel())) > np.float32(p), 1 / (1 - p))


def scaling_error(expected: torch.Tensor, x: torch.Tensor, p: float, seed: int) -> torch.Tensor:
    """A few roundings, and that of `p` itself, which `1 - p` magnifies. A dropped element gets none."""
    rounded = float(np.float32(p))
    return expected.abs() * (4 * EPS32 + abs(rounded - p) / (1 - max(p, rounded)))


def dropout_at(
    i: np.ndarray, x: torch.Tensor, p: float, seed: int, stream: Stream = philox.rand
) -> torch.Tensor:
    """`x` holds the elements whose flat indices are `i`."""
    return dropped(x, p, seed, lambda seed, _: stream(seed, i))

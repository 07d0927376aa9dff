"""Arithmetic as a kernel does it: padded, in blocks and rounded. Mistakes are written with these."""

from collections.abc import Callable

import numpy as np
import torch

from tritonlab.exercises.inputs import FLOATS


def rounded(x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return x.to(dtype).double()


def tf32(x: torch.Tensor) -> torch.Tensor:
    """What a tensor core reads of each float32: all but the last 13 bits."""
    return (x.float().view(torch.int32) & -(1 << 13)).view(torch.float32).to(x.dtype)


def narrowed(x: torch.Tensor) -> torch.Tensor:
    """A mistake is handed float64. The input's own dtype is the coarsest that holds its values."""
    return next((x.to(dtype) for dtype in FLOATS[::-1] if torch.equal(x.to(dtype).double(), x)), x)


def padded(x: torch.Tensor, block: int, value: float = 0.0) -> torch.Tensor:
    """With its last axis filled up to a whole number of blocks."""
    return torch.nn.functional.pad(x, (0, -x.shape[-1] % block), value=value)


def blocks(x: torch.Tensor, block: int) -> torch.Tensor:
    """With its last axis padded with zeros and cut up: [..., blocks, block]."""
    return padded(x, block).unflatten(-1, (-1, block))


def folded(x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """The sums along the last axis, in the interpreter's order, with each subtotal rounded to `dtype`."""
    while x.shape[-1] > 1:
        x = rounded(blocks(x, 2).sum(-1), dtype)
    return x[..., 0]


def tree_sum(x: torch.Tensor, block: int) -> torch.Tensor:
    """The row sums, with each block folded in the dtype of `x`."""
    return folded(blocks(x.double(), block), x.dtype).sum(1)


def max_with(floor: float) -> Callable[..., torch.Tensor]:
    """The row maxima, if this float32 number takes part."""
    return lambda x, *rest: x.amax(1).clamp(min=float(np.float32(floor)))

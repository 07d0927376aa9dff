"""Sums taken in a kernel's order, and inputs that show their rounding."""

import torch

from tritonlab.exercises.inputs import uniform

#: Terms that do not cancel, so that a lost term or a rounded total stands far outside the tolerance.
POSITIVE = uniform(0.5, 1.5)


def blocks(x: torch.Tensor, block: int) -> torch.Tensor:
    """Each row cut into blocks and padded with zeros: [M, blocks, block]."""
    return torch.nn.functional.pad(x, (0, -x.shape[1] % block)).reshape(len(x), -1, block)


def tree_sum(x: torch.Tensor, block: int) -> torch.Tensor:
    """The row sums, with each block folded as the interpreter folds it, in the dtype of `x`."""
    lanes = blocks(x, block)
    while lanes.shape[-1] > 1:
        lanes = lanes[..., ::2] + lanes[..., 1::2]
    return lanes.double().sum((1, 2))

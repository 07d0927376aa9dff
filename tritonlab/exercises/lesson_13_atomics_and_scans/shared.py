"""What this lesson's exercises share."""

import torch

from tritonlab.exercises.inputs import Tensor, Values


def whole(low: int, high: int) -> Values:
    """From `low` to `high`, both included."""
    return lambda rng, shape: rng.integers(low, high + 1, shape)


def integers(n: int, values: Values) -> Tensor:
    return Tensor((n,), torch.int32, values)


def padded(x: torch.Tensor, block: int) -> torch.Tensor:
    """A vector in rows of one block each, with zeros in the spare lanes."""
    return torch.nn.functional.pad(x, (0, -len(x) % block)).view(-1, block)


FEW_MILLION = "Assume that there are at most 2^22 values."

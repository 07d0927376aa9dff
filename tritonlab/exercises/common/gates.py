"""SwiGLU and its inputs, for the forward and the backward pass."""

import torch

from tritonlab.exercises.inputs import Tensor, Values, normal
from tritonlab.exercises.model import Case, Tier


def pair(
    group: str, m: int, n: int, dtype: torch.dtype = torch.float32, gates: Values | None = None, *,
    strides: tuple[int, int] | None = None, offset: int = 0, tier: Tier = "always",
) -> Case:  # fmt: skip
    """`strides` holds the row strides of `gate` and `up`, and `offset` is `up`'s."""
    gate_stride, up_stride = strides or (n, n)
    gate = Tensor((m, n), dtype, gates or normal(0, 3), (gate_stride, 1))
    return Case(group, gate, Tensor((m, n), dtype, normal(0, 2), (up_stride, 1), offset), tier=tier)


def gated(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    return gate * torch.sigmoid(gate) * up

"""SwiGLU, its inputs and its error, for the forward and the backward pass."""

import torch

from tritonlab.exercises.common.strides import Strides
from tritonlab.exercises.inputs import Tensor, Values, normal
from tritonlab.exercises.model import Case, Tier
from tritonlab.exercises.tolerances import EPS32


def gates_case(
    group: str, m: int, n: int, dtype: torch.dtype = torch.float32, gates: Values | None = None, *,
    strides: Strides | None = None, offset: int = 0, tier: Tier = "always",
) -> Case:  # fmt: skip
    """`strides` holds the row strides of `gate` and `up`, and `offset` is `up`'s."""
    gate_stride, up_stride = strides or (n, n)
    gate = Tensor((m, n), dtype, gates or normal(0, 3), (gate_stride, 1))
    return Case(group, gate, Tensor((m, n), dtype, normal(0, 2), (up_stride, 1), offset), tier=tier)


def gated(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    return gate * torch.sigmoid(gate) * up


def swiglu_tolerance(expected: torch.Tensor, gate: torch.Tensor, up: torch.Tensor | float) -> torch.Tensor:
    # The exponential's error grows with its argument, as in softmax. A sigmoid made from tanh is good only
    # to a rounding of 1, however small it is.
    return EPS32 * (expected.abs() * (8 + 3 * gate.abs().clamp(max=100)) + 2 * (gate * up).abs())

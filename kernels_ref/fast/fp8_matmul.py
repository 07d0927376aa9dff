"""A large product goes to the Gluon kernel, on the cards that can run it."""

import torch

from kernels_ref.fast.hopper.fp8_matmul import multiply_in_turns, suits_turns
from kernels_ref.fp8_matmul import fp8_matmul as by_pointer
from kernels_ref.fp8_matmul import require_scaled


def fp8_matmul(
    a: torch.Tensor, b: torch.Tensor, a_scales: torch.Tensor, b_scales: torch.Tensor
) -> torch.Tensor:
    require_scaled(a, b, a_scales, b_scales)
    return (multiply_in_turns if suits_turns(a, b) else by_pointer)(a, b, a_scales, b_scales)

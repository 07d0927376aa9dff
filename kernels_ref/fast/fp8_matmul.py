"""A large product goes to the Gluon kernel, on the cards that can run it."""

import torch

from kernels_ref._fp8 import require_scales, sizes_of
from kernels_ref.fast.hopper.fp8_matmul import multiply_in_turns, suits_turns
from kernels_ref.fp8_matmul import fp8_matmul as by_pointer


def fp8_matmul(
    a: torch.Tensor, b: torch.Tensor, a_scales: torch.Tensor, b_scales: torch.Tensor
) -> torch.Tensor:
    m, n, _ = sizes_of(a, b)
    require_scales("a_scales", a_scales, (m,), a.device)
    require_scales("b_scales", b_scales, (n,), a.device)
    return (multiply_in_turns if suits_turns(a, b) else by_pointer)(a, b, a_scales, b_scales)

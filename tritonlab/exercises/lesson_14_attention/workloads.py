"""Attention as a job to time: causal, and every sequence whole, which PyTorch's fused back ends take."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from tritonlab.exercises.common.workloads import BACK_ENDS
from tritonlab.exercises.workload import Action, Function, Workload
from tritonlab.runtime import machine


def whole_heads(random: Function, *shape: int) -> tuple[Any, ...]:
    q, k, v = (random(*shape) for _ in range(3))
    # Not on `q`'s device: for a forecast `q` has no storage, and the kernel's loops need these values.
    return q, k, v, torch.full(shape[:1], shape[2], dtype=torch.int32, device=machine.device()), True


def _attend(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, lengths: torch.Tensor, causal: bool) -> Any:
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=causal)


def _attend_by(back_end: SDPBackend, *args: Any) -> Any:
    with sdpa_kernel(back_end):
        return _attend(*args)


def heads_workload(
    arguments: Function, bind_backward: Callable[..., Action] | None = None, **figures: Any
) -> Workload:
    bind: Callable[..., Action] = bind_backward or partial
    return Workload(
        arguments,
        _attend,
        headline=((4, 32, 4096, 128),),
        sweep=((1, 1, 16, 16), (2, 4, 256, 32), (3, 5, 1001, 64), (8, 16, 1024, 64), (1, 8, 8192, 128)),
        smaller=(2, 16, 2048, 64),
        # One for each visible pair of positions, and each element of a head.
        steps=lambda shape: math.prod(shape) * (shape[2] + 1) // 2,
        peers={name: partial(bind, partial(_attend_by, one)) for name, one in BACK_ENDS.items()},
        bind_backward=bind_backward,
        **figures,
    )

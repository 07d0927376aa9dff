"""Attention as it is defined, and the error that a kernel may have. All of it works on any device."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import torch

from tritonlab.exercises.model import Tolerance
from tritonlab.exercises.tolerances import EPS32, dot_error, summation_error

Tensors = tuple[torch.Tensor, ...]


@dataclass
class Head:
    """One head of one sequence, in float64. Only a backward pass has the last three."""

    q: torch.Tensor
    k: torch.Tensor
    v: torch.Tensor
    length: torch.Tensor
    causal: bool
    out: Any = None
    lse: Any = None
    dout: Any = None

    @property
    def scale(self) -> float:
        return 1 / math.sqrt(self.q.shape[1])

    @property
    def visible(self) -> torch.Tensor:
        keys = torch.arange(len(self.k), device=self.k.device)
        return (keys < self.length) & ((keys <= keys[:, None]) | (not self.causal))

    @cached_property
    def scores(self) -> torch.Tensor:
        return (self.q @ self.k.T * self.scale).masked_fill(~self.visible, -math.inf)

    @cached_property
    def p(self) -> torch.Tensor:
        return self.scores.softmax(1)


def by_head(
    function: Callable[[Head], Tensors],
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, lengths: torch.Tensor, causal: bool, *rest: torch.Tensor,
) -> Tensors:  # fmt: skip
    """Calls `function` on one head at a time, so that only one head's scores are ever in memory."""
    results = [
        function(Head(q[b, h], k[b, h], v[b, h], lengths[b], causal, *(x[b, h] for x in rest)))
        for b in range(q.shape[0])
        for h in range(q.shape[1])
    ]
    return tuple(torch.stack(parts).unflatten(0, q.shape[:2]) for parts in zip(*results, strict=True))


def forward(head: Head) -> Tensors:
    return head.p @ head.v, head.scores.logsumexp(1)


def weight_error(head: Head) -> torch.Tensor:
    """For each query, the relative error of its float32 weights, which is the absolute error of its scores."""
    n, d = head.q.shape
    sizes = (head.q.abs() @ head.k.abs().T * head.visible).amax(1, keepdim=True) * head.scale
    return (dot_error(d) + 8 * EPS32) * sizes + 2 * summation_error(n) + EPS32 * (8 + 4 * math.log(n))


def product_error(head: Head, weights: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    """The error in `weights @ x`, if the weights are rounded to the inputs' 16 bits on the way in.

    The roundings are independent, so they add like a random walk. Up to 64 terms this is also the worst case.
    """
    # The inputs arrive widened, but their values still show which format they had.
    coarse = all(torch.equal(y.bfloat16().double(), y) for y in (head.q, head.k, head.v))
    limits = torch.finfo(torch.bfloat16 if coarse else torch.float16)
    # Subnormal numbers keep a fixed gap. The scale may be applied before the rounding, or after.
    sizes = weights.abs().clamp(min=limits.tiny / head.scale)
    return 4 * limits.eps * (sizes**2 @ x**2).sqrt() + dot_error(len(x)) * (sizes @ x.abs())


def head_tolerances(*errors: Callable[[Head], torch.Tensor]) -> tuple[Tolerance, ...]:
    def tolerance(error: Callable[[Head], torch.Tensor], expected: torch.Tensor, *args: Any) -> torch.Tensor:
        return by_head(lambda head: (error(head),), *args)[0].view(expected.shape)

    return tuple(partial(tolerance, error) for error in errors)

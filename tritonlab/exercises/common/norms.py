"""A residual RMSNorm, for the forward and the backward pass."""

from typing import Any

import numpy as np
import torch

from tritonlab.exercises.inputs import Tensor, Values, wide_ranging
from tritonlab.exercises.model import Case, Tier
from tritonlab.exercises.tolerances import EPS32, summation_error
from tritonlab.exercises.workload import Function


def rows_of_size(*sizes: float) -> Values:
    """Each row has about the next of these numbers as its RMS."""
    return lambda rng, shape: np.resize(sizes, shape[0])[:, None] * rng.normal(0, 1, shape)


def norm_case(
    group: str,
    m: int,
    n: int,
    dtype: torch.dtype,
    x: Values | None = None,
    residual: Values | None = None,
    *,
    weight: Values | None = None,
    eps: float = 1e-6,
    tier: Tier = "always",
) -> Case:
    """Unless it is given, the residual is drawn as `x` is."""
    x = x or rows_of_size(2, 9, 5)
    matrices = (Tensor((m, n), dtype, values) for values in (x, residual or x))
    return Case(group, *matrices, Tensor((n,), dtype, weight or wide_ranging(3)), eps, tier=tier)


def rms_scale(s: torch.Tensor, eps: float) -> torch.Tensor:
    return (s.square().mean(1, keepdim=True) + eps).rsqrt()


def norm_tolerance(expected: torch.Tensor, x: torch.Tensor, *others: object) -> torch.Tensor:
    # The root halves the error of the total. The rest is for the add, the divisions, the root and the products.
    return expected.abs() * (summation_error(x.shape[1]) / 2 + 5 * EPS32)


def timed_norm(random: Function, m: int, n: int) -> tuple[Any, ...]:
    return random(m, n), random(m, n), random(n), 1e-6


def eager_norm(x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, eps: float) -> torch.Tensor:
    return torch.nn.functional.rms_norm(x + residual, weight.shape, weight, eps)

"""The inputs of a residual RMSNorm."""

import numpy as np
import torch

from tritonlab.exercises.inputs import Tensor, Values, wide_ranging
from tritonlab.exercises.model import Case, Tier


def rows_of_size(*sizes: float) -> Values:
    """Each row has about the next of these numbers as its RMS."""
    return lambda rng, shape: np.resize(sizes, shape[0])[:, None] * rng.normal(0, 1, shape)


def layer(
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

"""Softmax along rows: logits that strain it, the error that it may have, mistakes and a workload."""

import math
from functools import partial
from typing import Any

import numpy as np
import torch

from tritonlab.exercises.common.cases import rows_case
from tritonlab.exercises.common.workloads import row_workload
from tritonlab.exercises.inputs import Values, normal
from tritonlab.exercises.model import Case, Mistake
from tritonlab.exercises.tolerances import EPS32, summation_error
from tritonlab.exercises.workload import Action


def logits_case(
    group: str,
    m: int,
    n: int,
    dtype: torch.dtype = torch.float32,
    values: Values | None = None,
    **options: Any,
) -> Case:
    return rows_case(group, m, n, dtype, values or normal(0, 2), **options)


def around(*centres: float) -> Values:
    """Each row lies around the next of these numbers."""
    return lambda rng, shape: np.resize(centres, shape[0])[:, None] + rng.normal(0, 2, shape)


def climbing(rise: float) -> Values:
    """Rows that rise by this much from end to end, so that a loop keeps meeting a new maximum."""
    return lambda rng, shape: np.linspace(-rise / 2, rise / 2, shape[1]) + rng.normal(0, 1, shape)


def at_the_limits(dtype: torch.dtype, reach: float) -> Values:
    """Rows of six kinds in turn. The one with both signs goes to `reach` times the dtype's largest number."""
    limit = torch.finfo(dtype).max

    def values(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        m, n = shape
        kinds = [
            rng.normal(0, 2, n),
            np.full(n, -limit),
            rng.permutation(np.resize([limit, limit / 2], n)),
            rng.uniform(-limit, -limit / 2, n),
            rng.permutation(np.resize([limit, -limit, 0], n)) * reach,
            rng.normal(0, 1e-30, n),
        ]
        return np.resize(kinds, (m, n))

    return values


def shifted(x: torch.Tensor) -> torch.Tensor:
    return x - x.amax(1, keepdim=True)


def row_softmax(x: torch.Tensor, *rest: object) -> torch.Tensor:
    return torch.softmax(x, 1)


def unshifted_softmax(exponents: torch.Tensor, axis: int = 1) -> torch.Tensor:
    """In float32, so that it overflows where a kernel would."""
    weights = exponents.float().exp()
    return (weights / weights.sum(axis, keepdim=True)).double()


NOT_NORMALISED = Mistake(
    "Those are the exponentials, not yet normalised. Divide them by their sum.",
    lambda x, *rest: shifted(x).exp(),
)
NORMALISED_BY_BLOCK = Mistake(
    "Each block was normalised by itself. The maximum and the sum must cover the whole row.",
    lambda x, block: torch.cat([row_softmax(part) for part in x.split(block, 1)], 1),
)


def denominator_error(x: torch.Tensor) -> float:
    """The relative error allowed in a row's sum of exponentials, and so the absolute error in its logarithm.

    A loop that rescales its running sum rounds twice a step. The exponentials' own errors grow with their
    distance from the maximum, whose mean, weighted as they are in the sum, is at most log N.
    """
    n = x.shape[1]
    return 2 * summation_error(n) + EPS32 * (4 + 4 * math.log(n))


def softmax_tolerance(expected: torch.Tensor, x: torch.Tensor, *rest: object) -> torch.Tensor:
    # A GPU takes exp(z) as an approximate 2 ** (z * log2(e)). Rounding z, and then that product, moves the
    # result by up to about |z| * EPS32. The power and the division are good to about 2 * EPS32 each.
    return expected.abs() * (denominator_error(x) + EPS32 * (6 + 3 * shifted(x).abs()))


def log_tolerance(expected: torch.Tensor, x: torch.Tensor, *rest: object) -> torch.Tensor:
    """For the logarithm of a probability."""
    return denominator_error(x) + 2 * EPS32 * expected.abs()


def _softmax_in_liger(x: torch.Tensor) -> Action:
    from liger_kernel.ops.softmax import LigerSoftmaxFunction

    return partial(LigerSoftmaxFunction.apply, x)


softmax_workload = partial(
    row_workload,
    lambda random, m, n: (random(m, n),),
    row_softmax,
    flops_each=5,
    peers={"liger": _softmax_in_liger},
    in_jax=lambda jax, x: jax.nn.softmax(x.astype("float32"), axis=1).astype(x.dtype),
)

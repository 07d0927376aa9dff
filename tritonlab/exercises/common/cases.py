"""Cases of the commonest forms."""

import torch

from tritonlab.exercises.inputs import Tensor, Values, legible
from tritonlab.exercises.model import Case, Tier


def vector_case(
    group: str, n: int, dtype: torch.dtype = torch.float32, values: Values | None = None, *,
    count: int = 1, tier: Tier = "always",
) -> Case:  # fmt: skip
    """`count` vectors of one length."""
    return Case(group, *[Tensor((n,), dtype, values or legible(n))] * count, tier=tier)


def rows_case(
    group: str, m: int, n: int, dtype: torch.dtype = torch.float32, values: Values | None = None, *rest: object,
    row_stride: int | None = None, offset: int = 0, tier: Tier = "always",
) -> Case:  # fmt: skip
    """A matrix whose rows are each contiguous, and then the arguments in `rest`."""
    strides = None if row_stride is None else (row_stride, 1)
    return Case(group, Tensor((m, n), dtype, values or legible(m * n), strides, offset), *rest, tier=tier)


def extended(case: Case, *more: object) -> Case:
    return Case(case.group, *case.args, *more, tier=case.tier)

from collections.abc import Sequence

import torch

from tritonlab.exercises.common.norms import norm_tolerance
from tritonlab.exercises.inputs import FLOATS
from tritonlab.exercises.limits import MATRICES
from tritonlab.exercises.model import Bounds, Case, Exercise, Mistake

from .cases import largest_norms, norm_cases
from .mistakes import IN_THE_SCALE


def without_residual(cases: Sequence[Case]) -> tuple[Case, ...]:
    """The same cases, for a function of `x` and `eps` alone."""
    return tuple(Case(case.group, case.args[0], case.args[-1], tier=case.tier) for case in cases)


inverse_rms = Exercise(
    id="inverse_rms",
    parameters=("x", "eps"),
    title="One number a row",
    spec=lambda x, eps: (x.square().mean(1) + eps).rsqrt(),
    result_dtype=torch.float32,
    tolerance=norm_tolerance,
    cases=without_residual(norm_cases(FLOATS)),
    bounds=Bounds(MATRICES, *without_residual(largest_norms(torch.float32))),
    hints=(
        "This is `row_sum` with a step before the sum and three after it: square; divide, add `eps`, `tl.rsqrt`.",
        "Load with `other=0.0` and convert with `.to(tl.float32)` at once, before you square.",
        "`mean_square = tl.sum(x * x, axis=0) / n`. Store `tl.rsqrt(mean_square + eps)` at `out_ptr + row`.",
    ),
    mistakes=(
        *(Mistake(text, recipe.inverse_rms) for text, recipe in IN_THE_SCALE),
        Mistake(
            "That squares the row's sum. Square each value first, and then add.",
            lambda x, eps: (x.sum(1).square() / x.shape[1] + eps).rsqrt(),
        ),
        Mistake(
            "Every row gets row 0's result: the load's offsets lack `row * n`.",
            lambda x, eps: (x[0].square().mean() + eps).rsqrt().expand(len(x)),
        ),
    ),
)

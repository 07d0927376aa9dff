import math

import torch

from tritonlab.exercises.common.logits import denominator_error, shifted
from tritonlab.exercises.model import Exercise, Mistake
from tritonlab.exercises.tolerances import EPS32

from .cases import ROW_BOUNDS, softmax_cases
from .mistakes import NO_SHIFT, padding_mistakes, row_logsumexp

logsumexp = Exercise(
    id="logsumexp",
    parameters=("x",),
    title="The logarithm of the denominator",
    spec=row_logsumexp,
    result_dtype=torch.float32,
    tolerance=lambda expected, x: denominator_error(x) + EPS32 * expected.abs(),
    cases=softmax_cases(reach=1),
    bounds=ROW_BOUNDS,
    hints=(
        "Load the row as in `softmax`, and store one number for it as in `row_sum`.",
        "Shifting by `c` divides the sum by `exp(c)`. What does that do to its logarithm?",
        "It lowers it by `c`, so add the shift back: `top + tl.log(tl.sum(tl.exp(x - top), axis=0))`, "
        "where `top` is the row's maximum.",
    ),
    mistakes=(
        Mistake(NO_SHIFT, lambda x: x.float().exp().sum(1).log().double()),
        *padding_mistakes(row_logsumexp),
        Mistake(
            "The result is too low by the row's maximum. Here the shift does not cancel: add it back.",
            lambda x: row_logsumexp(shifted(x)),
        ),
        Mistake(
            "The maximum was subtracted twice. After the logarithm it must be added.",
            lambda x: row_logsumexp(shifted(x)) - x.amax(1),
        ),
        Mistake(
            "The logarithm is missing: that is the maximum plus the sum itself.",
            lambda x: x.amax(1) + shifted(x).exp().sum(1),
        ),
        Mistake(
            "That is a logarithm to base 2. `tl.log` is the natural one.",
            lambda x: x.amax(1) + row_logsumexp(shifted(x)) / math.log(2),
        ),
    ),
)

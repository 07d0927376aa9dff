"""The mistakes with padding and with the shift, which softmax and both its logarithms can have."""

from collections.abc import Callable
from functools import partial

import torch

from tritonlab.exercises.common.arithmetic import padded
from tritonlab.exercises.inputs import FINITE_FLOORS
from tritonlab.exercises.model import Mistake

RowFunction = Callable[[torch.Tensor], torch.Tensor]

NO_SHIFT = (
    "That is what `exp(x)` gives with no shift: in float32 it is inf above 88.7, and 0 below about −104. "
    "Subtract the row's maximum first."
)


def row_logsumexp(x: torch.Tensor) -> torch.Tensor:
    return torch.logsumexp(x, 1)


def _with_padding(function: RowFunction, padding: float, x: torch.Tensor, block: int) -> torch.Tensor:
    result = function(padded(x, block, padding))
    return result[:, : x.shape[1]] if result.dim() == 2 else result


def padding_mistakes(function: RowFunction) -> tuple[Mistake, ...]:
    zero = (
        "That is what padding with 0 gives: each masked lane adds `exp(0 - max)` to the sum. "
        'Load with `other=-float("inf")`, whose exponential is 0.'
    )
    finite = (
        "That is what a large but finite padding gives. A row can be as negative as the padding, and then "
        'the padding takes a share of the sum, or all of it. Only `-float("inf")` is below every row.'
    )
    popular = (-1e2, -1e3, *FINITE_FLOORS, -3.4e38, torch.finfo(torch.float32).min)
    return (
        Mistake(zero, partial(_with_padding, function, 0.0)),
        *(Mistake(finite, partial(_with_padding, function, padding)) for padding in popular),
    )

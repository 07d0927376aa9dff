"""What this lesson's exercises share."""

from collections.abc import Callable
from functools import partial

import torch

from tritonlab.exercises.common.logits import around, at_the_limits, climbing, rows
from tritonlab.exercises.inputs import FINITE_FLOORS, FLOATS, exactly
from tritonlab.exercises.limits import LONG, MATRICES, WIDE
from tritonlab.exercises.model import Bounds, Case, Mistake

RowFunction = Callable[[torch.Tensor], torch.Tensor]


def row_cases(reach: float) -> tuple[Case, ...]:
    return (
        rows("ragged and exact widths", 2, 3, values=exactly([[1, 2, 3], [2, -1, 0]])),
        *(rows("ragged and exact widths", 2, n) for n in (64, 301)),
        rows("narrowest and widest rows", 7, 1),
        rows("narrowest and widest rows", 3, 3),
        rows("narrowest and widest rows", 1, 8192, values=climbing(6)),
        rows("many rows", 133, 3),
        rows("many rows", 4099, 781, tier="gpu"),
        rows("strided rows", 3, 11, row_stride=14, offset=5),
        rows("strided rows", 4, 11, row_stride=3),
        rows("strided rows", 5, 11, row_stride=0, offset=2),
        *(rows("every dtype", 2, 301, dtype) for dtype in FLOATS[1:]),
        rows("large and negative values", 1, 8, values=exactly([0, -1, -2, -5, -20, -50, -200, -1000])),
        rows("large and negative values", 4, 3, values=around(1000, -1000, 0, -20)),
        rows("large and negative values", 1, 1101, values=climbing(2000)),
        rows("the limits of each dtype", 6, 11, values=at_the_limits(torch.float32, reach)),
        *(
            rows("the limits of each dtype", 6, 13, dtype, at_the_limits(dtype, reach))
            for dtype in FLOATS[1:]
        ),
    )


def _padded(function: RowFunction, padding: float, x: torch.Tensor, block: int) -> torch.Tensor:
    n = x.shape[1]
    result = function(torch.nn.functional.pad(x, (0, -n % block), value=padding))
    return result[:, :n] if result.dim() == 2 else result


def padding_mistakes(function: RowFunction) -> tuple[Mistake, ...]:
    zero = (
        "That is what padding with 0 gives: each masked lane adds `exp(0 - max)` to the sum. "
        'Load with `other=-float("inf")`, whose exponential is 0.'
    )
    finite = (
        "That is what a large but finite padding gives. A row can be as negative as the padding, and then "
        'the padding takes a share of the sum, or all of it. Only `-float("inf")` is below every row.'
    )
    popular = (-1e2, -1e3, *FINITE_FLOORS, -3.4e38)
    return (
        Mistake(zero, partial(_padded, function, 0.0)),
        *(
            Mistake(finite, partial(_padded, function, padding))
            for padding in (*popular, torch.finfo(torch.float32).min)
        ),
    )


def shifted_softmax(x: torch.Tensor) -> torch.Tensor:
    return torch.softmax(x, 1)


NO_SHIFT = (
    "That is what `exp(x)` gives with no shift: in float32 it is inf above 88.7, and 0 below about −104. "
    "Subtract the row's maximum first."
)

ROW_BOUNDS = Bounds(MATRICES, *(rows("many rows", LONG, n) for n in (3, WIDE)))


def shifted_logsumexp(x: torch.Tensor) -> torch.Tensor:
    return torch.logsumexp(x, 1)

"""What this lesson's exercises share."""

from collections.abc import Sequence

import torch

from tritonlab.exercises.common.norms import layer, rows_of_size
from tritonlab.exercises.inputs import exactly, normal, uniform
from tritonlab.exercises.limits import LONG, WIDE
from tritonlab.exercises.model import Case
from tritonlab.exercises.tolerances import EPS32, summation_error

WIDTHS = "ragged and exact widths"
SIZES = "one column, wide rows and many rows"
EPS = "eps, and rows near zero"
ROUNDING = "rounding in 16 bits"
RANGE = "large and small values"


def layer_cases(dtypes: Sequence[torch.dtype]) -> tuple[Case, ...]:
    """Indexing is tested in the first dtype. Most rows have 3 columns, so that they share one compile."""
    main = dtypes[0]
    halves = [dtype for dtype in dtypes if dtype != torch.float32]
    weight, zeros = exactly([1, 2, 0.5]), normal(0, 0)
    return (
        layer(WIDTHS, 1, 3, main, exactly([2, -1, 4]), exactly([-1, -4, 3]), weight=weight),
        *(layer(WIDTHS, 2, n, main) for n in (3, 64, 301)),
        layer(SIZES, 7, 1, main),
        layer(SIZES, 67, 3, main),
        layer(SIZES, 1, 8192, main),
        layer(SIZES, 4099, 781, main, tier="gpu"),
        layer(EPS, 1, 3, main, exactly([0.001, -0.005, 0.007]), zeros, weight=weight, eps=1e-4),
        *(layer(EPS, 2, 3, dtype, rows_of_size(0, 1e-6), zeros, eps=1e-12) for dtype in dtypes),
        layer(EPS, 3, 3, main, rows_of_size(1, 0, 0.1), eps=1.0),
        *(layer(ROUNDING, 12, 3, dtype) for dtype in halves),
        *(layer(ROUNDING, 2, 301, dtype, normal(0, 1), normal(3, 4)) for dtype in halves),
        layer(RANGE, 1, 3, torch.float16, exactly([300, 2, -1]), zeros, weight=weight),
        layer(RANGE, 2, 3, torch.float16, uniform(170, 250), zeros),
        *(
            layer(RANGE, 3, 3, dtype, rows_of_size(1e17, 1e-15, 1e4), eps=1e-12)
            for dtype in dtypes
            if dtype != torch.float16
        ),
        layer(RANGE, 4, 3, torch.float16, rows_of_size(1e-4, 4000), eps=1e-12),
    )


def tolerance(expected: torch.Tensor, x: torch.Tensor, *others: object) -> torch.Tensor:
    # The root halves the error of the total. The rest is for the add, the divisions, the root and the products.
    return expected.abs() * (summation_error(x.shape[1]) / 2 + 5 * EPS32)


def largest_layers(dtype: torch.dtype) -> list[Case]:
    return [layer(SIZES, LONG, n, dtype) for n in (3, WIDE)]

import math

import torch

from tritonlab.exercises.common.logits import shifted, softmax_tolerance, softmax_workload
from tritonlab.exercises.common.timed import FEW_AND_MANY_ROWS
from tritonlab.exercises.model import Exercise, Mistake

from .shared import NO_SHIFT, ROW_BOUNDS, padding_mistakes, row_cases, shifted_softmax


def _softmax_shifted_by(x: torch.Tensor, shift: torch.Tensor | float) -> torch.Tensor:
    """In float32, so that it overflows where a kernel would."""
    weights = (x - shift).float().exp()
    return (weights / weights.sum(1, keepdim=True)).double()


softmax = Exercise(
    id="softmax",
    parameters=("x",),
    title="Softmax in one kernel",
    spec=shifted_softmax,
    tolerance=softmax_tolerance,
    cases=row_cases(reach=1),
    bounds=ROW_BOUNDS,
    hints=(
        "Start as in `row_sum`: one program a row, `columns = tl.arange(0, BLOCK_SIZE)`, a mask and one load. "
        "Then translate your `stable_softmax`, with `tl.max`, `tl.exp` and `tl.sum`.",
        'Load with `other=-float("inf")` and convert with `.to(tl.float32)`. The store needs the mask too, '
        "and converts back by itself.",
        "Row `row` of `x` starts at `row * row_stride`. The result is contiguous, so its row starts at `row * n`.",
        "Wrapper: `torch.empty((m, n), dtype=x.dtype, device=x.device)`, a grid of `(m,)`, `x.stride(0)`, "
        "and `BLOCK_SIZE=triton.next_power_of_2(n)`.",
    ),
    mistakes=(
        Mistake(NO_SHIFT, lambda x: _softmax_shifted_by(x, 0.0)),
        *padding_mistakes(shifted_softmax),
        Mistake(
            "Those are the exponentials, not yet normalised. Divide them by their sum.",
            lambda x: shifted(x).exp(),
        ),
        Mistake(
            "The numerators are shifted and the denominator is not, so the shift does not cancel.",
            lambda x: shifted(x).exp() / x.float().exp().sum(1, keepdim=True),
        ),
        Mistake(
            "Several rows share one maximum, so a row far below it underflows to 0 / 0. Each needs its own.",
            lambda x: _softmax_shifted_by(x, x.max()),
        ),
        Mistake(
            "Those are powers of 2, not of e. `tl.exp2` needs its argument multiplied by log2(e).",
            lambda x: shifted_softmax(shifted(x) * math.log(2)),
        ),
        Mistake(
            "Each block was normalised by itself. The maximum and the sum must cover the whole row.",
            lambda x, block: torch.cat([shifted_softmax(part) for part in x.split(block, 1)], 1),
        ),
        Mistake(
            "Every row is the softmax of row 0: the load's offsets lack `row * row_stride`.",
            lambda x: shifted_softmax(x[:1]).expand(x.shape),
        ),
    ),
    workload=softmax_workload(small_and_large=FEW_AND_MANY_ROWS),
)

import math

from tritonlab.exercises.common.logits import (
    NORMALISED_BY_BLOCK,
    NOT_NORMALISED,
    row_softmax,
    shifted,
    softmax_tolerance,
    softmax_workload,
    unshifted_softmax,
)
from tritonlab.exercises.common.workloads import FEW_AND_MANY_ROWS
from tritonlab.exercises.model import Exercise, Mistake

from .cases import ROW_BOUNDS, softmax_cases
from .mistakes import NO_SHIFT, padding_mistakes

softmax = Exercise(
    id="softmax",
    parameters=("x",),
    title="Softmax in one kernel",
    spec=row_softmax,
    tolerance=softmax_tolerance,
    cases=softmax_cases(reach=1),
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
        Mistake(NO_SHIFT, unshifted_softmax),
        *padding_mistakes(row_softmax),
        NOT_NORMALISED,
        Mistake(
            "The numerators are shifted and the denominator is not, so the shift does not cancel.",
            lambda x: shifted(x).exp() / x.float().exp().sum(1, keepdim=True),
        ),
        Mistake(
            "Several rows share one maximum, so a row far below it underflows to 0 / 0. Each needs its own.",
            lambda x: unshifted_softmax(x - x.max()),
        ),
        Mistake(
            "Those are powers of 2, not of e. `tl.exp2` needs its argument multiplied by log2(e).",
            lambda x: row_softmax(shifted(x) * math.log(2)),
        ),
        NORMALISED_BY_BLOCK,
        Mistake(
            "Every row is the softmax of row 0: the load's offsets lack `row * row_stride`.",
            lambda x: row_softmax(x[:1]).expand(x.shape),
        ),
    ),
    workload=softmax_workload(small_and_large=FEW_AND_MANY_ROWS),
)

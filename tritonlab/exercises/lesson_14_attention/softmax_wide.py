import torch

from tritonlab.exercises.common.logits import (
    NORMALISED_BY_BLOCK,
    at_the_limits,
    logits_case,
    row_softmax,
    softmax_workload,
)
from tritonlab.exercises.model import Bounds, Exercise, Mistake

from .footprint import require_two_passes
from .row_mistakes import WRONG_WALKS
from .wide_rows import PAST_32_BITS, VAST_CASES, WIDE_CASES, WIDE_SWEEP, wide_tolerance

softmax_wide = Exercise(
    id="softmax_wide",
    parameters=("x",),
    title="Softmax of a row that does not fit",
    spec=row_softmax,
    tolerance=wide_tolerance,
    requirement=require_two_passes,
    cases=(
        *WIDE_CASES,
        logits_case("large and negative values", 6, 11, values=at_the_limits(torch.float32, 1)),
    ),
    bounds=Bounds(PAST_32_BITS, *VAST_CASES),
    hints=(
        "Write two loops, each `for start in range(0, n, BLOCK_SIZE)`, with "
        "`columns = start + tl.arange(0, BLOCK_SIZE)` and the load of lesson 04 inside.",
        "The first loop is your `online_normaliser`, with `tl.maximum(top, tl.max(x, axis=0))` for the new "
        "maximum and `tl.sum` for the block's terms. The second stores `tl.exp(x - top) / total`.",
        'Choose the shift with `tl.where(new_top == -float("inf"), 0.0, new_top)`. The second loop needs no '
        "such guard, because by then `top` is finite.",
    ),
    mistakes=(
        *(Mistake(text, walk.softmax) for text, walk in WRONG_WALKS),
        NORMALISED_BY_BLOCK,
    ),
    workload=softmax_workload(
        headline=((1024, 131072),), sweep=WIDE_SWEEP, smaller=(256, 131072), target=1.4, floor_target=0.9
    ),
)

import math
from collections.abc import Callable

import torch

from tritonlab.exercises.inputs import wide_ranging
from tritonlab.exercises.model import Exercise, Mistake
from tritonlab.exercises.tolerances import sum_tolerance
from tritonlab.runtime.recording import WARP_SIZE

from .cases import BLOCK_BOUNDS, ONE_TO_TWO, block_cases, cuda_rows
from .cooperation import block_shares_each_row
from .mistakes import NEVER_SET, ONE_TURN


def _columns_where(
    x: torch.Tensor, threads: int, keep: Callable[[torch.Tensor], torch.Tensor]
) -> torch.Tensor:
    """The columns of the threads that `keep` picks, when neighbouring threads take neighbouring columns."""
    return x[:, keep(torch.arange(x.shape[1]) % threads)]


block_row_sum = Exercise(
    id="block_row_sum",
    parameters=("x", "threads"),
    title="A block adds up a row",
    language="cuda",
    spec=lambda x, threads: x.sum(1),
    tolerance=sum_tolerance,
    requirement=block_shares_each_row,
    cases=(*block_cases(ONE_TO_TWO), cuda_rows("wide rows", 2, 1100, wide_ranging(1e18), 128)),
    bounds=BLOCK_BOUNDS,
    hints=(
        "`warp_sum` is your loop from `warp_max`, with `+` for `fmaxf`. End it with `return value;`.",
        "Start from `float total = 0.0f;` and the loop in `scale_rows`. Then `total = warp_sum(total);`, and lane 0 "
        "of each warp writes `partials[warp]`.",
        "Declare `constexpr int kWarps = kThreads / 32;` and `__shared__ float partials[kWarps];`. The "
        "`__syncthreads();` comes after the write, outside every `if`.",
        "After the barrier, warp 0 calls `warp_sum(lane < kWarps ? partials[lane] : 0.0f)`, and its lane 0 stores.",
        "Wrapper: `torch.empty(m, dtype=torch.float32, device=x.device)`, then "
        "`block_row_sum_kernel[m, threads](x, x.stride(0), out, n, kThreads=threads)`.",
    ),
    mistakes=(
        Mistake(ONE_TURN, lambda x, threads: x[:, :threads].sum(1)),
        Mistake(NEVER_SET, lambda x, threads: x[:, 0] * math.nan),
        Mistake(
            "That is warp 0's partial alone. Shuffles stay within a warp, so the others' must come through shared "
            "memory.",
            lambda x, threads: _columns_where(x, threads, lambda t: t < WARP_SIZE).sum(1),
        ),
        Mistake(
            "Only four of the eight partials were added. Work out the number of warps from `kThreads`.",
            lambda x, threads: _columns_where(x, threads, lambda t: t < 4 * WARP_SIZE).sum(1),
        ),
        Mistake(
            "Only lane 0 of each warp was counted. `warp_sum` returns its result, and leaves its argument as it was.",
            lambda x, threads: x[:, ::WARP_SIZE].sum(1),
        ),
        Mistake(
            "Each thread kept only its last column. Add to the total with `+=`.",
            lambda x, threads: x[:, -threads:].sum(1),
        ),
        Mistake(
            "Every block added row 0: the index lacks `row * row_stride`.",
            lambda x, threads: x[0].sum().expand(len(x)),
        ),
    ),
)

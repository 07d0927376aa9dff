import math
from collections.abc import Callable
from functools import reduce

import torch

from tritonlab.exercises.common.arithmetic import padded
from tritonlab.exercises.common.logits import (
    NOT_NORMALISED,
    around,
    at_the_limits,
    climbing,
    row_softmax,
    softmax_tolerance,
    unshifted_softmax,
)
from tritonlab.exercises.inputs import normal
from tritonlab.exercises.model import Exercise, Mistake
from tritonlab.runtime.recording import WARP_SIZE

from .cases import BLOCK_BOUNDS, block_cases, cuda_rows
from .cooperation import block_shares_each_row
from .mistakes import NEVER_SET


def _by_warp(x: torch.Tensor, threads: int) -> torch.Tensor:
    warps, result = torch.arange(x.shape[1]) % threads // WARP_SIZE, torch.empty_like(x)
    for warp in range(threads // WARP_SIZE):
        result[:, warps == warp] = torch.softmax(x[:, warps == warp], 1)
    return result


def _reduced_down(values: torch.Tensor, combine: Callable[..., torch.Tensor], neutral: float) -> torch.Tensor:
    """What each thread holds after a block reduction by shuffles down. `values` is `[M, turns, warps, lanes]`."""

    def fold(lanes: torch.Tensor) -> torch.Tensor:
        for offset in (16, 8, 4, 2, 1):
            lanes = combine(lanes, torch.cat([lanes[..., offset:], lanes[..., -offset:]], -1))
        return lanes

    partials = fold(reduce(combine, values.unbind(1)))[..., 0]
    return fold(padded(partials, WARP_SIZE, neutral))[:, None, None]


def _softmax_without_broadcast(x: torch.Tensor, threads: int) -> torch.Tensor:
    m, n = x.shape
    dealt = padded(x.float(), threads, -math.inf).view(m, -1, threads // WARP_SIZE, WARP_SIZE)
    weights = (dealt - _reduced_down(dealt, torch.fmax, -math.inf)).exp().where(dealt > -math.inf, 0)
    return (weights / _reduced_down(weights, torch.add, 0)).view(m, -1)[:, :n].double()


cuda_softmax = Exercise(
    id="cuda_softmax",
    parameters=("x", "threads"),
    title="Softmax in CUDA C++",
    language="cuda",
    spec=row_softmax,
    tolerance=softmax_tolerance,
    requirement=block_shares_each_row,
    cases=(
        *block_cases(normal(0, 2)),
        cuda_rows("large and negative values", 3, 5, around(1000, -1000, 0), 128),
        cuda_rows("large and negative values", 1, 601, climbing(2000), 256),
        cuda_rows("large and negative values", 6, 67, at_the_limits(torch.float32, reach=1), 256),
    ),
    bounds=BLOCK_BOUNDS,
    hints=(
        "Loop over the row three times: for the maximum, for the sum of `expf(x - max)`, and to store. A block "
        "reduction follows each of the first two.",
        "Write `__device__ float block_sum(float value, float* partials)` from your row sum, with two changes: "
        "shuffle with `__shfl_xor_sync`, and let every warp do the second fold. Then every thread gets the result.",
        "`block_max` is the same with `fmaxf`, and with `-INFINITY` for 0 in both places: where a thread's own "
        "maximum starts, and in the lanes that have no partial to read.",
        "If both use one array, put a `__syncthreads()` between the two calls. The input's row starts at "
        "`row * row_stride`, and the output's at `row * n`.",
    ),
    mistakes=(
        Mistake(
            "That is what `expf(x)` gives with no shift: inf above 88.7, and 0 below about −104. Subtract the row's "
            "maximum first.",
            lambda x, threads: unshifted_softmax(x),
        ),
        Mistake(
            "The shift was 0, or some other finite padding, in a row that is all negative, so the exponentials "
            "underflowed. A maximum needs `-INFINITY` where it starts, and in the lanes that have no partial "
            "to read.",
            lambda x, threads: unshifted_softmax(x - x.amax(1, keepdim=True).clamp(min=0)),
        ),
        Mistake(
            "Each warp was normalised by itself. The maximum and the sum must cover the whole block.",
            _by_warp,
        ),
        Mistake(
            "After shuffling down only lane 0 has the result, and here every thread needs it. Use the butterfly, "
            "`__shfl_xor_sync`.",
            _softmax_without_broadcast,
        ),
        Mistake(
            f"{NEVER_SET} A thread with no column can also make one, from `-INFINITY` minus itself.",
            lambda x, threads: x * math.nan,
        ),
        NOT_NORMALISED,
        Mistake(
            "Every row is the softmax of row 0: the index lacks `row * row_stride`.",
            lambda x, threads: torch.softmax(x[:1], 1).expand(x.shape),
        ),
    ),
)

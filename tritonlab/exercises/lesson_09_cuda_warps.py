"""Lesson 09: reductions in CUDA C++, by a warp and by a block."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np
import torch
from torch.nn.functional import pad

from tritonlab.exercises._cooperation import block_shares_each_row, warp_shares_each_row
from tritonlab.exercises._questions_09 import QUESTIONS
from tritonlab.exercises.inputs import (
    FINITE_FLOORS,
    Tensor,
    Values,
    distinct_integers,
    normal,
    uniform,
    wide_ranging,
)
from tritonlab.exercises.lesson_04_softmax import around, at_the_limits, climbing, softmax_tolerance
from tritonlab.exercises.limits import LONG, MATRICES, WIDE
from tritonlab.exercises.model import Bounds, Case, Exercise, Lesson, Mistake, Tier
from tritonlab.exercises.tolerances import summation_error
from tritonlab.runtime.recording import WARP_SIZE

BLOCK_SIZES = (128, 256)
#: No two terms cancel, so one that is lost or counted twice shows.
POSITIVE = uniform(1, 2)


def _shuffled(values: list[float], offset: int, beyond: Callable[[int], float]) -> list[float]:
    lanes = range(len(values))
    return [values[lane + offset] if lane + offset in lanes else beyond(lane) for lane in lanes]


shuffle_down = Exercise(
    id="shuffle_down",
    parameters=("values", "offset"),
    title="A shuffle, in Python",
    contract=(
        "`values` holds a number for each of 1 to 32 lanes, and 0 <= offset < 32. Return a new list in which each "
        "lane has the value of the lane `offset` above it, or its own if there is no such lane."
    ),
    is_kernel=False,
    spec=lambda values, offset: _shuffled(values, offset, values.__getitem__),
    cases=(
        Case("small warps", [10, 20, 30, 40], 1),
        Case("small warps", [3, 1, 4, 15, 9, 2, 6, 5], 3),
        *(Case("a whole warp", [lane * lane for lane in range(WARP_SIZE)], offset) for offset in (1, 16, 31)),
        Case("nothing moves", [5, 6, 7, 8, 9], 0),
        Case("nothing moves", [5, 6, 7, 8, 9], 5),
        Case("nothing moves", [5, 6, 7, 8, 9], 8),
    ),
    hints=(
        "Build the result lane by lane. Lane `lane` asks lane `lane + offset`.",
        "That lane exists if `lane + offset < len(values)`. Otherwise the answer is `values[lane]`.",
    ),
    mistakes=(
        Mistake("The last lanes ask for a lane that does not exist. They keep their own value.", raises=IndexError),
        Mistake(
            "The last lanes wrapped round to the first. A shuffle down is not a rotation: they keep their own value.",
            lambda values, offset: _shuffled(values, offset, lambda lane: values[(lane + offset) % len(values)]),
        ),
        Mistake(
            "The last lanes got 0. A shuffle knows nothing of sums: they keep their own value.",
            lambda values, offset: _shuffled(values, offset, lambda lane: 0),
        ),
        Mistake(
            "That is a shuffle up. Values move down, so each lane reads from a higher one.",
            lambda values, offset: _shuffled(values, -offset, values.__getitem__),
        ),
    ),
)  # fmt: skip


def rows(
    group: str, m: int, n: int, values: Values, *threads: int,
    row_stride: int | None = None, offset: int = 0, tier: Tier = "always",
) -> Case:  # fmt: skip
    strides = None if row_stride is None else (row_stride, 1)
    return Case(group, Tensor((m, n), torch.float32, values, strides, offset), *threads, tier=tier)


def peaks(low: float, high: float) -> Values:
    """Rows between these bounds, whose maxima lie evenly from the last column to the first."""

    def values(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        m, n = shape
        drawn = rng.uniform(low, high, shape)
        drawn[np.arange(m), np.linspace(n - 1, 0, m).round().astype(int)] = high + rng.uniform(0.1, 0.9, m)
        return drawn

    return values


POSITIVE_PEAKS, NEGATIVE_PEAKS = peaks(1, 9), peaks(-90, -10)
LOWEST = uniform(-3.4e38, -3e38)

_MAX_MISTAKES = (
    Mistake(
        "That is what padding with 0 gives: it beats every negative value. A thread with no column must hold "
        "`-INFINITY`.",
        lambda x, *threads: x.amax(1).clamp(min=0),
    ),
    *(
        Mistake(
            "A finite padding has won. Only `-INFINITY` is below every row.",
            lambda x, *threads, floor=floor: x.amax(1).clamp(min=float(np.float32(floor))),
        )
        for floor in FINITE_FLOORS
    ),
)

warp_max = Exercise(
    id="warp_max",
    parameters=("x",),
    title="A warp finds a maximum",
    contract=(
        "`x` is a finite float32 `[M, N]` matrix with M >= 1, 1 <= N <= 32, column stride 1 and any row stride. "
        "Return each row's maximum as a float32 `[M]`. The lanes of a warp share each row."
    ),
    language="cuda",
    spec=lambda x: x.amax(1),
    exact=True,
    requirement=warp_shares_each_row,
    cases=(
        rows("a full warp", 2, 32, POSITIVE_PEAKS),
        rows("a full warp", 32, 32, POSITIVE_PEAKS),
        rows("a full warp", 4099, 32, normal(), tier="gpu"),
        rows("idle lanes", 2, 5, distinct_integers),
        rows("idle lanes", 11, 1, normal(20)),
        rows("idle lanes", 3, 21, POSITIVE_PEAKS),
        rows("negative rows", 3, 11, NEGATIVE_PEAKS),
        rows("negative rows", 3, 19, LOWEST),
        rows("strided rows", 3, 13, POSITIVE_PEAKS, row_stride=17, offset=3),
        rows("strided rows", 4, 13, normal(20), row_stride=0),
    ),
    bounds=Bounds(
        MATRICES,
        rows("idle lanes", LONG, 3, normal()),
        rows("strided rows", LONG, 32, normal(), row_stride=WIDE),
    ),
    hints=(
        "There are three steps: each lane takes one value, the warp folds them, and lane 0 stores.",
        "`float top = lane < n ? x[row * row_stride + lane] : -INFINITY;` loads only where there is a column.",
        "Loop with `for (int offset = 16; offset > 0; offset /= 2)`. On each turn, replace `top` with the `fmaxf` "
        "of itself and what `__shfl_down_sync(0xffffffff, top, offset)` brings.",
    ),
    mistakes=(
        *_MAX_MISTAKES,
        Mistake(
            "Lanes 16 to 31 were left out. The first offset is 16.", lambda x: x[:, : WARP_SIZE // 2].amax(1)
        ),
        Mistake("The odd lanes were left out. The last offset is 1.", lambda x: x[:, ::2].amax(1)),
        Mistake(
            "That is column 0. A shuffle only returns the other lane's value: combine it with your own, and keep "
            "the result.",
            lambda x: x[:, 0],
        ),
        Mistake("Every block read row 0: the index lacks `row * row_stride`.", lambda x: x[0].max().expand(len(x))),
    ),
)  # fmt: skip


def _block_cases(values: Values) -> tuple[Case, ...]:
    """Each group has both block sizes, and a row that one thread may not do alone."""
    small, large = BLOCK_SIZES
    return (
        rows("fewer columns than threads", 2, 5, values, large),
        rows("fewer columns than threads", 11, 1, values, small),
        rows("fewer columns than threads", 2, 100, values, small),
        rows("more columns than threads", 4, 301, values, small),
        rows("more columns than threads", 8, 256, values, large),
        rows("more columns than threads", 4099, 3001, values, large, tier="gpu"),
        rows("wide rows", 2, 1025, values, large),
        rows("wide rows", 1, 8192, values, small),
        rows("strided rows", 3, 70, values, small, row_stride=75, offset=3),
        rows("strided rows", 3, 71, values, large, row_stride=0, offset=1),
    )


def _columns_where(
    x: torch.Tensor, threads: int, keep: Callable[[torch.Tensor], torch.Tensor]
) -> torch.Tensor:
    """The columns of the threads that `keep` picks, when neighbouring threads take neighbouring columns."""
    return x[:, keep(torch.arange(x.shape[1]) % threads)]


_LAYOUT = (
    "`x` is a finite float32 `[M, N]` matrix with M >= 1, 1 <= N <= 8192, column stride 1 and any row stride. "
    "`threads` is 128 or 256: a block of that many shares each row, and all of them reach every barrier."
)
_NEVER_SET = (
    "NaN is what the emulator leaves in a variable that was never given a value. Does each running result start "
    "from one, and is the array of partials `__shared__`?"
)
_ONE_TURN = "Only the first `kThreads` columns were read. Each thread must loop on to the end of the row."

_BLOCK_BOUNDS = Bounds(
    MATRICES,
    rows("fewer columns than threads", LONG, 5, POSITIVE, 256),
    rows("wide rows", LONG, WIDE, POSITIVE, 256),
)

block_row_sum = Exercise(
    id="block_row_sum",
    parameters=("x", "threads"),
    title="A block adds up a row",
    contract=f"{_LAYOUT} Return each row's sum as a float32 `[M]`.",
    language="cuda",
    spec=lambda x, threads: x.sum(1),
    tolerance=lambda expected, x, threads: summation_error(x.shape[1]) * x.abs().sum(1),
    requirement=block_shares_each_row,
    cases=(*_block_cases(POSITIVE), rows("wide rows", 2, 1100, wide_ranging(1e18), 128)),
    bounds=_BLOCK_BOUNDS,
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
        Mistake(_ONE_TURN, lambda x, threads: x[:, :threads].sum(1)),
        Mistake(_NEVER_SET, lambda x, threads: x[:, 0] * math.nan),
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

tree_row_max = Exercise(
    id="tree_row_max",
    parameters=("x", "threads"),
    title="Find the bugs",
    contract=f"{_LAYOUT} Return each row's maximum as a float32 `[M]`.",
    language="cuda",
    spec=lambda x, threads: x.amax(1),
    exact=True,
    requirement=block_shares_each_row,
    cases=(*_block_cases(NEGATIVE_PEAKS), rows("fewer columns than threads", 2, 67, LOWEST, 256)),
    bounds=_BLOCK_BOUNDS,
    hints=(
        "There are three bugs. For each read of `scratch`, ask who wrote that slot and which barrier lies between. "
        "For each barrier, ask who gets there.",
        "On the loop's first turn, thread 0 reads what thread `kThreads / 2` wrote before the loop. And if the row "
        "has 5 columns, what did that thread write?",
        "Let every thread write its slot, follow that with a barrier, and move the loop's barrier out of the `if`.",
    ),
    mistakes=(*_MAX_MISTAKES, Mistake(_ONE_TURN, lambda x, threads: x[:, :threads].amax(1))),
)


def _normalised(weights: torch.Tensor) -> torch.Tensor:
    return (weights / weights.sum(1, keepdim=True)).double()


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
    return fold(pad(partials, (0, WARP_SIZE - partials.shape[1]), value=neutral))[:, None, None]


def _softmax_without_broadcast(x: torch.Tensor, threads: int) -> torch.Tensor:
    m, n = x.shape
    dealt = pad(x.float(), (0, -n % threads), value=-math.inf).view(m, -1, threads // WARP_SIZE, WARP_SIZE)
    weights = (dealt - _reduced_down(dealt, torch.fmax, -math.inf)).exp().where(dealt > -math.inf, 0)
    return (weights / _reduced_down(weights, torch.add, 0)).view(m, -1)[:, :n].double()


def _softmax_tolerance(expected: torch.Tensor, x: torch.Tensor, threads: int) -> torch.Tensor:
    return softmax_tolerance(expected, x)


cuda_softmax = Exercise(
    id="cuda_softmax",
    parameters=("x", "threads"),
    title="Softmax in CUDA C++",
    contract=(
        f"{_LAYOUT} Values may be however large or negative. Return each row's softmax as a contiguous float32 "
        "`[M, N]`."
    ),
    language="cuda",
    spec=lambda x, threads: torch.softmax(x, 1),
    tolerance=_softmax_tolerance,
    requirement=block_shares_each_row,
    cases=(
        *_block_cases(normal(0, 2)),
        rows("large and negative values", 3, 5, around(1000, -1000, 0), 128),
        rows("large and negative values", 1, 601, climbing(2000), 256),
        rows("large and negative values", 6, 67, at_the_limits(torch.float32, reach=1), 256),
    ),
    bounds=_BLOCK_BOUNDS,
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
            lambda x, threads: _normalised(x.float().exp()),
        ),
        Mistake(
            "The shift was 0, or some other finite padding, in a row that is all negative, so the exponentials "
            "underflowed. A maximum needs `-INFINITY` where it starts, and in the lanes that have no partial "
            "to read.",
            lambda x, threads: _normalised((x - x.amax(1, keepdim=True).clamp(min=0)).float().exp()),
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
            f"{_NEVER_SET} A thread with no column can also make one, from `-INFINITY` minus itself.",
            lambda x, threads: x * math.nan,
        ),
        Mistake(
            "Those are the exponentials, not yet normalised. Divide them by their sum.",
            lambda x, threads: (x - x.amax(1, keepdim=True)).exp(),
        ),
        Mistake(
            "Every row is the softmax of row 0: the index lacks `row * row_stride`.",
            lambda x, threads: torch.softmax(x[:1], 1).expand(x.shape),
        ),
    ),
)

LESSON = Lesson(
    id="09-cuda-warps",
    title="Warps and blocks in CUDA C++",
    summary="Write what `tl.sum` hides: threads, shuffles, shared memory and barriers.",
    exercises=(shuffle_down, warp_max, block_row_sum, tree_row_max, cuda_softmax),
    questions=QUESTIONS,
)

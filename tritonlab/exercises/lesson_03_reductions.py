"""Lesson 03: reductions, padding and rounding."""

import functools
import math
import operator
from collections.abc import Callable

import numpy as np
import torch

from tritonlab.exercises.inputs import (
    FINITE_FLOORS,
    FLOATS,
    Tensor,
    Values,
    distinct_integers,
    normal,
    uniform,
    wide_ranging,
)
from tritonlab.exercises.limits import LONG, MATRICES, WIDE
from tritonlab.exercises.model import Bounds, Case, Choice, Exercise, Lesson, Mistake, Question, Tier
from tritonlab.exercises.tolerances import summation_error

_COMBINE: dict[str, Callable[[float, float], float]] = {
    "sum": operator.add,
    "product": operator.mul,
    "max": max,
    "min": min,
}
_NEUTRAL = {"sum": 0.0, "product": 1.0, "max": -math.inf, "min": math.inf}


def _levels(values: list[float], op: str, padding: float | None = None, width: int = 0) -> list[list[float]]:
    width = width or 1 << (len(values) - 1).bit_length()
    levels = [values + [_NEUTRAL[op] if padding is None else padding] * (width - len(values))]
    while len(levels[-1]) > 1:
        levels.append(list(map(_COMBINE[op], levels[-1][::2], levels[-1][1::2])))
    return levels


def _levels_by_halves(values: list[float], op: str) -> list[list[float]]:
    levels = _levels(values, op)[:1]
    while half := len(levels[-1]) // 2:
        levels.append(list(map(_COMBINE[op], levels[-1][:half], levels[-1][half:])))
    return levels


fold_levels = Exercise(
    id="fold_levels",
    parameters=("values", "op"),
    title="Fold a block by hand",
    contract=(
        "Pad `values` to a power of two with the neutral value of `op`, which is `sum`, `product`, `max` or "
        "`min`. Combine neighbours until one value is left. Return every level, the padded one first."
    ),
    is_kernel=False,
    spec=lambda values, op: _levels(values, op),
    cases=(
        Case("sums", [2.0, -1.0, 4.0], "sum"),
        Case("sums", [3.0, 1.0, 4.0, 1.0, 5.0, 9.0, 2.0, 6.0, 5.5], "sum"),
        Case("products", [2.0, -1.0, 4.0], "product"),
        Case("products", [0.5, 3.0, -2.0, 5.0, 7.0, 2.0], "product"),
        Case("maxima", [-3.0, -1.0, -7.0], "max"),
        Case("maxima", [2.0, 8.0, -4.0, 1.0, 6.0], "max"),
        Case("minima", [3.0, 1.0, 7.0], "min"),
        Case("minima", [2.0, 8.0, -4.0, 1.0, 6.0], "min"),
        Case("nothing to pad", [5.0, -2.0, 7.0, 1.0], "sum"),
        Case("nothing to pad", [5.0, -2.0, 7.0, 1.0, 0.0, 9.0, 3.0, 4.0], "max"),
        Case("nothing to pad", [6.0], "min"),
    ),
    hints=(
        "For each operation, ask which `p` makes `combine(a, p) == a` for every `a`. Infinity is `math.inf`.",
        "To find the width, start at 1 and double it while it is less than `len(values)`.",
        "The next level is `[combine(level[i], level[i + 1]) for i in range(0, len(level), 2)]`. "
        "Keep making levels while the last has more than one value.",
    ),
    mistakes=(
        Mistake(
            "The padding is 0, which is neutral only for a sum.",
            lambda values, op: _levels(values, op, 0.0),
        ),
        Mistake(
            "The infinities are swapped. Padding must lose every comparison, so a max needs `-inf`.",
            lambda values, op: _levels(values, op, -_NEUTRAL[op] if op in ("max", "min") else None),
        ),
        Mistake(
            "A length that is already a power of two needs no padding, and yours was doubled.",
            lambda values, op: _levels(values, op, width=1 << len(values).bit_length()),
        ),
        Mistake(
            "The first level, the padded list itself, is missing.", lambda values, op: _levels(values, op)[1:]
        ),
        Mistake(
            "The last level, with its one value, is missing.", lambda values, op: _levels(values, op)[:-1]
        ),
        Mistake(
            "You paired the first half with the second. That is a sound tree too, but this one pairs neighbours.",
            _levels_by_halves,
        ),
    ),
)


def matrix(
    group: str,
    m: int,
    n: int,
    dtype: torch.dtype = torch.float32,
    values: Values | None = None,
    *,
    stride: int | None = None,
    offset: int = 0,
    tier: Tier = "always",
) -> Case:
    values = values or (distinct_integers if m * n < 100 else normal())
    strides = None if stride is None else (stride, 1)
    return Case(group, Tensor((m, n), dtype, values, strides, offset), tier=tier)


#: Terms that do not cancel, so that a lost term or a rounded total stands far outside the tolerance.
POSITIVE = uniform(0.5, 1.5)
_LAYOUT = "`x` is a float `[M, N]` with M >= 1, 1 <= N <= 8192, column stride 1 and any row stride. "


def _blocks(x: torch.Tensor, block: int) -> torch.Tensor:
    """Each row cut into blocks and padded with zeros: [M, blocks, block]."""
    return torch.nn.functional.pad(x, (0, -x.shape[1] % block)).reshape(len(x), -1, block)


def tree_sum(x: torch.Tensor, block: int) -> torch.Tensor:
    """The row sums, with each block folded as the interpreter folds it, in the dtype of `x`."""
    lanes = _blocks(x, block)
    while lanes.shape[-1] > 1:
        lanes = lanes[..., ::2] + lanes[..., 1::2]
    return lanes.double().sum((1, 2))


def _running_sum(x: torch.Tensor, block: int) -> torch.Tensor:
    """The row sums, with a running total for each lane kept in the dtype of `x`."""
    return functools.reduce(operator.add, _blocks(x, block).unbind(1)).double().sum(1)


def _narrowed(x: torch.Tensor) -> torch.Tensor:
    """A mistake is handed float64. The input's own dtype is the coarsest that holds its values."""
    return next((x.to(dtype) for dtype in FLOATS[::-1] if torch.equal(x.to(dtype).double(), x)), x)


row_sum = Exercise(
    id="row_sum",
    parameters=("x",),
    title="Sum each row",
    contract=_LAYOUT + "Return the sum of each row as a float32 `[M]`, accumulated in float32.",
    spec=lambda x: x.sum(1),
    result_dtype=torch.float32,
    tolerance=lambda expected, x: summation_error(x.shape[1]) * x.abs().sum(1),
    cases=(
        *(matrix("ragged rows", m, n) for m, n in [(2, 3), (5, 37)]),
        *(matrix("exact widths", m, n) for m, n in [(3, 1), (4, 64)]),
        matrix("row strides", 3, 3, stride=5, offset=2),
        matrix("row strides", 5, 37, stride=3),
        matrix("row strides", 5, 37, stride=0, offset=1),
        matrix("many rows", 261, 3),
        matrix("many rows", 1031, 3, tier="stretch"),
        matrix("many rows", 4099, 3001, torch.float16, POSITIVE, stride=3072, offset=5, tier="gpu"),
        matrix("wide rows", 2, 1025, values=POSITIVE),
        matrix("wide rows", 1, 8192, values=POSITIVE),
        *(matrix("float16 and bfloat16", 5, 37, dtype, POSITIVE) for dtype in FLOATS[1:]),
        matrix("extreme values", 5, 37, values=wide_ranging(1e18)),
        matrix("extreme values", 5, 37, torch.bfloat16, wide_ranging(1e18)),
        matrix("extreme values", 5, 37, torch.float16, uniform(-60_000, -40_000)),
    ),
    bounds=Bounds(MATRICES, *(matrix("many rows", LONG, n, values=POSITIVE) for n in (3, WIDE))),
    hints=(
        "Program `row` owns `out[row]`. Its row starts at `x_ptr + row * row_stride`, and its lanes are the columns.",
        "Load with `mask=columns < n` and `other=0.0`. Convert with `.to(tl.float32)` before `tl.sum`, not after. "
        "The block has one axis, so the sum is over `axis=0`.",
        "Wrapper: a float32 `torch.empty` of length `m` on `x.device`, the grid `(m,)`, `x.stride(0)`, and "
        "`BLOCK_SIZE=triton.next_power_of_2(n)`.",
    ),
    mistakes=(
        Mistake(
            "That is the sum worked out in the input's dtype. Convert with `.to(tl.float32)` before `tl.sum`: "
            "afterwards, the digits are already lost.",
            lambda x, block: tree_sum(_narrowed(x), block),
        ),
        Mistake(
            "That is what running totals in the input's dtype give. Make the accumulator `tl.float32`.",
            lambda x, block: _running_sum(_narrowed(x), block),
        ),
        Mistake(
            "The sum was rounded to the input's dtype on its way out. Keep it in float32.",
            lambda x: x.sum(1).to(_narrowed(x).dtype).double(),
        ),
        Mistake(
            "Only the first block of each row was added. Make the block as wide as the row, or loop over the row.",
            lambda x, block: x[:, :block].sum(1),
        ),
        Mistake(
            "Each masked lane added 1. The neutral value of a sum is 0.",
            lambda x, block: x.sum(1) + -x.shape[1] % block,
        ),
        Mistake(
            "The padding is `-inf`, which suits a max. The neutral value of a sum is 0.",
            lambda x, block: x.sum(1) - (math.inf if x.shape[1] % block else 0),
        ),
        Mistake(
            "Every program added row 0: the load's address lacks `row * row_stride`.",
            lambda x: x[0].sum().expand(len(x)),
        ),
        Mistake("That is the mean. A sum is not divided by anything.", lambda x: x.mean(1)),
    ),
)


def negative_with_peaks(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Row 0 peaks in its last column and row 1 in its first, where a max is likeliest to lose a value."""
    values = rng.uniform(-90, -10, shape)
    values[0, -1], values[1:2, 0] = rng.uniform(-9, -1, 2)
    return values


def _max_with(floor: float) -> Callable[[torch.Tensor], torch.Tensor]:
    return lambda x: x.amax(1).clamp(min=float(np.float32(floor)))


row_max = Exercise(
    id="row_max",
    parameters=("x",),
    title="Find the bugs",
    contract=_LAYOUT
    + "Its values are any finite numbers. Return each row's largest, as `[M]` in `x`'s dtype.",
    spec=lambda x: x.amax(1),
    exact=True,
    cases=(
        matrix("ragged rows", 2, 3),
        *(matrix("ragged rows", m, n, values=negative_with_peaks) for m, n in [(3, 1), (2, 3), (5, 37)]),
        # No lane is masked here, which tells a bad starting value from bad padding.
        matrix("exact widths", 4, 64, values=negative_with_peaks),
        matrix("row strides", 3, 3, stride=5, offset=2),
        matrix("row strides", 9, 5, stride=3),
        matrix("row strides", 5, 37, stride=0, offset=1),
        matrix("many rows", 131, 3, values=normal(-1)),
        matrix("many rows", 1031, 3, tier="stretch"),
        matrix("many rows", 4099, 3001, values=negative_with_peaks, stride=3072, offset=5, tier="gpu"),
        matrix("wide rows", 2, 257, values=negative_with_peaks),
        matrix("wide rows", 1, 8192, values=negative_with_peaks, tier="stretch"),
        matrix("wide rows", 1, 1025, values=negative_with_peaks),
        *(matrix("float16 and bfloat16", 5, 37, dtype, negative_with_peaks) for dtype in FLOATS[1:]),
        matrix("extreme values", 5, 37, values=wide_ranging(1e30)),
        matrix("extreme values", 5, 37, values=uniform(-3.3e38, -3e38)),
    ),
    bounds=Bounds(MATRICES, *(matrix("many rows", LONG, n) for n in (3, WIDE))),
    hints=(
        "There are three bugs. The test that passed had a positive value in every row, and was contiguous.",
        "Two of the bugs have one symptom. Look for every place where a value that is not in `x` can get into `best`.",
        'Start from `tl.full((BLOCK_SIZE,), -float("inf"), tl.float32)`, pad with `-float("inf")`, and step '
        "from row to row by `x.stride(0)`.",
    ),
    mistakes=(
        Mistake(
            "A zero beat a row of negative numbers, where the row ends part of the way through a block. "
            "Look at the load's `other`, and at what any running maximum starts from.",
            lambda x, block: x.amax(1).clamp(min=0 if x.shape[1] % block else -math.inf),
        ),
        Mistake(
            "A zero beat a row of negative numbers, and does so even where no lane is masked. "
            "What does the running maximum start from?",
            _max_with(0),
        ),
        *(
            Mistake(
                f'{floor:g} is not low enough: a row may be lower still. Use `-float("inf")`.',
                _max_with(floor),
            )
            for floor in FINITE_FLOORS
        ),
        Mistake(
            "That is the largest of the first block alone. The rest of the row is never compared.",
            lambda x, block: x[:, :block].amax(1),
        ),
        Mistake(
            "That is the largest of the last block alone. Each pass must keep what the earlier ones found.",
            lambda x, block: x[:, (x.shape[1] - 1) // block * block :].amax(1),
        ),
        Mistake("That is the smallest value of each row.", lambda x: x.amin(1)),
    ),
)


def _squared_deviations(x: torch.Tensor, centre: torch.Tensor | None = None) -> torch.Tensor:
    return ((x - (x.mean(1) if centre is None else centre)[:, None]) ** 2).sum(1)


def _variance_error(expected: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    """Allows for summing the squares, and for every deviation being off by the error in the mean.

    Two passes need only the square of that error. A running mean, as in Welford's method, needs the rest.
    """
    share, variance = summation_error(x.shape[1]), expected.abs()
    drift = 2 * share * x.abs().mean(1)
    return 4 * share * variance + drift * (variance.sqrt() + drift)


def _one_pass_variance(x: torch.Tensor, block: int) -> torch.Tensor:
    mean, mean_square = (tree_sum(terms, block).float() / x.shape[1] for terms in (x.float(), x.float() ** 2))
    return mean_square - mean.double() ** 2  # The product is fused into the subtraction.


def _lanes(x: torch.Tensor, block: int) -> int:
    return x.shape[1] + -x.shape[1] % block


row_variance = Exercise(
    id="row_variance",
    parameters=("x",),
    title="The variance of each row",
    contract=(
        _LAYOUT
        + "Return each row's mean squared deviation from its mean, dividing by N, as a float32 `[M]`. "
        "Work in float32, and stay accurate when the mean is 10,000 times the spread."
    ),
    spec=lambda x: x.var(1, correction=0),
    result_dtype=torch.float32,
    tolerance=_variance_error,
    cases=(
        matrix("ragged rows", 2, 3),
        matrix("ragged rows", 5, 37, values=normal(3)),
        *(matrix("exact widths", m, n) for m, n in [(3, 1), (4, 64)]),
        matrix("row strides", 3, 3, stride=5, offset=2),
        matrix("row strides", 5, 37, stride=3),
        matrix("row strides", 5, 37, stride=0, offset=1),
        matrix("many rows and wide rows", 131, 3, values=distinct_integers),
        matrix("many rows and wide rows", 2, 1025, values=POSITIVE),
        matrix("many rows and wide rows", 1, 8192, values=POSITIVE),
        matrix(
            "many rows and wide rows", 4099, 3001, torch.float16, POSITIVE, stride=3072, offset=5, tier="gpu"
        ),
        *(matrix("float16 and bfloat16", 5, 37, dtype, POSITIVE) for dtype in FLOATS[1:]),
        matrix("a large mean", 5, 37, values=normal(10_000)),
        matrix("a large mean", 4, 64, values=normal(-10_000)),
        matrix("extreme values", 5, 37, values=normal(0, 1e15)),
        matrix("extreme values", 5, 37, values=normal(0, 1e-12)),
        matrix("extreme values", 5, 37, torch.float16, uniform(-60_000, -40_000)),
    ),
    bounds=Bounds(MATRICES, *(matrix("many rows and wide rows", LONG, n) for n in (3, WIDE))),
    hints=(
        "Start from `row_sum`. The row is loaded once, and reduced twice: for the mean, then for the squares.",
        "Both divisions are by `n`. What do the masked lanes hold once you have subtracted the mean?",
        "`deviations = tl.where(mask, x - mean, 0.0)` makes the padding neutral again. "
        "Then sum `deviations * deviations`.",
    ),
    mistakes=(
        Mistake(
            "Each masked lane added the mean's square. The padding stopped being neutral when you subtracted the "
            "mean: set those lanes back to 0 with `tl.where`.",
            lambda x, block: _squared_deviations(_blocks(x, block).flatten(1), x.mean(1)) / x.shape[1],
        ),
        Mistake(
            "The mean was divided by the number of lanes. Only `n` of them are real.",
            lambda x, block: _squared_deviations(x, x.sum(1) / _lanes(x, block)) / x.shape[1],
        ),
        Mistake(
            "The sum of squares was divided by the number of lanes. Only `n` of them are real.",
            lambda x, block: _squared_deviations(x) / _lanes(x, block),
        ),
        Mistake(
            "Both sums were divided by the number of lanes. Only `n` of them are real.",
            lambda x, block: _squared_deviations(x, x.sum(1) / _lanes(x, block)) / _lanes(x, block),
        ),
        Mistake(
            "That is the variance of the whole block, padding and all. Divide by `n`, and keep the masked lanes "
            "out of the squares.",
            lambda x, block: _blocks(x, block).flatten(1).var(1, correction=0),
        ),
        Mistake(
            "That divides by `n - 1`, as `torch.var` does by default. This contract divides by `n`.",
            lambda x: _squared_deviations(x) / (x.shape[1] - 1),
        ),
        Mistake(
            "The mean was summed in the input's dtype. Convert with `.to(tl.float32)` straight after the load.",
            lambda x, block: _squared_deviations(x, tree_sum(_narrowed(x), block) / x.shape[1]) / x.shape[1],
        ),
        Mistake("The sum of squares was never divided by `n`.", lambda x: _squared_deviations(x)),
        Mistake("That is the standard deviation. Take no square root.", lambda x: x.std(1, correction=0)),
        Mistake("That is the mean of the squares: the mean was never subtracted.", lambda x: (x * x).mean(1)),
        Mistake(
            "That is `mean(x * x) - mean * mean` in float32: two large numbers that differ only in the digits "
            "that were rounded away. Subtract the mean first, and then square.",
            _one_pass_variance,
        ),
    ),
)

QUESTIONS = (
    Question(
        "03-max-padding",
        "The row [−3, −1, −7] is loaded into four lanes, and the spare lane is padded with 0. "
        "What is the largest value in the block?",
        (
            Choice("−1", "That is the row's largest. But the reduction sees four lanes, and no mask."),
            Choice(
                "0",
                "The padding wins, and the result is a number that is not in the row. "
                "Any row with a positive value in it would have hidden the mistake.",
                right=True,
            ),
            Choice("−7", "That has the largest magnitude, but it is the smallest value."),
        ),
    ),
    Question(
        "03-mean",
        "The row [2, −1, 4] is padded to [2, −1, 4, 0], and sums to 5. How do you get its mean?",
        (
            Choice(
                "Divide by `BLOCK_SIZE`, for 5/4",
                "That is the mean of the block. The zero added nothing to the sum, but you have counted it.",
            ),
            Choice(
                "Divide by N, for 5/3",
                "Padding must stay out of the count as well as the sum. The two divisors agree when N is a "
                "power of two, so a test at N = 1024 cannot tell them apart.",
                right=True,
            ),
            Choice(
                "Pad with a value that leaves the mean alone",
                "The only value that leaves a mean unchanged is the mean itself, which you do not have yet.",
            ),
        ),
    ),
    Question(
        "03-ones",
        "A float16 total starts at 0, and you add 1 to it 4096 times. What does it hold at the end?",
        (
            Choice("4096", "float16 can hold 4096. But can it hold every total on the way there?"),
            Choice(
                "2048",
                "Above 2048, float16 has only the even numbers. 2049 falls half-way between two of them and is "
                "rounded back to 2048, and the same happens to every addition after it.",
                right=True,
            ),
            Choice(
                "`inf`",
                "float16 does overflow, but its largest number is 65,504. Something else comes first.",
            ),
        ),
    ),
    Question(
        "03-centred-padding",
        "The row [2, 4, 9] is loaded as [2, 4, 9, 0]. The kernel finds the mean, 5, and computes "
        "`tl.sum((x - mean) * (x - mean))`. The row's squared deviations are 9, 1 and 16. What does it get?",
        (
            Choice("26", "That is the right sum. But the fourth lane takes part in the subtraction too."),
            Choice(
                "51",
                "The fourth lane becomes 0 − 5, and adds 25. It was neutral when it was loaded, "
                "and is not by the time that it is summed.",
                right=True,
            ),
            Choice("It is undefined", "It would be with no `other`. Here the lane holds a well-defined 0."),
        ),
    ),
)

LESSON = Lesson(
    id="03-reductions",
    title="Reductions",
    summary="Turn a row into one number, with padding that changes nothing and rounding that you can explain.",
    exercises=(fold_levels, row_sum, row_max, row_variance),
    questions=QUESTIONS,
)

"""Lesson 04: softmax, and its logarithms."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from tritonlab.exercises.inputs import FINITE_FLOORS, FLOATS, Tensor, Values, exactly, normal
from tritonlab.exercises.limits import LONG, MATRICES, WIDE
from tritonlab.exercises.model import Bounds, Case, Choice, Exercise, Lesson, Mistake, Question, Tier
from tritonlab.exercises.tolerances import EPS32, summation_error

RowFunction = Callable[[torch.Tensor], torch.Tensor]


def _exponentials(logits: list[float], shift: float) -> list[float]:
    return [math.exp(logit - shift) for logit in logits]


def _shares(weights: list[float]) -> list[float]:
    total = math.fsum(weights)
    return [weight / total for weight in weights]


stable_softmax = Exercise(
    id="stable_softmax",
    parameters=("logits",),
    title="A softmax that cannot overflow",
    contract="`logits` is a list of one or more finite floats, of any size. Return their softmax as a new list.",
    is_kernel=False,
    spec=lambda logits: _shares(_exponentials(logits, max(logits))),
    # Below this a float has too few digits left for a relative comparison.
    tolerance=lambda expected, logits: 1e-300,
    cases=(
        Case("ordinary logits", [1.0, 2.0, 3.0]),
        Case("ordinary logits", [0.5, -1.25, 4.0, 0.0, 2.5]),
        Case("one logit, and ties", [7.0]),
        Case("one logit, and ties", [2.0, 5.0, 5.0, 2.0]),
        Case("large logits", [1001.0, 1003.0, 1002.0]),
        Case("large logits", [1e300, 1e300, 1e299, 1e300]),
        Case("negative logits", [-1003.0, -1001.0, -1002.0]),
        Case("negative logits", [-1e300, -1e301, -1e300, -1e302]),
        Case("logits far apart", [-2000.0, 0.0, 2000.0, 1999.0]),
        Case("logits far apart", [-1.7e308, 1.7e308, 0.0, 1.7e308, 1.0]),
    ),
    hints=(
        "There are four steps: the maximum, the exponentials, their sum, the division.",
        "Subtract `max(logits)` from each logit before it goes into `math.exp`.",
        "Keep the exponentials in a list, so that the sum and the division use the very same numbers.",
    ),
    mistakes=(
        Mistake(
            "An exponent was above 709.78, where a Python float ends. Subtract the largest logit first, "
            "and none is above 0.",
            raises=OverflowError,
        ),
        Mistake(
            "Did every exponential underflow to 0? Subtract the largest logit, even if it is negative, "
            "and one of them is exactly 1.",
            raises=ZeroDivisionError,
        ),
        Mistake(
            "Those are the exponentials. Divide each by their sum.",
            lambda logits: _exponentials(logits, max(logits)),
        ),
        Mistake(
            "That is each logit's share of the sum of the logits. Take exponentials first.",
            lambda logits: _shares(logits),
        ),
        Mistake(
            "The numerators are shifted and the denominator is not, so the shift does not cancel.",
            lambda logits: [e / sum(_exponentials(logits, 0)) for e in _exponentials(logits, max(logits))],
        ),
        Mistake(
            "The smallest logit got the largest share: the exponent is `logit - max`, not `max - logit`.",
            lambda logits: _shares(_exponentials([-logit for logit in logits], -min(logits))),
        ),
    ),
)


def rows(
    group: str,
    m: int,
    n: int,
    dtype: torch.dtype = torch.float32,
    values: Values | None = None,
    *,
    row_stride: int | None = None,
    offset: int = 0,
    tier: Tier = "always",
) -> Case:
    strides = None if row_stride is None else (row_stride, 1)
    return Case(group, Tensor((m, n), dtype, values or normal(0, 2), strides, offset), tier=tier)


def around(*centres: float) -> Values:
    """Each row lies around the next of these numbers."""
    return lambda rng, shape: np.resize(centres, shape[0])[:, None] + rng.normal(0, 2, shape)


def climbing(rise: float) -> Values:
    """Rows that rise by this much from end to end, so that a loop keeps meeting a new maximum."""
    return lambda rng, shape: np.linspace(-rise / 2, rise / 2, shape[1]) + rng.normal(0, 1, shape)


def at_the_limits(dtype: torch.dtype, reach: float) -> Values:
    """Rows of six kinds in turn. The one with both signs goes to `reach` times the dtype's largest number."""
    limit = torch.finfo(dtype).max

    def values(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        m, n = shape
        kinds = [
            rng.normal(0, 2, n),
            np.full(n, -limit),
            rng.permutation(np.resize([limit, limit / 2], n)),
            rng.uniform(-limit, -limit / 2, n),
            rng.permutation(np.resize([limit, -limit, 0], n)) * reach,
            rng.normal(0, 1e-30, n),
        ]
        return np.resize(kinds, (m, n))

    return values


#: The `reach` at which differences within a row still fit in its dtype.
DIFFERENCES_FIT = 0.25


def _row_cases(reach: float) -> tuple[Case, ...]:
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


def _shifted(x: torch.Tensor) -> torch.Tensor:
    return x - x.amax(1, keepdim=True)


def denominator_error(x: torch.Tensor) -> float:
    """The relative error allowed in a row's sum of exponentials, and so the absolute error in its logarithm.

    A loop that rescales its running sum rounds twice a step. The exponentials' own errors grow with their
    distance from the maximum, whose mean, weighted as they are in the sum, is at most log N.
    """
    n = x.shape[1]
    return 2 * summation_error(n) + EPS32 * (4 + 4 * math.log(n))


def softmax_tolerance(expected: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    # A GPU takes exp(z) as an approximate 2 ** (z * log2(e)). Rounding z, and then that product, moves the
    # result by up to about |z| * EPS32. The power and the division are good to about 2 * EPS32 each.
    return expected.abs() * (denominator_error(x) + EPS32 * (6 + 3 * _shifted(x).abs()))


def _padded(function: RowFunction, padding: float, x: torch.Tensor, block: int) -> torch.Tensor:
    n = x.shape[1]
    result = function(torch.nn.functional.pad(x, (0, -n % block), value=padding))
    return result[:, :n] if result.dim() == 2 else result


def _padding_mistakes(function: RowFunction) -> tuple[Mistake, ...]:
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


def _softmax(x: torch.Tensor) -> torch.Tensor:
    return torch.softmax(x, 1)


def _softmax_shifted_by(x: torch.Tensor, shift: torch.Tensor | float) -> torch.Tensor:
    """In float32, so that it overflows where a kernel would."""
    weights = (x - shift).float().exp()
    return (weights / weights.sum(1, keepdim=True)).double()


_NO_SHIFT = (
    "That is what `exp(x)` gives with no shift: in float32 it is inf above 88.7, and 0 below about −104. "
    "Subtract the row's maximum first."
)
_LAYOUT = (
    "`x` is a float `[M, N]` matrix with M >= 1, 1 <= N <= 8192, column stride 1 and any row stride. "
    "Its values are finite, however large or negative"
)

_ROW_BOUNDS = Bounds(MATRICES, *(rows("many rows", LONG, n) for n in (3, WIDE)))

softmax = Exercise(
    id="softmax",
    parameters=("x",),
    title="Softmax in one kernel",
    contract=f"{_LAYOUT}. Return the softmax of each row, computed in float32, contiguous and in `x`'s dtype.",
    spec=_softmax,
    tolerance=softmax_tolerance,
    cases=_row_cases(reach=1),
    bounds=_ROW_BOUNDS,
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
        Mistake(_NO_SHIFT, lambda x: _softmax_shifted_by(x, 0.0)),
        *_padding_mistakes(_softmax),
        Mistake(
            "Those are the exponentials, not yet normalised. Divide them by their sum.",
            lambda x: _shifted(x).exp(),
        ),
        Mistake(
            "The numerators are shifted and the denominator is not, so the shift does not cancel.",
            lambda x: _shifted(x).exp() / x.float().exp().sum(1, keepdim=True),
        ),
        Mistake(
            "Several rows share one maximum, so a row far below it underflows to 0 / 0. Each needs its own.",
            lambda x: _softmax_shifted_by(x, x.max()),
        ),
        Mistake(
            "Those are powers of 2, not of e. `tl.exp2` needs its argument multiplied by log2(e).",
            lambda x: _softmax(_shifted(x) * math.log(2)),
        ),
        Mistake(
            "Each block was normalised by itself. The maximum and the sum must cover the whole row.",
            lambda x, block: torch.cat([_softmax(part) for part in x.split(block, 1)], 1),
        ),
        Mistake(
            "Every row is the softmax of row 0: the load's offsets lack `row * row_stride`.",
            lambda x: _softmax(x[:1]).expand(x.shape),
        ),
    ),
)


def _logsumexp(x: torch.Tensor) -> torch.Tensor:
    return torch.logsumexp(x, 1)


logsumexp = Exercise(
    id="logsumexp",
    parameters=("x",),
    title="The logarithm of the denominator",
    contract=f"{_LAYOUT}. Return `log(sum(exp(row)))` for each row, computed in float32, as a float32 `[M]`.",
    spec=_logsumexp,
    result_dtype=torch.float32,
    tolerance=lambda expected, x: denominator_error(x) + EPS32 * expected.abs(),
    cases=_row_cases(reach=1),
    bounds=_ROW_BOUNDS,
    hints=(
        "Load the row as in `softmax`, and store one number for it as in `row_sum`.",
        "Shifting by `c` divides the sum by `exp(c)`. What does that do to its logarithm?",
        "It lowers it by `c`, so add the shift back: `top + tl.log(tl.sum(tl.exp(x - top), axis=0))`, "
        "where `top` is the row's maximum.",
    ),
    mistakes=(
        Mistake(_NO_SHIFT, lambda x: x.float().exp().sum(1).log().double()),
        *_padding_mistakes(_logsumexp),
        Mistake(
            "The result is too low by the row's maximum. Here the shift does not cancel: add it back.",
            lambda x: _logsumexp(_shifted(x)),
        ),
        Mistake(
            "The maximum was subtracted twice. After the logarithm it must be added.",
            lambda x: _logsumexp(_shifted(x)) - x.amax(1),
        ),
        Mistake(
            "The logarithm is missing: that is the maximum plus the sum itself.",
            lambda x: x.amax(1) + _shifted(x).exp().sum(1),
        ),
        Mistake(
            "That is a logarithm to base 2. `tl.log` is the natural one.",
            lambda x: x.amax(1) + _logsumexp(_shifted(x)) / math.log(2),
        ),
    ),
)


def _log_softmax(x: torch.Tensor) -> torch.Tensor:
    return torch.log_softmax(_shifted(x), 1)


log_softmax = Exercise(
    id="log_softmax",
    parameters=("x",),
    title="Find the bugs",
    contract=(
        f"{_LAYOUT}, and differences within a row fit in its dtype. Return the logarithm of each row's softmax, "
        "computed in float32, contiguous and in `x`'s dtype. Large values must cost no accuracy."
    ),
    spec=_log_softmax,
    tolerance=lambda expected, x: denominator_error(x) + 2 * EPS32 * expected.abs(),
    cases=_row_cases(reach=DIFFERENCES_FIT),
    bounds=_ROW_BOUNDS,
    hints=(
        "There are three bugs. The test's rows fill their block, lie end to end in memory, and hold values "
        "that are close together. Each of those facts hides one.",
        "Look at the padding, at where the output's rows start, and at what `tl.log` is given when a "
        "probability is too small for float32.",
        "`log(exp(z) / total)` is `z - log(total)`. In that form no tiny number is ever made.",
    ),
    mistakes=(
        Mistake(
            "A probability underflowed before its logarithm was taken. Simplify on paper first: "
            "`log(exp(z) / total)` is `z - log(total)`.",
            lambda x: _softmax(x).float().log().double(),
        ),
        *_padding_mistakes(_log_softmax),
        Mistake(_NO_SHIFT, lambda x: x - x.float().exp().sum(1, keepdim=True).log()),
        Mistake(
            "That is what `x - (max + log(total))` gives: beside a large maximum, `log(total)` is rounded "
            "away. Subtract the maximum from `x` first, and `log(total)` afterwards.",
            lambda x: x - _logsumexp(x).float()[:, None],
        ),
        Mistake(
            "The result is off by the row's maximum. Subtract `log(total)` from the shifted values.",
            lambda x: x - _logsumexp(_shifted(x))[:, None],
        ),
        Mistake("Those are the probabilities, not their logarithms.", _softmax),
    ),
)

QUESTIONS = (
    Question(
        "04-shift",
        "The softmax of [1, 2, 3] is [0.09, 0.24, 0.67]. In exact arithmetic, what is the softmax of "
        "[1001, 1002, 1003]?",
        (
            Choice(
                "About a third each, since the three are nearly equal",
                "They are nearly equal as ratios, but softmax sees differences. "
                "How many times larger is exp(1003) than exp(1002)?",
            ),
            Choice(
                "[0.09, 0.24, 0.67] again",
                "Adding 1000 multiplies every exponential by exp(1000), and their sum too. The factor cancels.",
                right=True,
            ),
            Choice(
                "Almost [0, 0, 1], since exponentials magnify large numbers",
                "Multiplying the logits by 1000 would do that. Adding 1000 leaves the gaps between them at 1.",
            ),
        ),
    ),
    Question(
        "04-normalise",
        "After the maximum is subtracted, every exponential lies between 0 and 1. Can the division be left out?",
        (
            Choice(
                "Yes: numbers between 0 and 1 are probabilities",
                "Each could be one, but together they must also add up to 1. Try it on [5, 5, 5].",
            ),
            Choice(
                "Yes, provided that the logits are all different",
                "[1, 2, 3] gives 0.14, 0.37 and 1. What do those add up to?",
            ),
            Choice(
                "No: they add up to anything from 1 to N",
                "The largest is 1 by itself, and the rest come on top. The shift keeps the numbers in range; "
                "only the division makes them add up to 1.",
                right=True,
            ),
        ),
    ),
    Question(
        "04-padding",
        "The row [1, 2, 3] is loaded into a block of 4 with `other=0.0`, and the store is masked. "
        "The maximum is 3 with or without the extra lane. Is the result right?",
        (
            Choice(
                "Yes: the maximum is unchanged, and 0 adds nothing to a sum",
                "It is not the 0 that reaches the sum. Follow that lane through the subtraction and `exp`.",
            ),
            Choice(
                "Yes: the mask on the store throws the extra lane away",
                "It does, but by then the lane has been added into a sum that every other lane divides by.",
            ),
            Choice(
                "No: all three values are too small",
                "The extra lane adds exp(0 − 3) to the denominator. It takes a share of the probability, "
                "and the masked store then throws that share away.",
                right=True,
            ),
            Choice(
                "No: the result is NaN",
                "Nothing overflows here, and the sum is at least 1. This bug is quieter than that.",
            ),
        ),
    ),
    Question(
        "04-log",
        "A right softmax kernel is run on [0, −200] in float32, and then you take the logarithm. "
        "What is the second value?",
        (
            Choice(
                "−200", "That is the true answer. But can float32 hold exp(−200), about 1e-87, on the way?"
            ),
            Choice(
                "−inf",
                "The probability underflows to 0. That is a fine answer for a softmax, wrong by only 1e-87, "
                "but no logarithm can get the −200 back from it.",
                right=True,
            ),
            Choice("NaN", "NaN would need 0 / 0 or inf / inf, and the shift has ruled out both."),
        ),
    ),
)

LESSON = Lesson(
    id="04-softmax",
    title="Softmax",
    summary="Fuse two reductions into one kernel, and keep it right for values of any size.",
    exercises=(stable_softmax, softmax, logsumexp, log_softmax),
    questions=QUESTIONS,
)

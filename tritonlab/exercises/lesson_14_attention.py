"""Lesson 14: the online normaliser, and the kernels that are built on it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from tritonlab.exercises import _attention_14 as definition
from tritonlab.exercises import _rows_14 as row_definitions
from tritonlab.exercises._attention_mistakes_14 import ATTENTION_MISTAKES, BACKWARD_MISTAKES
from tritonlab.exercises._footprint_14 import (
    TALLEST_TILE,
    WIDEST_BLOCK,
    require_no_score_matrix,
    require_two_passes,
)
from tritonlab.exercises._questions_14 import QUESTIONS
from tritonlab.exercises._row_mistakes_14 import LOSS_MISTAKES, NORMALISER_MISTAKES, WIDE_MISTAKES
from tritonlab.exercises.inputs import FLOATS, Derived, Tensor, Values, exactly, normal, uniform
from tritonlab.exercises.lesson_04_softmax import around, at_the_limits, climbing, rows
from tritonlab.exercises.limits import LONG, MATRICES
from tritonlab.exercises.model import Bounds, Case, Exercise, Lesson, Tier

INF = math.inf
#: The worked example: a row of eight logits, in blocks of two.
EXAMPLE_BLOCKS = [[1.0, 3.0], [2.0, 0.0], [5.0, 4.0], [3.0, 5.0]]

online_normaliser = Exercise(
    id="online_normaliser",
    parameters=("blocks",),
    title="The maximum and the sum in one pass",
    contract=(
        "`blocks` is a row cut into one or more lists, none of them empty. Each logit is a finite float or "
        "-inf. Return a list with a pair `(top, total)` for each block: the maximum so far, and the sum so "
        "far of `exp(x - top)`. Until a finite logit has come, the pair is `(-inf, 0.0)`."
    ),
    is_kernel=False,
    spec=row_definitions.states,
    cases=(
        Case("a rising maximum", [[1.0], [2.0]]),
        Case("a rising maximum", EXAMPLE_BLOCKS),
        Case("a maximum that comes first", [[4.0, 1.0, 4.0]]),
        Case("a maximum that comes first", [[4.0, 1.0], [2.0, 3.0], [0.5]]),
        Case("large and negative logits", [[-1003.0], [-1001.0, -1002.0]]),
        Case("large and negative logits", [[-2000.0, 0.0], [2000.0], [1999.0, -5.0], [-3000.0]]),
        Case("blocks of -inf", [[-INF, -INF], [-1.0, -2.0]]),
        Case("blocks of -inf", [[-INF], [-INF], [-900.0, -INF], [-INF, -INF], [-899.0]]),
    ),
    hints=(
        "Start from `top = -math.inf` and `total = 0.0`. For each block, find the new maximum first.",
        "Multiply the old total by `math.exp(top - new_top)`, add the block's `math.exp(x - new_top)`, "
        "and only then set `top = new_top`.",
        "For blocks of -inf, use `shift = 0.0 if new_top == -math.inf else new_top` in both exponents. "
        "`top` itself stays -inf.",
    ),
    mistakes=NORMALISER_MISTAKES,
)


def forbidding(*spans: tuple[int, int], centre: float | Sequence[float] = 0.0) -> Values:
    """Each row is -inf over the next of these spans of columns. `centre` may have an entry for each row."""

    def values(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        x = rng.normal(np.reshape(centre, (-1, 1)), 2, shape)
        for row, (start, end) in zip(x, spans, strict=True):
            row[start:end] = -INF
        return x

    return values


_WIDE_CASES = (
    rows("narrow rows", 2, 3, values=exactly([[1, 2, 3], [2, -1, 0]])),
    rows("narrow rows", 7, 1),
    rows("narrow rows", 133, 3),
    rows("narrow rows", 4099, 781, tier="gpu"),
    rows("wide rows", 2, 2053, values=climbing(12)),
    rows("wide rows", 1, 4096, values=climbing(-12)),
    rows("wide rows", 1, WIDEST_BLOCK + 3, values=climbing(40)),
    rows("wide rows", 1, 2**17 + 5, tier="stretch"),
    rows("wide rows", 3, 2**20, tier="gpu"),
    rows("wide rows", 67, 50_257, torch.bfloat16, tier="gpu"),
    rows("strided rows", 3, 11, row_stride=14, offset=5),
    rows("strided rows", 4, 11, row_stride=3),
    rows("strided rows", 5, 16, row_stride=0),
    *(rows("every dtype", 2, 1101, dtype) for dtype in FLOATS[1:]),
    rows("large and negative values", 4, 3, values=around(1000, -1000, 0, -20)),
    rows("large and negative values", 1, 2053, values=climbing(2000)),
    rows("-inf", 2, 5, values=forbidding((0, 2), (3, 5))),
    # No guard spoils the first two rows, and a guard whose 0 gets into the maximum spoils only the second.
    rows("-inf", 3, 2053, values=forbidding((0, 2050), (0, 2050), (3, 2050), centre=(0, -300, -300))),
    rows("-inf", 1, 8197, values=forbidding((0, 8195))),
    rows("-inf", 1, WIDEST_BLOCK + 3, values=forbidding((0, WIDEST_BLOCK)), tier="stretch"),
)
_WIDE_ROWS = (
    "is a float `[M, N]` matrix with M >= 1, 1 <= N <= 2^20, column stride 1 and any row stride. "
    "Its values are finite or -inf"
)
_TWO_PASSES = f"Read each row at most twice, in blocks of at most {WIDEST_BLOCK:,} elements."

_PAST_32_BITS = (
    "M is at most 2^17, and a tensor may span up to 2^33 elements of storage: too many for 32-bit offsets."
)
_VAST_CASES = (
    rows("narrow rows", LONG, 3),
    rows("strided rows", 5, 11, row_stride=2**31 - 5),
    # Rows that overlap, so that only the result is vast.
    rows("wide rows", LONG, 2**15 + 3, row_stride=0),
    rows("wide rows", 2**13, 2**20),
)

softmax_wide = Exercise(
    id="softmax_wide",
    parameters=("x",),
    title="Softmax of a row that does not fit",
    contract=(
        f"`x` {_WIDE_ROWS}, and each row has a finite one. Return the softmax of each row, computed in "
        f"float32, contiguous and in `x`'s dtype. {_TWO_PASSES}"
    ),
    spec=lambda x: x.softmax(1),
    tolerance=row_definitions.wide_tolerance,
    requirement=require_two_passes,
    cases=(
        *_WIDE_CASES,
        rows("large and negative values", 6, 11, values=at_the_limits(torch.float32, 1)),
    ),
    bounds=Bounds(_PAST_32_BITS, *_VAST_CASES),
    hints=(
        "Write two loops, each `for start in range(0, n, BLOCK_SIZE)`, with "
        "`columns = start + tl.arange(0, BLOCK_SIZE)` and the load of lesson 04 inside.",
        "The first loop is your `online_normaliser`, with `tl.maximum(top, tl.max(x, axis=0))` for the new "
        "maximum and `tl.sum` for the block's terms. The second stores `tl.exp(x - top) / total`.",
        'Choose the shift with `tl.where(new_top == -float("inf"), 0.0, new_top)`. The second loop needs no '
        "such guard, because by then `top` is finite.",
    ),
    mistakes=WIDE_MISTAKES,
)


def _spread_targets(logits: torch.Tensor) -> torch.Tensor:
    """A finite logit of each row: in turn the last, the smallest, the largest and the first."""
    finite, columns = logits.isfinite(), torch.arange(logits.shape[1])
    ranks = [finite * columns, -logits.where(finite, INF), logits, finite.int()]
    return torch.stack([ranks[row % 4][row].argmax() for row in range(len(logits))])


def with_targets(case: Case) -> Case:
    return Case(case.group, *case.args, Derived(_spread_targets), tier=case.tier)


cross_entropy = Exercise(
    id="cross_entropy",
    parameters=("logits", "targets"),
    title="The loss and its gradient, fused",
    contract=(
        f"`logits` {_WIDE_ROWS}, and their differences fit in float32. `targets` is a contiguous int64 `[M]` "
        "that names a finite logit in each row. Return `(losses, dlogits)`: each row's loss as a float32 "
        f"`[M]`, and that loss's gradient, contiguous and in `logits`' shape and dtype. Large values must cost no "
        f"accuracy. {_TWO_PASSES}"
    ),
    spec=row_definitions.losses_and_gradient,
    result_dtype=(torch.float32, None),
    tolerance=(row_definitions.loss_tolerance, row_definitions.gradient_tolerance),
    requirement=require_two_passes,
    cases=(
        *map(with_targets, _WIDE_CASES),
        with_targets(rows("large and negative values", 1, 2, values=exactly([0, -200]))),
        with_targets(rows("large and negative values", 3, 3, values=around(1e6, 1e5, 3e4))),
        # Below any finite stand-in for -inf, and yet finite after a change to base 2.
        with_targets(rows("large and negative values", 2, 11, values=normal(-(2.0**127), 0))),
    ),
    bounds=Bounds(_PAST_32_BITS, *map(with_targets, _VAST_CASES)),
    hints=(
        "Copy `softmax_wide`. The first loop stays as it is, the loss is stored between the loops, and the "
        "second loop changes by one term.",
        "`target = tl.load(targets_ptr + row)` is one number, and so is the logit at that column. "
        "The loss is `top - logit + tl.log(total)`, with the logit converted to float32.",
        "In the second loop, subtract `tl.where(columns == target, 1.0, 0.0)` before the store.",
    ),
    mistakes=LOSS_MISTAKES,
)


def heads(
    group: str,
    lengths: Sequence[int],
    h: int,
    n: int,
    causal: bool,
    d: int = 16,
    dtype: torch.dtype = torch.float16,
    values: tuple[Values, Values, Values] | None = None,
    *,
    tier: Tier = "always",
) -> Case:
    """A sequence for each of `lengths`, with `h` heads. `values` are those of q, k and v."""
    qkv = (Tensor((len(lengths), h, n, d), dtype, each) for each in values or (normal(),) * 3)
    return Case(group, *qkv, Tensor((len(lengths),), torch.int32, exactly(lengths)), causal, tier=tier)


#: Scores in the hundreds: of both signs, and all negative.
SHARP = (normal(0, 8), normal(0, 8), normal())
OPPOSED = (normal(8, 0.2), normal(-8, 0.2), normal())
#: Values that only bfloat16 can hold, with ordinary scores.
BEYOND_FLOAT16 = (normal(0, 1e-6), normal(0, 1e6), normal(0, 1e6))
PAST_A_TILE = TALLEST_TILE + 3


def very_low_scores(power: int, dtype: torch.dtype) -> Case:
    """Three keys that score -4, -2 and -1 times `2**power`, so that a hidden key would win if it could.

    Powers of two stay exact however a kernel folds the scale in. Other scores of this size would not.
    """
    keys = -np.array([[4.0], [2.0], [1.0]]) * 2.0 ** (power - power // 2 - 2)
    values = (normal(2.0 ** (power // 2), 0), lambda rng, shape: np.broadcast_to(keys, shape), normal())
    return heads("large scores", [2, 3], 3, 3, True, 16, dtype, values)


# Each dtype, head size and value of `causal` costs a compile, and so does a size that is 1 or a multiple
# of 16. Most cases therefore share two of them.
_HEAD_CASES = (
    heads("every key visible", [3], 2, 3, False),
    heads("every key visible", [37, 37], 2, 37, False),
    heads("causal", [3], 2, 3, True),
    heads("causal", [69], 2, 69, True),
    heads("ragged lengths", [2, 5, 1], 2, 5, False),
    heads("ragged lengths", [5, 3], 3, 5, True),
    heads("ragged lengths", [32, 3], 2, 37, True),
    heads("ragged lengths", [17, 33], 2, 37, False),
    heads("ragged lengths", [1031, 1, 517], 3, 1031, False, 64, tier="gpu"),
    heads("large scores", [7], 2, 7, True, values=SHARP),
    heads("large scores", [5], 2, 7, False, values=OPPOSED),
    heads("large scores", [35], 2, 37, False, values=SHARP),
    heads("dtypes and head sizes", [1], 1, 1, False, 128),
    heads("long sequences", [PAST_A_TILE], 1, PAST_A_TILE, True),
    heads("long sequences", [2048, 1500], 2, 2048, True, 128, torch.bfloat16, tier="gpu"),
)
_BFLOAT16 = heads("dtypes and head sizes", [32, 9], 2, 32, True, 32, torch.bfloat16, BEYOND_FLOAT16)
_NO_SCORE_MATRIX = (
    f"Keep no N × N scratch tensor, and load at most {TALLEST_TILE} positions of a sequence at a time."
)

_HEADS = f"{MATRICES} B × H is at most 65,535."
_LARGEST_HEADS = (
    heads("every key visible", [3], 65_535, 3, False),
    Case(
        "ragged lengths",
        *[Tensor((65_535, 1, 3, 16), torch.float16)] * 3,
        Tensor((65_535,), torch.int32, uniform(1, 4)),
        False,
    ),
    heads("long sequences", [LONG - 5, 3], 32, LONG, False, 128),
)

attention = Exercise(
    id="attention",
    parameters=("q", "k", "v", "lengths", "causal"),
    title="Flash attention",
    contract=(
        "`q`, `k` and `v` are contiguous `[B, H, N, D]`, all float16 or all bfloat16, with B, H, N >= 1 and D "
        "one of 16, 32, 64 and 128. `lengths` is a contiguous int32 `[B]`, each from 1 to N. Every query `i` "
        "of sequence `b` sees key `j` if `j < lengths[b]` and, when `causal` is true, `j <= i`. A score is "
        "`q[i] · k[j] / sqrt(D)`. Return `(out, lse)`: the visible values weighted by the softmax of their "
        "scores, in `q`'s shape and dtype, and the logsumexp of those scores as a float32 `[B, H, N]`. "
        f"{_NO_SCORE_MATRIX}"
    ),
    spec=partial(definition.by_head, definition.forward),
    result_dtype=(None, torch.float32),
    tolerance=definition.FORWARD_TOLERANCES,
    requirement=require_no_score_matrix,
    cases=(*_HEAD_CASES, _BFLOAT16, very_low_scores(121, torch.bfloat16)),
    bounds=Bounds(_HEADS, *_LARGEST_HEADS),
    hints=(
        "Before the loop, make `top` and `total` of shape `(BLOCK,)` and `acc` of shape `(BLOCK, D)`, all "
        "float32. In it, `columns = start + tl.arange(0, BLOCK)` are the keys' positions.",
        "The scores are `tl.dot(q, tl.trans(k)) * scale`. Keep them with `tl.where` where "
        "`columns[None, :] < length` and, under `if CAUSAL:`, where `columns[None, :] <= rows[:, None]`.",
        "Reduce along `axis=1`. With `weights = tl.exp(scores - new_top[:, None])` and "
        "`rescale = tl.exp(top - new_top)`, `acc` becomes "
        "`acc * rescale[:, None] + tl.dot(weights.to(v.dtype), v)`.",
        "After the loop, store `acc / total[:, None]` and `top + tl.log(total)`, for every row below `n`. "
        "The loop can stop at `length` or, if causal, at `tl.minimum(length, first + BLOCK)`.",
    ),
    mistakes=ATTENTION_MISTAKES,
)


def _saved(index: int, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, *rest: Any) -> torch.Tensor:
    result = attention.spec(q.double(), k.double(), v.double(), *rest[:2])[index]
    return result.to(attention.dtype_of(index) or q.dtype)


def with_upstream(case: Case, strides: tuple[int, ...] | None = None, offset: int = 0) -> Case:
    """Adds what the forward pass saved, and a random `dout` with this layout."""
    dout = replace(case.args[0], values=normal(), strides=strides, offset=offset)
    saved = (Derived(partial(_saved, index)) for index in range(2))
    return Case(case.group, *case.args, *saved, dout, tier=case.tier)


#: Strides and an offset with nothing in common with a contiguous tensor's.
_SCATTERED = ((6501, 3201, 2, 99), 3)

attention_backward = Exercise(
    id="attention_backward",
    parameters=("q", "k", "v", "lengths", "causal", "out", "lse", "dout"),
    title="Back through attention",
    contract=(
        "The first five arguments are those of `attention`, and `out` and `lse` are what it returned. `dout` "
        "is the gradient of `out`, in its shape and dtype, with any strides and storage offset. Return "
        f"`(dq, dk, dv)`, contiguous and in `q`'s shape and dtype. {_NO_SCORE_MATRIX}"
    ),
    spec=partial(definition.by_head, definition.backward),
    tolerance=definition.BACKWARD_TOLERANCES,
    requirement=require_no_score_matrix,
    cases=(
        *map(with_upstream, _HEAD_CASES),
        # Heads side by side in each token, as the next layer leaves them; then one row for all.
        with_upstream(heads("a strided dout", [5, 4], 2, 5, True), (160, 16, 32, 1)),
        with_upstream(heads("a strided dout", [7, 5], 2, 7, False), (0, 0, 0, 1)),
        # These two share a compile.
        with_upstream(_BFLOAT16, *_SCATTERED),
        with_upstream(heads("a strided dout", [48, 35], 1, 48, True, 32, torch.bfloat16), *_SCATTERED),
        # No lower: `lse` is one float32 number, and the weights cannot be recovered from a coarser one.
        with_upstream(very_low_scores(20, torch.float16)),
    ),
    bounds=Bounds(f"{_HEADS} No score is below -2^22.", *map(with_upstream, _LARGEST_HEADS)),
    hints=(
        "Both loops start alike: the masked scores as in `attention`, then `p = tl.exp(scores - lse[:, None])`, "
        "`dp = tl.dot(dout, tl.trans(v))` and `ds = p * (dp - delta[:, None])`.",
        "In `dq_kernel`, `delta` is `tl.sum(out * dout, axis=1)` in float32, and each step adds "
        "`tl.dot(ds.to(k.dtype), k)`. Multiply by `scale` once, at the end.",
        "In `dk_dv_kernel`, each step loads `q`, `dout`, `lse` and `delta` for its rows, all with `other=0.0`. "
        "`dv` gains `tl.dot(tl.trans(p.to(q.dtype)), dout)`, and `dk` gains `tl.dot(tl.trans(ds.to(q.dtype)), q)`.",
        "The loop over queries runs to `n` and not to `length`, since every query has an output. If causal it "
        "can start at `first`: no earlier query sees these keys.",
    ),
    mistakes=BACKWARD_MISTAKES,
)

LESSON = Lesson(
    id="14-attention",
    title="Attention",
    summary="Take a softmax a block at a time, and build cross-entropy and flash attention on it.",
    exercises=(online_normaliser, softmax_wide, cross_entropy, attention, attention_backward),
    questions=QUESTIONS,
)

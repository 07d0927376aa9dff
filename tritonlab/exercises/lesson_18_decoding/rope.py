from collections.abc import Callable

import numpy as np
import torch

from tritonlab.exercises.common.arithmetic import rounded
from tritonlab.exercises.inputs import Tensor, Values, exactly, legible, normal, whole_numbers
from tritonlab.exercises.model import Bounds, Case, Exercise, Mistake, Tier
from tritonlab.exercises.tolerances import EPS32

from .cache import VAST, apart, back_to_back, spaced
from .workloads import ROPE_WORKLOAD

_MOST_TOKENS = 2**20


def _rotated(x: torch.Tensor, positions: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    (a, b), cos, sin = x.chunk(2, -1), cos[positions, None], sin[positions, None]
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)


def _tolerance(
    expected: torch.Tensor, x: torch.Tensor, positions: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor
) -> torch.Tensor:
    terms = (x * cos[positions, None].tile(2)).abs() + (
        x.roll(x.shape[2] // 2, 2) * sin[positions, None].tile(2)
    ).abs()
    return 2 * EPS32 * terms


def _neighbours(x: torch.Tensor, *rest: torch.Tensor) -> torch.Tensor:
    evens_first = torch.cat([x[..., 0::2], x[..., 1::2]], -1)
    return torch.stack(_rotated(evens_first, *rest).chunk(2, -1), -1).flatten(-2)


def _overwritten(x: torch.Tensor, *rest: torch.Tensor) -> torch.Tensor:
    a, b = _rotated(x, *rest).chunk(2, -1)[0], x.chunk(2, -1)[1]
    return torch.cat([a, _rotated(torch.cat([a, b], -1), *rest).chunk(2, -1)[1]], -1)


def _table(function: Callable[[np.ndarray], np.ndarray]) -> Values:
    """With a small base, so that every pair turns by an angle that shows."""
    return lambda rng, shape: function(np.outer(range(shape[0]), 10 ** -np.linspace(0, 1, shape[1], False)))


def tokens(
    group: str, shape: tuple[int, int, int], dtype: torch.dtype = torch.float32, *,
    positions: Values | None = None, rows: int = 97, values: Values | None = None, gap: int = 0,
    stride: int | None = None, tier: Tier = "always",
) -> Case:  # fmt: skip
    """The tables have so many `rows`. `gap` and `stride` are two ways to set the tokens apart."""
    x = Tensor(shape, dtype, values or legible(int(np.prod(shape))))
    return Case(
        group,
        spaced(x, stride) if stride else apart(x, gap),
        Tensor(shape[:1], torch.int32, positions or whole_numbers(0, rows - 1)),
        *(Tensor((rows, shape[2] // 2), values=_table(function)) for function in (np.cos, np.sin)),
        tier=tier,
    )


rope = Exercise(
    id="rope",
    parameters=("x", "positions", "cos", "sin"),
    title="Rotary position embedding",
    spec=_rotated,
    tolerance=_tolerance,
    cases=(
        tokens("one prompt", (3, 2, 4), positions=exactly(range(3)), rows=3),
        tokens("one prompt", (7, 3, 6), positions=exactly(range(7)), rows=9),
        tokens("any positions", (3, 2, 4), positions=exactly([5, 0, 5]), rows=6),
        tokens("any positions", (1, 3, 6), positions=exactly([70_000]), rows=70_001),
        tokens("any positions", (19, 3, 6)),
        tokens("a slice of a wider tensor", (3, 2, 4), gap=5),
        tokens("a slice of a wider tensor", (5, 3, 6), gap=18),
        tokens("dtypes and head sizes", (5, 1, 2), torch.float16),
        tokens("dtypes and head sizes", (3, 32, 128), torch.bfloat16, values=normal(0, 1e6)),
        tokens("dtypes and head sizes", (2, 71, 6), torch.float16),
        tokens("dtypes and head sizes", (2, 3, 160), torch.float16),
        tokens("dtypes and head sizes", (1031, 32, 128), torch.bfloat16, rows=8192, gap=2048, tier="gpu"),
    ),
    bounds=Bounds(
        "T and L are at most 2^20, and `x` may span up to 2^33 elements of storage.",
        tokens("dtypes and head sizes", (_MOST_TOKENS, 32, 128), torch.bfloat16),
        tokens("a slice of a wider tensor", (9, 3, 6), stride=VAST + 2).drawn_whole(),
    ),
    hints=(
        "Load this token's position first. It is a scalar, and its row of each table begins at `position * half`.",
        "Make `heads` a column and `pairs` a row. Within a token, the first halves are at "
        "`heads * 2 * half + pairs`, and the second halves `half` further on. One row of `cos` serves every head.",
        "The token begins at `token * token_stride` in `x`, and at `token * h * 2 * half` in the result: widen "
        "`token` first. Load both halves with the mask `(heads < h) & (pairs < half)`, and make two stores.",
    ),
    mistakes=(
        Mistake(
            "The token's place in the batch was taken for its position. Load the position from `positions`.",
            lambda x, positions, cos, sin: _rotated(x, torch.arange(len(x)), cos, sin),
        ),
        Mistake(
            "The pairs were turned the wrong way. The minus sign belongs in the first half: `a * cos - b * sin`.",
            lambda x, positions, cos, sin: _rotated(x, positions, cos, -sin),
        ),
        Mistake(
            "Neighbours were paired, as some models do. Here element `i` goes with element `i + D / 2`.",
            _neighbours,
        ),
        Mistake("The second half was computed from the new first half. Both need the old `a`.", _overwritten),
        Mistake(
            "The tokens were taken to lie back to back. Token `t` of `x` begins at `t * x.stride(0)`.",
            lambda x, *rest: _rotated(back_to_back(x), *rest),
        ),
        Mistake(
            "The cosines and sines were rounded to `x`'s 16 bits. Convert `x` to float32 instead.",
            lambda x, positions, cos, sin, dtype: _rotated(
                x, positions, rounded(cos, dtype), rounded(sin, dtype)
            ),
        ),
    ),
    workload=ROPE_WORKLOAD,
)

"""The inputs that attention's forward and backward passes share."""

from collections.abc import Sequence

import numpy as np
import torch

from tritonlab.exercises.inputs import Tensor, Values, exactly, normal, uniform
from tritonlab.exercises.limits import LONG, MATRICES
from tritonlab.exercises.model import Case, Tier

from .footprint import TALLEST_TILE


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
HEAD_CASES = (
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
BFLOAT16_CASE = heads("dtypes and head sizes", [32, 9], 2, 32, True, 32, torch.bfloat16, BEYOND_FLOAT16)

HEAD_LIMITS = f"{MATRICES} B × H is at most 65,535."
LARGEST_HEADS = (
    heads("every key visible", [3], 65_535, 3, False),
    Case(
        "ragged lengths",
        *[Tensor((65_535, 1, 3, 16), torch.float16)] * 3,
        Tensor((65_535,), torch.int32, uniform(1, 4)),
        False,
    ),
    heads("long sequences", [LONG - 5, 3], 32, LONG, False, 128),
)

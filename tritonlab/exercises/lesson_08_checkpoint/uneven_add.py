from functools import partial

import torch
from torch.nn.functional import pad

from tritonlab.exercises.inputs import HALF_FLOATS, Tensor, distinct_integers, normal
from tritonlab.exercises.limits import HUGE, LONG, VECTORS
from tritonlab.exercises.model import Bounds, Case, Exercise, Mistake, Tier


def two_vectors(
    group: str,
    lengths: tuple[int, int],
    dtype: torch.dtype = torch.float32,
    *,
    strides: tuple[int, int] = (1, 1),
    offset: int = 0,
    tier: Tier = "always",
) -> Case:
    values = distinct_integers if max(lengths) <= 8 else normal()
    vectors = (
        Tensor((n,), dtype, values, (stride,), offset) for n, stride in zip(lengths, strides, strict=True)
    )
    return Case(group, *vectors, tier=tier)


def _uneven_add(x: torch.Tensor, y: torch.Tensor, filler: float = 0.0) -> torch.Tensor:
    n = max(len(x), len(y))
    return pad(x, (0, n - len(x)), value=filler) + pad(y, (0, n - len(y)), value=filler)


def _overlap(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return x[: len(y)] + y[: len(x)]


def _repeated_add(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    indices = torch.arange(max(len(x), len(y)))
    return x[indices % len(x)] + y[indices % len(y)]


uneven_add = Exercise(
    id="uneven_add",
    parameters=("x", "y"),
    title="Add vectors of different lengths",
    spec=_uneven_add,
    cases=(
        *(two_vectors("x is longer", lengths) for lengths in [(5, 3), (70, 9)]),
        *(two_vectors("y is longer", lengths) for lengths in [(3, 6), (9, 70)]),
        *(two_vectors("edge lengths", lengths) for lengths in [(7, 7), (1, 7), (0, 5), (5, 0), (0, 0)]),
        two_vectors("strided vectors", (6, 4), strides=(2, 3), offset=3),
        two_vectors("strided vectors", (11, 37), strides=(5, 0), offset=1),
        two_vectors("strided vectors", (37, 11), strides=(0, 5), offset=1),
        two_vectors("long vectors", (1101, 515)),
        two_vectors("long vectors", (9001, 20_011), tier="stretch"),
        two_vectors("long vectors", (1_000_003, 700_001), strides=(2, 3), offset=3, tier="gpu"),
        *(two_vectors("every dtype", (37, 21), dtype) for dtype in HALF_FLOATS),
    ),
    bounds=Bounds(
        VECTORS,
        two_vectors("long vectors", (HUGE, HUGE)),
        two_vectors("long vectors", (5, LONG + 3), strides=(2, 3)),
    ),
    mistakes=(
        Mistake("The result stops where the shorter vector does.", _overlap),
        Mistake("The result is always as long as `x`.", lambda x, y: _uneven_add(x, y)[: len(x)]),
        Mistake("The result is always as long as `y`.", lambda x, y: _uneven_add(x, y)[: len(y)]),
        Mistake(
            "Past the end of the shorter vector, the longer one's values are lost too.",
            lambda x, y: pad(_overlap(x, y), (0, abs(len(x) - len(y)))),
        ),
        Mistake("A missing element counts as 1.", partial(_uneven_add, filler=1.0)),
        Mistake("The shorter vector starts again when it runs out.", _repeated_add),
        Mistake(
            "The vectors are lined up by their last elements, not their first.",
            lambda x, y: _uneven_add(x.flip(0), y.flip(0)).flip(0),
        ),
    ),
)

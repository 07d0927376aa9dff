import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from tritonlab.exercises.common.arithmetic import tree_sum
from tritonlab.exercises.common.cases import rows_case
from tritonlab.exercises.inputs import (
    HALF_FLOATS,
    POSITIVE,
    Tensor,
    Values,
    distinct_integers,
    exactly,
    uniform,
)
from tritonlab.exercises.limits import LONG, MATRICES, WIDE
from tritonlab.exercises.model import Bounds, Case, Exercise, Mistake
from tritonlab.exercises.tolerances import summation_error

NOT_FINITE = (math.nan, math.inf, -math.inf)


def sequences(
    group: str,
    n: int,
    lengths: Sequence[int],
    dtype: torch.dtype = torch.float32,
    values: Values | None = None,
    *,
    rubbish: Sequence[float] = (),
    **options: Any,
) -> Case:
    """`rubbish`, repeated, takes the place of the values beyond each row's length. `options` go to `rows_case`."""
    m = len(lengths)
    draw = values or (distinct_integers if m * n < 100 else POSITIVE)

    def with_rubbish(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        return np.where(
            np.arange(n) < np.array(lengths)[:, None], draw(rng, shape), np.resize(rubbish, shape)
        )

    values = with_rubbish if rubbish else draw
    return rows_case(group, m, n, dtype, values, Tensor((m,), torch.int32, exactly(lengths)), **options)


def _counted(x: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
    return torch.arange(x.shape[1]) < lengths[:, None]


def _sequences(x: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
    return torch.where(_counted(x, lengths), x, 0.0)


def _sequence_sum(x: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
    return _sequences(x, lengths).sum(1)


sequence_sum = Exercise(
    id="sequence_sum",
    parameters=("x", "lengths"),
    title="Sum sequences of different lengths",
    spec=_sequence_sum,
    result_dtype=torch.float32,
    tolerance=lambda expected, x, lengths: summation_error(x.shape[1]) * _sequence_sum(x.abs(), lengths),
    cases=(
        sequences("different lengths", 3, [2, 1]),
        sequences("different lengths", 37, [9, 33, 1, 16, 36]),
        sequences("empty and full sequences", 3, [3, 0, 2]),
        sequences("empty and full sequences", 1, [0, 1, 1, 0, 1, 1, 0]),
        sequences("empty and full sequences", 37, [0, 0]),
        sequences("rubbish after the end", 3, [1, 2], rubbish=NOT_FINITE),
        sequences("rubbish after the end", 37, [5, 30, 17], rubbish=(1e30,)),
        sequences("row strides", 3, [2, 3, 1], row_stride=5, offset=2),
        sequences("row strides", 3, [2, 3, 1, 3], row_stride=2, offset=1),
        sequences("row strides", 37, [4, 37, 21], row_stride=0),
        sequences("many rows, and long ones", 3, [row % 4 for row in range(133)]),
        sequences("many rows, and long ones", 8192, [8192, 1025]),
        sequences("many rows, and long ones", 3001, range(3002), row_stride=3072, offset=5, tier="gpu"),
        *(sequences("float16 and bfloat16", 37, [37, 20, 29, 35], dtype) for dtype in HALF_FLOATS),
        sequences("float16 and bfloat16", 37, [9, 31], torch.float16, uniform(-60_000, -40_000)),
    ),
    bounds=Bounds(
        MATRICES,
        *(
            Case(
                "many rows, and long ones",
                Tensor((LONG, n), values=POSITIVE),
                Tensor((LONG,), torch.int32, uniform(0, n + 1)),
            )
            for n in (5, WIDE)
        ),
    ),
    mistakes=(
        Mistake("That is the sum of the whole row, whatever its length.", lambda x, lengths: x.sum(1)),
        Mistake(
            "Every row was given the length of row 0.",
            lambda x, lengths: _sequence_sum(x, lengths[:1]),
        ),
        Mistake("Each sum has one value too many.", lambda x, lengths: _sequence_sum(x, lengths + 1)),
        Mistake("Each sum has one value too few.", lambda x, lengths: _sequence_sum(x, lengths - 1)),
        Mistake(
            "The values after the end were multiplied by 0, and that does not get rid of NaN or inf.",
            lambda x, lengths: (x * _counted(x, lengths)).sum(1),
        ),
        Mistake(
            "Every program read row 0.", lambda x, lengths: _sequence_sum(x[:1].expand(x.shape), lengths)
        ),
        Mistake(
            "Only the first block of each row was added.",
            lambda x, lengths, block: _sequence_sum(x, lengths.clamp(max=block)),
        ),
        Mistake(
            "The additions were rounded to the input's dtype.",
            lambda x, lengths, block, dtype: tree_sum(_sequences(x, lengths).to(dtype), block),
        ),
    ),
)

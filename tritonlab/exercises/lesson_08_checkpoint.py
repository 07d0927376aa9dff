"""Lesson 08: the exam. There are no hints, and a mistake is named without its cure."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch.nn.functional import pad

from tritonlab.exercises._questions_08 import QUESTIONS
from tritonlab.exercises.inputs import (
    FINITE_FLOORS,
    FLOATS,
    Tensor,
    Values,
    distinct_integers,
    exactly,
    normal,
    uniform,
)
from tritonlab.exercises.lesson_03_reductions import POSITIVE, tree_sum
from tritonlab.exercises.lesson_04_softmax import around, at_the_limits, climbing, softmax_tolerance
from tritonlab.exercises.limits import HUGE, LONG, MATRICES, VECTORS, WIDE
from tritonlab.exercises.model import Bounds, Case, Exercise, Lesson, Mistake, Tier
from tritonlab.exercises.tolerances import EPS32, summation_error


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
    contract=(
        "`x` and `y` are 1-D, of one float dtype. Each has its own length, from 0 up, and its own stride. Return "
        "their sum, contiguous and as long as the longer. An element that the shorter one lacks counts as 0."
    ),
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
        *(two_vectors("every dtype", (37, 21), dtype) for dtype in FLOATS[1:]),
    ),
    bounds=Bounds(
        VECTORS,
        two_vectors("long vectors", (HUGE, HUGE)),
        two_vectors("long vectors", (5, LONG + 3), strides=(2, 3)),
    ),
    hints=(),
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


def sequences(
    group: str,
    n: int,
    lengths: Sequence[int],
    dtype: torch.dtype = torch.float32,
    values: Values | None = None,
    *,
    rubbish: Sequence[float] = (),
    stride: int | None = None,
    offset: int = 0,
    tier: Tier = "always",
) -> Case:
    """`rubbish`, repeated, takes the place of the values beyond each row's length."""
    m = len(lengths)
    draw = values or (distinct_integers if m * n < 100 else POSITIVE)

    def with_rubbish(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        return np.where(
            np.arange(n) < np.array(lengths)[:, None], draw(rng, shape), np.resize(rubbish, shape)
        )

    strides = None if stride is None else (stride, 1)
    x = Tensor((m, n), dtype, with_rubbish if rubbish else draw, strides, offset)
    return Case(group, x, Tensor((m,), torch.int32, exactly(lengths)), tier=tier)


NOT_FINITE = (math.nan, math.inf, -math.inf)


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
    contract=(
        "`x` is a float `[M, N]` with M >= 1, 1 <= N <= 8192, column stride 1 and any row stride. `lengths` is a "
        "contiguous int32 `[M]`, each from 0 to N. Return the sum of the first `lengths[i]` values of each row, "
        "accumulated in float32, as a float32 `[M]`. The rest of a row may hold anything, NaN included."
    ),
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
        sequences("row strides", 3, [2, 3, 1], stride=5, offset=2),
        sequences("row strides", 3, [2, 3, 1, 3], stride=2, offset=1),
        sequences("row strides", 37, [4, 37, 21], stride=0),
        sequences("many rows, and long ones", 3, [row % 4 for row in range(133)]),
        sequences("many rows, and long ones", 8192, [8192, 1025]),
        sequences("many rows, and long ones", 3001, range(3002), stride=3072, offset=5, tier="gpu"),
        *(sequences("float16 and bfloat16", 37, [37, 20, 29, 35], dtype) for dtype in FLOATS[1:]),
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
    hints=(),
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


#: The most rows that `column_softmax` takes.
TALLEST = 2048


def columns(
    group: str,
    shape: tuple[int, int],
    temperature: float,
    dtype: torch.dtype = torch.float32,
    values: Values | None = None,
    *,
    strides: tuple[int, int] | None = None,
    offset: int = 0,
    tier: Tier = "always",
) -> Case:
    """`values` draws rows, as in lesson 04, and each is stood up as a column."""
    draw = values or normal(0, 2 * temperature)
    x = Tensor(shape, dtype, lambda rng, shape: draw(rng, shape[::-1]).T, strides, offset)
    return Case(group, x, temperature, tier=tier)


def _exponents(x: torch.Tensor, temperature: float) -> torch.Tensor:
    return (x - x.amax(0)) / temperature


def _column_softmax(x: torch.Tensor, temperature: float) -> torch.Tensor:
    return torch.softmax(_exponents(x, temperature), 0)


def _column_tolerance(expected: torch.Tensor, x: torch.Tensor, temperature: float) -> torch.Tensor:
    # Rounding the temperature, and a GPU's approximate division by it, about double an exponent's error.
    return 2 * softmax_tolerance(expected.T, _exponents(x, temperature).T).T


def _padded_with(padding: float, x: torch.Tensor, temperature: float, block: int) -> torch.Tensor:
    return _column_softmax(pad(x, (0, 0, 0, -len(x) % block), value=padding), temperature)[: len(x)]


def _normalised(exponents: torch.Tensor) -> torch.Tensor:
    """In float32, so that it overflows where a kernel would."""
    weights = exponents.float().exp()
    return (weights / weights.sum(0)).double()


def _scaled_first(scale: Callable[[torch.Tensor, float], torch.Tensor]) -> Mistake:
    return Mistake(
        "The temperature was applied to the large values themselves. They overflow, or are rounded by more "
        "than the differences between them can bear.",
        lambda x, temperature: _normalised(_exponents(scale(x.float(), temperature), 1.0)),
    )


column_softmax = Exercise(
    id="column_softmax",
    parameters=("x", "temperature"),
    title="Softmax down the columns, at a temperature",
    contract=(
        f"`x` is a float `[M, N]` with 1 <= M <= {TALLEST}, N >= 1, any strides and any finite values, and "
        "0.01 <= `temperature` <= 100. Return the softmax of each column of `x / temperature`, computed in "
        "float32, contiguous and in `x`'s dtype. Large values must cost no accuracy."
    ),
    spec=_column_softmax,
    tolerance=_column_tolerance,
    cases=(
        columns("small matrices", (3, 2), 2.0, values=exactly([[2, 4, 6], [4, -2, 0]])),
        columns("small matrices", (8, 5), 0.5),
        columns("small matrices", (1, 7), 0.5),
        *(columns("any temperature", (7, 3), temperature) for temperature in (0.01, 0.7, 1.0, 100.0)),
        columns("any strides", (7, 5), 0.5, strides=(1, 7)),
        columns("any strides", (7, 3), 0.5, strides=(11, 2), offset=3),
        columns("any strides", (7, 3), 0.5, strides=(3, 0), offset=1),
        columns("tall and wide", (3, 133), 2.0),
        columns("tall and wide", (TALLEST, 2), 2.0, values=climbing(12)),
        columns("tall and wide", (781, 4099), 0.7, tier="gpu"),
        columns("every dtype", (7, 5), 0.7, torch.float16),
        columns("every dtype", (61, 69), 0.7, torch.bfloat16),
        columns("large and negative values", (3, 4), 0.7, values=around(30_000, -30_000, 0, -20)),
        columns("large and negative values", (7, 2), 0.7, values=climbing(150)),
        columns("large and negative values", (7, 6), 0.1, values=at_the_limits(torch.float32, 1)),
        columns("large and negative values", (7, 6), 50.0, values=at_the_limits(torch.float32, 1)),
        columns("large and negative values", (7, 6), 0.1, torch.float16, at_the_limits(torch.float16, 1)),
    ),
    bounds=Bounds(MATRICES, *(columns("tall and wide", (m, LONG), 0.7) for m in (3, 2048))),
    hints=(),
    mistakes=(
        Mistake(
            "That is the softmax along each row.", lambda x, temperature: _column_softmax(x.T, temperature).T
        ),
        Mistake("The temperature has no effect.", lambda x, temperature: _column_softmax(x, 1.0)),
        Mistake(
            "The temperature works backwards: a higher one should make the shares more even.",
            lambda x, temperature: _column_softmax(x, 1 / temperature),
        ),
        Mistake(
            "The values are right but in the wrong places: the result was written column after column.",
            lambda x, temperature: _column_softmax(x, temperature).T.reshape(x.shape),
        ),
        Mistake(
            "The exponentials overflow or underflow, because nothing keeps the exponents in range.",
            lambda x, temperature: _normalised(x / temperature),
        ),
        Mistake(
            "The shift and the values that it is taken from are on different scales.",
            lambda x, temperature: _normalised(x / temperature - x.amax(0)),
        ),
        _scaled_first(lambda x, temperature: x / temperature),
        _scaled_first(lambda x, temperature: x * (1 / temperature)),
        *(
            Mistake("The masked lanes take a share of the probability.", partial(_padded_with, padding))
            for padding in (0.0, *FINITE_FLOORS)
        ),
        Mistake(
            "The columns do not add up to 1: those are only the exponentials.",
            lambda x, temperature: _exponents(x, temperature).exp(),
        ),
    ),
)


#: The most columns that `checked_gate` takes.
WIDEST = 1024


def gate(group: str, x: Tensor, weight: Tensor | None = None, *, refused: bool = False) -> Case:
    """`weight` suits `x` unless it is given."""
    return Case(group, x, weight or Tensor((x.shape[-1] // 2,), x.dtype), refused=refused)


def _gate(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    left, right = x.chunk(2, dim=1)
    return left * right * weight


_X = Tensor((3, 16))

# Each group has a call to accept and calls to refuse, so neither refusing all nor checking nothing earns a mark.
checked_gate = Exercise(
    id="checked_gate",
    parameters=("x", "weight"),
    title="Enforce a kernel's contract",
    contract=(
        f"Return `x[:, :H] * x[:, H:] * weight` if `x` is `[M, 2H]`, not empty and at most {WIDEST} wide, `weight` "
        "is `[H]`, they have one float dtype, and one launch of `gate_kernel` can read them where they lie. "
        "For any other two tensors, raise `ValueError`."
    ),
    spec=_gate,
    tolerance=lambda expected, x, weight: EPS32 * expected.abs(),
    cases=(
        gate("shapes", _X),
        gate("shapes", Tensor((16,)), refused=True),
        gate("shapes", Tensor((2, 16, 16)), refused=True),
        *(gate("shapes", _X, Tensor(shape), refused=True) for shape in [(), (1,), (16,), (8, 1)]),
        *(gate("dtypes", Tensor((3, 16), dtype)) for dtype in FLOATS[1:]),
        *(gate("dtypes", Tensor((3, 16), dtype), refused=True) for dtype in (torch.float64, torch.int32)),
        gate("dtypes", _X, Tensor((8,), torch.float16), refused=True),
        gate("widths", Tensor((2, 48))),
        *(gate("widths", Tensor((2, n)), refused=True) for n in (8, 17, 24)),
        gate("the limits of size", Tensor((1, WIDEST))),
        *(gate("the limits of size", Tensor(shape), refused=True) for shape in [(0, 16), (3, 0)]),
        gate("the limits of size", Tensor((1, WIDEST + 16)), refused=True),
        *(gate("layouts of x", Tensor((3, 16), strides=(stride, 1), offset=3)) for stride in (21, 5, 0)),
        *(
            gate("layouts of x", Tensor((3, 16), strides=strides), refused=True)
            for strides in [(1, 3), (32, 2), (1, 0)]
        ),
        gate("layouts of weight", _X, Tensor((8,), offset=3)),
        *(gate("layouts of weight", _X, Tensor((8,), strides=(stride,)), refused=True) for stride in (2, 0)),
    ),
    bounds=Bounds(MATRICES, gate("the limits of size", Tensor((LONG, 1024)))),
    hints=(),
    mistakes=(
        Mistake("An assertion failed, and the contract asks for `ValueError`.", raises=AssertionError),
        Mistake("This input meets the contract, so one of your tests is too strict.", raises=ValueError),
    ),
)

LESSON = Lesson(
    id="08-checkpoint",
    title="Checkpoint",
    summary="The exam: three kernels and a guard under new contracts, from blank cells and with no hints.",
    exercises=(uneven_add, sequence_sum, column_softmax, checked_gate),
    questions=QUESTIONS,
)

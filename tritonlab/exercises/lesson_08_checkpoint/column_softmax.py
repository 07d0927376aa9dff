from collections.abc import Callable
from functools import partial

import torch
from torch.nn.functional import pad

from tritonlab.exercises.common.logits import (
    around,
    at_the_limits,
    climbing,
    softmax_tolerance,
    unshifted_softmax,
)
from tritonlab.exercises.inputs import FINITE_FLOORS, Tensor, Values, exactly, normal
from tritonlab.exercises.limits import LONG, MATRICES
from tritonlab.exercises.model import Bounds, Case, Exercise, Mistake, Tier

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


def _scaled_first(scale: Callable[[torch.Tensor, float], torch.Tensor]) -> Mistake:
    return Mistake(
        "The temperature was applied to the large values themselves. They overflow, or are rounded by more "
        "than the differences between them can bear.",
        lambda x, temperature: unshifted_softmax(_exponents(scale(x.float(), temperature), 1.0), 0),
    )


column_softmax = Exercise(
    id="column_softmax",
    parameters=("x", "temperature"),
    title="Softmax down the columns, at a temperature",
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
    bounds=Bounds(MATRICES, *(columns("tall and wide", (m, LONG), 0.7) for m in (3, TALLEST))),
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
            lambda x, temperature: unshifted_softmax(x / temperature, 0),
        ),
        Mistake(
            "The shift and the values that it is taken from are on different scales.",
            lambda x, temperature: unshifted_softmax(x / temperature - x.amax(0), 0),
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

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from tritonlab.exercises.model import Case, Exercise, Mistake

from .shared import by_autograd

Matrix = list[list[float]]


def _scaling_backward(x: Matrix, scale: list[float], weight: list[float], dy: Matrix) -> tuple[Any, ...]:
    upstream, *inputs = (torch.tensor(values, dtype=torch.float64) for values in (dy, x, scale, weight))
    gradients = by_autograd(lambda x, scale, weight: x * scale[:, None] * weight, upstream, *inputs)
    return tuple(gradient.tolist() for gradient in gradients)


def _scaling_mistake(explanation: str, place: int, gradient: Callable[..., np.ndarray]) -> Mistake:
    """The gradient in this place is `gradient(x, scale, weight, dy)`, with `scale` as a column."""

    def result(x: Matrix, scale: list[float], weight: list[float], dy: Matrix) -> tuple[Any, ...]:
        gradients = list(_scaling_backward(x, scale, weight, dy))
        gradients[place] = gradient(
            np.array(x), np.array(scale)[:, None], np.array(weight), np.array(dy)
        ).tolist()
        return tuple(gradients)

    return Mistake(explanation, result)


def _exchanged(x: Matrix, scale: list[float], weight: list[float], dy: Matrix) -> tuple[Any, ...]:
    dx, dscale, dweight = _scaling_backward(x, scale, weight, dy)
    return dx, dweight, dscale


scaling_backward = Exercise(
    id="scaling_backward",
    parameters=("x", "scale", "weight", "dy"),
    title="Three gradients",
    is_kernel=False,
    spec=_scaling_backward,
    # A sum may cancel to nearly nothing, and then its order shows.
    tolerance=lambda expected, *args: 1e-9,
    cases=(
        Case("one element", [[3.0]], [5.0], [7.0], [[2.0]]),
        Case("one row or column", [[1.0, -5.0, 7.0]], [0.2], [1.0, 2.0, 0.5], [[1.0, -1.0, 2.0]]),
        Case("one row or column", [[2.0], [-3.0], [0.5]], [4.0, 0.5, -2.0], [3.0], [[1.5], [2.0], [-1.0]]),
        Case("matrices", [[1.0, 2.0], [3.0, 4.0]], [10.0, 1.0], [2.0, -1.0], [[1.0, 0.0], [1.0, 2.0]]),
        Case(
            "matrices", [[1.5, -2.0, 4.0], [3.0, 0.5, -1.0]], [2.0, -3.0], [0.5, 4.0, -1.5],
            [[2.0, 1.0, -3.0], [-1.0, 5.0, 0.25]],
        ),
        Case("zeros", [[0.0, 2.0], [3.0, 4.0]], [5.0, 0.0], [2.0, 0.0], [[1.0, 3.0], [-2.0, 7.0]]),
    ),
    hints=(
        "In a product of three, the slope with one factor is the product of the other two.",
        "Start `dscale` and `dweight` as zeros, and visit every `i` and `j`. Each `y[i][j]` sends `dy[i][j]` times "
        "a slope back to each of its three factors.",
        "`x[i][j]` is used once, so its gradient is one term. `scale[i]` is used along a row and `weight[j]` down "
        "a column, so theirs collect terms with `+=`.",
    ),
    mistakes=(
        Mistake(
            "A factor may be 0, so do not find a slope by dividing `y` by it. Multiply the other two.",
            raises=ZeroDivisionError,
        ),
        Mistake("`dscale` and `dweight` are exchanged. The order is that of the arguments.", _exchanged),
        Mistake(
            "`dy` is left out. Multiply each slope by its own `dy[i][j]`.",
            lambda x, scale, weight, dy: _scaling_backward(x, scale, weight, np.ones_like(dy).tolist()),
        ),
        _scaling_mistake(
            "`dx` holds the slopes alone. Multiply each by its `dy`.", 0, lambda x, scale, weight, dy: scale * weight
        ),
        _scaling_mistake(
            "`dx` has `x` in it. The slope with `x` is the product of the other two factors.", 0,
            lambda x, scale, weight, dy: dy * x * scale * weight,
        ),
        _scaling_mistake(
            "`dscale` adds up the slopes alone. Multiply each by its own `dy` first.", 1,
            lambda x, scale, weight, dy: (x * weight).sum(1),
        ),
        _scaling_mistake(
            "`dweight` adds up the slopes alone. Multiply each by its own `dy` first.", 2,
            lambda x, scale, weight, dy: (x * scale).sum(0),
        ),
        _scaling_mistake(
            "`dscale` holds only the last column's term. Add up the terms of the whole row.", 1,
            lambda x, scale, weight, dy: (dy * x * weight)[:, -1],
        ),
        _scaling_mistake(
            "`dweight` holds only the last row's term. Add up the terms of the whole column.", 2,
            lambda x, scale, weight, dy: (dy * x * scale)[-1],
        ),
        _scaling_mistake(
            "`dweight` is a mean. Every row used the whole weight, so it is a sum.", 2,
            lambda x, scale, weight, dy: (dy * x * scale).mean(0),
        ),
        _scaling_mistake(
            "`dscale` lacks the weight. A slope is the product of both the other factors.", 1,
            lambda x, scale, weight, dy: (dy * x).sum(1),
        ),
        _scaling_mistake(
            "`dweight` lacks the scale. A slope is the product of both the other factors.", 2,
            lambda x, scale, weight, dy: (dy * x).sum(0),
        ),
    ),
)  # fmt: skip

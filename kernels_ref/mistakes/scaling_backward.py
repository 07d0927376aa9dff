from collections.abc import Callable
from typing import Any

import numpy as np

from kernels_ref.scaling_backward import scaling_backward
from tritonlab.exercises.model import Mistake

Matrix = list[list[float]]


def _scaling_mistake(explanation: str, place: int, gradient: Callable[..., np.ndarray]) -> Mistake:
    """The gradient in this place is `gradient(x, scale, weight, dy)`, with `scale` as a column."""

    def result(x: Matrix, scale: list[float], weight: list[float], dy: Matrix) -> tuple[Any, ...]:
        gradients = list(scaling_backward(x, scale, weight, dy))
        gradients[place] = gradient(
            np.array(x), np.array(scale)[:, None], np.array(weight), np.array(dy)
        ).tolist()
        return tuple(gradients)

    return Mistake(explanation, result)


def _exchanged(x: Matrix, scale: list[float], weight: list[float], dy: Matrix) -> tuple[Any, ...]:
    dx, dscale, dweight = scaling_backward(x, scale, weight, dy)
    return dx, dweight, dscale


MISTAKES = (
    Mistake(
        "A factor may be 0, so do not find a slope by dividing `y` by it. Multiply the other two.",
        raises=ZeroDivisionError,
    ),
    Mistake("`dscale` and `dweight` are exchanged. The order is that of the arguments.", _exchanged),
    Mistake(
        "`dy` is left out. Multiply each slope by its own `dy[i][j]`.",
        lambda x, scale, weight, dy: scaling_backward(x, scale, weight, np.ones_like(dy).tolist()),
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
)  # fmt: skip

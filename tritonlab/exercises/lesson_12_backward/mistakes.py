"""The mistakes that any backward pass can make with `dy`."""

from collections.abc import Callable
from typing import Any

import torch

from tritonlab.exercises.model import Mistake

Gradients = tuple[torch.Tensor, ...]

IGNORES_STRIDES = (
    "`dy` is read as if it were contiguous. It has the result's shape but a layout of its own: element "
    "`[row, column]` lies at `row * dy.stride(0) + column * dy.stride(1)`."
)
_IGNORES_COLUMN_STRIDE = (
    "`dy`'s row stride is used, but its columns are taken to be neighbours. Multiply them by `dy.stride(1)`."
)


def _misread(explanation: str, backward: Callable[..., Any], row_stride: Callable[..., int]) -> Mistake:
    def result(*args: Any) -> Any:
        *saved, dy = args
        return backward(*saved, dy.as_strided(dy.shape, (row_stride(dy), 1)))

    return Mistake(explanation, result)


def about_dy(backward: Callable[..., Any]) -> tuple[Mistake, ...]:
    """The ways to misuse the upstream gradient, which is `backward`'s last argument."""
    return (
        _misread(IGNORES_STRIDES, backward, lambda dy: dy.shape[1]),
        _misread(_IGNORES_COLUMN_STRIDE, backward, lambda dy: dy.stride(0)),
        Mistake(
            "That is the gradient for a `dy` of all ones. Each result's slope must be multiplied by its `dy`.",
            lambda *args: backward(*args[:-1], torch.ones_like(args[-1])),
        ),
    )


def row_sums(values: torch.Tensor) -> torch.Tensor:
    return values.sum(1, keepdim=True)

"""Right gradients, by autograd, and the mistakes that any backward pass can make with `dy`."""

from collections.abc import Callable
from typing import Any

import torch

from tritonlab.exercises.common.strides import as_contiguous, with_unit_column_stride
from tritonlab.exercises.model import Mistake

Gradients = tuple[torch.Tensor, ...]

IGNORES_STRIDES = (
    "`dy` is read as if it were contiguous. It has the result's shape but a layout of its own: element "
    "`[row, column]` lies at `row * dy.stride(0) + column * dy.stride(1)`."
)


def by_autograd(forward: Callable[..., torch.Tensor], dy: torch.Tensor, *inputs: torch.Tensor) -> Gradients:
    """The gradient of each input, for this upstream gradient."""
    leaves = [tensor.detach().clone().requires_grad_() for tensor in inputs]
    with torch.enable_grad():
        return torch.autograd.grad((forward(*leaves) * dy).sum(), leaves)


def about_dy(backward: Callable[..., Any]) -> tuple[Mistake, ...]:
    """The ways to misuse the upstream gradient, which is `backward`'s last argument."""
    return (
        Mistake(IGNORES_STRIDES, lambda *args: backward(*args[:-1], as_contiguous(args[-1]))),
        Mistake(
            "`dy`'s row stride is used, but its columns are taken to be neighbours. Multiply them by `dy.stride(1)`.",
            lambda *args: backward(*args[:-1], with_unit_column_stride(args[-1])),
        ),
        Mistake(
            "That is the gradient for a `dy` of all ones. Each result's slope must be multiplied by its `dy`.",
            lambda *args: backward(*args[:-1], torch.ones_like(args[-1])),
        ),
    )


def row_sums(values: torch.Tensor) -> torch.Tensor:
    return values.sum(1, keepdim=True)

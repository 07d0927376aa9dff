"""Runs a function and then its backward pass, so that both are observed as one call."""

from collections.abc import Callable
from typing import Any

import torch
from torch.autograd.graph import _engine_run_backward

from tritonlab.runtime.errors import NoGradientError


def gradients_of(
    results: list[torch.Tensor], upstream: list[torch.Tensor], leaves: list[torch.Tensor]
) -> tuple[torch.Tensor | None, ...]:
    for index, result in enumerate(results):
        if not result.requires_grad:
            raise NoGradientError(
                f"{f'Result {index + 1}' if index else 'The result'} has no `grad_fn`: autograd cannot see into a "
                "launch. Return what your `autograd.Function`'s `apply`, or your operator, returns."
            )
    # `torch.autograd.grad` would switch off the mode that watches the backward pass.
    return _engine_run_backward(
        tuple(results), tuple(upstream), False, False, tuple(leaves), True, accumulate_grad=False
    )


def every_gradient(
    results: list[torch.Tensor],
    upstream: list[torch.Tensor],
    leaves: dict[str, torch.Tensor],
    advice: str = "",
) -> list[torch.Tensor]:
    """One for each leaf, by its name. `advice` follows the complaint that one is missing."""
    gradients = gradients_of(results, upstream, list(leaves.values()))
    for name, gradient in zip(leaves, gradients, strict=True):
        if gradient is None:
            raise NoGradientError(
                f"None reaches `{name}`. `backward` returns one for each argument of `forward`, in order.{advice}"
            )
    return [gradient for gradient in gradients if gradient is not None]


def with_gradients(function: Callable[..., Any], names: list[str], *args: Any) -> Any:
    """The last argument is the upstream gradient. Returns the result, then each float tensor's gradient."""
    *inputs, upstream = args
    leaves = {
        name: value.requires_grad_()
        for name, value in zip(names, inputs, strict=False)
        if isinstance(value, torch.Tensor) and value.is_floating_point()
    }
    with torch.enable_grad():
        result = function(*inputs)
    if not isinstance(result, torch.Tensor):
        return result
    if (result.shape, result.dtype) != (upstream.shape, upstream.dtype):
        return result, *map(torch.zeros_like, leaves.values())  # So that the finding is about the result.
    return result, *every_gradient([result], [upstream], leaves)

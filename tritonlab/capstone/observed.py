"""Calls an answer as a check does. With no GPU, a wrapper that allocates on "cuda" runs in no other way."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor
from torch.autograd import Function

from tritonlab.capstone.kernel_layers import BOTH_PASSES
from tritonlab.checking.rules import finding_for
from tritonlab.layout import CourseError
from tritonlab.runtime.observe import observe
from tritonlab.runtime.outcome import Run
from tritonlab.runtime.session import Options


def run_of(name: str, function: Callable[..., Any], args: Sequence[Any], options: Options) -> Run:
    run = observe(function, args, options)
    if run.failure is not None:
        raise CourseError(f"`{name}` stopped the model. {finding_for(run.failure).message}")
    return run


def _result(name: str, function: Callable[..., Any], *args: Any, differentiates: bool = False) -> Any:
    return run_of(name, function, args, Options(records=False, differentiates=differentiates)).result


class _BothPasses(Function):
    """A check sees a backward pass only straight after its forward pass, so that one runs twice."""

    @staticmethod
    def forward(ctx: Any, call: Callable[..., Any], *inputs: Tensor) -> Tensor:
        ctx.call = call
        ctx.save_for_backward(*inputs)
        return call(*inputs)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        _, *gradients = ctx.call(*ctx.saved_tensors, dy, differentiates=True)
        return None, *gradients


def observed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    call = functools.partial(_result, name, function)
    return functools.partial(_BothPasses.apply, call) if name == BOTH_PASSES else call

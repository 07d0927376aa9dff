from collections.abc import Callable
from typing import Any

import torch

from tritonlab.exercises.common.cases import extended
from tritonlab.exercises.common.gates import gated, gates_case
from tritonlab.exercises.inputs import exactly
from tritonlab.exercises.limits import LONG, MATRICES, WIDE
from tritonlab.exercises.model import Bounds, Case, Exercise, Mistake
from tritonlab.exercises.tolerances import EPS32

from .cases import F32, SIZES, Layout, backward_cases, upstream
from .gradients import Gradients, about_dy, by_autograd


def _swiglu_mistake(explanation: str, gradients: Callable[..., Gradients]) -> Mistake:
    """`gradients(gate, up, dy, sigmoid, slope)`, where `slope` is SiLU's."""

    def result(gate: torch.Tensor, up: torch.Tensor, dy: torch.Tensor) -> Gradients:
        sigmoid = gate.sigmoid()
        slope = sigmoid * (1 + gate * (1 - sigmoid))
        return gate * sigmoid * up, *gradients(gate, up, dy, sigmoid, slope)

    return Mistake(explanation, result)


def _overflowing(gate: torch.Tensor, up: torch.Tensor, dy: torch.Tensor) -> Gradients:
    sigmoid = gate.sigmoid().where(gate.float().exp().isfinite(), torch.nan)
    return gate * sigmoid * up, dy * up * sigmoid * (1 + gate * (1 - sigmoid)), dy * gate * sigmoid


STRIDED_AND_LARGE = "strided rows, and large gates"


def swiglu_case(
    group: str, m: int, n: int, dtype: torch.dtype = F32, layout: Layout = "contiguous", **forward: Any
) -> Case:
    """`forward` goes to `gates_case`."""
    return extended(gates_case(group, m, n, dtype, **forward), upstream(m, n, dtype, layout))


def _trainable_swiglu(gate: torch.Tensor, up: torch.Tensor, dy: torch.Tensor) -> Gradients:
    return gated(gate, up), *by_autograd(gated, dy, gate, up)


def _sigmoid_error(gate: torch.Tensor) -> torch.Tensor:
    # The exponential's error grows with its argument, but is felt only as much as the sigmoid has slope. One made
    # from tanh is good only to a rounding of 1, however small it is; `1 - sigmoid` is never better than that.
    return 4 * EPS32 * (1 + gate.abs() * gate.sigmoid() * (-gate).sigmoid())


trainable_swiglu = Exercise(
    id="trainable_swiglu",
    parameters=("gate", "up", "dy"),
    title="A SwiGLU that trains",
    differentiated=True,
    spec=_trainable_swiglu,
    tolerance=(
        lambda result, gate, up, dy: 2 * _sigmoid_error(gate) * (gate * up).abs(),
        lambda dgate, gate, up, dy: 2 * _sigmoid_error(gate) * (1 + gate.abs()) * (up * dy).abs(),
        lambda dup, gate, up, dy: 2 * _sigmoid_error(gate) * (gate * dy).abs(),
    ),
    cases=(
        *backward_cases(swiglu_case),
        swiglu_case(STRIDED_AND_LARGE, 3, 3, strides=(5, 9), offset=4),
        swiglu_case(STRIDED_AND_LARGE, 3, 3, gates=exactly([-1000, -90, -20, -1.2785, 0, 5, 20, 90, 1000])),
    ),
    bounds=Bounds(MATRICES, *(swiglu_case(SIZES, LONG, n) for n in (3, WIDE))),
    hints=(
        "There are three parts: lesson 07's kernel and wrapper, a backward kernel and wrapper, and the class that "
        "joins them. Copy the forward kernel to start the backward one, which has one more load and one more store.",
        "`up` is used once, so `dup = dy * gate * sigmoid`. `gate` is used twice, as a factor and inside the "
        "sigmoid, so `dgate` is `dy * up` times a sum of two slopes.",
        "Those slopes are `sigmoid` and `gate * sigmoid * (1 - sigmoid)`. Recompute the sigmoid from `gate`.",
        "`forward(ctx, gate, up)` saves both with `ctx.save_for_backward`. `backward(ctx, dy)` returns "
        "`(dgate, dup)`. `trainable_swiglu` calls the class's `apply`.",
    ),
    mistakes=(
        Mistake(
            "`exp(gate)` overflows for a large gate, and `inf / inf` is NaN. "
            "Use `tl.sigmoid`, or `1 / (1 + exp(-gate))`.",
            _overflowing,
        ),
        _swiglu_mistake(
            "The two gradients are exchanged. `backward` returns them in the order of `forward`'s arguments.",
            lambda gate, up, dy, sigmoid, slope: (dy * gate * sigmoid, dy * up * slope),
        ),
        _swiglu_mistake(
            "`dgate` treats the sigmoid as a constant. `gate` is used twice, so add the path through the sigmoid.",
            lambda gate, up, dy, sigmoid, slope: (dy * up * sigmoid, dy * gate * sigmoid),
        ),
        _swiglu_mistake(
            "`dgate` has only the path through the sigmoid. `gate` is also a factor itself, so add that path.",
            lambda gate, up, dy, sigmoid, slope: (dy * up * (slope - sigmoid), dy * gate * sigmoid),
        ),
        _swiglu_mistake(
            "`dgate` uses the slope of the sigmoid alone. You need that of `gate * sigmoid(gate)`, in which `gate` is "
            "used twice. Each use has a slope, multiplied by the other factor, and the two add.",
            lambda gate, up, dy, sigmoid, slope: (dy * up * sigmoid * (1 - sigmoid), dy * gate * sigmoid),
        ),
        _swiglu_mistake(
            "In `dgate`, the path through the sigmoid lacks the factor `gate`, "
            "which multiplies whatever the sigmoid does.",
            lambda gate, up, dy, sigmoid, slope: (dy * up * sigmoid * (2 - sigmoid), dy * gate * sigmoid),
        ),
        _swiglu_mistake(
            "`dgate` lacks the factor `up`, which multiplies whatever the gate does.",
            lambda gate, up, dy, sigmoid, slope: (dy * slope, dy * gate * sigmoid),
        ),
        _swiglu_mistake(
            "`dup` lacks the factor `gate`. What multiplied `up` was `gate * sigmoid(gate)`.",
            lambda gate, up, dy, sigmoid, slope: (dy * up * slope, dy * sigmoid),
        ),
        *about_dy(_trainable_swiglu),
    ),
)

"""Lesson 12: backward kernels, and joining them to autograd."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import torch

from tritonlab.exercises import _mistakes_12 as mistakes
from tritonlab.exercises._questions_12 import QUESTIONS
from tritonlab.exercises.inputs import FLOATS, Tensor, Values, distinct_integers, exactly, normal, uniform
from tritonlab.exercises.lesson_05_rmsnorm import layer, rows_of_size
from tritonlab.exercises.lesson_07_benchmarking import pair, swiglu
from tritonlab.exercises.lesson_10_rng_and_dropout import ZERO_SEED, dropout, dropout_at
from tritonlab.exercises.limits import LONG, MATRICES, TALL_AND_WIDE, WIDE
from tritonlab.exercises.model import Bounds, Case, Exercise, Lesson, Mistake, Tier
from tritonlab.exercises.tolerances import EPS32, summation_error

F32, F16, BF16 = FLOATS
Matrix = list[list[float]]


def by_autograd(
    forward: Callable[..., torch.Tensor], dy: torch.Tensor, *inputs: torch.Tensor
) -> tuple[torch.Tensor, ...]:
    """The gradient of each input, for this upstream gradient."""
    leaves = [tensor.detach().clone().requires_grad_() for tensor in inputs]
    with torch.enable_grad():
        return torch.autograd.grad((forward(*leaves) * dy).sum(), leaves)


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
    contract=(
        "The forward pass is `y[i][j] = x[i][j] * scale[i] * weight[j]`. `x` and `dy` are lists of M >= 1 rows "
        "of N >= 1 floats, `scale` has M floats and `weight` N. Return `(dx, dscale, dweight)`, as new lists."
    ),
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

WIDTHS = "ragged and exact widths"
SIZES = "one column, wide rows and many rows"
STRIDED = "a transposed or sliced `dy`"
BROADCAST = "a broadcast `dy`"
DTYPES = "16-bit floats"

Layout = Literal["contiguous", "transposed", "sliced", "one row", "one column", "one number"]
BROADCASTS: tuple[Layout, ...] = ("one row", "one column", "one number")


def upstream(
    m: int, n: int, dtype: torch.dtype, layout: Layout = "contiguous", values: Values | None = None
) -> Tensor:
    """A random `dy`, in one of the layouts that autograd hands out."""
    strides = {
        "contiguous": (n, 1), "transposed": (1, m), "sliced": (2 * n + 3, 2),
        "one row": (0, 1), "one column": (1, 0), "one number": (0, 0),
    }  # fmt: skip
    return Tensor((m, n), dtype, values or normal(0.5, 2), strides[layout], 5 if layout == "sliced" else 0)


def _common_cases(case: Callable[..., Case]) -> tuple[Case, ...]:
    """Made by `case(group, m, n, dtype, layout)`. Most rows have 3 columns, so that they share compiles."""
    return (
        *(case(WIDTHS, 2, n) for n in (3, 64, 301)),
        case(SIZES, 7, 1),
        case(SIZES, 67, 3),
        case(SIZES, 1, 8192),
        case(SIZES, 4099, 781, tier="gpu"),
        case(STRIDED, 2, 3, F32, "transposed"),
        case(STRIDED, 19, 3, F32, "sliced"),
        case(STRIDED, 3, 301, F32, "transposed"),
        case(STRIDED, 515, 4096, BF16, "transposed", tier="gpu"),
        *(case(BROADCAST, 5, 3, F32, layout) for layout in BROADCASTS),
        *(case(DTYPES, 11, 3, dtype) for dtype in (F16, BF16)),
    )


def probabilities(spread: float) -> Values:
    """The softmax of logits that have this standard deviation."""
    return lambda rng, shape: torch.from_numpy(rng.normal(0, spread, shape)).softmax(1).numpy()


def softmax_case(
    group: str, m: int, n: int, dtype: torch.dtype = F32, layout: Layout = "contiguous", *,
    y: Values | None = None, dy: Values | None = None, tier: Tier = "always",
) -> Case:  # fmt: skip
    return Case(
        group, Tensor((m, n), dtype, y or probabilities(1)), upstream(m, n, dtype, layout, dy), tier=tier
    )


def _softmax_backward(y: torch.Tensor, dy: torch.Tensor) -> torch.Tensor:
    # The formula, not autograd: a rounded `y` does not add up to 1, so it is the softmax of no logits.
    return y * (dy - (y * dy).sum(1, keepdim=True))


def _softmax_tolerance(expected: torch.Tensor, y: torch.Tensor, dy: torch.Tensor) -> torch.Tensor:
    # The difference can cancel, so the error follows the sizes of its two sides.
    average = (y * dy.abs()).sum(1, keepdim=True)
    return y * (summation_error(y.shape[1]) * average + 4 * EPS32 * (dy.abs() + average))


_SHAPE = "M >= 1 and 1 <= N <= 8192"
CANCELLING = "peaked rows, and cancellation"

softmax_backward = Exercise(
    id="softmax_backward",
    parameters=("y", "dy"),
    title="Back through softmax",
    contract=(
        f"`y` is softmax's result, a contiguous float `[M, N]` with {_SHAPE}. `dy` has its shape and dtype, and "
        "any strides, 0 too. Return `y * (dy - sum(y * dy))`, with the sum along each row, computed in float32, "
        "contiguous and in their dtype."
    ),
    spec=_softmax_backward,
    tolerance=_softmax_tolerance,
    cases=(
        softmax_case(WIDTHS, 1, 3, y=exactly([0.5, 0.3, 0.2]), dy=exactly([4, 0, -5])),
        *_common_cases(softmax_case),
        softmax_case(CANCELLING, 5, 3, y=probabilities(60)),
        *(softmax_case(CANCELLING, 5, 3, dtype, dy=normal(100, 3)) for dtype in FLOATS),
    ),
    bounds=Bounds(MATRICES, *(softmax_case(SIZES, LONG, n) for n in (3, WIDE))),
    hints=(
        "This has the shape of `softmax`: load a row, reduce it to one number, and use that in every lane.",
        "`y` and `dx` share the offsets `row * n + columns`. Those of `dy` are "
        "`row * dy_row_stride + columns * dy_column_stride`.",
        "Load both with `other=0.0`, since both reach the sum, and convert both to float32. "
        "`average = tl.sum(y * dy, axis=0)`, and the result is `y * (dy - average)`.",
    ),
    mistakes=(*mistakes.SOFTMAX, *mistakes.about_dy(_softmax_backward)),
)

SEEDS = "large seeds, and the edges of p"


def dropout_case(
    group: str, m: int, n: int, dtype: torch.dtype = F32, layout: Layout = "contiguous", *,
    p: float = 0.3, seed: int = 42, tier: Tier = "always",
) -> Case:  # fmt: skip
    values = distinct_integers if m * n < 100 else None
    return Case(group, upstream(m, n, dtype, layout, values), p, seed, tier=tier)


dropout_backward = Exercise(
    id="dropout_backward",
    parameters=("dy", "p", "seed"),
    title="Find the bugs",
    contract=(
        "`dy` is a float `[M, N]` with M, N >= 1 and any strides, 0 too; 0 <= p < 1 and 0 <= seed < 2^63. Element "
        "`[i, j]` of the result is `dy[i, j] / (1 - p)` where `tl.rand(seed, i * N + j) > p`, and otherwise 0. "
        "It is contiguous, and in `dy`'s dtype."
    ),
    spec=lambda dy, p, seed: mistakes.masked(dy, p, seed) / (1 - p),
    tolerance=dropout.tolerance,
    seed="seed",
    cases=(
        *_common_cases(dropout_case),
        dropout_case(SEEDS, 9, 3, p=0.7, seed=2**63 - 1),
        dropout_case(SEEDS, 9, 3, p=0.0, seed=ZERO_SEED),
        dropout_case(SEEDS, 2, 301, p=0.98, seed=3),
    ),
    bounds=Bounds(MATRICES, *(dropout_case(SIZES, m, n) for m, n in TALL_AND_WIDE), spec_at=dropout_at),
    hints=(
        "There are three bugs. The test has `p = 0.5`, which hides one, and a contiguous `dy`, which hides two.",
        "An element has an index, which says which one it is, and an offset, which says where it lies. Which did "
        "the forward pass give to `tl.rand`? And what strides does `empty_like` give a transposed tensor?",
        "Only the load should use `dy`'s strides. The counters and the store use `row * n + columns`, in a tensor "
        "from `torch.empty((m, n), ...)`. The survivors are divided by `1 - p`.",
    ),
    mistakes=mistakes.DROPOUT,
)

NEAR_ZERO = "eps, and rows near zero"


def rmsnorm_case(
    group: str, m: int, n: int, dtype: torch.dtype = F32, layout: Layout = "contiguous", *,
    x: Values | None = None, dy: Values | None = None, eps: float = 1e-6, tier: Tier = "always",
) -> Case:  # fmt: skip
    forward = layer(group, m, n, dtype, x, eps=eps)
    return Case(group, *forward.args, upstream(m, n, dtype, layout, dy), tier=tier)


def changing_sign(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Positive in the first half of the rows and negative in the rest, so that large partials cancel."""
    return np.sign(shape[0] // 2 - np.arange(shape[0]))[:, None] * rng.normal(20, 1, shape)


def _inverse_rms(s: torch.Tensor, eps: float) -> torch.Tensor:
    return (s.square().mean(1, keepdim=True) + eps).rsqrt()


def _rmsnorm_backward(
    x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, eps: float, dy: torch.Tensor
) -> tuple[torch.Tensor, ...]:
    return by_autograd(lambda s, weight: s * _inverse_rms(s, eps) * weight, dy, x + residual, weight)


def _ds_tolerance(
    expected: torch.Tensor, x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, eps: float,
    dy: torch.Tensor,
) -> torch.Tensor:  # fmt: skip
    # The two terms can cancel, so the error follows their sizes. The second has a sum, and `scale` three times.
    scale = _inverse_rms(x + residual, eps)
    normalised, dnormalised = (x + residual).abs() * scale, (dy * weight).abs()
    sizes = dnormalised + normalised * (dnormalised * normalised).mean(1, keepdim=True)
    return scale * sizes * (2 * summation_error(x.shape[1]) + 12 * EPS32)


def _dweight_tolerance(
    expected: torch.Tensor, x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, eps: float,
    dy: torch.Tensor,
) -> torch.Tensor:  # fmt: skip
    # Each term is as good as the forward pass's result, and M of them are added in any order.
    m, n = x.shape
    terms = dy * (x + residual) * _inverse_rms(x + residual, eps)
    return terms.abs().sum(0) * (summation_error(m) + summation_error(n) / 2 + 5 * EPS32)


rmsnorm_backward = Exercise(
    id="rmsnorm_backward",
    parameters=("x", "residual", "weight", "eps", "dy"),
    title="Back through RMSNorm",
    contract=(
        "`x`, `residual`, `weight` and `eps` are as for `residual_rmsnorm`. `dy` has `x`'s shape and dtype, and any "
        "strides, 0 too. Return `(ds, dweight)`, of shapes `[M, N]` and `[N]`, computed in float32, contiguous "
        "and in `x`'s dtype. `ds` is the gradient of both `x` and `residual`."
    ),
    spec=_rmsnorm_backward,
    tolerance=(_ds_tolerance, _dweight_tolerance),
    cases=(
        Case(
            WIDTHS, Tensor((1, 3), values=exactly([2, -1, 4])), Tensor((1, 3), values=exactly([-1, -4, 3])),
            Tensor((3,), values=exactly([1, 2, 0.5])), 1e-6, Tensor((1, 3), values=exactly([1, -1, 2])),
        ),
        *_common_cases(rmsnorm_case),
        rmsnorm_case(DTYPES, 2, 3, F16, x=uniform(40_000, 60_000), dy=normal(0, 100)),
        rmsnorm_case(DTYPES, 67, 3, BF16, x=normal(5, 0.2), dy=changing_sign),
        rmsnorm_case(NEAR_ZERO, 3, 3, x=rows_of_size(0.01, 0, 0.001), eps=1e-4),
        rmsnorm_case(NEAR_ZERO, 2, 3, x=rows_of_size(0, 1e-6), eps=1e-12),
    ),
    bounds=Bounds(MATRICES, *(rmsnorm_case(SIZES, LONG, n) for n in (3, WIDE))),
    hints=(
        "Start from `residual_rmsnorm`, and put the work for one row inside a loop: "
        "`for row in range(first, tl.minimum(first + ROWS, m))`, where `first = tl.program_id(0) * ROWS`.",
        "Before the loop, load the weight and make `partial = tl.zeros((BLOCK_SIZE,), tl.float32)`. In the loop, "
        "store a row of `ds` and add to `partial`. After it, store `partial` as this program's row of the scratch.",
        "For a row: `normalised = s * scale`, `dnormalised = dy * weight`, "
        "`overlap = tl.sum(dnormalised * normalised, axis=0) / n`. Store "
        "`scale * (dnormalised - normalised * overlap)`, and add `dy * normalised` to the partial.",
        "In the wrapper, `count = triton.cdiv(m, ROWS)` is both the first grid and the scratch tensor's number of "
        "rows. The scratch is float32. The second grid covers the `n` columns.",
    ),
    mistakes=(*mistakes.RMSNORM, *mistakes.about_dy(_rmsnorm_backward)),
)  # fmt: skip

HALVES = "strided rows, and large gates"


def swiglu_case(
    group: str, m: int, n: int, dtype: torch.dtype = F32, layout: Layout = "contiguous", **forward: Any
) -> Case:
    """`forward` goes to lesson 07's `pair`."""
    inputs = pair(group, m, n, dtype, **forward)
    return Case(group, *inputs.args, upstream(m, n, dtype, layout), tier=inputs.tier)


def _trainable_swiglu(gate: torch.Tensor, up: torch.Tensor, dy: torch.Tensor) -> tuple[torch.Tensor, ...]:
    return swiglu.spec(gate, up), *by_autograd(swiglu.spec, dy, gate, up)


def _sigmoid_error(gate: torch.Tensor) -> torch.Tensor:
    # The exponential's error grows with its argument, but is felt only as much as the sigmoid has slope. One made
    # from tanh is good only to a rounding of 1, however small it is; `1 - sigmoid` is never better than that.
    return 4 * EPS32 * (1 + gate.abs() * gate.sigmoid() * (-gate).sigmoid())


def _result_tolerance(expected: torch.Tensor, gate: torch.Tensor, up: torch.Tensor, dy: torch.Tensor) -> Any:
    return 2 * _sigmoid_error(gate) * (gate * up).abs()


def _dgate_tolerance(expected: torch.Tensor, gate: torch.Tensor, up: torch.Tensor, dy: torch.Tensor) -> Any:
    return 2 * _sigmoid_error(gate) * (1 + gate.abs()) * (up * dy).abs()


def _dup_tolerance(expected: torch.Tensor, gate: torch.Tensor, up: torch.Tensor, dy: torch.Tensor) -> Any:
    return 2 * _sigmoid_error(gate) * (gate * dy).abs()


trainable_swiglu = Exercise(
    id="trainable_swiglu",
    parameters=("gate", "up", "dy"),
    title="A SwiGLU that trains",
    contract=(
        f"`gate` and `up` are `[M, N]` matrices of one float dtype, with {_SHAPE}, column stride 1 and row strides "
        "of at least N. Return `gate * sigmoid(gate) * up`, so that autograd can find the gradients of both from "
        "an upstream gradient with any strides. All three come from your kernels, computed in float32, "
        "contiguous and in the inputs' dtype."
    ),
    differentiated=True,
    spec=_trainable_swiglu,
    tolerance=(_result_tolerance, _dgate_tolerance, _dup_tolerance),
    cases=(
        *_common_cases(swiglu_case),
        swiglu_case(HALVES, 3, 3, strides=(5, 9), offset=4),
        swiglu_case(HALVES, 3, 3, gates=exactly([-1000, -90, -20, -1.2785, 0, 5, 20, 90, 1000])),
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
    mistakes=(*mistakes.SWIGLU, *mistakes.about_dy(_trainable_swiglu)),
)

LESSON = Lesson(
    id="12-backward",
    title="Backward kernels",
    summary="Write the gradients of softmax, dropout and RMSNorm, and let autograd and the compiler use your kernels.",
    exercises=(scaling_backward, softmax_backward, dropout_backward, rmsnorm_backward, trainable_swiglu),
    questions=QUESTIONS,
)

"""Lesson 16: the parts that a transformer still lacks."""

from typing import Any

import numpy as np
import torch

from tritonlab.exercises._mistakes_16 import (
    ADAMW_MISTAKES,
    EMBEDDING_MISTAKES,
    SWAP_MISTAKES,
    WINDOW_MISTAKES,
)
from tritonlab.exercises._questions_16 import QUESTIONS
from tritonlab.exercises.inputs import Tensor, Values, distinct_integers, exactly, normal, uniform
from tritonlab.exercises.limits import HUGE, LONG, MATRICES, VECTORS, WIDE
from tritonlab.exercises.model import Bounds, Call, Case, Exercise, FaultError, Lesson, Tier
from tritonlab.exercises.tolerances import EPS32
from tritonlab.runtime.recording import Recording


def _training_windows(tokens: list[int], starts: list[int], context: int) -> tuple[list[list[int]], ...]:
    windows = np.take(tokens, np.add.outer(starts, np.arange(context + 1)), mode="wrap")
    return windows[:, :-1].tolist(), windows[:, 1:].tolist()


training_windows = Exercise(
    id="training_windows",
    parameters=("tokens", "starts", "context"),
    title="Inputs and targets",
    contract=(
        "Return `(inputs, targets)`, each with one list of `context` tokens for each of `starts`. The inputs "
        "begin at that index of `tokens`, and the targets one place later. The text's end runs on into its "
        "beginning."
    ),
    is_kernel=False,
    spec=_training_windows,
    cases=(
        Case("inside the text", [7, 4, 9, 2, 5, 8], [1], 2),
        Case("inside the text", [3, 1, 4, 1, 5, 9, 2, 6, 5, 3], [4, 0, 4], 3),
        Case("inside the text", [3, 1, 4, 1, 5, 9, 2, 6, 5, 3], [0, 7], 1),
        Case("over the end", [7, 4, 9, 2, 5, 8, 6], [4], 3),
        Case("over the end", [7, 4, 9, 2, 5, 8, 6], [1, 6], 4),
        Case("longer than the text", [3, 1, 4, 5, 9, 2, 6, 8], [7, 0, 2], 19),
    ),
    hints=(
        "The token at place `i` of a window is `tokens[(start + i) % len(tokens)]`.",
        "Take `context + 1` tokens from each start. All but the last are inputs, and all but the first are targets.",
    ),
    mistakes=WINDOW_MISTAKES,
)


def lookup(
    group: str, batch: tuple[int, int], d: int, dtype: torch.dtype = torch.float32, *,
    alphabet: int = 11, spare_positions: int = 0, tier: Tier = "always",
) -> Case:  # fmt: skip
    tokens = Tensor(batch, torch.int64, lambda rng, shape: rng.integers(alphabet, size=shape))
    tables = Tensor((alphabet, d), dtype), Tensor((batch[1] + spare_positions, d), dtype)
    return Case(group, *tables, tokens, tier=tier)


embed_tokens = Exercise(
    id="embed_tokens",
    parameters=("token_table", "position_table", "tokens"),
    title="Look up the rows",
    contract=(
        "The tables are `[V, D]` and `[P, D]`, of one float dtype, with 1 <= D <= 8192. `tokens` is int64 "
        "`[B, T]`, with T <= P and values from 0 to V - 1. All are contiguous and none is empty. Return a new "
        "`[B, T, D]` tensor whose row `[b, i]` is `token_table[tokens[b, i]] + position_table[i]`."
    ),
    spec=lambda token_table, position_table, tokens: token_table[tokens] + position_table[: tokens.shape[1]],
    cases=(
        Case(
            "one window",
            Tensor((5, 3), values=distinct_integers),
            Tensor((3, 3), values=distinct_integers),
            Tensor((1, 3), torch.int64, exactly([4, 0, 4])),
        ),
        lookup("one window", (1, 7), 37),
        lookup("several windows", (2, 3), 3, spare_positions=4),
        lookup("several windows", (5, 3), 37),
        lookup("several windows", (3, 1), 37, spare_positions=2),
        lookup("several windows", (33, 255), 384, torch.bfloat16, alphabet=5003, tier="gpu"),
        lookup("wide rows and 16 bits", (3, 5), 37, torch.float16, alphabet=301),
        lookup("wide rows and 16 bits", (2, 3), 4099, torch.bfloat16, alphabet=5),
    ),
    bounds=Bounds(
        MATRICES,
        *(
            lookup("several windows", batch, d)
            for batch, d in [((LONG, 2), 3), ((2, LONG), 3), ((LONG, 1), WIDE)]
        ),
        lookup("several windows", (3, 5), 3, alphabet=LONG).drawn_whole(),
    ),
    hints=(
        "`row` counts tokens through the whole batch, so this program's token is `tl.load(tokens_ptr + row)`. "
        "It is a scalar, and needs no mask.",
        "Every window has `t` tokens, so the position is `row % t`. In each matrix, row `r` starts at `r * d`.",
        "Load `token_table_ptr + token * d + columns` and the same for the position, both with the mask "
        "`columns < d`. Store their sum at `out_ptr + row * d + columns`.",
    ),
    mistakes=EMBEDDING_MISTAKES,
)


def a_third(b: int, m: int, n: int, d: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """The middle one of three tensors whose rows lie side by side, as `k` does between `q` and `v`."""
    return Tensor((b, m, n, d), dtype, strides=(3 * m * n * d, 3 * n * d, d, 1), offset=n * d)


swap_heads = Exercise(
    id="swap_heads",
    parameters=("x",),
    title="Find the bugs",
    contract=(
        "`x` is float `[B, M, N, D]`, not empty, with D <= 128. Its last stride is 1, and the others are "
        "anything. Return `x.transpose(1, 2)` as a new contiguous tensor."
    ),
    spec=lambda x: x.transpose(1, 2).contiguous(),
    exact=True,
    cases=(
        Case("unequal axes", Tensor((1, 3, 2, 2), values=distinct_integers)),
        Case("unequal axes", Tensor((3, 5, 19, 2))),
        Case("unequal axes", Tensor((2, 1, 3, 128), torch.bfloat16)),
        Case("unequal axes", a_third(9, 257, 12, 64, torch.bfloat16), tier="gpu"),
        Case("views", a_third(2, 3, 3, 2)),
        Case("views", a_third(3, 19, 5, 16, torch.float16)),
        Case("views", Tensor((3, 5, 2, 2), strides=(0, 3, 17, 1), offset=3)),
        Case("any row length", Tensor((2, 3, 3, 5), values=distinct_integers)),
        Case("any row length", Tensor((3, 7, 2, 101), torch.float16)),
    ),
    bounds=Bounds(
        MATRICES,
        *(
            Case("unequal axes", Tensor(shape))
            for shape in [(LONG, 2, 3, 5), (2, LONG, 3, 5), (2, 3, LONG, 5), (4, LONG, 16, 128)]
        ),
    ),
    hints=(
        "There are three bugs. In the test M equals N, `x` is contiguous, and D is a power of two. Each of "
        "those facts hides one.",
        "The result is `[B, N, M, D]`. As you go down its rows, which index changes fastest, and when does it "
        "start again? Where does `x[1]` begin? And how long is a row of the result?",
        "`i = rows % m` and `j = rows // m % n`. Pass `x.stride(0)` and use it. Store at `rows * d`.",
    ),
    mistakes=SWAP_MISTAKES,
)


def _adamw_step(
    weights: torch.Tensor, gradient: torch.Tensor, m: torch.Tensor, v: torch.Tensor,
    step: int, lr: float, beta1: float, beta2: float, eps: float, decay: float,
) -> tuple[torch.Tensor, ...]:  # fmt: skip
    gradient = gradient.to(weights.dtype)
    m, v = torch.lerp(gradient, m, beta1), torch.lerp(gradient.square(), v, beta2)
    root = (v / (1 - beta2**step)).sqrt()
    return torch.addcdiv((1 - lr * decay) * weights, m, root + eps, value=-lr / (1 - beta1**step)), m, v


def _weights_tolerance(expected: torch.Tensor, *args: Any) -> torch.Tensor:
    weights, gradient, m, v, step, lr, beta1, beta2, eps, _ = args
    # The move that there would be if nothing cancelled in `m`.
    move, *_ = _adamw_step(0 * weights, gradient.abs(), m.abs(), v, step, lr, beta1, beta2, eps, 0)
    # A kernel may subtract a beta, or its power, from 1 in float32. That magnifies the beta's rounding.
    return EPS32 * (4 * weights.abs() + (16 + 4 / (1 - beta1) + 4 / (1 - beta2)) * move.abs())


def _mean_tolerance(new: torch.Tensor, old: torch.Tensor, news: torch.Tensor, beta: float) -> torch.Tensor:
    return EPS32 * (4 * (old.abs() + news.abs()) + new.abs() / (1 - beta))


def _one_launch(recording: Recording, *args: Any) -> None:
    if len(recording.launches) > 1:
        explanation = "The contract allows one launch: store all three results from the same kernel."
        raise FaultError("extra-work", "The step is not fused", explanation, recording.launches[1].site)


def _next_step_compiles_nothing(call: Call, *args: Any) -> None:
    *tensors, step, lr = args[:6]
    first, second = (
        call(*tensors, *changing, *args[6:], mode="checked").recording.launches[0]
        for changing in ((step, lr), (step + 2, lr / 2))
    )
    if changed := [name for name in first.constants if first.scalars.get(name) != second.scalars.get(name)]:
        explanation = (
            f"`{changed[0]}` is a `tl.constexpr` that changes with `step` or `lr`, so every step of training "
            "would wait for the compiler. Pass it as an ordinary argument."
        )
        raise FaultError("extra-work", "Compiles again for every step", explanation, second.site)


def update(
    group: str, n: int, step: int, dtype: torch.dtype = torch.float32, *, scale: float = 1.0,
    settings: tuple[float, ...] = (0.1, 0.9, 0.99, 1e-8, 0.5), gradient: Values | None = None, tier: Tier = "always",
) -> Case:  # fmt: skip
    """`scale` is the gradients' size. `settings` holds `lr`, both betas, `eps` and `decay`."""
    seen = 0.0 if step == 1 else scale
    m, v = Tensor((n,), values=normal(0, seen)), Tensor((n,), values=uniform(0.1 * seen**2, seen**2))
    gradients = Tensor((n,), dtype, gradient or normal(0, scale))
    return Case(group, Tensor((n,)), gradients, m, v, step, *settings, tier=tier)


_LATER = update("later steps", 37, 3)

adamw_step = Exercise(
    id="adamw_step",
    parameters=("weights", "gradient", "m", "v", "step", "lr", "beta1", "beta2", "eps", "decay"),
    title="A fused AdamW step",
    contract=(
        "`weights`, `m` and `v` are float32 and `gradient` is float, all 1-D, contiguous and of one length, at "
        "least 1. `step` counts from 1, and the betas lie between 0 and 1. Return AdamW's `(weights, m, v)` "
        "as new float32 tensors, from one launch. A new `step` or `lr` must not be a new "
        "compile-time constant."
    ),
    spec=_adamw_step,
    tolerance=(
        _weights_tolerance,
        lambda new, weights, gradient, m, v, step, lr, beta1, *_: _mean_tolerance(new, m, gradient, beta1),
        lambda new, weights, gradient, m, v, step, lr, _, beta2, *rest: _mean_tolerance(
            new, v, gradient**2, beta2
        ),
    ),
    requirement=_one_launch,
    cases=(
        update("the first step", 3, 1),
        update("the first step", 37, 1, settings=(0.01, 0.9, 0.999, 1e-8, 0.0)),
        update("later steps", 5, 2),
        _LATER,
        Case(_LATER.group, *_LATER.args, experiment=_next_step_compiles_nothing),
        update("later steps", 1031, 100_001, settings=(0.03, 0.8, 0.95, 1e-6, 0.1)),
        update("later steps", 2_000_003, 7, torch.bfloat16, tier="gpu"),
        update("tiny gradients", 7, 5, scale=1e-8),
        update("tiny gradients", 9, 1, gradient=exactly([0.0] * 9)),
        update("16-bit gradients", 37, 3, torch.float16, scale=1e-5),
        update("16-bit gradients", 131, 3, torch.float16, scale=1e3),
        update("16-bit gradients", 4099, 9, torch.bfloat16),
    ),
    bounds=Bounds(VECTORS, *(update("later steps", n, 7) for n in (LONG + 3, HUGE))),
    hints=(
        "It is `vector_add` with four loads and three stores, all with the same offsets and mask. Convert the "
        "gradient to float32 as you load it.",
        "The corrections are the same for every element, so work out `1 - beta1**step` and `1 - beta2**step` in "
        "the wrapper. Pass them and the other numbers as ordinary arguments. The kernel never needs `step`.",
        "Update `m` and `v`, and store them as they are. The corrected values appear only in the move: `lr` times "
        "the corrected `m`, over `eps` plus `tl.sqrt` of the corrected `v`.",
    ),
    mistakes=ADAMW_MISTAKES,
)

LESSON = Lesson(
    id="16-capstone",
    title="Train a transformer",
    summary="Put your own kernels together into a language model, and show that it learns as PyTorch's does.",
    exercises=(training_windows, embed_tokens, swap_heads, adamw_step),
    questions=QUESTIONS,
)

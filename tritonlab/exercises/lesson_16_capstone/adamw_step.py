from collections.abc import Callable
from typing import Any

import torch

from tritonlab.exercises.inputs import Tensor, Values, exactly, normal, uniform
from tritonlab.exercises.limits import HUGE, LONG, VECTORS
from tritonlab.exercises.model import Bounds, Call, Case, Exercise, FaultError, Mistake, Tier
from tritonlab.exercises.tolerances import EPS32
from tritonlab.runtime.recording import Recording


def _adamw(
    *, corrected: tuple[bool, bool] = (True, True), stores_corrected: bool = False, eps_in: str = "root",
    old_means: bool = False, decay_in: str = "weights", steps_ahead: int = 0, in_16_bits: str = "nothing",
) -> Callable[..., tuple[torch.Tensor, ...]]:  # fmt: skip
    def result(
        weights: torch.Tensor, gradient: torch.Tensor, m: torch.Tensor, v: torch.Tensor,
        step: int, lr: float, beta1: float, beta2: float, eps: float, decay: float,
    ) -> tuple[torch.Tensor, ...]:  # fmt: skip
        if decay_in == "gradient":
            gradient = gradient + decay * weights
        news = (1 - beta1) * gradient, (1 - beta2) * gradient.square()
        if in_16_bits == "the square":
            news = news[0], (1 - beta2) * gradient.half().square().double()
        elif in_16_bits == "every product":
            (share1, share2), half = torch.tensor([1 - beta1, 1 - beta2]).half(), gradient.half()
            news = share1 * half, share2 * half * half
        means = beta1 * m + news[0], beta2 * v + news[1]
        top, square = (
            mean / (1 - beta ** (step + steps_ahead)) if wanted else mean
            for mean, beta, wanted in zip(
                (m, v) if old_means else means, (beta1, beta2), corrected, strict=True
            )
        )
        if eps_in == "plain root":
            eps /= (1 - beta2**step) ** 0.5
        move = lr * top / ((square + eps).sqrt() if eps_in == "square" else square.sqrt() + eps)
        shrinking = {
            "weights": lr * weights,
            "weights, with no lr": weights,
            "moved weights": lr * (weights - move),
        }
        return weights - decay * shrinking.get(decay_in, 0) - move, *(
            (top, square) if stores_corrected else means
        )

    return result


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
    mistakes=(
        Mistake(
            "Neither mean is corrected for its start at 0. Divide each by `1 - beta ** step`.",
            _adamw(corrected=(False, False)),
        ),
        Mistake("`v` needs its correction too, with `beta2`.", _adamw(corrected=(True, False))),
        Mistake("`m` needs its correction too, with `beta1`.", _adamw(corrected=(False, True))),
        Mistake("The corrections are a step ahead. `step` already counts from 1.", _adamw(steps_ahead=1)),
        Mistake(
            "The corrected means were stored, so the next step would correct them again. Store the plain ones.",
            _adamw(stores_corrected=True),
        ),
        Mistake(
            "`eps` is under the root, as in RMSNorm. Here it is added after the root is taken.",
            _adamw(eps_in="square"),
        ),
        Mistake(
            "`eps` is added before `v` is corrected, which magnifies it. Add it to the root of the corrected `v`.",
            _adamw(eps_in="plain root"),
        ),
        Mistake(
            "The gradient is squared in 16 bits, where a small one becomes 0. Convert it to float32 as you load it.",
            _adamw(in_16_bits="the square"),
        ),
        Mistake(
            "A 16-bit gradient times a constant is still in 16 bits. Convert it to float32 as you load it.",
            _adamw(in_16_bits="every product"),
        ),
        Mistake("The move uses the old means. Bring them up to date first.", _adamw(old_means=True)),
        Mistake(
            "The decay is missing: the weights shrink by `lr * decay` of themselves.",
            _adamw(decay_in="nothing"),
        ),
        Mistake(
            "The decay shrinks the move too. Shrink the old weight, and then move it.",
            _adamw(decay_in="moved weights"),
        ),
        Mistake("The decay is not multiplied by `lr`.", _adamw(decay_in="weights, with no lr")),
        Mistake(
            "The decay was added to the gradient, so it passes through the means. That is Adam, and not AdamW.",
            _adamw(decay_in="gradient"),
        ),
    ),
)

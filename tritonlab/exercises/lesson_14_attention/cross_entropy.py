from collections.abc import Callable
from functools import partial

import torch

from tritonlab.exercises.common.cases import extended
from tritonlab.exercises.common.logits import around, log_tolerance, logits_case
from tritonlab.exercises.common.workloads import autograd_peers
from tritonlab.exercises.inputs import Derived, exactly, normal
from tritonlab.exercises.model import Bounds, Case, Exercise, Mistake
from tritonlab.exercises.workload import Action, Function, Workload

from .definition import Tensors
from .footprint import require_two_passes
from .row_mistakes import WRONG_WALKS, one_hot
from .wide_rows import PAST_32_BITS, VAST_CASES, WIDE_CASES, WIDE_SWEEP, wide_tolerance


def _losses(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.cross_entropy(logits, targets, reduction="none")


def _both_passes(forward: Function, logits: torch.Tensor, targets: torch.Tensor) -> Tensors:
    with torch.enable_grad():
        logits = logits.detach().requires_grad_()
        losses = forward(logits, targets)
        return losses.detach(), torch.autograd.grad(losses, logits, torch.ones_like(losses))[0]


_losses_and_gradient = partial(_both_passes, _losses)


def _with_gradient(explanation: str, gradient: Callable[..., torch.Tensor]) -> Mistake:
    """Right losses, and `gradient(p, one_hot, block)`."""

    def result(logits: torch.Tensor, targets: torch.Tensor, block: int) -> Tensors:
        wrong = gradient(logits.softmax(1), one_hot(logits, targets), block)
        return _losses_and_gradient(logits, targets)[0], wrong

    return Mistake(explanation, result)


def _with_losses(explanation: str, losses: Callable[..., torch.Tensor]) -> Mistake:
    """`losses(right losses, logits)`, and the right gradient."""

    def result(logits: torch.Tensor, targets: torch.Tensor) -> Tensors:
        right, gradient = _losses_and_gradient(logits, targets)
        return losses(right, logits), gradient

    return Mistake(explanation, result)


def _spread_targets(logits: torch.Tensor) -> torch.Tensor:
    """A finite logit of each row: in turn the last, the smallest, the largest and the first."""
    finite, columns = logits.isfinite(), torch.arange(logits.shape[1])
    ranks = [finite * columns, -logits.where(finite, torch.inf), logits, finite.int()]
    return torch.stack([ranks[row % 4][row].argmax() for row in range(len(logits))])


def with_targets(case: Case) -> Case:
    return extended(case, Derived(_spread_targets))


def _in_pytorch(logits: torch.Tensor, targets: torch.Tensor) -> Tensors:
    """Written out, so that `torch.compile` can fuse the gradient with the loss."""
    log_p = logits.log_softmax(1, dtype=torch.float32)
    is_target = torch.arange(logits.shape[1], device=logits.device) == targets[:, None]
    losses = logits.float().logsumexp(1) - logits.gather(1, targets[:, None])[:, 0]
    return losses, (log_p.exp() - is_target.float()).to(logits.dtype)


def _in_liger(logits: torch.Tensor, targets: torch.Tensor) -> Action:
    from liger_kernel.ops.cross_entropy import cross_entropy_forward

    copy = logits.clone().requires_grad_()  # It writes the gradient over the logits.

    def call() -> Tensors:
        losses, *_, dlogits = cross_entropy_forward(copy, targets, None, -100, 0.0, 0.0, "none", None, False)
        return losses, dlogits.detach()

    return call


cross_entropy = Exercise(
    id="cross_entropy",
    parameters=("logits", "targets"),
    title="The loss and its gradient, fused",
    spec=_losses_and_gradient,
    result_dtype=(torch.float32, None),
    tolerance=(log_tolerance, lambda expected, logits, targets: wide_tolerance(logits.softmax(1), logits)),
    requirement=require_two_passes,
    cases=(
        *map(with_targets, WIDE_CASES),
        with_targets(logits_case("large and negative values", 1, 2, values=exactly([0, -200]))),
        with_targets(logits_case("large and negative values", 3, 3, values=around(1e6, 1e5, 3e4))),
        # Below any finite stand-in for -inf, and yet finite after a change to base 2.
        with_targets(logits_case("large and negative values", 2, 11, values=normal(-(2.0**127), 0))),
    ),
    bounds=Bounds(PAST_32_BITS, *map(with_targets, VAST_CASES)),
    hints=(
        "Copy `softmax_wide`. The first loop stays as it is, the loss is stored between the loops, and the "
        "second loop changes by one term.",
        "`target = tl.load(targets_ptr + row)` is one number, and so is the logit at that column. "
        "The loss is `top - logit + tl.log(total)`, with the logit converted to float32.",
        "In the second loop, subtract `tl.where(columns == target, 1.0, 0.0)` before the store.",
    ),
    mistakes=(
        *(Mistake(text, walk.cross_entropy) for text, walk in WRONG_WALKS),
        _with_gradient("That is the softmax. Subtract 1 in the target's column.", lambda p, hot, block: p),
        _with_gradient("The sign is reversed: it is `p - 1` at the target.", lambda p, hot, block: hot - p),
        _with_gradient(
            "That is the gradient of the mean loss. Each row's own loss has no factor of 1 / M.",
            lambda p, hot, block: (p - hot) / len(p),
        ),
        _with_gradient(
            "The target was compared with the lane's number. Compare it with the column, which includes `start`.",
            lambda p, hot, block: p - hot[:, torch.arange(hot.shape[1]) % block],
        ),
        _with_losses("That is log p, and the loss is minus that.", lambda losses, logits: -losses),
        _with_losses(
            "The target's probability underflowed before its logarithm was taken. "
            "Use `(maximum - logit) + log(sum)`, in which no tiny number is made.",
            lambda losses, logits: -(-losses).float().exp().log().double(),
        ),
        _with_losses(
            "`maximum + log(sum)` was rounded to float32 before the logit was taken off, and a large maximum leaves "
            "few digits for the logarithm. Subtract first: `(maximum - logit) + log(sum)`.",
            lambda losses, logits: losses + (logits.logsumexp(1).float() - logits.logsumexp(1)),
        ),
        _with_losses(
            "The loss is too low by the row's maximum. `log(sum)` is of shifted values: add the maximum back.",
            lambda losses, logits: losses - logits.amax(1),
        ),
    ),
    workload=Workload(
        lambda random, m, n: (random(m, n), (torch.special.ndtr(random(m).double()) * (n - 1)).long()),
        _in_pytorch,
        headline=((2048, 128256),),
        sweep=WIDE_SWEEP,
        smaller=(256, 128256),
        flops_each=6,
        floor_target=0.9,
        peers={**autograd_peers("F.cross_entropy", _losses, _both_passes), "liger": _in_liger},
    ),
)

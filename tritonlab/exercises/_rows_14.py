"""The online normaliser and cross-entropy as they are defined, and the error that a kernel may have."""

import math

import torch

from tritonlab.exercises.lesson_04_softmax import denominator_error, softmax_tolerance
from tritonlab.exercises.tolerances import EPS32

Blocks = list[list[float]]
States = list[tuple[float, float]]


def state_of(logits: list[float]) -> tuple[float, float]:
    top = max(logits)
    return top, math.fsum(math.exp(x - top) for x in logits if x > -math.inf)


def states(blocks: Blocks) -> States:
    return [state_of([x for block in blocks[: i + 1] for x in block]) for i in range(len(blocks))]


def wide_tolerance(expected: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    # At -inf the bound would be 0 * inf.
    return softmax_tolerance(expected, x.clamp(min=torch.finfo(torch.float32).min))


def one_hot(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return torch.zeros_like(logits).scatter_(1, targets[:, None], 1.0)


def losses_and_gradient(logits: torch.Tensor, targets: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    with torch.enable_grad():
        logits = logits.detach().requires_grad_()
        losses = torch.nn.functional.cross_entropy(logits, targets, reduction="none")
        return losses.detach(), torch.autograd.grad(losses.sum(), logits)[0]


def loss_tolerance(expected: torch.Tensor, logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return denominator_error(logits) + 2 * EPS32 * expected.abs()


def gradient_tolerance(expected: torch.Tensor, logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return wide_tolerance(logits.softmax(1), logits)

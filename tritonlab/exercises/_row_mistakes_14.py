"""Known wrong answers to lesson 14's online normaliser, wide softmax and cross-entropy."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Literal

import torch

from tritonlab.exercises._attention_14 import Tensors
from tritonlab.exercises._rows_14 import Blocks, States, losses_and_gradient, one_hot, state_of, states
from tritonlab.exercises.inputs import FINITE_FLOORS
from tritonlab.exercises.model import Mistake

NOT_RESCALED = (
    "The old sum was not rescaled. Its terms were shifted by the old maximum, so multiply it by "
    "`exp(old maximum - new maximum)` before you add to it."
)
_BLANK_START = (
    "The first block is all -inf, so the maximum is still -inf, and -inf minus -inf is NaN. "
    "While the maximum is -inf, shift by 0."
)
STARTS_AT_ZERO = "The running maximum started at 0, which is above all of these values. Start it at -inf."
STARTS_FINITE = (
    "The running maximum started at a very low number, and these values are lower still. Start it at -inf."
)
_STAND_IN_KEPT = "The stand-in shift of 0 was kept as the maximum. Use it in the exponents only."
NEVER_UPDATED = "The running maximum is still -inf after the loop. End each step with `top = new_top`."


def walked(blocks: Blocks, top: float = -math.inf, rescales: bool = True, guards: bool = True) -> States:
    def step(state: tuple[float, float], block: list[float]) -> tuple[float, float]:
        new_top = max(state[0], *block)
        shift = 0.0 if guards and new_top == -math.inf else new_top
        kept = state[1] * math.exp(state[0] - shift) if rescales else state[1]
        return new_top, kept + sum(math.exp(x - shift) for x in block)

    return list(accumulate(blocks, step, initial=(top, 0.0)))[1:]


NORMALISER_MISTAKES = (
    Mistake(NOT_RESCALED, partial(walked, rescales=False)),
    Mistake(_BLANK_START, partial(walked, guards=False)),
    Mistake(STARTS_AT_ZERO, partial(walked, top=0.0)),
    *(Mistake(STARTS_FINITE, partial(walked, top=floor)) for floor in FINITE_FLOORS),
    Mistake(
        "Each pair describes its own block alone. It must cover the earlier blocks too.",
        lambda blocks: [state_of(block) for block in blocks],
    ),
    Mistake(_STAND_IN_KEPT, lambda blocks: walked(blocks, 0.0 if max(blocks[0]) == -math.inf else -math.inf)),
    Mistake(
        "Every sum is NaN. Is the factor upside down? It is `exp(old maximum - new maximum)`: the other way "
        "round, the first step multiplies 0 by `exp(inf)`.",
        lambda blocks: [(top, math.nan) for top, _ in states(blocks)],
    ),
    Mistake("That is the last pair alone. Return one for each block.", lambda blocks: states(blocks)[-1]),
    Mistake(
        "An exponent was large and positive. Each is something minus the new maximum, so none is above 0.",
        raises=OverflowError,
    ),
)


def _normalised(x: torch.Tensor, top: torch.Tensor, total: torch.Tensor) -> torch.Tensor:
    return ((x.float() - top).exp() / total).double()


@dataclass(frozen=True)
class _RowWalk:
    """The first loop of `softmax_wide`. Each default is right, and any other value is a mistake."""

    start: float = -math.inf
    padding: float = -math.inf
    rescales: bool = True
    guards: bool = True
    #: What becomes the next step's `top`.
    keeps: Literal["new_top", "shift", "top"] = "new_top"

    def normaliser(self, x: torch.Tensor, block: int) -> Tensors:
        # In float32, so that a wrong shift underflows where the kernel's does.
        padded = torch.nn.functional.pad(x.float(), (0, -x.shape[1] % block), value=self.padding)
        top, total = torch.full((len(x), 1), self.start), torch.zeros(len(x), 1)
        for part in padded.split(block, 1):
            new_top = top.maximum(part.amax(1, keepdim=True))
            shift = new_top.masked_fill(new_top.isinf(), 0) if self.guards else new_top
            kept = total * (top - shift).exp() if self.rescales else total
            total = kept + (part - shift).exp().sum(1, keepdim=True)
            top = {"new_top": new_top, "shift": shift, "top": top}[self.keeps]
        return top, total

    def softmax(self, x: torch.Tensor, block: int) -> torch.Tensor:
        return _normalised(x, *self.normaliser(x, block))

    def cross_entropy(self, logits: torch.Tensor, targets: torch.Tensor, block: int) -> Tensors:
        top, total = self.normaliser(logits, block)
        losses = top - logits.gather(1, targets[:, None]) + total.log()
        return losses[:, 0], _normalised(logits, top, total) - one_hot(logits, targets)


_ZERO_PADDED = (
    'The masked lanes were padded with 0, and each added to the sum. Load with `other=-float("inf")`.'
)
_FINITE_PADDING = (
    "The masked lanes were padded with a very low number, and this row is lower still. "
    'Load with `other=-float("inf")`.'
)
_WRONG_WALKS = (
    (NOT_RESCALED, _RowWalk(rescales=False)),
    (_BLANK_START, _RowWalk(guards=False)),
    (_STAND_IN_KEPT, _RowWalk(keeps="shift")),
    (NEVER_UPDATED, _RowWalk(keeps="top")),
    (STARTS_AT_ZERO, _RowWalk(start=0.0)),
    (_ZERO_PADDED, _RowWalk(padding=0.0)),
    # On a row near float32's limit, floors differ in their results only if they are near it too.
    *((STARTS_FINITE, _RowWalk(start=floor)) for floor in (-1e9, -1e38)),
    *((_FINITE_PADDING, _RowWalk(padding=floor)) for floor in (-1e9, -1e38)),
)

WIDE_MISTAKES = (
    *(Mistake(text, walk.softmax) for text, walk in _WRONG_WALKS),
    Mistake(
        "Each block was normalised by itself. The maximum and the sum must cover the whole row.",
        lambda x, block: torch.cat([part.softmax(1) for part in x.split(block, 1)], 1),
    ),
)


def _with_gradient(explanation: str, gradient: Callable[..., torch.Tensor]) -> Mistake:
    """Right losses, and `gradient(p, one_hot, block)`."""

    def result(logits: torch.Tensor, targets: torch.Tensor, block: int) -> Tensors:
        wrong = gradient(logits.softmax(1), one_hot(logits, targets), block)
        return losses_and_gradient(logits, targets)[0], wrong

    return Mistake(explanation, result)


def _with_losses(explanation: str, losses: Callable[..., torch.Tensor]) -> Mistake:
    """`losses(right losses, logits)`, and the right gradient."""

    def result(logits: torch.Tensor, targets: torch.Tensor) -> Tensors:
        right, gradient = losses_and_gradient(logits, targets)
        return losses(right, logits), gradient

    return Mistake(explanation, result)


def _in_every_block(hot: torch.Tensor, block: int) -> torch.Tensor:
    return hot[:, torch.arange(hot.shape[1]) % block]


LOSS_MISTAKES = (
    *(Mistake(text, walk.cross_entropy) for text, walk in _WRONG_WALKS),
    _with_gradient("That is the softmax. Subtract 1 in the target's column.", lambda p, hot, block: p),
    _with_gradient("The sign is reversed: it is `p - 1` at the target.", lambda p, hot, block: hot - p),
    _with_gradient(
        "That is the gradient of the mean loss. Each row's own loss has no factor of 1 / M.",
        lambda p, hot, block: (p - hot) / len(p),
    ),
    _with_gradient(
        "The target was compared with the lane's number. Compare it with the column, which includes `start`.",
        lambda p, hot, block: p - _in_every_block(hot, block),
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
)

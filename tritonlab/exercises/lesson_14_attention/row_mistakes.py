"""The mistakes that any walk along a row can make."""

import math
from dataclasses import dataclass
from typing import Literal

import torch

from tritonlab.exercises.common.arithmetic import padded

from .definition import Tensors

NOT_RESCALED = (
    "The old sum was not rescaled. Its terms were shifted by the old maximum, so multiply it by "
    "`exp(old maximum - new maximum)` before you add to it."
)
BLANK_START = (
    "The first block is all -inf, so the maximum is still -inf, and -inf minus -inf is NaN. "
    "While the maximum is -inf, shift by 0."
)
STARTS_AT_ZERO = "The running maximum started at 0, which is above all of these values. Start it at -inf."
STARTS_FINITE = (
    "The running maximum started at a very low number, and these values are lower still. Start it at -inf."
)
STAND_IN_KEPT = "The stand-in shift of 0 was kept as the maximum. Use it in the exponents only."
NEVER_UPDATED = "The running maximum is still -inf after the loop. End each step with `top = new_top`."


def one_hot(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return torch.zeros_like(logits).scatter_(1, targets[:, None], 1.0)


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
        top, total = torch.full((len(x), 1), self.start), torch.zeros(len(x), 1)
        for part in padded(x.float(), block, self.padding).split(block, 1):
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
WRONG_WALKS = (
    (NOT_RESCALED, _RowWalk(rescales=False)),
    (BLANK_START, _RowWalk(guards=False)),
    (STAND_IN_KEPT, _RowWalk(keeps="shift")),
    (NEVER_UPDATED, _RowWalk(keeps="top")),
    (STARTS_AT_ZERO, _RowWalk(start=0.0)),
    (_ZERO_PADDED, _RowWalk(padding=0.0)),
    # On a row near float32's limit, floors differ in their results only if they are near it too.
    *((STARTS_FINITE, _RowWalk(start=floor)) for floor in (-1e9, -1e38)),
    *((_FINITE_PADDING, _RowWalk(padding=floor)) for floor in (-1e9, -1e38)),
)

"""RMSNorm, and the ways to get one of its steps wrong."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch

from tritonlab.exercises.common.arithmetic import folded, rounded
from tritonlab.exercises.common.norms import rms_scale

Stage = Literal["sum", "squares", "subtotals", "total", "scale", "normalised"]


def normalised(s: torch.Tensor, eps: float) -> torch.Tensor:
    return s * rms_scale(s, eps)


@dataclass(frozen=True)
class Recipe:
    """One way to compute RMSNorm. With the defaults it is the right one, and rounds nothing."""

    #: The values that are rounded to the inputs' dtype on the way.
    rounded: tuple[Stage, ...] = ()
    #: `divisor(n, block)`: what the total of the squares is divided by.
    divisor: Callable[[int, int], int] = lambda n, block: n
    #: `scale(mean_square, eps, n)`: what the row is multiplied by.
    scale: Callable[[torch.Tensor, float, int], torch.Tensor] = lambda mean, eps, n: (mean + eps).rsqrt()

    def _after(self, stage: Stage, values: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        return rounded(values, dtype) if stage in self.rounded else values

    def inverse_rms(self, x: torch.Tensor, eps: float, block: int, dtype: torch.dtype) -> torch.Tensor:
        squares, n = self._after("squares", x * x, dtype), x.shape[1]
        total = folded(squares, dtype if "subtotals" in self.rounded else torch.float64)
        mean_square = self._after("total", total, dtype) / self.divisor(n, block)
        return self._after("scale", self.scale(mean_square, eps, n), dtype)

    def residual_rmsnorm(
        self, x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, eps: float,
        block: int, dtype: torch.dtype,
    ) -> torch.Tensor:  # fmt: skip
        s = self._after("sum", x + residual, dtype)
        return self._after("normalised", s * self.inverse_rms(s, eps, block, dtype)[:, None], dtype) * weight


NO_EPS = (
    "`eps` is missing. Without it a row of small values is scaled up too far, and a row of zeros is divided "
    "by zero. Add it to the mean square."
)
EPS_OUTSIDE = (
    "`eps` is added outside the root, as `sqrt(mean_square) + eps`. It belongs inside: "
    "`sqrt(mean_square + eps)`. The two differ on rows of small values."
)
EPS_IN_TOTAL = "`eps` is added to the total of the squares, so it is divided by N too. Add it to their mean."
FIXED_EPS = "That is what a hard-coded `eps` of {:g} gives. Use the `eps` that the caller passes."
NO_MEAN = "The total of the squares is not divided by N, so the result is too small by `sqrt(N)`."
POPULAR_EPS = (1e-5, 1e-6, 1e-7, 1e-8, 1e-12)

OVER_BLOCK = (
    "The mean is taken over the block, not over N. The padding adds nothing to the total, and must not be "
    "counted either: divide by `n`, not by `BLOCK_SIZE`."
)
_SQUARES = (
    "The squares are rounded to 16 bits, where they lose digits. In float16 they also overflow for values from "
    "256 up, and underflow for small ones. Convert to float32 before you multiply, and add them up in float32."
)
_ACCUMULATOR = (
    "The total of the squares is held in 16 bits, where it loses digits, and in float16 overflows above "
    "65,504. The accumulator must be float32."
)
_NORMALISED_ROUNDED = (
    "The normalised row is rounded to 16 bits before the weight is applied, so the result is rounded twice. "
    "Multiply by the weight in float32, and let the store round."
)


def over_block(n: int, block: int) -> int:
    return block


def eps_outside(mean: torch.Tensor, eps: float, n: int) -> torch.Tensor:
    return 1 / (mean.sqrt() + eps)


def _fixed_eps(fixed: float) -> Recipe:
    return Recipe(scale=lambda mean, eps, n: (mean + fixed).rsqrt())


#: What can go wrong between a row and its inverse RMS.
IN_THE_SCALE = (
    (OVER_BLOCK, Recipe(divisor=over_block)),
    (NO_MEAN, Recipe(divisor=lambda n, block: 1)),
    (NO_EPS, _fixed_eps(0)),
    (EPS_OUTSIDE, Recipe(scale=eps_outside)),
    (EPS_IN_TOTAL, Recipe(scale=lambda mean, eps, n: (mean + eps / n).rsqrt())),
    *((FIXED_EPS.format(fixed), _fixed_eps(fixed)) for fixed in POPULAR_EPS),
    (
        "`eps` is used as a lower limit on the mean square. It must be added to it.",
        Recipe(scale=lambda mean, eps, n: mean.clamp(min=eps).rsqrt()),
    ),
    (
        "The square root is missing: that is 1 over the mean square.",
        Recipe(scale=lambda mean, eps, n: 1 / (mean + eps)),
    ),
    (
        "That uses the RMS where its inverse belongs. Multiply by `tl.rsqrt(...)`, or divide by `tl.sqrt(...)`.",
        Recipe(scale=lambda mean, eps, n: (mean + eps).sqrt()),
    ),
    (_SQUARES, Recipe(("squares", "subtotals"))),
    (_SQUARES, Recipe(("squares",))),
    (_ACCUMULATOR, Recipe(("subtotals",))),
    (_ACCUMULATOR, Recipe(("total",))),
    ("The inverse RMS is rounded to 16 bits. Keep it in float32.", Recipe(("scale",))),
)
#: The same, and what can go wrong after it.
IN_THE_RESULT = (*IN_THE_SCALE, (_NORMALISED_ROUNDED, Recipe(("normalised",))))

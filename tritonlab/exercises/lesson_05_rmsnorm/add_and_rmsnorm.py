from dataclasses import replace
from itertools import combinations
from typing import Any

import torch

from tritonlab.exercises.common.norms import norm_tolerance
from tritonlab.exercises.limits import MATRICES
from tritonlab.exercises.model import Bounds, Exercise, Mistake

from .cases import largest_norms, norm_cases
from .mistakes import (
    EPS_OUTSIDE,
    FIXED_EPS,
    IN_THE_RESULT,
    OVER_BLOCK,
    Recipe,
    eps_outside,
    normalised,
    over_block,
)

_SUM_KEPT = (
    "The float32 sum is normalised, not the float16 one that is returned. This contract rounds first: "
    "convert the sum to float16, then back to float32, and go on from that."
)

#: The bug hunt's three bugs, the most glaring first, as changes to the right recipe.
_PLANTED: tuple[tuple[str, dict[str, Any]], ...] = (
    (OVER_BLOCK, {"divisor": over_block}),
    (EPS_OUTSIDE, {"scale": eps_outside}),
    (_SUM_KEPT, {"rounded": ()}),
)


def _add_and_rmsnorm(
    x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, eps: float
) -> tuple[torch.Tensor, torch.Tensor]:
    s = (x + residual).half().double()
    return normalised(s, eps) * weight, s


def _mistake(explanation: str, recipe: Recipe) -> Mistake:
    def result(
        x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, eps: float, block: int, dtype: torch.dtype
    ) -> tuple[torch.Tensor, torch.Tensor]:  # fmt: skip
        return recipe.residual_rmsnorm(x, residual, weight, eps, block, dtype), x + residual

    return Mistake(explanation, result)


def _with_bugs(bugs: tuple[tuple[str, dict[str, Any]], ...]) -> Mistake:
    """Several bugs at once match no single mistake, so each set of them is one, named after its first."""
    changes = {field: value for _, change in bugs for field, value in change.items()}
    return _mistake(bugs[0][0], replace(Recipe(("sum",)), **changes))


add_and_rmsnorm = Exercise(
    id="add_and_rmsnorm",
    parameters=("x", "residual", "weight", "eps"),
    title="Find the bugs",
    spec=_add_and_rmsnorm,
    tolerance=norm_tolerance,
    rounds_once=True,
    cases=norm_cases([torch.float16]),
    bounds=Bounds(MATRICES, *largest_norms(torch.float16)),
    hints=(
        "There are three bugs. The test's rows fill their block, its values are far larger than `eps`, and its "
        "tolerance is several of float16's gaps. Each of those facts hides one.",
        "Look at what the total is divided by, at where `eps` is added, and at which sum is normalised.",
        "A store rounds the copy that goes to memory, and leaves your variable as it was. Round it yourself with "
        "`.to(tl.float16)`, and go back to float32 before you square it.",
    ),
    mistakes=(
        *(_with_bugs(bugs) for count in (1, 2, 3) for bugs in combinations(_PLANTED, count)),
        *(
            _mistake(text, replace(recipe, rounded=("sum", *recipe.rounded)))
            for text, recipe in IN_THE_RESULT
            if text != FIXED_EPS.format(1e-12)  # In float16 that cannot be told from no `eps` at all.
        ),
        Mistake(
            "The two results are in the wrong order. Return `(out, s)`.",
            lambda x, residual, *rest: (x + residual, _add_and_rmsnorm(x, residual, *rest)[0]),
        ),
    ),
)

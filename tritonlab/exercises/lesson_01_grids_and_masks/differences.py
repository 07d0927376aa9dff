import torch

from tritonlab.exercises.inputs import (
    FLOATS,
    Tensor,
    Values,
    distinct_integers,
    normal,
    uniform,
    wide_ranging,
)
from tritonlab.exercises.limits import HUGE, LONG, VECTORS
from tritonlab.exercises.model import Bounds, Case, Exercise, Mistake, Tier


def signal(
    group: str,
    n: int,
    dtype: torch.dtype = torch.float32,
    values: Values | None = None,
    tier: Tier = "always",
) -> Case:
    return Case(group, Tensor((n,), dtype, values or (distinct_integers if n < 100 else normal())), tier=tier)


differences = Exercise(
    id="differences",
    parameters=("x",),
    title="Find the bugs",
    spec=lambda x: x[1:] - x[:-1],
    cases=(
        *(signal("ragged tails", n) for n in (6, 20, 1027)),
        *(signal("exact multiples", n) for n in (9, 64, 1025)),
        *(signal("the shortest inputs", n) for n in (2, 3)),
        signal("many programs", 5003),
        signal("many programs", 70_001, tier="stretch"),
        signal("many programs", 2**20 + 3, tier="stretch"),
        signal("many programs", 2**23 + 5, tier="gpu"),
        *(signal("every dtype", 131, dtype) for dtype in FLOATS[1:]),
        signal("extreme values", 131, values=wide_ranging(1e18)),
        signal("extreme values", 131, torch.float16, uniform(-30_000, -10_000)),
        Case("the shortest inputs", Tensor((1,), values=distinct_integers)),
    ),
    bounds=Bounds(VECTORS, *(signal("many programs", n) for n in (LONG + 3, HUGE))),
    hints=(
        "There are three bugs. Mend the one that the check names, then run it again.",
        "Decide what a lane stands for: one element of the output. There are `n - 1` of those.",
        "The grid must round up, each program must start a whole block after the one before, "
        "and the mask must count outputs, not inputs.",
    ),
    mistakes=(Mistake("The signs are reversed: that is `x[i] - x[i + 1]`.", lambda x: x[:-1] - x[1:]),),
)

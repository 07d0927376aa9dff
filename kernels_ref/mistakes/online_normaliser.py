import math
from functools import partial
from itertools import accumulate

from kernels_ref.online_normaliser import online_normaliser
from tritonlab.exercises.inputs import FINITE_FLOORS
from tritonlab.exercises.lesson_14_attention.row_mistakes import (
    BLANK_START,
    NOT_RESCALED,
    STAND_IN_KEPT,
    STARTS_AT_ZERO,
    STARTS_FINITE,
)
from tritonlab.exercises.model import Mistake

Blocks = list[list[float]]
States = list[tuple[float, float]]


def walked(blocks: Blocks, top: float = -math.inf, rescales: bool = True, guards: bool = True) -> States:
    def step(state: tuple[float, float], block: list[float]) -> tuple[float, float]:
        new_top = max(state[0], *block)
        shift = 0.0 if guards and new_top == -math.inf else new_top
        kept = state[1] * math.exp(state[0] - shift) if rescales else state[1]
        return new_top, kept + sum(math.exp(x - shift) for x in block)

    return list(accumulate(blocks, step, initial=(top, 0.0)))[1:]


def state_of(logits: list[float]) -> tuple[float, float]:
    top = max(logits)
    return top, math.fsum(math.exp(x - top) for x in logits if x > -math.inf)


MISTAKES = (
    Mistake(NOT_RESCALED, partial(walked, rescales=False)),
    Mistake(BLANK_START, partial(walked, guards=False)),
    Mistake(STARTS_AT_ZERO, partial(walked, top=0.0)),
    *(Mistake(STARTS_FINITE, partial(walked, top=floor)) for floor in FINITE_FLOORS),
    Mistake(
        "Each pair describes its own block alone. It must cover the earlier blocks too.",
        lambda blocks: [state_of(block) for block in blocks],
    ),
    Mistake(STAND_IN_KEPT, lambda blocks: walked(blocks, 0.0 if max(blocks[0]) == -math.inf else -math.inf)),
    Mistake(
        "Every sum is NaN. Is the factor upside down? It is `exp(old maximum - new maximum)`: the other way "
        "round, the first step multiplies 0 by `exp(inf)`.",
        lambda blocks: [(top, math.nan) for top, _ in online_normaliser(blocks)],
    ),
    Mistake(
        "That is the last pair alone. Return one for each block.",
        lambda blocks: online_normaliser(blocks)[-1],
    ),
    Mistake(
        "An exponent was large and positive. Each is something minus the new maximum, so none is above 0.",
        raises=OverflowError,
    ),
)

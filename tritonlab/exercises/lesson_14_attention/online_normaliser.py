import math
from functools import partial
from itertools import accumulate

from tritonlab.exercises.inputs import FINITE_FLOORS
from tritonlab.exercises.model import Case, Exercise, Mistake

from .row_mistakes import BLANK_START, NOT_RESCALED, STAND_IN_KEPT, STARTS_AT_ZERO, STARTS_FINITE
from .wide_rows import INF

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


def states(blocks: Blocks) -> States:
    return [state_of([x for block in blocks[: i + 1] for x in block]) for i in range(len(blocks))]


NORMALISER_MISTAKES = (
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
        lambda blocks: [(top, math.nan) for top, _ in states(blocks)],
    ),
    Mistake("That is the last pair alone. Return one for each block.", lambda blocks: states(blocks)[-1]),
    Mistake(
        "An exponent was large and positive. Each is something minus the new maximum, so none is above 0.",
        raises=OverflowError,
    ),
)
#: The worked example: a row of eight logits, in blocks of two.
EXAMPLE_BLOCKS = [[1.0, 3.0], [2.0, 0.0], [5.0, 4.0], [3.0, 5.0]]

online_normaliser = Exercise(
    id="online_normaliser",
    parameters=("blocks",),
    title="The maximum and the sum in one pass",
    is_kernel=False,
    spec=states,
    cases=(
        Case("a rising maximum", [[1.0], [2.0]]),
        Case("a rising maximum", EXAMPLE_BLOCKS),
        Case("a maximum that comes first", [[4.0, 1.0, 4.0]]),
        Case("a maximum that comes first", [[4.0, 1.0], [2.0, 3.0], [0.5]]),
        Case("large and negative logits", [[-1003.0], [-1001.0, -1002.0]]),
        Case("large and negative logits", [[-2000.0, 0.0], [2000.0], [1999.0, -5.0], [-3000.0]]),
        Case("blocks of -inf", [[-INF, -INF], [-1.0, -2.0]]),
        Case("blocks of -inf", [[-INF], [-INF], [-900.0, -INF], [-INF, -INF], [-899.0]]),
    ),
    hints=(
        "Start from `top = -math.inf` and `total = 0.0`. For each block, find the new maximum first.",
        "Multiply the old total by `math.exp(top - new_top)`, add the block's `math.exp(x - new_top)`, "
        "and only then set `top = new_top`.",
        "For blocks of -inf, use `shift = 0.0 if new_top == -math.inf else new_top` in both exponents. "
        "`top` itself stays -inf.",
    ),
    mistakes=NORMALISER_MISTAKES,
)

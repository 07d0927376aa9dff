import math

from tritonlab.exercises.model import Case, Exercise

INF = math.inf

#: The worked example: a row of eight logits, in blocks of two.
EXAMPLE_BLOCKS = [[1.0, 3.0], [2.0, 0.0], [5.0, 4.0], [3.0, 5.0]]

online_normaliser = Exercise(
    id="online_normaliser",
    parameters=("blocks",),
    title="The maximum and the sum in one pass",
    is_kernel=False,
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
)

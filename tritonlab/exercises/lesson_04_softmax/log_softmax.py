import torch

from tritonlab.exercises.common.logits import denominator_error, shifted
from tritonlab.exercises.model import Exercise, Mistake
from tritonlab.exercises.tolerances import EPS32

from .shared import NO_SHIFT, ROW_BOUNDS, padding_mistakes, row_cases, shifted_logsumexp, shifted_softmax

#: The `reach` at which differences within a row still fit in its dtype.
DIFFERENCES_FIT = 0.25


def _log_softmax(x: torch.Tensor) -> torch.Tensor:
    return torch.log_softmax(shifted(x), 1)


log_softmax = Exercise(
    id="log_softmax",
    parameters=("x",),
    title="Find the bugs",
    spec=_log_softmax,
    tolerance=lambda expected, x: denominator_error(x) + 2 * EPS32 * expected.abs(),
    cases=row_cases(reach=DIFFERENCES_FIT),
    bounds=ROW_BOUNDS,
    hints=(
        "There are three bugs. The test's rows fill their block, lie end to end in memory, and hold values "
        "that are close together. Each of those facts hides one.",
        "Look at the padding, at where the output's rows start, and at what `tl.log` is given when a "
        "probability is too small for float32.",
        "`log(exp(z) / total)` is `z - log(total)`. In that form no tiny number is ever made.",
    ),
    mistakes=(
        Mistake(
            "A probability underflowed before its logarithm was taken. Simplify on paper first: "
            "`log(exp(z) / total)` is `z - log(total)`.",
            lambda x: shifted_softmax(x).float().log().double(),
        ),
        *padding_mistakes(_log_softmax),
        Mistake(NO_SHIFT, lambda x: x - x.float().exp().sum(1, keepdim=True).log()),
        Mistake(
            "That is what `x - (max + log(total))` gives: beside a large maximum, `log(total)` is rounded "
            "away. Subtract the maximum from `x` first, and `log(total)` afterwards.",
            lambda x: x - shifted_logsumexp(x).float()[:, None],
        ),
        Mistake(
            "The result is off by the row's maximum. Subtract `log(total)` from the shifted values.",
            lambda x: x - shifted_logsumexp(shifted(x))[:, None],
        ),
        Mistake("Those are the probabilities, not their logarithms.", shifted_softmax),
    ),
)

import torch

from tritonlab.exercises.common.logits import log_tolerance, row_softmax, shifted
from tritonlab.exercises.model import Exercise, Mistake

from .cases import ROW_BOUNDS, softmax_cases
from .mistakes import NO_SHIFT, padding_mistakes, row_logsumexp

#: The `reach` at which differences within a row still fit in its dtype.
DIFFERENCES_FIT = 0.25


def _log_softmax(x: torch.Tensor) -> torch.Tensor:
    return torch.log_softmax(shifted(x), 1)


log_softmax = Exercise(
    id="log_softmax",
    parameters=("x",),
    title="Find the bugs",
    spec=_log_softmax,
    tolerance=log_tolerance,
    cases=softmax_cases(reach=DIFFERENCES_FIT),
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
            lambda x: row_softmax(x).float().log().double(),
        ),
        *padding_mistakes(_log_softmax),
        Mistake(NO_SHIFT, lambda x: x - x.float().exp().sum(1, keepdim=True).log()),
        Mistake(
            "That is what `x - (max + log(total))` gives: beside a large maximum, `log(total)` is rounded "
            "away. Subtract the maximum from `x` first, and `log(total)` afterwards.",
            lambda x: x - row_logsumexp(x).float()[:, None],
        ),
        Mistake(
            "The result is off by the row's maximum. Subtract `log(total)` from the shifted values.",
            lambda x: x - row_logsumexp(shifted(x))[:, None],
        ),
        Mistake("Those are the probabilities, not their logarithms.", row_softmax),
    ),
)

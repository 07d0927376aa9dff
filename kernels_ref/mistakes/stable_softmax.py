import math

from tritonlab.exercises.model import Mistake


def _exponentials(logits: list[float], shift: float) -> list[float]:
    return [math.exp(logit - shift) for logit in logits]


def _shares(weights: list[float]) -> list[float]:
    total = math.fsum(weights)
    return [weight / total for weight in weights]


MISTAKES = (
    Mistake(
        "An exponent was above 709.78, where a Python float ends. Subtract the largest logit first, "
        "and none is above 0.",
        raises=OverflowError,
    ),
    Mistake(
        "Did every exponential underflow to 0? Subtract the largest logit, even if it is negative, "
        "and one of them is exactly 1.",
        raises=ZeroDivisionError,
    ),
    Mistake(
        "Those are the exponentials. Divide each by their sum.",
        lambda logits: _exponentials(logits, max(logits)),
    ),
    Mistake(
        "That is each logit's share of the sum of the logits. Take exponentials first.",
        lambda logits: _shares(logits),
    ),
    Mistake(
        "The numerators are shifted and the denominator is not, so the shift does not cancel.",
        lambda logits: [e / sum(_exponentials(logits, 0)) for e in _exponentials(logits, max(logits))],
    ),
    Mistake(
        "The smallest logit got the largest share: the exponent is `logit - max`, not `max - logit`.",
        lambda logits: _shares(_exponentials([-logit for logit in logits], -min(logits))),
    ),
)

import math

from kernels_ref._validate import require


def stable_softmax(logits: list[float]) -> list[float]:
    require(len(logits) >= 1, "logits must not be empty")
    require(all(map(math.isfinite, logits)), "every logit must be finite")
    top = max(logits)
    weights = [math.exp(logit - top) for logit in logits]
    total = math.fsum(weights)
    return [weight / total for weight in weights]

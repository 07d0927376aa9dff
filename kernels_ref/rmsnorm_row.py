import math

from kernels_ref._validate import require


def rmsnorm_row(row: list[float], weight: list[float], eps: float) -> list[float]:
    require(len(row) >= 1, "row must not be empty")
    require(len(weight) == len(row), f"weight must have {len(row)} values, not {len(weight)}")
    require(eps > 0, f"eps must be positive, not {eps!r}")
    rms = math.sqrt(math.fsum(value * value for value in row) / len(row) + eps)
    return [value / rms * factor for value, factor in zip(row, weight, strict=True)]

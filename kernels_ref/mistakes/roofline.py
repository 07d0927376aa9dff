from functools import partial
from typing import Any

from kernels_ref.roofline import roofline
from tritonlab.exercises.model import Mistake


def _roofline_with(rate: float = 1, floor: float = 1) -> Any:
    def result(*args: Any) -> tuple[float, float, str]:
        gb_s, floor_ms, limit = roofline(*args)
        return rate * gb_s, floor * floor_ms, limit

    return result


def _roofline_with_flops_times(
    factor: float, ms: float, n_bytes: int, flops: int, gb_s: float, tflop_s: float
) -> tuple[float, float, str]:
    return roofline(ms, n_bytes, flops, gb_s, tflop_s / factor)


def _roofline_combining(combine: Any) -> Any:
    def result(ms: float, n_bytes: int, flops: int, gb_s: float, tflop_s: float) -> tuple[float, float, str]:
        rate, _, limit = roofline(ms, n_bytes, flops, gb_s, tflop_s)
        return rate, combine([n_bytes / gb_s / 1e6, flops / tflop_s / 1e9]), limit

    return result


MISTAKES = (
    Mistake(
        "A GB is 1e9 bytes and `ms` is in milliseconds: divide by `ms * 1e6`.", _roofline_with(rate=1e-3)
    ),
    Mistake("That is in GiB/s. Bandwidth is quoted in GB, of 1e9 bytes.", _roofline_with(rate=1e9 / 2**30)),
    Mistake("That floor is in seconds, and should be in milliseconds.", _roofline_with(floor=1e-3)),
    *(
        Mistake(
            "The time for the arithmetic is out by a factor of 1000. 1 TFLOP/s is 1e9 FLOPs a millisecond.",
            partial(_roofline_with_flops_times, factor),
        )
        for factor in (1e-3, 1e3)
    ),
    Mistake(
        "That is the sum of the two times. A GPU moves bytes while it computes, so take the longer.",
        _roofline_combining(sum),
    ),
    Mistake(
        "That is the shorter of the two times. The kernel must do both jobs, so take the longer.",
        _roofline_combining(min),
    ),
)

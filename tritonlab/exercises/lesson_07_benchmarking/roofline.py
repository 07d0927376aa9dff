from functools import partial
from typing import Any

from tritonlab.exercises.model import Case, Exercise, Mistake


def _roofline(
    ms: float, n_bytes: float, flops: float, peak_gb_s: float, peak_tflop_s: float
) -> tuple[float, float, str]:
    seconds = {"memory": n_bytes / 1e9 / peak_gb_s, "arithmetic": flops / 1e12 / peak_tflop_s}
    limit = max(seconds, key=seconds.__getitem__)
    return n_bytes / 1e9 / (ms / 1e3), 1e3 * seconds[limit], limit


def _roofline_with(rate: float = 1, floor: float = 1) -> Any:
    def result(*args: float) -> tuple[float, float, str]:
        gb_s, floor_ms, limit = _roofline(*args)
        return rate * gb_s, floor * floor_ms, limit

    return result


def _roofline_with_flops_times(
    factor: float, ms: float, n_bytes: int, flops: int, gb_s: float, tflop_s: float
) -> tuple[float, float, str]:
    return _roofline(ms, n_bytes, factor * flops, gb_s, tflop_s)


def _roofline_combining(combine: Any) -> Any:
    def result(ms: float, n_bytes: int, flops: int, gb_s: float, tflop_s: float) -> tuple[float, float, str]:
        rate, _, limit = _roofline(ms, n_bytes, flops, gb_s, tflop_s)
        return rate, combine([n_bytes / gb_s / 1e6, flops / tflop_s / 1e9]), limit

    return result


roofline = Exercise(
    id="roofline",
    parameters=("ms", "n_bytes", "flops", "peak_gb_s", "peak_tflop_s"),
    title="How fast could it be?",
    is_kernel=False,
    spec=_roofline,
    cases=(
        Case("bound by memory", 2.0, 3_000_000_000, 250_000_000, 2000.0, 100.0),
        Case("bound by memory", 0.004, 49_152, 4_096, 936.0, 71.0),
        Case("bound by arithmetic", 0.25, 100_663_296, 137_438_953_472, 3000.0, 700.0),
        Case("near the ridge", 1.5, 1_000_000_000, 49_000_000_000, 2000.0, 100.0),
        Case("near the ridge", 1.5, 1_000_000_000, 51_000_000_000, 2000.0, 100.0),
        Case("a copy, and a time below the floor", 0.5, 1_073_741_824, 0, 3000.0, 700.0),
        Case("a copy, and a time below the floor", 0.005, 25_165_824, 2_097_152, 3000.0, 700.0),
    ),
    hints=(
        "1 GB/s is 1e6 bytes a millisecond, and 1 TFLOP/s is 1e9 FLOPs a millisecond.",
        "Work out two times: the bytes at the peak bandwidth, and the FLOPs at the peak rate. "
        "Neither depends on `ms`.",
        "The two can overlap, so the floor is the longer of them, and `limit` names that one.",
    ),
    mistakes=(
        Mistake(
            "A GB is 1e9 bytes and `ms` is in milliseconds: divide by `ms * 1e6`.", _roofline_with(rate=1e-3)
        ),
        Mistake(
            "That is in GiB/s. Bandwidth is quoted in GB, of 1e9 bytes.", _roofline_with(rate=1e9 / 2**30)
        ),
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
    ),
)

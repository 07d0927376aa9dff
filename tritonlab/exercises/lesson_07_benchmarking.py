"""Lesson 07: timing a kernel, and judging the time."""

import math
from functools import partial
from typing import Any

import torch

from tritonlab.exercises._harnesses import speedup_case, timing_case
from tritonlab.exercises._questions_07 import QUESTIONS
from tritonlab.exercises.inputs import FLOATS, Tensor, Values, exactly, normal
from tritonlab.exercises.limits import LONG, MATRICES, WIDE
from tritonlab.exercises.model import Bounds, Case, Exercise, FaultError, Lesson, Mistake, Tier
from tritonlab.exercises.tolerances import EPS32
from tritonlab.runtime.cost import SECTOR_BYTES, cost_of
from tritonlab.runtime.recording import Recording


def _left_to_the_experiment(*_: Any) -> float:
    return math.inf


time_kernel = Exercise(
    id="time_kernel",
    parameters=("gpu", "kernel", "repeats"),
    title="A timing harness",
    contract=(
        "Return a list of `repeats` times in milliseconds, in the order taken. Each is of one launch of "
        "`kernel` with a cold cache, and holds no compiling, no flush and no other launch."
    ),
    is_kernel=False,
    spec=lambda gpu, kernel, repeats: [gpu.kernels[kernel].ms] * repeats,
    tolerance=_left_to_the_experiment,
    cases=(
        timing_case("a queue", 2, 0.4),
        timing_case("a queue", 3, 0.9, kernel="softmax"),
        timing_case("a first call that compiles", 4, 0.4, compile_ms=300),
        timing_case("a cache", 5, 0.4, cached_share=0.5),
        timing_case("slow runs now and then", 20, 0.4, disturbance_ms=3),
        timing_case("all at once", 30, 0.3, compile_ms=500, cached_share=0.6, disturbance_ms=2),
    ),
    hints=(
        "Launch once before the loop, and do not time that. Then each turn of the loop takes one sample.",
        "`flush_cache()` only queues the flush. What must be true of the queue when you start the clock? "
        "And when you stop it?",
        "One turn is: flush, synchronise, read the clock, launch, synchronise, read the clock.",
    ),
)

measure_speedup = Exercise(
    id="measure_speedup",
    parameters=("gpu", "old", "new", "repeats"),
    title="Find the faults in a benchmark",
    contract=(
        "Return the speed-up of kernel `new` over kernel `old`, from the median of `repeats` samples of each. "
        "A sample is the device's time for one launch with a cold cache. `repeats` is at least 10."
    ),
    is_kernel=False,
    spec=lambda gpu, old, new, repeats: gpu.kernels[old].ms / gpu.kernels[new].ms,
    tolerance=_left_to_the_experiment,
    cases=(
        speedup_case("long kernels", 10, 6.0, 3.0),
        speedup_case("long kernels", 11, 3.0, 4.0, names=("mine", "yours")),
        speedup_case("short kernels", 12, 0.045, 0.01),
        speedup_case("a cache", 13, 3.0, 2.0, cached_share=0.4),
        speedup_case("slow runs now and then", 30, 2.0, 0.8, disturbance_ms=20),
        speedup_case("all at once", 40, 0.02, 0.025, cached_share=0.5, disturbance_ms=1),
        speedup_case("all at once", 41, 2.0, 0.8, cached_share=0.5, disturbance_ms=-0.3),
    ),
    hints=(
        "There are four faults. Two are in what a sample holds, and show in the picture. Two are in the "
        "arithmetic afterwards.",
        "What is in the cache when each kernel starts? What is the device doing just after the first event? "
        "Does one slow run move the result? What does it return if `new` takes half the time?",
        "Flush before each kernel, and do not synchronise between the flush and the launch. "
        "Divide the old kernel's median by the new one's.",
    ),
)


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
    contract=(
        "Return `(gb_s, floor_ms, limit)`: the bandwidth reached, the least time that the two peaks allow, "
        'and which of them sets that time, `"memory"` or `"arithmetic"`.'
    ),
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


def pair(
    group: str, m: int, n: int, dtype: torch.dtype = torch.float32, gates: Values | None = None, *,
    strides: tuple[int, int] | None = None, offset: int = 0, tier: Tier = "always",
) -> Case:  # fmt: skip
    """`strides` holds the row strides of `gate` and `up`, and `offset` is `up`'s."""
    gate_stride, up_stride = strides or (n, n)
    gate = Tensor((m, n), dtype, gates or normal(0, 3), (gate_stride, 1))
    return Case(group, gate, Tensor((m, n), dtype, normal(0, 2), (up_stride, 1), offset), tier=tier)


def _rows_are_whole_sectors(x: torch.Tensor) -> bool:
    lengths = (x.shape[1], x.stride(0), x.storage_offset())
    return all(length * x.element_size() % SECTOR_BYTES == 0 for length in lengths)


def _require_no_waste(recording: Recording, gate: torch.Tensor, up: torch.Tensor) -> None:
    cost = cost_of(recording)
    total = cost.total
    if total.bytes > total.minimum_bytes:
        tensor = max(
            cost.tensors, key=lambda t: (t.read + t.written).bytes - (t.read + t.written).minimum_bytes
        )
        cause = (
            f"`{tensor.name}` only carries values from one step to the next. Keep them on the chip."
            if tensor.role == "scratch"
            else f"`{tensor.name}` has {tensor.read.bytes:,} bytes read and {tensor.written.bytes:,} written. "
            "Load each input element once, and store each result once."
        )
        raise FaultError(
            "extra-work",
            "Moves more bytes than it must",
            f"The values are right, but it moves {total.bytes:,} bytes where {total.minimum_bytes:,} would do. "
            + cause,
        )
    if len(cost.launches) > 1:
        raise FaultError(
            "extra-work",
            "Launches more than once",
            f"The values are right, but they take {len(cost.launches):,} launches. Cover the matrix with one grid.",
            recording.launches[1].site,
        )
    if filled := next((tensor for tensor in cost.tensors if tensor.prefilled), None):
        raise FaultError(
            "extra-work",
            "Fills a tensor for nothing",
            f"The wrapper fills `{filled.name}`, which is one more launch and one more pass over memory. "
            "The kernel writes every element, so `torch.empty` will do.",
        )
    if all(map(_rows_are_whole_sectors, (gate, up))) and 2 * total.bytes < SECTOR_BYTES * total.sectors:
        raise FaultError(
            "extra-work",
            "Uses too little of each sector",
            f"The values are right, but it touches {total.sectors:,} sectors for bytes that fit in "
            f"{total.bytes // SECTOR_BYTES:,}. Lay each block along a row, where its elements are neighbours, "
            "and make it at least a sector long.",
            cost.most_scattered.site if cost.most_scattered else None,
        )


def _swiglu_tolerance(expected: torch.Tensor, gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    # The exponential's error grows with its argument, as in softmax. A sigmoid made from tanh is good only
    # to a rounding of 1, however small it is.
    return EPS32 * (expected.abs() * (8 + 3 * gate.abs().clamp(max=100)) + 2 * (gate * up).abs())


swiglu = Exercise(
    id="swiglu",
    parameters=("gate", "up"),
    title="Cut the waste",
    contract=(
        "`gate` and `up` are `[M, N]` matrices of one float dtype, with M >= 1, 1 <= N <= 8192, column stride 1 "
        "and row strides of at least N. Return `gate * sigmoid(gate) * up`, computed in float32, contiguous and "
        "in their dtype. Use one launch, fill nothing, and move only the minimum of bytes. Where rows are whole "
        "sectors, use at least half of the bytes in the sectors that you touch."
    ),
    spec=lambda gate, up: gate * torch.sigmoid(gate) * up,
    tolerance=_swiglu_tolerance,
    requirement=_require_no_waste,
    cases=(
        pair("ragged rows", 2, 3),
        pair("ragged rows", 3, 37),
        pair("rows of whole sectors", 4, 16),
        pair("rows of whole sectors", 4099, 4096, tier="gpu"),
        pair("narrow, tall and wide", 5, 1),
        pair("narrow, tall and wide", 133, 3),
        # An answer with a program for each column fails here, before it is run on the widest row.
        pair("narrow, tall and wide", 5, 16),
        pair("narrow, tall and wide", 1, 8192),
        pair("strided rows", 3, 11, strides=(14, 25), offset=5),
        pair("strided rows", 3, 16, strides=(32, 48), offset=16),
        *(pair("every dtype", 3, 32, dtype) for dtype in FLOATS[1:]),
        pair("every dtype", 21, 32, torch.bfloat16),
        pair("large gates", 2, 3, gates=exactly([[-1000, -90, -20], [20, 90, 1000]])),
        pair("large gates", 3, 16, gates=normal(0, 60)),
    ),
    bounds=Bounds(MATRICES, *(pair("narrow, tall and wide", LONG, n) for n in (3, WIDE))),
    hints=(
        "The report shows three kinds of waste: a tensor that is neither an input nor the result, far more "
        "sectors than the bytes need, and tensors that are filled before they are written.",
        "One kernel can load `gate` and `up`, do all the arithmetic, and store once, into `torch.empty`.",
        "The slow kernels take one column and a block of rows. Turn that round: one row, and a block of columns.",
        "With a grid of `(m, triton.cdiv(n, BLOCK_SIZE))`, the row is `tl.program_id(0)` and the columns are "
        "`tl.program_id(1) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)`. Each input has its own row stride.",
    ),
    mistakes=(
        Mistake("The sigmoid is of `gate`, not of `up`.", lambda gate, up: gate * torch.sigmoid(up) * up),
        Mistake("The factor `gate` is missing.", lambda gate, up: torch.sigmoid(gate) * up),
        Mistake("The factor `up` is missing.", lambda gate, up: gate * torch.sigmoid(gate)),
        Mistake(
            "That is `sigmoid(-gate)`. The sigmoid is `1 / (1 + exp(-gate))`.",
            lambda gate, up: gate * torch.sigmoid(-gate) * up,
        ),
        Mistake(
            "`exp(gate)` overflows above 88.7, and inf / inf is NaN. `tl.sigmoid` is safe at both ends.",
            lambda gate, up: gate * torch.sigmoid(gate).where(gate < 88.7, math.nan) * up,
        ),
    ),
)

LESSON = Lesson(
    id="07-benchmarking",
    title="Benchmarking",
    summary="Time a kernel so that the figure means something, and find out how far it is from the limit.",
    exercises=(time_kernel, measure_speedup, roofline, swiglu),
    questions=QUESTIONS,
)

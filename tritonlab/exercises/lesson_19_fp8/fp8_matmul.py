import torch

from tritonlab.exercises.common.arithmetic import rounded
from tritonlab.exercises.common.products import Sizes
from tritonlab.exercises.inputs import Tensor, Values
from tritonlab.exercises.model import Bounds, Case, Exercise, Mistake, Tier
from tritonlab.exercises.workload import Function, Workload

from .products import (
    ALL_POSITIVE,
    ERROR,
    LARGE_PRODUCTS,
    LARGEST_OPERANDS,
    LARGEST_RESULTS,
    NOT_PROMOTED,
    not_promoted,
    operands,
    scales_near,
)
from .quantising import E4M3, cast


def _scaled(a: torch.Tensor, b: torch.Tensor, a_scales: torch.Tensor, b_scales: torch.Tensor) -> torch.Tensor:
    return a @ b.T * a_scales[:, None] * b_scales


def scaled_case(
    group: str, sizes: Sizes, values: Values | None = None, scales: tuple[float, float] = (0.01, 0.003),
    tier: Tier = "always",
) -> Case:  # fmt: skip
    vectors = (Tensor((n,), values=scales_near(size)) for n, size in zip(sizes, scales, strict=False))
    return Case(group, *operands(sizes, values), *vectors, tier=tier)


def _timed_operands(random: Function, m: int, n: int, k: int) -> tuple[torch.Tensor, ...]:
    # PyTorch draws no random numbers in fp8.
    a, b = (random(rows, k, dtype=torch.bfloat16).to(E4M3) for rows in (m, n))
    return a, b, *((0.25 * random(rows, dtype=torch.float32)).exp() for rows in (m, n))


def _in_pytorch(
    a: torch.Tensor, b: torch.Tensor, a_scales: torch.Tensor, b_scales: torch.Tensor
) -> torch.Tensor:
    """N must be a multiple of 16, as K is."""
    return torch._scaled_mm(
        a, b.T, a_scales[:, None], b_scales[None], out_dtype=torch.bfloat16, use_fast_accum=False
    )


fp8_matmul = Exercise(
    id="fp8_matmul",
    parameters=("a", "b", "a_scales", "b_scales"),
    title="A product in fp8",
    spec=_scaled,
    result_dtype=torch.bfloat16,
    rounds_once=True,
    tolerance=lambda expected, a, b, *scales: ERROR * _scaled(a.abs(), b.abs(), *scales),
    capability=90,
    cases=(
        # Square results come first, where scales that lie along the wrong axis can be recognised.
        scaled_case("one tile", (3, 3, 16)),
        scaled_case("one tile", (1, 7, 304)),
        scaled_case("many tiles", (3, 133, 48)),
        scaled_case("many tiles", (133, 5, 48)),
        scaled_case("many tiles", (133, 261, 48), tier="stretch"),
        scaled_case("many tiles", (1001, 777, 1040), tier="gpu"),
        scaled_case("long sums", (3, 3, 4096), ALL_POSITIVE),
        scaled_case("long sums", (256, 512, 8192), ALL_POSITIVE, tier="gpu"),
        scaled_case("extreme scales", (5, 5, 48), scales=(1e5, 1e3)),
        scaled_case("extreme scales", (5, 7, 48), scales=(1e-11, 1e-11)),
    ),
    bounds=Bounds(
        LARGE_PRODUCTS, *(scaled_case("many tiles", sizes) for sizes in LARGEST_OPERANDS + LARGEST_RESULTS)
    ),
    hints=(
        "The loop is that of lesson 15's `fused_linear`, whose weights were `[N, K]` too. Give `tl.dot` the tiles as "
        "they are loaded, with `other=0.0`, and add its result to the accumulator with `+=`.",
        "Offsets into all three matrices can pass 2^31. If both program ids are converted with `.to(tl.int64)`, "
        "then so is everything made from `rows` and `columns`.",
        "With `rows` of shape `[BLOCK_M, 1]` and `columns` of `[1, BLOCK_N]`, loads from `a_scales_ptr + rows` and "
        "`b_scales_ptr + columns` broadcast the right way. Mask them, and multiply by both after the loop.",
    ),
    mistakes=(
        Mistake(NOT_PROMOTED, lambda a, b, s, t: not_promoted(a, b) * s[:, None] * t),
        Mistake(
            "The tensor cores add up 512 products at a time, and lose too much. Promote after 256 at most.",
            lambda a, b, s, t: not_promoted(a, b, 512) * s[:, None] * t,
        ),
        Mistake(
            "The sums are never scaled. Multiply by both scales after the loop.", lambda a, b, s, t: a @ b.T
        ),
        Mistake("The scales of `b` are left out.", lambda a, b, s, t: a @ b.T * s[:, None]),
        Mistake("The scales of `a` are left out.", lambda a, b, s, t: a @ b.T * t),
        Mistake(
            "The sums are divided by the scales. Quantising divided, so this must multiply.",
            lambda a, b, s, t: _scaled(a, b, 1 / s, 1 / t),
        ),
        Mistake(
            "The scales of `a` are broadcast as a row, so they go by the column. Give them the shape `[BLOCK_M, 1]`.",
            lambda a, b, s, t: a @ b.T * s * t,
        ),
        Mistake(
            "The tiles are scaled and converted back to fp8, which undoes the quantising. Scale the sums instead.",
            lambda a, b, s, t: cast(a * s[:, None]) @ cast(b * t[:, None]).T,
        ),
        Mistake(
            "The result passes through float16, whose range is too narrow. Go straight from float32 to bfloat16.",
            lambda *args: rounded(_scaled(*args), torch.float16),
        ),
        Mistake(
            "`b` is read as if it were `[K, N]`. It is `[N, K]`, so its offsets are `columns * k + down`.",
            lambda a, b, s, t: _scaled(a, b.reshape(-1, len(b)).T, s, t),
        ),
    ),
    workload=Workload(
        _timed_operands,
        _in_pytorch,
        headline=((8192, 8192, 8192),),
        sweep=(
            (16, 16, 16),
            (16, 4096, 4096),
            (1001, 784, 1040),
            (4096, 4096, 4096),
            (16384, 16384, 256),
            (4099, 14336, 4096),
        ),
        smaller=(4096, 4096, 4096),
        dtype=E4M3,
        flops_each=1,  # Two, at twice the rate of the 16-bit FLOPs that the floor counts.
        note="PyTorch is torch._scaled_mm without fast accumulation, which is faster but which the contract "
        "forbids. The floor takes the tensor cores to be twice as fast in fp8 as cuBLAS was in bfloat16.",
    ),
)

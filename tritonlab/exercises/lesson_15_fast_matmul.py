"""Lesson 15: the order and size of a matmul's tiles, and three jobs that fit inside its loop."""

import numpy as np
import torch

from tritonlab.exercises._mistakes_15 import CONV_MISTAKES, INT4_MISTAKES, LINEAR_MISTAKES, ORDER_MISTAKES
from tritonlab.exercises._products_15 import convolved, finish, tiles_in_groups, weights_in
from tritonlab.exercises._questions_15 import QUESTIONS
from tritonlab.exercises._requirements_15 import (
    PARTIALS_ALLOWED,
    require_fusion,
    require_grouped_order,
    require_no_patch_matrix,
    require_packed_weights,
)
from tritonlab.exercises.inputs import Tensor, Values, normal, uniform
from tritonlab.exercises.lesson_06_matmul import Pair, operands, viewed
from tritonlab.exercises.limits import LONG, MATRICES, PRODUCTS, TALL_AND_WIDE
from tritonlab.exercises.model import Bounds, Case, Exercise, Lesson, Tier
from tritonlab.exercises.tolerances import EPS32, dot_error

Sizes = tuple[int, int, int]
Shape = tuple[int, int, int, int]

_HALVES = "contiguous, and all float16 or all bfloat16"


grouped_order = Exercise(
    id="grouped_order",
    parameters=("tiles_m", "tiles_n", "group_m"),
    title="Which tile is mine?",
    contract=(
        "The arguments are positive integers. Return the `(tile_m, tile_n)` of each program in turn. Rows of "
        "tiles are taken `group_m` at a time, the last group having whatever is left, and each group is "
        "covered a column at a time, from the top down."
    ),
    is_kernel=False,
    spec=tiles_in_groups,
    cases=(
        Case("whole groups", 2, 3, 2),
        Case("whole groups", 4, 3, 2),
        Case("whole groups", 9, 4, 3),
        Case("a short last group", 3, 2, 2),
        Case("a short last group", 5, 3, 3),
        Case("a short last group", 11, 5, 4),
        Case("extreme sizes", 1, 1, 1),
        Case("extreme sizes", 3, 4, 1),
        Case("extreme sizes", 2, 3, 8),
        Case("extreme sizes", 7, 1, 4),
    ),
    hints=(
        "A full group has `group_m * tiles_n` programs. Divide `pid` by that: the quotient is the group, and "
        "the remainder is the program's place within it.",
        "The group's first row is its number times `group_m`. Its height is `group_m`, or the rows that are "
        "left if those are fewer.",
        "Places count down a column first. So `place % height` is the row within the group, and "
        "`place // height` is the column.",
    ),
    mistakes=ORDER_MISTAKES,
)


def grouped(
    group: str, sizes: Sizes, group_m: int, dtype: torch.dtype = torch.float16, *, tier: Tier = "always"
) -> Case:
    return Case(group, *operands(*sizes, dtype), group_m, tier=tier)


def grouped_views(sizes: Sizes, a_strides: Pair, b_strides: Pair) -> Case:
    a, b = operands(*sizes)
    return Case("strided inputs", viewed(a, a_strides), viewed(b, b_strides), 2)


# An order shows only where there are several tiles each way. Each group has larger cases for larger tiles.
grouped_matmul = Exercise(
    id="grouped_matmul",
    parameters=("a", "b", "group_m"),
    title="Grouped and tuned",
    contract=(
        "`a` is `[M, K]` and `b` is `[K, N]`, with M, N, K >= 1 and any strides, both float16 or both bfloat16. "
        "Return `a @ b`, accumulated in float32, as a new contiguous tensor of their dtype. Each program "
        "computes one tile, in the order of `grouped_order` for this `group_m`, which is at least 1."
    ),
    spec=lambda a, b, group_m: a @ b,
    tolerance=lambda expected, a, b, group_m: dot_error(len(b)) * (a.abs() @ b.abs()),
    requirement=require_grouped_order,
    cases=(
        grouped("tall grids", (71, 37, 3), 2),
        grouped("tall grids", (139, 67, 3), 3),
        grouped("tall grids", (263, 131, 3), 2, tier="stretch"),
        grouped("tall grids", (523, 259, 3), 2, tier="stretch"),
        grouped("tall grids", (2001, 777, 517), 7, tier="gpu"),
        grouped("wide grids", (37, 133, 3), 5),
        grouped("wide grids", (133, 263, 3), 5, tier="stretch"),
        grouped("wide grids", (1024, 2048, 512), 8, torch.bfloat16, tier="gpu"),
        grouped("one tile", (5, 7, 133), 2),
        grouped("one tile", (1, 1, 1), 1, torch.bfloat16),
        grouped_views((5, 7, 37), (79, 2), (3, 115)),
    ),
    bounds=Bounds(MATRICES, *(grouped("tall grids", sizes, 7) for sizes in PRODUCTS)),
    hints=(
        "The kernel's part is `grouped_tile`, with `pid = tl.program_id(0)`, `tiles_m = tl.cdiv(m, BLOCK_M)` "
        "and `tiles_n = tl.cdiv(n, BLOCK_N)`. Write `//` and `%` for `divmod`, and `tl.minimum` for `min`.",
        "The wrapper cannot know the block sizes, so its grid is a function of `meta`, which returns a tuple "
        "with one item: the number of tiles.",
        'That number is `triton.cdiv(m, meta["BLOCK_M"]) * triton.cdiv(n, meta["BLOCK_N"])`. Launch with '
        "`(a, *a.stride(), b, *b.stride(), c, m, n, k, group_m)`, and leave the block sizes to the tuner.",
    ),
)


def _linear_tolerance(
    expected: torch.Tensor, x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None, silu: bool
) -> torch.Tensor:
    sizes = finish(x.abs() @ weight.abs().T, None if bias is None else bias.abs(), False)
    error = dot_error(x.shape[1]) * sizes
    if not silu:
        return error
    # SiLU's slope is at most 1.1. Its own error is bounded as in lesson 07's `swiglu`.
    z = finish(x @ weight.T, bias, False).abs()
    return 1.1 * error + EPS32 * (expected.abs() * (8 + 3 * z.clamp(max=100)) + 2 * z)


def layer(
    group: str,
    sizes: Sizes,
    dtype: torch.dtype = torch.float16,
    *,
    bias: bool,
    silu: bool,
    tier: Tier = "always",
) -> Case:
    """Its sums are about 1 in size, where SiLU bends."""
    m, n, k = sizes
    x, weight = Tensor((m, k), dtype), Tensor((n, k), dtype, normal(0, k**-0.5))
    return Case(group, x, weight, Tensor((n,), dtype) if bias else None, silu, tier=tier)


def offset_layer(group: str, sizes: Sizes, total: float, dtype: torch.dtype = torch.float16) -> Case:
    """Every sum is within a few percent of `total`, and the bias takes most of it away."""
    m, n, k = sizes
    x = Tensor((m, k), dtype, uniform(0.97, 1.03))
    weight = Tensor((n, k), dtype, normal(total / k, abs(total) / k / 100))
    return Case(group, x, weight, Tensor((n,), dtype, uniform(*sorted((-0.9 * total, -0.85 * total)))), True)


fused_linear = Exercise(
    id="fused_linear",
    parameters=("x", "weight", "bias", "silu"),
    title="A bias and an activation, fused",
    contract=(
        f"`x` is `[M, K]`, `weight` is `[N, K]` and `bias` is `[N]` or None, with M, N, K >= 1, {_HALVES}. "
        "Return `x @ weight.T`, plus `bias` if there is one, and then through SiLU if `silu` is True. Compute "
        "in float32 and round once. Write each element of the result once, and nothing else."
    ),
    spec=lambda x, weight, bias, silu: finish(x @ weight.T, bias, silu),
    tolerance=_linear_tolerance,
    rounds_once=True,
    requirement=require_fusion,
    cases=(
        layer("neither", (3, 5, 7), bias=False, silu=False),
        layer("a bias alone", (5, 5, 7), bias=True, silu=False),
        layer("a bias alone", (3, 133, 37), bias=True, silu=False),
        layer("SiLU alone", (5, 7, 133), bias=False, silu=True),
        layer("both", (5, 5, 3), bias=True, silu=True),
        layer("both", (1, 1, 1), bias=True, silu=True),
        layer("both", (7, 9, 133), torch.bfloat16, bias=True, silu=True),
        layer("both", (133, 19, 5), bias=True, silu=True),
        layer("both", (133, 261, 35), bias=True, silu=True, tier="stretch"),
        layer("both", (1001, 777, 517), bias=True, silu=True, tier="gpu"),
        layer("both", (512, 1024, 2048), torch.bfloat16, bias=True, silu=True, tier="gpu"),
        offset_layer("large sums", (3, 5, 21), 300, torch.bfloat16),
        offset_layer("large sums", (5, 3, 21), 70_000),
        offset_layer("large sums", (3, 7, 21), -1000),
    ),
    bounds=Bounds(MATRICES, *(layer("both", sizes, bias=True, silu=True) for sizes in PRODUCTS)),
    hints=(
        "The epilogue has two independent `if`s, one for each choice. Both change `acc`, which is float32.",
        "`columns` is a `[1, BLOCK_N]` block, so `tl.load(bias_ptr + columns, mask=columns < n)` is one row, "
        "which broadcasts down the tile. SiLU is `acc * tl.sigmoid(acc)`.",
        "In the wrapper, `n` is `weight.shape[0]`. Pass `bias` as it is, whether a tensor or None, and test "
        "`bias_ptr is not None` in the kernel.",
    ),
    mistakes=LINEAR_MISTAKES,
)


def _any_bytes(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    return rng.integers(0, 256, shape)


def quantised(
    group: str, sizes: Sizes, group_size: int, dtype: torch.dtype = torch.float16, *,
    x_values: Values | None = None, scale: float = 0.1, tier: Tier = "always",
) -> Case:  # fmt: skip
    m, n, k = sizes
    x, packed = Tensor((m, k), dtype, x_values or normal()), Tensor((k // 2, n), torch.uint8, _any_bytes)
    scales = Tensor((-(-k // group_size), n), dtype, uniform(scale / 4, scale))
    return Case(group, x, packed, scales, group_size, tier=tier)


def _int4_tolerance(
    expected: torch.Tensor, x: torch.Tensor, packed: torch.Tensor, scales: torch.Tensor, group_size: int
) -> torch.Tensor:
    # Sized for an answer that multiplies by the codes, and takes 8 times the sum of `x` off afterwards.
    largest = weights_in(torch.zeros_like(packed), scales, group_size).abs()
    return dot_error(x.shape[1]) * (x.abs() @ largest)


# Every group has a case whose unpacked weights are larger than the scratch that is allowed.
int4_matmul = Exercise(
    id="int4_matmul",
    parameters=("x", "packed", "scales", "group_size"),
    title="Four-bit weights",
    contract=(
        "`x` is `[M, K]` with K even, `packed` is uint8 `[K / 2, N]` and `scales` is `[cdiv(K, group_size), N]`, "
        "all contiguous. `x` and `scales` are both float16 or both bfloat16, and `group_size` is 32, 64 or 128. "
        "`packed[i, j]` holds the code of `W[2 * i, j]` in its low nibble and of `W[2 * i + 1, j]` in its high "
        "one, and `W[d, j]` is `(code - 8) * scales[d // group_size, j]`. Return `x @ W` in `x`'s dtype, computed "
        f"in float32 with no rounding of W. Write at most {PARTIALS_ALLOWED} scratch values for each element of "
        "the result."
    ),
    spec=lambda x, packed, scales, group_size: x @ weights_in(packed, scales, group_size),
    tolerance=_int4_tolerance,
    requirement=require_packed_weights,
    cases=(
        quantised("one group", (2, 3, 2), 32),
        quantised("one group", (3, 21, 22), 32),
        quantised("one group", (1, 37, 128), 128),
        quantised("several groups", (3, 19, 70), 32),
        quantised("several groups", (3, 19, 134), 64, torch.bfloat16),
        quantised("several groups", (1, 19, 384), 128),
        quantised("several groups", (16, 2048, 4096), 128, torch.bfloat16, tier="gpu"),
        quantised("many programs", (2, 133, 38), 32),
        quantised("many programs", (133, 3, 38), 32),
        quantised("many programs", (133, 261, 38), 32, tier="stretch"),
        quantised("many programs", (301, 777, 1030), 32, tier="gpu"),
        quantised(
            "the range of each dtype", (3, 5, 70), 64, torch.bfloat16, x_values=normal(0, 1e6), scale=1e-9
        ),
        quantised("the range of each dtype", (3, 5, 70), 32, x_values=normal(0, 1e4), scale=1e-3),
    ),
    bounds=Bounds(
        MATRICES,
        *(quantised("many programs", (m, n, 34), 32) for m, n in TALL_AND_WIDE[:3]),
        quantised("several groups", (3, 5, LONG), 32).drawn_whole(),
    ),
    hints=(
        "Start from the loop in `fused_linear`, with steps of `GROUP_SIZE`. The tile of `x` is loaded as before.",
        "With `down = inner[:, None]`, row `down` of W lives in row `down // 2` of `packed`. Load that byte for "
        "every lane, under the mask `(down < k) & (columns < n)`, with `other=0`.",
        "The code is `(byte >> (down % 2 * 4)) & 15`. For its level, convert it with `.to(x.dtype)`, and then "
        "subtract 8.",
        "This step's scales are row `start // GROUP_SIZE` of `scales`, a `[1, BLOCK_N]` block. Add "
        "`tl.dot(x, levels) * scale` to the accumulator.",
    ),
    mistakes=INT4_MISTAKES,
)


def convolution(
    group: str, images: Shape, filters: Sizes, stride: int, padding: int,
    dtype: torch.dtype = torch.float16, *, scale: float = 1.0, tier: Tier = "always",
) -> Case:  # fmt: skip
    """`filters` is their number, height and width."""
    weight = Tensor((filters[0], images[1], *filters[1:]), dtype)
    return Case(group, Tensor(images, dtype, normal(0, scale)), weight, stride, padding, tier=tier)


#: In turn the images, their height, their width, the channels and the filters go as far as they may.
_LARGEST_CONVOLUTIONS = (
    ((LONG, 2, 4, 5), (3, 2, 3)),
    ((2, 2, LONG, 5), (3, 2, 3)),
    ((2, 2, 4, LONG), (3, 2, 3)),
    ((2, LONG, 4, 5), (3, 2, 3)),
    ((2, 2, 4, 5), (LONG, 2, 3)),
    ((LONG, 2, 64, 64), (2, 2, 3)),
)

conv2d = Exercise(
    id="conv2d",
    parameters=("x", "weight", "stride", "padding"),
    title="Convolution, with no patch matrix",
    contract=(
        f"`x` is `[B, C, H, W]` and `weight` is `[F, C, R, S]`, not empty, {_HALVES}. `stride` >= 1 and "
        "`padding` >= 0 apply to both axes, and a filter fits inside the padded image. Return "
        "`torch.nn.functional.conv2d(x, weight, stride=stride, padding=padding)`, accumulated in float32, "
        "contiguous and in their dtype. Write nothing but the result."
    ),
    spec=convolved,
    tolerance=lambda expected, x, weight, *rest: (
        dot_error(weight[0].numel()) * convolved(x.abs(), weight.abs(), *rest)
    ),
    requirement=require_no_patch_matrix,
    cases=(
        convolution("no padding", (2, 2, 4, 5), (3, 2, 3), 1, 0),
        convolution("no padding", (1, 1, 1, 1), (1, 1, 1), 1, 0),
        convolution("padding", (2, 2, 3, 5), (3, 3, 3), 1, 1),
        convolution("padding", (3, 3, 2, 3), (2, 3, 5), 2, 3),
        convolution("padding", (4, 32, 32, 32), (64, 3, 3), 1, 1, torch.bfloat16, tier="gpu"),
        convolution("strides", (2, 2, 6, 7), (3, 3, 2), 2, 2),
        convolution("strides", (2, 3, 9, 5), (2, 2, 2), 3, 2),
        convolution("strides", (3, 3, 101, 77), (37, 7, 7), 2, 3, tier="gpu"),
        convolution("many pixels, filters and channels", (3, 2, 11, 13), (3, 3, 3), 2, 2),
        convolution("many pixels, filters and channels", (2, 2, 3, 3), (133, 2, 3), 1, 0),
        convolution("many pixels, filters and channels", (2, 23, 3, 4), (3, 2, 3), 1, 0),
        convolution("many pixels, filters and channels", (3, 3, 19, 21), (69, 3, 3), 2, 2, tier="stretch"),
        convolution("the range of bfloat16", (2, 3, 4, 5), (3, 3, 2), 2, 2, torch.bfloat16, scale=1e6),
    ),
    bounds=Bounds(
        MATRICES,
        *(
            convolution("many pixels, filters and channels", images, filters, 1, 0)
            for images, filters in _LARGEST_CONVOLUTIONS
        ),
    ),
    hints=(
        "Copy your `fused_linear`, and drop the epilogue. M is `B * H_out * W_out`, N is F and K is "
        "`C * R * S`. `weight` is already an `[N, K]` matrix in memory, so its load does not change.",
        "Before the loop, split `rows` into an image, a row and a column of the result: "
        "`rows // (out_h * out_w)`, `rows // out_w % out_h` and `rows % out_w`. Inside it, split `inner` in the "
        "same way into a channel and the filter's row and column.",
        "The pixel's row is `out_row * stride + filter_row - padding`, and its column likewise. Its offset is "
        "`((image * C + channel) * H + row) * W + column`. The mask has six tests: `rows < m`, `inner < k`, and "
        "both ends of the row and of the column.",
        "The result is `[B, F, H_out, W_out]`, so a lane's offset there is "
        "`((image * F + columns) * out_h + out_row) * out_w + out_column`.",
    ),
    mistakes=CONV_MISTAKES,
)

LESSON = Lesson(
    id="15-fast-matmul",
    title="Fast matmul",
    summary="Order and tune a matmul's tiles, then fold a bias, 4-bit weights and a convolution into its loop.",
    exercises=(grouped_order, grouped_matmul, fused_linear, int4_matmul, conv2d),
    questions=QUESTIONS,
)

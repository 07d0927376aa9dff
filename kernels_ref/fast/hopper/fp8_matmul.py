"""An fp8 product in which two warp groups take turns on the tensor cores: one multiplies while the other promotes.

Every 128 products must leave the tensor cores and be added in float32, which in plain Triton leaves them idle.
A group does it for 64 rows at a time, so that its registers hold one partial product beside sums of 128 x 128.
"""

import torch
import triton
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import tma, warpgroup_mma_wait

from kernels_ref.fast._card import card_of, runs_gluon
from kernels_ref.fast._matmul_tiles import persistent_programs, tile_corner
from kernels_ref.fast.hopper import pipes
from kernels_ref.fast.hopper.products import GROUP_ROWS, start_product, zeros
from kernels_ref.fast.hopper.versions import PUTS_OFF_SUMS, start_store

ROWS, COLUMNS, DEPTH = gl.constexpr(256), gl.constexpr(128), gl.constexpr(128)
#: Tiles down a patch of those that run together.
PATCH = gl.constexpr(8)


@gluon.jit
def load_tiles(lefts, rights, a_desc, b_desc):
    m, n, turn = a_desc.shape[0], b_desc.shape[0], 0
    for tile in range(gl.program_id(0), gl.cdiv(m, ROWS) * gl.cdiv(n, COLUMNS), gl.num_programs(0)):
        top, left = tile_corner(tile, m, n, ROWS, COLUMNS, PATCH)
        for start in range(0, a_desc.shape[1], DEPTH):
            pipes.fetch(lefts, turn, a_desc, [top, start])
            pipes.fetch(rights, turn, b_desc, [left, start])
            turn += 1


@gluon.jit
def load_scales(pointer, first, end, COUNT: gl.constexpr, layout: gl.constexpr):
    places = first + gl.arange(0, COUNT, layout)
    return gl.load(pointer + places, mask=places < end, other=0.0)


@gluon.jit
def multiply(lefts, rights, outs, c_desc, a_scales_ptr, b_scales_ptr, k, GROUP: gl.constexpr):
    UPPER: gl.constexpr = GROUP * 2 * GROUP_ROWS
    LOWER: gl.constexpr = UPPER + GROUP_ROWS
    m, n, out, turn = c_desc.shape[0], c_desc.shape[1], outs.index(GROUP), 0
    for tile in range(gl.program_id(0), gl.cdiv(m, ROWS) * gl.cdiv(n, COLUMNS), gl.num_programs(0)):
        top, left = tile_corner(tile, m, n, ROWS, COLUMNS, PATCH)
        upper, lower = zeros(COLUMNS, BITS=8), zeros(COLUMNS, BITS=8)
        # The scales arrive during the loop. Until it ends, a thread holds just one of the columns'.
        by_row: gl.constexpr = gl.SliceLayout(1, upper.type.layout)
        upper_scales = load_scales(a_scales_ptr, top + UPPER, m, GROUP_ROWS, by_row)
        lower_scales = load_scales(a_scales_ptr, top + LOWER, m, GROUP_ROWS, by_row)
        b_scales = load_scales(b_scales_ptr, left, n, COLUMNS, gl.BlockedLayout([1], [32], [4], [0]))
        pipes.take(lefts, turn)
        for start in range(0, k, DEPTH):
            # The barriers are seen to while a product runs, so that only the additions lie between two.
            a, b = pipes.slot_at(lefts, turn), pipes.slot_at(rights, turn).permute((1, 0))
            pending = start_product(a.slice(UPPER, GROUP_ROWS), b)
            pipes.release(lefts, turn - 1, only_if=start > 0)
            upper += warpgroup_mma_wait(0, deps=[pending])
            if PUTS_OFF_SUMS:
                upper = warpgroup_mma_wait(0, deps=[upper])
            pending = start_product(a.slice(LOWER, GROUP_ROWS), b)
            pipes.take(lefts, turn + 1, only_if=start + DEPTH < k)
            lower += warpgroup_mma_wait(0, deps=[pending])
            turn += 1
        pipes.release(lefts, turn - 1)
        by_column = gl.convert_layout(b_scales, gl.SliceLayout(0, upper.type.layout))[None, :]
        pipes.stage(out, upper * by_column * upper_scales[:, None])
        start_store(c_desc, [top + UPPER, left], out)
        pipes.stage(out, lower * by_column * lower_scales[:, None])
        start_store(c_desc, [top + LOWER, left], out)
    tma.store_wait(0)


@gluon.jit
def fp8_matmul_kernel(a_desc, b_desc, a_scales_ptr, b_scales_ptr, c_desc):
    lefts = pipes.pipe_of(pipes.slots_for(a_desc, 4), READERS=2, WRITERS=2)
    rights, outs, k = pipes.alongside(lefts, b_desc), pipes.slots_for(c_desc, 2), a_desc.shape[1]
    gl.warp_specialize(
        [
            (multiply, (lefts, rights, outs, c_desc, a_scales_ptr, b_scales_ptr, k, gl.constexpr(0))),
            (multiply, (lefts, rights, outs, c_desc, a_scales_ptr, b_scales_ptr, k, gl.constexpr(1))),
            (load_tiles, (lefts, rights, a_desc, b_desc)),
        ],
        worker_num_warps=[4, 1],
        worker_num_regs=[240, 24],
    )


def _tile_count(a: torch.Tensor, b: torch.Tensor) -> int:
    return triton.cdiv(len(a), ROWS.value) * triton.cdiv(len(b), COLUMNS.value)


def suits_turns(a: torch.Tensor, b: torch.Tensor) -> bool:
    """The result's rows must start on 16-byte boundaries, and its tiles must occupy half of the card."""
    return runs_gluon(a) and len(b) % 8 == 0 and 2 * _tile_count(a, b) > card_of(a.device).multiprocessors


def multiply_in_turns(
    a: torch.Tensor, b: torch.Tensor, a_scales: torch.Tensor, b_scales: torch.Tensor
) -> torch.Tensor:
    c = a.new_empty((len(a), len(b)), dtype=torch.bfloat16)
    a_desc, b_desc = pipes.describe(a, ROWS.value, DEPTH.value), pipes.describe(b, COLUMNS.value, DEPTH.value)
    c_desc = pipes.describe(c, GROUP_ROWS.value, COLUMNS.value)
    programs = persistent_programs(_tile_count(a, b), a.device)
    fp8_matmul_kernel[(programs,)](a_desc, b_desc, a_scales, b_scales, c_desc)
    return c

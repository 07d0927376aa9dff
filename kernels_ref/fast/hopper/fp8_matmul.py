"""Two warp groups take turns on the tensor cores: one multiplies while the other promotes.

Each 128 products must leave the tensor cores, and be added in float32. A warp group does that for 64 rows at a
time, so that the registers have room for one partial product beside sums of 128 x 128.
"""

import torch
import triton
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import tma, warpgroup_mma, warpgroup_mma_wait

from kernels_ref.fast._card import card_of
from kernels_ref.fast._matmul_tiles import tile_corner
from kernels_ref.fast.hopper.pipes import (
    GROUP_ROWS,
    alongside,
    describe,
    fetch,
    pipe_of,
    product_layout,
    release,
    slot_at,
    slots_for,
    stage,
    take,
)
from kernels_ref.fast.hopper.versions import start_store

ROWS, COLUMNS, DEPTH = gl.constexpr(256), gl.constexpr(128), gl.constexpr(128)


@gluon.jit
def load_tiles(lefts, rights, a_desc, b_desc, PATCH: gl.constexpr):
    m, n, turn = a_desc.shape[0], b_desc.shape[0], 0
    for tile in range(gl.program_id(0), gl.cdiv(m, ROWS) * gl.cdiv(n, COLUMNS), gl.num_programs(0)):
        top, left = tile_corner(tile, m, n, ROWS, COLUMNS, PATCH)
        for start in range(0, a_desc.shape[1], DEPTH):
            fetch(lefts, turn, a_desc, [top, start])
            fetch(rights, turn, b_desc, [left, start])
            turn += 1


@gluon.jit
def product(a, b, FIRST: gl.constexpr):
    zeros = gl.zeros([GROUP_ROWS, COLUMNS], gl.float32, product_layout(COLUMNS, 8))
    pending = warpgroup_mma(a.slice(FIRST, GROUP_ROWS), b, zeros, use_acc=False, is_async=True)
    return warpgroup_mma_wait(0, deps=[pending])


@gluon.jit
def store_rows(sums, out, c_desc, a_scales_ptr, top, left):
    rows = top + gl.arange(0, GROUP_ROWS, gl.SliceLayout(1, sums.type.layout))
    stage(out, sums * gl.load(a_scales_ptr + rows, mask=rows < c_desc.shape[0], other=0.0)[:, None])
    start_store(c_desc, [top, left], out)


@gluon.jit
def multiply(lefts, rights, outs, c_desc, a_scales_ptr, b_scales_ptr, k, GROUP: gl.constexpr, PATCH: gl.constexpr):
    layout: gl.constexpr = product_layout(COLUMNS, 8)
    FIRST: gl.constexpr = GROUP * 2 * GROUP_ROWS
    m, n, turn = c_desc.shape[0], c_desc.shape[1], 0
    for tile in range(gl.program_id(0), gl.cdiv(m, ROWS) * gl.cdiv(n, COLUMNS), gl.num_programs(0)):
        upper = gl.zeros([GROUP_ROWS, COLUMNS], gl.float32, layout)
        lower = gl.zeros([GROUP_ROWS, COLUMNS], gl.float32, layout)
        for _ in range(0, k, DEPTH):
            a, b = take(lefts, turn), slot_at(rights, turn).permute((1, 0))
            upper += product(a, b, FIRST)
            last = product(a, b, FIRST + GROUP_ROWS)
            release(lefts, turn)
            lower += last
            turn += 1
        top, left = tile_corner(tile, m, n, ROWS, COLUMNS, PATCH)
        columns = left + gl.arange(0, COLUMNS, gl.SliceLayout(0, layout))
        scales = gl.load(b_scales_ptr + columns, mask=columns < n, other=0.0)[None, :]
        store_rows(upper * scales, outs.index(GROUP), c_desc, a_scales_ptr, top + FIRST, left)
        store_rows(lower * scales, outs.index(GROUP), c_desc, a_scales_ptr, top + FIRST + GROUP_ROWS, left)
    tma.store_wait(0)


@gluon.jit
def fp8_matmul_kernel(a_desc, b_desc, a_scales_ptr, b_scales_ptr, c_desc, PATCH: gl.constexpr):
    lefts = pipe_of(slots_for(a_desc, 4), READERS=2, WRITERS=2)
    rights, outs, k = alongside(lefts, b_desc), slots_for(c_desc, 2), a_desc.shape[1]
    gl.warp_specialize(
        [
            (multiply, (lefts, rights, outs, c_desc, a_scales_ptr, b_scales_ptr, k, gl.constexpr(0), PATCH)),
            (multiply, (lefts, rights, outs, c_desc, a_scales_ptr, b_scales_ptr, k, gl.constexpr(1), PATCH)),
            (load_tiles, (lefts, rights, a_desc, b_desc, PATCH)),
        ],
        worker_num_warps=[4, 1],
        worker_num_regs=[240, 24],
    )


def multiply_in_turns(
    a: torch.Tensor, b: torch.Tensor, a_scales: torch.Tensor, b_scales: torch.Tensor, c: torch.Tensor, patch=8
) -> None:
    rows, columns, depth = ROWS.value, COLUMNS.value, DEPTH.value
    count = triton.cdiv(len(a), rows) * triton.cdiv(len(b), columns)
    programs = triton.cdiv(count, triton.cdiv(count, card_of(a.device).multiprocessors))
    fp8_matmul_kernel[(programs,)](
        describe(a, rows, depth), describe(b, columns, depth), a_scales, b_scales,
        describe(c, GROUP_ROWS.value, columns), patch,
    )  # fmt: skip

"""Scratch: one float32 row of partial weight gradients for each program."""

from typing import NamedTuple

import torch
import triton
import triton.language as tl

from kernels_ref._validate_gradient import require_upstream
from kernels_ref._validate_layer import require_layer
from kernels_ref.fast._card import card_of
from kernels_ref.fast._partials import partials_for, sum_partials
from kernels_ref.fast._rows import row_tile, row_tiles


class Tiles(NamedTuple):
    rows: int
    warps: int
    stages: int
    programs_each: int


def tiles_for(x: torch.Tensor) -> Tiles:
    rows, warps = row_tiles(x, per_thread=16)
    # A stage holds a tile of each of the three matrices in shared memory.
    stage_bytes = 3 * rows * triton.next_power_of_2(x.shape[1]) * x.element_size()
    stages = 4 if stage_bytes <= 24 << 10 else 3 if stage_bytes <= 48 << 10 else 1
    return Tiles(rows, warps, stages, programs_each=max(1, 8 // warps))


@triton.jit
def rmsnorm_backward_kernel(
    x_ptr, residual_ptr, weight_ptr, dy_ptr, dy_row_stride, dy_column_stride, ds_ptr, partials_ptr, m, n, eps,
    ROWS: tl.constexpr, WIDTH: tl.constexpr, STAGES: tl.constexpr,
):  # fmt: skip
    """Only as many programs as the card holds at once, since each one costs a row of partials."""
    program, lanes = tl.program_id(0), tl.arange(0, WIDTH)
    weight = tl.load(weight_ptr + lanes, mask=lanes < n, other=0.0).to(tl.float32)[None, :]
    dweight = tl.zeros((ROWS, WIDTH), tl.float32)
    # The stages load the next tiles while this one waits on its two reductions.
    for tile in tl.range(program, tl.cdiv(m, ROWS), tl.num_programs(0), num_stages=STAGES):
        rows, columns, mask = row_tile(tile, m, n, ROWS, WIDTH)
        offsets, dy_offsets = (
            rows * n + columns,
            rows * dy_row_stride + columns.to(tl.int64) * dy_column_stride,
        )
        x = tl.load(x_ptr + offsets, mask=mask, other=0.0).to(tl.float32)
        s = x + tl.load(residual_ptr + offsets, mask=mask, other=0.0).to(tl.float32)
        dy = tl.load(dy_ptr + dy_offsets, mask=mask, other=0.0).to(tl.float32)
        scale = tl.rsqrt(tl.sum(s * s, axis=1, keep_dims=True) / n + eps)
        normalised, dnormalised = s * scale, dy * weight
        overlap = tl.sum(dnormalised * normalised, axis=1, keep_dims=True) / n
        tl.store(ds_ptr + offsets, scale * (dnormalised - normalised * overlap), mask=mask)
        dweight += dy * normalised
    tl.store(partials_ptr + program * n + lanes, tl.sum(dweight, axis=0), mask=lanes < n)


def rmsnorm_backward(
    x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, eps: float, dy: torch.Tensor,
    *, tiles: Tiles | None = None,
) -> tuple[torch.Tensor, torch.Tensor]:  # fmt: skip
    require_layer(x, residual, weight, eps)
    require_upstream(dy, "x", x)
    m, n = x.shape
    tiles = tiles or tiles_for(x)
    programs = min(triton.cdiv(m, tiles.rows), tiles.programs_each * card_of(x.device).multiprocessors)
    ds, dweight = x.new_empty((m, n)), x.new_empty(n)
    partials = partials_for(dweight, programs)
    rmsnorm_backward_kernel[(programs,)](
        x, residual, weight, dy, *dy.stride(), ds, partials, m, n, float(eps),
        tiles.rows, triton.next_power_of_2(n), tiles.stages, num_warps=tiles.warps,
    )  # fmt: skip
    sum_partials(partials, dweight)
    return ds, dweight

"""A short launch lists the tiles of rows. Then two programs on each multiprocessor stay, and work through them.

- With the list made, finding a tile is three loads, which the pipeline can make early.
- While one program stores its tile, the other has the tensor cores.
- The copy engine loads rows past a group's end too. They are the next expert's, and are never stored.
Scratch: three int32 for each tile of rows, and their number.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from kernels_ref.expert_matmul import expert_matmul as by_pointer
from kernels_ref.expert_matmul import require_experts
from kernels_ref.fast._card import card_of
from kernels_ref.fast._matmul_by_descriptor import has_aligned_rows
from kernels_ref.fast._matmul_tiles import store_tile, tile_corner


class Tiles(NamedTuple):
    m: int
    n: int
    k: int
    warps: int
    stages: int
    programs_each: int


@triton.jit
def list_tiles_kernel(
    starts_ptr, list_ptr, count_ptr, n_experts, EXPERTS: tl.constexpr, BLOCK_M: tl.constexpr
):
    """Each entry is an expert, the tile's first row and the group's end."""
    tile, experts = tl.program_id(0), tl.arange(0, EXPERTS)
    starts = tl.load(starts_ptr + experts, mask=experts < n_experts, other=0)
    ends = tl.load(starts_ptr + experts + 1, mask=experts < n_experts, other=0)
    counts = tl.cdiv(ends - starts, BLOCK_M)
    place = tile - (tl.cumsum(counts, axis=0) - counts)
    is_mine = (place >= 0) & (place < counts)
    tl.store(list_ptr + 3 * tile, tl.sum(tl.where(is_mine, experts, 0)))
    tl.store(list_ptr + 3 * tile + 1, tl.sum(tl.where(is_mine, starts + place * BLOCK_M, 0)))
    tl.store(list_ptr + 3 * tile + 2, tl.sum(tl.where(is_mine, ends, 0)))
    tl.store(count_ptr, tl.sum(counts), mask=tile == 0)


@triton.jit
def expert_matmul_kernel(
    x_desc, w_desc, list_ptr, count_ptr, out_ptr, n, k, TRANSPOSED: tl.constexpr, BLOCK_N: tl.constexpr
):
    BLOCK_M: tl.constexpr = x_desc.block_shape[0]
    BLOCK_K: tl.constexpr = x_desc.block_shape[1]
    count = tl.load(count_ptr)
    for tile in tl.range(tl.program_id(0), count * tl.cdiv(n, BLOCK_N), tl.num_programs(0), flatten=True):
        entry, left = tile_corner(tile, count, n, 1, BLOCK_N, GROUP=4)
        entry_ptr = list_ptr + 3 * entry
        expert, top, end = tl.load(entry_ptr), tl.load(entry_ptr + 1), tl.load(entry_ptr + 2)
        acc = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for step in range(tl.cdiv(k, BLOCK_K)):
            if TRANSPOSED:
                w = w_desc.load([expert, left, step * BLOCK_K]).reshape(BLOCK_N, BLOCK_K).T
            else:
                w = w_desc.load([expert, step * BLOCK_K, left]).reshape(BLOCK_K, BLOCK_N)
            acc = tl.dot(x_desc.load([top, step * BLOCK_K]), w, acc)
        store_tile(out_ptr, top, left, acc, end, n)


def expert_matmul(
    x: torch.Tensor, w: torch.Tensor, starts: torch.Tensor, *, tiles: Tiles | None = None
) -> torch.Tensor:
    require_experts(x, w, starts)
    (m, k), (n_experts, _, n), card = x.shape, w.shape, card_of(x.device)
    is_transposed = w.stride(2) != 1
    stored = w.mT if is_transposed else w
    is_describable = has_aligned_rows(x) and has_aligned_rows(stored[0]) and has_aligned_rows(stored[:, 0])
    if not (is_describable and (tiles or card.is_roomy)):
        return by_pointer(x, w, starts)
    tiles = tiles or Tiles(128, 128, 64, warps=4, stages=3, programs_each=2)
    most = min(m, triton.cdiv(m, tiles.m) + n_experts - 1)
    entries, count, out = starts.new_empty((most, 3)), starts.new_empty(1), x.new_empty((m, n))
    list_tiles_kernel[(most,)](
        starts, entries, count, n_experts, triton.next_power_of_2(n_experts), tiles.m, num_warps=1
    )
    x_desc = TensorDescriptor.from_tensor(x, [tiles.m, tiles.k])
    w_desc = TensorDescriptor.from_tensor(
        stored, [1, tiles.n, tiles.k] if is_transposed else [1, tiles.k, tiles.n]
    )
    programs = min(most * triton.cdiv(n, tiles.n), tiles.programs_each * card.multiprocessors)
    expert_matmul_kernel[(programs,)](
        x_desc, w_desc, entries, count, out, n, k, is_transposed, tiles.n,
        num_warps=tiles.warps, num_stages=tiles.stages,
    )  # fmt: skip
    return out

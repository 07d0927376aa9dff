import torch
import triton
import triton.language as tl

from kernels_ref._validate import require_rows
from kernels_ref.fast._rows import RowTiles, launch_options, row_tile, row_tiles
from kernels_ref.fast._wide_rows import block_of, cut_row


@triton.jit
def row_sum_kernel(x_ptr, row_stride, out_ptr, m, n, ROWS: tl.constexpr, WIDTH: tl.constexpr):
    rows, columns, mask = row_tile(tl.program_id(0), m, n, ROWS, WIDTH)
    # Nothing is read twice, so each line may leave the cache first, ahead of lines that cost a write to evict.
    x = tl.load(x_ptr + rows * row_stride + columns, mask=mask, other=0.0, eviction_policy="evict_first")
    tl.store(out_ptr + rows, tl.sum(x.to(tl.float32), axis=1, keep_dims=True), mask=rows < m)


@triton.jit
def ragged_row_sum_kernel(x_ptr, out_ptr, n, WIDTH: tl.constexpr):
    """A row of odd width starts anywhere. Cut into aligned runs, it is still loaded 16 bytes at a time."""
    row = tl.program_id(0).to(tl.int64)
    first, runs, edges, edge_mask = cut_row(row, n)
    offsets, mask = block_of(0, runs, WIDTH)
    x = tl.load(x_ptr + first + offsets, mask=mask, other=0.0, eviction_policy="evict_first").to(tl.float32)
    rest = tl.load(x_ptr + edges, mask=edge_mask, other=0.0).to(tl.float32)
    tl.store(out_ptr + row, tl.sum(x) + tl.sum(rest))


def row_sum(x: torch.Tensor, *, tiles: RowTiles | None = None) -> torch.Tensor:
    require_rows("x", x)
    m, n = x.shape
    out, width = x.new_empty(m, dtype=torch.float32), triton.next_power_of_2(n)
    if tiles is None and n % 16 and n > 2048 and x.is_contiguous():
        ragged_row_sum_kernel[(m,)](x, out, n, width, num_warps=width // 2048)
        return out
    tiles = tiles or row_tiles(x, per_thread=16, threads=512)
    row_sum_kernel[(triton.cdiv(m, tiles.rows),)](x, x.stride(0), out, m, n, **launch_options(n, tiles))
    return out

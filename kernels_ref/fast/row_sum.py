import torch
import triton
import triton.language as tl

from kernels_ref._validate import require_rows
from kernels_ref.fast._rows import RowTiles, launch_options, row_tile, row_tiles


@triton.jit
def row_sum_kernel(x_ptr, row_stride, out_ptr, m, n, ROWS: tl.constexpr, WIDTH: tl.constexpr):
    rows, columns, mask = row_tile(tl.program_id(0), m, n, ROWS, WIDTH)
    # Nothing is read twice, so each line may leave the cache first, ahead of lines that cost a write to evict.
    x = tl.load(x_ptr + rows * row_stride + columns, mask=mask, other=0.0, eviction_policy="evict_first")
    tl.store(out_ptr + rows, tl.sum(x.to(tl.float32), axis=1, keep_dims=True), mask=rows < m)


def row_sum(x: torch.Tensor, *, tiles: RowTiles | None = None) -> torch.Tensor:
    require_rows("x", x)
    m, n = x.shape
    tiles = tiles or row_tiles(x, per_thread=16, threads=512)
    out = x.new_empty(m, dtype=torch.float32)
    row_sum_kernel[(triton.cdiv(m, tiles.rows),)](x, x.stride(0), out, m, n, **launch_options(n, tiles))
    return out

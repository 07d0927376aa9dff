import torch
import triton
import triton.language as tl

from kernels_ref._validate_attention import require_wide_rows
from kernels_ref.fast._rows import RowTiles, launch_options, row_tile, row_tiles
from kernels_ref.fast._wide_rows import WideTiles, softmax_in_two_passes
from kernels_ref.fast.hopper.wide_rows import softmax_by_cluster, suits_a_cluster

#: A wider row would not fit in one program's registers.
WIDEST_IN_REGISTERS = 32768


@triton.jit
def softmax_kernel(x_ptr, row_stride, out_ptr, m, n, ROWS: tl.constexpr, WIDTH: tl.constexpr):
    rows, columns, mask = row_tile(tl.program_id(0), m, n, ROWS, WIDTH)
    x = tl.load(x_ptr + rows * row_stride + columns, mask=mask, other=-float("inf")).to(tl.float32)
    weights = tl.exp(x - tl.max(x, axis=1, keep_dims=True))
    # One division a row, and a multiplication an element.
    tl.store(out_ptr + rows * n + columns, weights * (1 / tl.sum(weights, axis=1, keep_dims=True)), mask=mask)


def softmax(x: torch.Tensor, *, tiles: RowTiles | WideTiles | None = None) -> torch.Tensor:
    """Takes rows of up to 2^20 elements, and -inf, as `softmax_wide` does."""
    require_wide_rows("x", x)
    if tiles is None and suits_a_cluster(x):
        return softmax_by_cluster(x)
    m, n = x.shape
    if tiles is None and n <= WIDEST_IN_REGISTERS:
        tiles = row_tiles(x, per_thread=32)
    if not isinstance(tiles, RowTiles):
        return softmax_in_two_passes(x, tiles)
    out = x.new_empty((m, n))
    softmax_kernel[(triton.cdiv(m, tiles.rows),)](x, x.stride(0), out, m, n, **launch_options(n, tiles))
    return out

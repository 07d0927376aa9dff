"""Tiles of whole rows.

One program a row suits rows of a few thousand elements. A row of 3 would leave a program's 128 threads with
12 bytes to move, and starting programs would set the pace. So narrow rows share a program.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl

from kernels_ref.fast._card import card_of


class RowTiles(NamedTuple):
    rows: int
    warps: int


def row_tiles(x: torch.Tensor, *, per_thread: int, threads: int = 128) -> RowTiles:
    """`per_thread` elements keep enough loads in flight, and still leave registers for other programs."""
    m, n = x.shape
    width, multiprocessors = triton.next_power_of_2(n), card_of(x.device).multiprocessors
    if m * width <= 4096 * multiprocessors:
        # The card is not full, so the time is one program's, and more threads shorten it.
        per_thread, threads = 8, 128
    # A thread takes 8 neighbours if rows are aligned, and otherwise one. A short row is kept within a warp,
    # where reducing it needs no shared memory and no barrier.
    threads = 32 if n % 16 and 32 < width <= 256 else threads
    rows = min(max(1, threads * per_thread // width), triton.next_power_of_2(m))
    return RowTiles(rows, warps=min(max(1, rows * width // (32 * per_thread)), 16))


def launch_options(n: int, tiles: RowTiles) -> dict[str, int]:
    return {"ROWS": tiles.rows, "WIDTH": triton.next_power_of_2(n), "num_warps": tiles.warps}


@triton.jit
def row_tile(tile, m, n, ROWS: tl.constexpr, WIDTH: tl.constexpr):
    """A column of row numbers, a row of column numbers, and their mask. 64-bit, so that offsets do not wrap."""
    rows = tl.cast(tile, tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.arange(0, WIDTH)[None, :]
    return rows, columns, (rows < m) & (columns < n)


@triton.jit
def load_rows(pointers, mask):
    """In float32, and 0 where masked. The hint is `torch.compile`'s. With two inputs it is worth 1% on an H100."""
    return tl.load(pointers, mask=mask, other=0.0, eviction_policy="evict_last").to(tl.float32)

"""Softmax of rows that do not fit in registers, and so are read twice.

Read twice from memory, a row costs three transfers where two are needed. These make the second read come
from the L2 cache instead:

- One wide row is open on each multiprocessor, so that the open rows fit in the cache. Its program is as large
  as a program can be, to keep enough loads in flight.
- The second pass runs backwards, and starts with what was read last.
- The second read and the store are marked `evict_first`, so that they push out each other and not the rows
  that are still waiting.

A row of odd width, such as 50,257, starts anywhere, and would be moved one element at a time. So a row is cut
into aligned runs of 16 bytes, and the few elements at its two edges are handled apart.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl

from kernels_ref.fast._attention_tiles import LOG2_E
from kernels_ref.fast._card import card_of

#: 16 bytes of a 16-bit float: what one thread loads at once.
RUN = tl.constexpr(8)


class WideTiles(NamedTuple):
    block: int
    warps: int

    def grid(self, x: torch.Tensor) -> tuple[int]:
        return (min(len(x), 32 // self.warps * card_of(x.device).multiprocessors),)

    def options(self, n: int) -> dict[str, int]:
        return {"BLOCK": self.block, "EDGES": n % RUN.value != 0, "num_warps": self.warps}


def wide_tiles(x: torch.Tensor) -> WideTiles:
    n = x.shape[1]
    if n > 32768:
        # A thread has 64 registers, for this block and the next.
        return WideTiles(32768 if n > 65536 and x.element_size() == 2 else 16384, warps=32)
    # Several rows of this width fit in the cache for each multiprocessor, and hide each other's waits.
    block = min(max(256, triton.next_power_of_2(n)), 8192)
    return WideTiles(block, warps=max(1, block // 1024))


@triton.jit
def exp(x):
    """`tl.exp` spends three more instructions on results below 1e-38, which this makes 0."""
    return tl.exp2(x * LOG2_E)


@triton.jit
def cut_row(row, n):
    """The offset of a packed row's first run, the number of runs, and the offsets and mask of what is left."""
    start, lanes = row * n, tl.arange(0, 2 * RUN)
    first = tl.cdiv(start, RUN) * RUN
    runs = (tl.maximum(start + n - first, 0) // RUN).to(tl.int32)
    edges = first - RUN + lanes + tl.where(lanes < RUN, 0, runs * RUN)
    return first, runs, edges, (edges >= start) & (edges < start + n)


@triton.jit
def block_of(step, runs, BLOCK: tl.constexpr):
    """A run to a row of the block. The mask is the same along a run, which keeps the run one load."""
    run = step * (BLOCK // RUN) + tl.arange(0, BLOCK // RUN)[:, None]
    return run * RUN + tl.arange(0, RUN)[None, :], run < runs


@triton.jit
def row_normaliser(x_ptr, row, n, BLOCK: tl.constexpr, EDGES: tl.constexpr):
    """The row's maximum, and the sum of exp(x - maximum). `x_ptr + row * n` is the row's start.

    Each thread keeps its own pairs until the end, so the loop needs no exchange between threads.
    """
    first, runs, edges, edge_mask = cut_row(row, n)
    if EDGES:
        rest = tl.load(x_ptr + edges, mask=edge_mask, other=-float("inf")).to(tl.float32)
    tops = tl.full((BLOCK // RUN,), -float("inf"), tl.float32)
    totals = tl.zeros((BLOCK // RUN,), tl.float32)
    offsets, mask = block_of(0, runs, BLOCK)
    ahead = tl.load(x_ptr + first + offsets, mask=mask, other=-float("inf"))
    for step in range(tl.cdiv(runs, BLOCK // RUN)):
        x = ahead.to(tl.float32)
        # The next block is on its way while this one is worked on.
        offsets, mask = block_of(step + 1, runs, BLOCK)
        ahead = tl.load(x_ptr + first + offsets, mask=mask, other=-float("inf"))
        new_tops = tl.maximum(tops, tl.max(x, axis=1))
        # Until a finite value comes, shifting by the maximum would be -inf minus -inf.
        shifts = tl.where(new_tops == -float("inf"), 0.0, new_tops)
        totals = totals * exp(tops - shifts) + tl.sum(exp(x - shifts[:, None]), axis=1)
        tops = new_tops
    top = tl.max(tops, axis=0)
    if EDGES:
        top = tl.maximum(top, tl.max(rest, axis=0))
    total = tl.sum(totals * exp(tops - top), axis=0)
    if EDGES:
        total += tl.sum(exp(rest - top), axis=0)
    return top, total


@triton.jit
def store_block(x_ptr, out_ptr, offsets, mask, top, scale, target):
    x = tl.load(x_ptr + offsets, mask=mask, eviction_policy="evict_first").to(tl.float32)
    p = exp(x - top) * scale
    if target is not None:
        p = tl.where(offsets == target, p - 1, p)
    tl.store(out_ptr + offsets, p, mask=mask, eviction_policy="evict_first")


@triton.jit
def store_probabilities(x_ptr, out_ptr, row, n, top, total, target, BLOCK: tl.constexpr, EDGES: tl.constexpr):
    """Takes 1 from column `target`, unless that is None."""
    first, runs, edges, edge_mask = cut_row(row, n)
    x_ptr, out_ptr = x_ptr + first, out_ptr + first
    place = None if target is None else (row * n + target - first).to(tl.int32)
    steps, scale = tl.cdiv(runs, BLOCK // RUN), 1 / total
    for step in range(steps):
        offsets, mask = block_of(steps - 1 - step, runs, BLOCK)
        store_block(x_ptr, out_ptr, offsets, mask, top, scale, place)
    if EDGES:
        store_block(x_ptr, out_ptr, edges - first, edge_mask, top, scale, place)


@triton.jit
def two_pass_softmax_kernel(x_ptr, row_gap, out_ptr, m, n, BLOCK: tl.constexpr, EDGES: tl.constexpr):
    """`row_gap` is the row stride less n. Where it is 0, the compiler can see that x is aligned like `out`."""
    for row in range(tl.program_id(0).to(tl.int64), m, tl.num_programs(0)):
        top, total = row_normaliser(x_ptr + row * row_gap, row, n, BLOCK, EDGES)
        store_probabilities(x_ptr + row * row_gap, out_ptr, row, n, top, total, None, BLOCK, EDGES)


def softmax_in_two_passes(x: torch.Tensor, tiles: WideTiles | None) -> torch.Tensor:
    m, n = x.shape
    tiles = tiles or wide_tiles(x)
    out = x.new_empty((m, n))
    two_pass_softmax_kernel[tiles.grid(x)](x, x.stride(0) - n, out, m, n, **tiles.options(n))
    return out

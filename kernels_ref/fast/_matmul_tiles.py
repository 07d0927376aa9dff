"""What the matmul kernels share."""

from typing import NamedTuple

import torch
import triton
import triton.language as tl

from kernels_ref.fast._card import card_of


class Tiles(NamedTuple):
    m: int
    n: int
    k: int
    warps: int
    stages: int
    #: Programs that share a tile of the result, each with a part of K.
    splits: int = 1
    by_descriptor: bool = False
    group: int = 16


def tile_count(m: int, n: int, tiles: Tiles) -> int:
    return triton.cdiv(m, tiles.m) * triton.cdiv(n, tiles.n)


def persistent_programs(count: int, device: torch.device) -> int:
    """As few as finish `count` tiles in the same number of rounds. Their rounds then line up with the patches."""
    return triton.cdiv(count, triton.cdiv(count, card_of(device).multiprocessors))


@triton.jit
def tile_corner(tile, m, n, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, GROUP: tl.constexpr):
    """Tiles that run together form a patch, not a strip, so they share rows of A and columns of B in the cache."""
    per_group = GROUP * tl.cdiv(n, BLOCK_N)
    top, place = tile // per_group * GROUP, tile % per_group
    height = tl.minimum(tl.cdiv(m, BLOCK_M) - top, GROUP)
    return (top + place % height) * BLOCK_M, place // height * BLOCK_N


@triton.jit
def store_tile(c_ptr, top, left, tile, m, n):
    rows = top + tl.arange(0, tile.shape[0]).to(tl.int64)[:, None]
    columns = left + tl.arange(0, tile.shape[1])[None, :]
    tl.store(c_ptr + rows * n + columns, tile, mask=(rows < m) & (columns < n))

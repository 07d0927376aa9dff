"""What the tuned attention kernels share.

- Tensor descriptors load and store the tiles. They have an axis for the head, so a tile that runs past the end
  of one head is filled with zeros, and never with the next head.
- The card's exponential is base 2. Scores are kept in that base, so that the scale, the change of base and the
  shift are one multiply-add.
- Most tiles are wholly visible, and skip the mask.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from kernels_ref.fast._card import runs_gluon

LOG2_E = tl.constexpr(1.4426950408889634)
#: This many keys' elements, and as many values', are 16 MiB.
CACHED_ELEMENTS = tl.constexpr(2**22)


class Tiles(NamedTuple):
    #: The positions that a program owns, and those that it takes in each step of its loop.
    owned: int
    step: int
    warps: int
    stages: int
    #: The most that a thread may use.
    registers: int | None = None

    @property
    def options(self) -> dict[str, int | None]:
        return {"num_warps": self.warps, "num_stages": self.stages, "maxnreg": self.registers}

    def grid(self, q: torch.Tensor) -> tuple[int]:
        batch, heads, n, _ = q.shape
        return (batch * heads * triton.cdiv(n, self.owned),)


def is_describable(*tensors: torch.Tensor) -> bool:
    return all(x.is_contiguous() and x.data_ptr() % 16 == 0 for x in tensors)


def suits_gluon(q: torch.Tensor) -> bool:
    """Its tiles have rows of at least 128 bytes."""
    return runs_gluon(q) and q.shape[3] >= 64


def describe(x: torch.Tensor, positions: int) -> TensorDescriptor:
    batch, heads, n, d = x.shape
    return TensorDescriptor(x, [batch * heads, n, d], [n * d, d, 1], [1, positions, d])


@triton.jit
def load_tile(descriptor, head, first):
    tile = descriptor.load([head, first, 0])
    return tile.reshape(tile.shape[1], tile.shape[2])


@triton.jit
def store_tile(descriptor, head, first, tile):
    descriptor.store([head, first, 0], tile.to(descriptor.dtype).reshape(1, tile.shape[0], tile.shape[1]))


@triton.jit
def tile_of_job(
    job, all_heads, lengths_ptr, heads, n, D: tl.constexpr, OWNED: tl.constexpr, LAST_FIRST: tl.constexpr
):
    """A job's head, first position and length.

    Heads run in groups whose keys and values fit in the cache. Within a group the longest jobs start
    first, so that the card does not end by waiting for one of them.
    """
    tiles, group = tl.cdiv(n, OWNED), tl.cdiv(CACHED_ELEMENTS // D, n)
    lowest, place = job // (group * tiles) * group, job % (group * tiles)
    size = tl.minimum(group, all_heads - lowest)
    head, tile = lowest + place % size, place // size
    length = tl.minimum(tl.load(lengths_ptr + head // heads), n)
    return head, (tiles - 1 - tile if LAST_FIRST else tile) * OWNED, length


@triton.jit
def own_tile(lengths_ptr, heads, n, D: tl.constexpr, OWNED: tl.constexpr, LAST_FIRST: tl.constexpr):
    """Where each program has one job."""
    all_heads = tl.num_programs(0) // tl.cdiv(n, OWNED)
    return tile_of_job(tl.program_id(0), all_heads, lengths_ptr, heads, n, D, OWNED, LAST_FIRST)


@triton.jit
def key_spans(first, length, CAUSAL: tl.constexpr, OWNED: tl.constexpr, STEP: tl.constexpr):
    """For the queries from `first`: where the steps that need no mask end, and where the others do."""
    seen_by_all = tl.minimum(length, first + 1) if CAUSAL else length
    return seen_by_all // STEP * STEP, tl.minimum(length, first + OWNED) if CAUSAL else length


@triton.jit
def hide_keys(scores, first, start, length, CAUSAL: tl.constexpr):
    rows = first + tl.arange(0, scores.shape[0])[:, None]
    ends = tl.minimum(rows + 1, length) if CAUSAL else length
    return tl.where(start + tl.arange(0, scores.shape[1])[None, :] < ends, scores, -float("inf"))

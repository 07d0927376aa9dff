"""Splits each sequence among enough programs to fill the card, and merges their results.

The KV head changes fastest along the grid, so programs that run together read the whole of a page between them.
Scratch: a float32 `out` and `lse` for each split.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl

from kernels_ref.fast._attention_tiles import LOG2_E
from kernels_ref.fast._card import card_of
from kernels_ref.merge_splits import merge_splits_kernel


class Tiles(NamedTuple):
    tokens: int
    warps: int
    stages: int
    programs_each: int


@triton.jit
def paged_decode_kernel(
    q_ptr, k_ptr, v_ptr, page_stride, table_ptr, table_width, lengths_ptr, outs_ptr, lses_ptr, kv_heads, splits, scale,
    GROUP: tl.constexpr, D: tl.constexpr, PAGE_SIZE: tl.constexpr, MEMBERS: tl.constexpr, TOKENS: tl.constexpr,
):  # fmt: skip
    program = tl.program_id(0)
    kv_head, split, b = program % kv_heads, program // kv_heads % splits, program // (kv_heads * splits)
    members, dims = tl.arange(0, MEMBERS), tl.arange(0, D)[None, :]
    in_group = members < GROUP
    q_rows = (b * kv_heads + kv_head) * GROUP + members
    q = tl.load(q_ptr + q_rows[:, None] * D + dims, mask=in_group[:, None], other=0.0)
    # The shares follow each sequence's own length, which the wrapper cannot see without waiting for the device.
    length = tl.load(lengths_ptr + b)
    share = tl.cdiv(length, splits * TOKENS) * TOKENS
    end = tl.minimum(length, (split + 1) * share)

    top, total = tl.full((MEMBERS,), -float("inf"), tl.float32), tl.zeros((MEMBERS,), tl.float32)
    acc = tl.zeros((MEMBERS, D), tl.float32)
    for start in range(split * share, end, TOKENS):
        positions = start + tl.arange(0, TOKENS)
        visible = positions < end
        pages = tl.load(table_ptr + b * table_width + positions // PAGE_SIZE, mask=visible, other=0)
        starts = pages.to(tl.int64) * page_stride + (positions % PAGE_SIZE * kv_heads + kv_head) * D
        k = tl.load(k_ptr + starts[:, None] + dims, mask=visible[:, None], other=0.0)
        v = tl.load(v_ptr + starts[:, None] + dims, mask=visible[:, None], other=0.0)
        scores = tl.where(visible[None, :], tl.dot(q, k.T) * (scale * LOG2_E), -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, axis=1))
        weights, rescale = tl.exp2(scores - new_top[:, None]), tl.exp2(top - new_top)
        top, total = new_top, total * rescale + tl.sum(weights, axis=1)
        acc = tl.dot(weights.to(v.dtype), v, acc * rescale[:, None])

    rows = program * GROUP + members
    out = tl.where(total[:, None] > 0, acc / total[:, None], 0.0)
    tl.store(outs_ptr + rows[:, None] * D + dims, out, mask=in_group[:, None])
    tl.store(lses_ptr + rows, (top + tl.log2(total)) / LOG2_E, mask=in_group)


def paged_decode(
    q: torch.Tensor, k_cache: torch.Tensor, v_cache: torch.Tensor, block_table: torch.Tensor, lengths: torch.Tensor,
    *, tiles: Tiles | None = None,
) -> tuple[torch.Tensor, torch.Tensor]:  # fmt: skip
    (batch, h, d), (_, page_size, g, _), width = q.shape, k_cache.shape, block_table.shape[1]
    tiles = tiles or Tiles(64, warps=4, stages=3, programs_each=4)
    room = tiles.programs_each * card_of(q.device).multiprocessors
    splits = max(1, min(room // (batch * g), width * page_size // (2 * tiles.tokens), 128))
    outs, lses = out, lse = q.new_empty(q.shape), q.new_empty((batch, h), dtype=torch.float32)
    if splits > 1:
        outs, lses = lse.new_empty((batch, splits, h, d)), lse.new_empty((batch, splits, h))
    paged_decode_kernel[(batch * splits * g,)](
        q, k_cache, v_cache, k_cache.stride(0), block_table, width, lengths, outs, lses, g, splits, d**-0.5,
        h // g, d, page_size, max(16, triton.next_power_of_2(h // g)), tiles.tokens,
        num_warps=tiles.warps, num_stages=tiles.stages,
    )  # fmt: skip
    if splits > 1:
        merge_splits_kernel[(batch, h)](outs, lses, out, lse, splits, h, d, triton.next_power_of_2(splits))
    return out, lse

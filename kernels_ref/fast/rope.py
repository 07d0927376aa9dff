from typing import NamedTuple

import torch
import triton
import triton.language as tl

from kernels_ref.fast._rows import load_rows


class Tiles(NamedTuple):
    tokens: int
    heads: int
    warps: int


@triton.jit
def rope_kernel(
    x_ptr, token_stride, positions_ptr, cos_ptr, sin_ptr, out_ptr, n_tokens, h, half,
    TOKENS: tl.constexpr, HEADS: tl.constexpr, PAIRS: tl.constexpr,
):  # fmt: skip
    tile, tiles_across = tl.program_id(0), tl.cdiv(h, HEADS)
    tokens = (tile // tiles_across).to(tl.int64) * TOKENS + tl.arange(0, TOKENS)[:, None, None]
    heads = tile % tiles_across * HEADS + tl.arange(0, HEADS)[None, :, None]
    pairs = tl.arange(0, PAIRS)[None, None, :]
    offsets, in_table = heads * 2 * half + pairs, (tokens < n_tokens) & (pairs < half)
    mask = in_table & (heads < h)
    # The angles are two loads away, one after the other, so `x` sets out first.
    a = load_rows(x_ptr + tokens * token_stride + offsets, mask)
    b = load_rows(x_ptr + tokens * token_stride + offsets + half, mask)
    angles = tl.load(positions_ptr + tokens, mask=tokens < n_tokens, other=0) * half + pairs
    cos, sin = tl.load(cos_ptr + angles, mask=in_table), tl.load(sin_ptr + angles, mask=in_table)
    out_ptrs = out_ptr + tokens * h * 2 * half + offsets
    tl.store(out_ptrs, a * cos - b * sin, mask=mask)
    tl.store(out_ptrs + half, a * sin + b * cos, mask=mask)


def tiles_for(x: torch.Tensor) -> Tiles:
    """About a thousand pairs a program, so small heads bring several tokens."""
    _, h, d = x.shape
    rows = max(1, 1024 // triton.next_power_of_2(d // 2))
    heads = min(rows, triton.next_power_of_2(h))
    return Tiles(rows // heads, heads, warps=4)


def rope(
    x: torch.Tensor,
    positions: torch.Tensor,
    cos: torch.Tensor,
    sin: torch.Tensor,
    *,
    tiles: Tiles | None = None,
) -> torch.Tensor:
    n_tokens, h, d = x.shape
    tiles = tiles or tiles_for(x)
    out = x.new_empty(x.shape)
    rope_kernel[(triton.cdiv(n_tokens, tiles.tokens) * triton.cdiv(h, tiles.heads),)](
        x, x.stride(0), positions, cos, sin, out, n_tokens, h, d // 2,
        tiles.tokens, tiles.heads, triton.next_power_of_2(d // 2), num_warps=tiles.warps,
    )  # fmt: skip
    return out

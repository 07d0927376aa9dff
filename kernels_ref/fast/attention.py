import torch
import triton
import triton.language as tl

from kernels_ref._validate_attention import require_attention
from kernels_ref.attention import attention as by_pointer
from kernels_ref.fast._attention_tiles import (
    LOG2_E,
    Tiles,
    describe,
    hide_keys,
    is_describable,
    key_spans,
    load_tile,
    own_tile,
    store_tile,
    suits_gluon,
)
from kernels_ref.fast._card import card_of
from kernels_ref.fast.hopper.attention import attend_in_turns


def tiles_for(q: torch.Tensor) -> Tiles:
    if not card_of(q.device).is_roomy:
        return Tiles(64, 32, warps=4, stages=2)
    if q.shape[3] < 128:
        return Tiles(64, 64, warps=4, stages=3)
    # With these limits two programs share a multiprocessor, and some warps multiply while others exponentiate.
    return Tiles(128, 64, warps=8, stages=2, registers=128)


@triton.jit
def attention_kernel(
    q_desc, k_desc, v_desc, lengths_ptr, out_desc, lse_ptr, heads, n, scale,
    CAUSAL: tl.constexpr, OWNED: tl.constexpr, STEP: tl.constexpr,
):  # fmt: skip
    head, first, length = own_tile(lengths_ptr, heads, n, q_desc.block_shape[2], OWNED, LAST_FIRST=True)
    q = load_tile(q_desc, head, first)
    acc = tl.zeros(q.shape, tl.float32)
    top, total = tl.full((OWNED,), -float("inf"), tl.float32), tl.zeros((OWNED,), tl.float32)
    middle, end = key_spans(first, length, CAUSAL, OWNED, STEP)
    scale *= LOG2_E
    scores = tl.dot(q, load_tile(k_desc, head, 0).T)
    for start in range(0, end, STEP):
        if start >= middle:
            scores = hide_keys(scores, first, start, length, CAUSAL)
        new_top = tl.maximum(top, tl.max(scores, axis=1) * scale)
        weights, rescale = tl.exp2(scores * scale - new_top[:, None]), tl.exp2(top - new_top)
        top, total = new_top, total * rescale + tl.sum(weights, axis=1)
        # The next step's scores come last, so that the two products reach the tensor cores back to back.
        acc = tl.dot(weights.to(q.dtype), load_tile(v_desc, head, start), acc * rescale[:, None])
        scores = tl.dot(q, load_tile(k_desc, head, start + STEP).T)
    store_tile(out_desc, head, first, acc * (1 / total)[:, None])
    rows = first + tl.arange(0, OWNED)
    tl.store(lse_ptr + head.to(tl.int64) * n + rows, (top + tl.log2(total)) / LOG2_E, mask=rows < n)


def attention(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, lengths: torch.Tensor, causal: bool,
    *, tiles: Tiles | None = None,
) -> tuple[torch.Tensor, torch.Tensor]:  # fmt: skip
    require_attention(q, k, v, lengths, causal)
    if not is_describable(q, k, v):
        return by_pointer(q, k, v, lengths, causal)
    if tiles is None and suits_gluon(q):
        return attend_in_turns(q, k, v, lengths, causal)
    _, heads, n, d = q.shape
    tiles = tiles or tiles_for(q)
    out, lse = q.new_empty(q.shape), q.new_empty(q.shape[:3], dtype=torch.float32)
    attention_kernel[tiles.grid(q)](
        describe(q, tiles.owned), describe(k, tiles.step), describe(v, tiles.step), lengths,
        describe(out, tiles.owned), lse, heads, n, d**-0.5, causal, tiles.owned, tiles.step, **tiles.options,
    )  # fmt: skip
    return out, lse

"""Two launches, one for `dq` and one for `dk` and `dv`.

Both recompute the scores, which makes seven products where five would do. In return every result has one
owner: there are no atomics, and the same inputs always give the same bits. On Hopper, `hopper/` has a faster
kernel that gives this up.
Scratch: one float32 for each query, and a packed copy of `dout` if it is strided.
"""

import torch
import triton
import triton.language as tl

from kernels_ref._validate_attention import require_attention_backward
from kernels_ref.attention_backward import attention_backward as by_pointer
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
from kernels_ref.fast.hopper.attention_backward import backward_in_five


def tiles_for(q: torch.Tensor) -> tuple[Tiles, Tiles]:
    """For the queries' launch, and for the keys'."""
    if not card_of(q.device).is_roomy:
        return Tiles(64, 32, warps=4, stages=2), Tiles(64, 32, warps=4, stages=2)
    return Tiles(128, 64, warps=8, stages=3), Tiles(64, 64, warps=4, stages=2)


@triton.jit
def add_to_dq(
    dq, q, dout, lse, delta, k_desc, v_desc, head, first, begin, end, length, scale,
    MASKED: tl.constexpr, CAUSAL: tl.constexpr, STEP: tl.constexpr,
):  # fmt: skip
    for start in range(begin, end, STEP):
        k, v = load_tile(k_desc, head, start), load_tile(v_desc, head, start)
        scores, dp = tl.dot(q, k.T), tl.dot(dout, v.T)
        if MASKED:
            scores = hide_keys(scores, first, start, length, CAUSAL)
        ds = tl.exp2(scores * scale - lse[:, None]) * (dp - delta[:, None])
        dq = tl.dot(ds.to(k.dtype), k, dq)
    return dq


@triton.jit
def dq_kernel(
    q_desc, k_desc, v_desc, lengths_ptr, out_desc, lse_ptr, dout_desc, delta_ptr, dq_desc,
    strided_dout_ptr, stride_b, stride_h, stride_n, stride_d, heads, n, scale,
    CAUSAL: tl.constexpr, OWNED: tl.constexpr, STEP: tl.constexpr,
):  # fmt: skip
    """It has `out` and `dout` at hand, so it also prepares `delta` and the packed `dout` for the next launch."""
    head, first, length = own_tile(lengths_ptr, heads, n, q_desc.block_shape[2], OWNED, LAST_FIRST=True)
    rows = first + tl.arange(0, OWNED).to(tl.int64)
    q = load_tile(q_desc, head, first)
    if strided_dout_ptr is None:
        dout = load_tile(dout_desc, head, first)
    else:
        strided_dout_ptr += (head // heads).to(tl.int64) * stride_b + (head % heads).to(tl.int64) * stride_h
        offsets = rows[:, None] * stride_n + tl.arange(0, q.shape[1]).to(tl.int64)[None, :] * stride_d
        dout = tl.load(strided_dout_ptr + offsets, mask=rows[:, None] < n, other=0.0)
        store_tile(dout_desc, head, first, dout)
    delta = tl.sum(load_tile(out_desc, head, first).to(tl.float32) * dout.to(tl.float32), axis=1)
    tl.store(delta_ptr + head.to(tl.int64) * n + rows, delta, mask=rows < n)
    lse = tl.load(lse_ptr + head.to(tl.int64) * n + rows, mask=rows < n, other=0.0) * LOG2_E
    middle, end = key_spans(first, length, CAUSAL, OWNED, STEP)
    dq = tl.zeros(q.shape, tl.float32)
    dq = add_to_dq(
        dq, q, dout, lse, delta, k_desc, v_desc, head, first,
        0, middle, length, scale * LOG2_E, False, CAUSAL, STEP,
    )  # fmt: skip
    dq = add_to_dq(
        dq, q, dout, lse, delta, k_desc, v_desc, head, first,
        middle, end, length, scale * LOG2_E, True, CAUSAL, STEP,
    )  # fmt: skip
    store_tile(dq_desc, head, first, dq * scale)


@triton.jit
def add_to_dk_dv(
    dk, dv, k, v, q_desc, dout_desc, lse_ptr, delta_ptr, head, first, begin, end, n, scale,
    MASKED: tl.constexpr, STEP: tl.constexpr,
):  # fmt: skip
    """Keys run down the tile, so that `p` and `ds` go from registers into the next product with no transpose."""
    for start in range(begin, end, STEP):
        queries = start + tl.arange(0, STEP)
        q, dout = load_tile(q_desc, head, start), load_tile(dout_desc, head, start)
        lse = tl.load(lse_ptr + queries, mask=queries < n, other=0.0) * LOG2_E
        delta = tl.load(delta_ptr + queries, mask=queries < n, other=0.0)
        scores, dp = tl.dot(k, q.T), tl.dot(v, dout.T)
        p = tl.exp2(scores * scale - lse[None, :])
        if MASKED:
            p = tl.where(first + tl.arange(0, k.shape[0])[:, None] <= queries[None, :], p, 0.0)
        dv = tl.dot(p.to(q.dtype), dout, dv)
        dk = tl.dot((p * (dp - delta[None, :])).to(q.dtype), q, dk)
    return dk, dv


@triton.jit
def dk_dv_kernel(
    q_desc, k_desc, v_desc, lengths_ptr, lse_ptr, dout_desc, delta_ptr, dk_desc, dv_desc, heads, n, scale,
    CAUSAL: tl.constexpr, OWNED: tl.constexpr, STEP: tl.constexpr,
):  # fmt: skip
    head, first, length = own_tile(lengths_ptr, heads, n, q_desc.block_shape[2], OWNED, LAST_FIRST=False)
    lse_ptr += head.to(tl.int64) * n
    delta_ptr += head.to(tl.int64) * n
    k, v = load_tile(k_desc, head, first), load_tile(v_desc, head, first)
    dk, dv = tl.zeros(k.shape, tl.float32), tl.zeros(k.shape, tl.float32)
    end = tl.where(first < length, n, 0)
    middle = 0
    if CAUSAL:
        middle = first + max(OWNED, STEP)
        dk, dv = add_to_dk_dv(
            dk, dv, k, v, q_desc, dout_desc, lse_ptr, delta_ptr, head, first,
            first, tl.minimum(middle, end), n, scale * LOG2_E, True, STEP,
        )  # fmt: skip
    dk, dv = add_to_dk_dv(
        dk, dv, k, v, q_desc, dout_desc, lse_ptr, delta_ptr, head, first,
        middle, end, n, scale * LOG2_E, False, STEP,
    )  # fmt: skip
    # Keys do not mix, so those past the length need no mask in the loop. Their rows are thrown away here.
    real = first + tl.arange(0, OWNED)[:, None] < length
    store_tile(dk_desc, head, first, tl.where(real, dk * scale, 0.0))
    store_tile(dv_desc, head, first, tl.where(real, dv, 0.0))


def attention_backward(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, lengths: torch.Tensor, causal: bool,
    out: torch.Tensor, lse: torch.Tensor, dout: torch.Tensor, *, tiles: tuple[Tiles, Tiles] | None = None,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:  # fmt: skip
    require_attention_backward(q, k, v, lengths, causal, out, lse, dout)
    if not is_describable(q, k, v, out):
        return by_pointer(q, k, v, lengths, causal, out, lse, dout)
    if tiles is None and suits_gluon(q):
        return backward_in_five(q, k, v, lengths, causal, out, lse, dout)
    _, heads, n, d = q.shape
    dq, dk, dv = (q.new_empty(q.shape) for _ in range(3))
    delta = lse.new_empty(lse.shape)
    packed, strided = (dout, None) if is_describable(dout) else (q.new_empty(q.shape), dout)
    for_queries, for_keys = tiles or tiles_for(q)

    owned, step = for_queries.owned, for_queries.step
    dq_kernel[for_queries.grid(q)](
        describe(q, owned), describe(k, step), describe(v, step), lengths, describe(out, owned), lse,
        describe(packed, owned), delta, describe(dq, owned), strided, *dout.stride(),
        heads, n, d**-0.5, causal, owned, step, **for_queries.options,
    )  # fmt: skip
    owned, step = for_keys.owned, for_keys.step
    dk_dv_kernel[for_keys.grid(q)](
        describe(q, step), describe(k, owned), describe(v, owned), lengths, lse, describe(packed, step), delta,
        describe(dk, owned), describe(dv, owned),
        heads, n, d**-0.5, causal, owned, step, **for_keys.options,
    )  # fmt: skip
    return dq, dk, dv

import torch
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import fence_async_shared, tma, warpgroup_mma, warpgroup_mma_wait

from kernels_ref.fast._attention_tiles import LOG2_E, tile_of_job
from kernels_ref.fast.hopper.pipes import (
    GROUP_ROWS, alongside, as_matrix, claim, describe, fetch, pipe_of, product_layout, publish, release, slot_at, slots_for, stage, take,
)
from kernels_ref.fast.hopper.versions import start_add, start_store

KEYS, STEP = gl.constexpr(128), gl.constexpr(64)


@triton.jit
def prepare_kernel(
    out_ptr, lse_ptr, dout_ptr, stride_b, stride_h, stride_n, stride_d, packed_ptr, lse2_ptr, delta_ptr, sums_ptr,
    heads, n, D: tl.constexpr,
):  # fmt: skip
    steps, tile = tl.cdiv(n, STEP), tl.program_id(0).to(tl.int64)
    head, first = (tl.program_id(0) // steps).to(tl.int64), tl.program_id(0) % steps * STEP
    rows, dims = first.to(tl.int64) + tl.arange(0, STEP), tl.arange(0, D).to(tl.int64)[None, :]
    offsets, mask = (head * n + rows[:, None]) * D + dims, rows[:, None] < n
    dout_ptr += head // heads * stride_b + head % heads * stride_h
    dout = tl.load(dout_ptr + rows[:, None] * stride_n + dims * stride_d, mask=mask, other=0.0)
    out = tl.load(out_ptr + offsets, mask=mask, other=0.0)
    lse = tl.load(lse_ptr + head * n + rows, mask=rows < n, other=0.0)
    if packed_ptr is not None:
        tl.store(packed_ptr + offsets, dout, mask=mask)
    tl.store(sums_ptr + tile * STEP * D + tl.arange(0, STEP * D), 0.0)
    tl.store(lse2_ptr + tile * STEP + tl.arange(0, STEP), lse * LOG2_E)
    tl.store(delta_ptr + tile * STEP + tl.arange(0, STEP), tl.sum(out.to(tl.float32) * dout.to(tl.float32), axis=1))


@triton.jit
def finish_kernel(sums_ptr, dq_ptr, n, scale, D: tl.constexpr):
    steps, tile = tl.cdiv(n, STEP), tl.program_id(0).to(tl.int64)
    head, rows = (tl.program_id(0) // steps).to(tl.int64), tl.program_id(0) % steps * STEP + tl.arange(0, STEP)[:, None]
    sums = tl.load(sums_ptr + tile * STEP * D + tl.arange(0, STEP * D)) * scale
    dq = sums.to(dq_ptr.dtype.element_ty).reshape(D // 8, 4, 8, 4, 2, 2).permute(1, 4, 2, 0, 3, 5).reshape(STEP, D)
    tl.store(dq_ptr + (head * n + rows) * D + tl.arange(0, D)[None, :], dq, mask=rows < n)


@gluon.jit
def load_steps(pipes, descriptors, head, first, begin, steps):
    keys, values, queries, douts, lses, deltas = pipes
    k_desc, v_desc, q_desc, dout_desc, lse_desc, delta_desc = descriptors
    fetch(keys, 0, k_desc, [head, first, 0])
    fetch(values, 0, v_desc, [head, first, 0])
    for turn in range(steps):
        start = begin + turn * STEP
        fetch(queries, turn, q_desc, [head, start, 0])
        fetch(douts, turn, dout_desc, [head, start, 0])
        place = head * gl.cdiv(q_desc.shape[1], STEP) * STEP + start
        fetch(lses, turn, lse_desc, [place])
        fetch(deltas, turn, delta_desc, [place])


@gluon.jit
def start_product(a, b):
    zeros = gl.zeros([GROUP_ROWS, STEP], gl.float32, product_layout(STEP))
    return warpgroup_mma(a, b, zeros, use_acc=False, is_async=True)


@gluon.jit
def start_dq(pipes, score_gradients, turn, GROUP: gl.constexpr):
    k = as_matrix(slot_at(pipes[0], 0)).slice(GROUP * STEP, STEP, 1)
    return start_product(take(score_gradients, turn).permute((1, 0)), k)


@gluon.jit
def add_dq(dq, score_gradients, sums, turn, GROUP: gl.constexpr, RED: gl.constexpr):
    sums_desc, sums_ptr, outgoing, tile = sums
    release(score_gradients, turn)
    in_order = dq.reshape([4, 2, 8, 8, 4, 2]).permute(3, 0, 2, 4, 1, 5)
    if RED:
        flat = gl.convert_layout(in_order.reshape([4096]), gl.BlockedLayout([4], [32], [4], [0]), assert_trivial=True)
        gl.atomic_add(sums_ptr + ((tile + turn) * 2 + GROUP).to(gl.int64) * 4096 + gl.arange(0, 4096, flat.type.layout), flat, sem="relaxed")
    else:
        stage(outgoing.index(GROUP), in_order.reshape([128, 32]))
        start_add(sums_desc, [((tile + turn) * 2 + GROUP) * 128, 0], outgoing.index(GROUP))


@gluon.jit
def add_step(dk, dv, k, v, pipes, score_gradients, sums, turn, hidden, scale, MASKED: gl.constexpr, FIRST: gl.constexpr, GROUP: gl.constexpr, FENCE: gl.constexpr, RED: gl.constexpr):
    _, _, queries, douts, lses, deltas = pipes
    by_query: gl.constexpr = gl.SliceLayout(0, product_layout(STEP))
    operand: gl.constexpr = gl.DotOperandLayout(0, dk.type.layout, 2)
    q, dout = as_matrix(take(queries, turn)), as_matrix(slot_at(douts, turn))
    scores = start_product(k, q.permute((1, 0)))
    dp = start_product(v, dout.permute((1, 0)))
    lse = slot_at(lses, turn).load(by_query)
    p = gl.exp2(warpgroup_mma_wait(1, deps=[scores]) * scale - lse[None, :])
    if MASKED:
        columns = gl.arange(0, STEP, by_query)[None, :]
        p = gl.where((columns & ~6) >= (hidden - turn * STEP)[:, None] - (columns & 6), p, 0.0)
    if FENCE:
        shared = claim(score_gradients, turn)
    delta = slot_at(deltas, turn).load(by_query)
    ds = (p * (warpgroup_mma_wait(0, deps=[dp]) - delta[None, :])).to(q.dtype)
    p = p.to(q.dtype)
    if not FIRST:
        dq = start_dq(pipes, score_gradients, turn - 1, GROUP)
    dv = warpgroup_mma(gl.convert_layout(p, operand), dout, dv, is_async=True)
    dk = warpgroup_mma(gl.convert_layout(ds, operand), q, dk, is_async=True)
    if not FENCE:
        shared = claim(score_gradients, turn)
    shared.slice(GROUP * GROUP_ROWS, GROUP_ROWS).store(ds)
    if not FIRST:
        add_dq(warpgroup_mma_wait(2, deps=[dq]), score_gradients, sums, turn - 1, GROUP, RED)
    if FIRST or RED:
        fence_async_shared()
    publish(score_gradients, turn)
    dk, dv = warpgroup_mma_wait(0, deps=[dk, dv])
    release(queries, turn)
    return dk, dv


@gluon.jit
def sum_for_keys(pipes, score_gradients, sums, dk_desc, dv_desc, head, first, begin, steps, length, scale, CAUSAL: gl.constexpr, GROUP: gl.constexpr, FENCE: gl.constexpr, RED: gl.constexpr):
    D: gl.constexpr = dk_desc.block_shape[2]
    k = as_matrix(take(pipes[0], 0)).slice(GROUP * GROUP_ROWS, GROUP_ROWS)
    v = as_matrix(slot_at(pipes[1], 0)).slice(GROUP * GROUP_ROWS, GROUP_ROWS)
    dk = gl.zeros([GROUP_ROWS, D], gl.float32, product_layout(D))
    dv = gl.zeros([GROUP_ROWS, D], gl.float32, product_layout(D))
    if steps > 0:
        own = first + GROUP * GROUP_ROWS + gl.arange(0, GROUP_ROWS, gl.SliceLayout(1, product_layout(STEP)))
        hidden = gl.where(own < length, own - begin if CAUSAL else 0, steps * STEP)
        masked = steps if first + KEYS > length else gl.minimum(steps, 1 + GROUP * CAUSAL)
        dk, dv = add_step(dk, dv, k, v, pipes, score_gradients, sums, 0, hidden, scale * LOG2_E, True, True, GROUP, FENCE, RED)
        for turn in range(1, masked):
            dk, dv = add_step(dk, dv, k, v, pipes, score_gradients, sums, turn, hidden, scale * LOG2_E, True, False, GROUP, FENCE, RED)
        for turn in range(masked, steps):
            dk, dv = add_step(dk, dv, k, v, pipes, score_gradients, sums, turn, hidden, scale * LOG2_E, False, False, GROUP, FENCE, RED)
        dq = warpgroup_mma_wait(0, deps=[start_dq(pipes, score_gradients, steps - 1, GROUP)])
        add_dq(dq, score_gradients, sums, steps - 1, GROUP, RED)
    dk_slot, dv_slot = claim(pipes[2], steps + GROUP), slot_at(pipes[3], steps + GROUP)
    stage(as_matrix(dk_slot), dk * scale, 1)
    start_store(dk_desc, [head, first + GROUP * GROUP_ROWS, 0], dk_slot)
    stage(as_matrix(dv_slot), dv, 2)
    start_store(dv_desc, [head, first + GROUP * GROUP_ROWS, 0], dv_slot)
    tma.store_wait(0)


@gluon.jit
def attention_backward_kernel(
    q_desc, k_desc, v_desc, lengths_ptr, dout_desc, lse_desc, delta_desc, sums_desc, sums_ptr, dk_desc, dv_desc, heads, scale,
    CAUSAL: gl.constexpr, RED: gl.constexpr, FENCE: gl.constexpr, SLOTS: gl.constexpr, SPAN: gl.constexpr
):  # fmt: skip
    n = q_desc.shape[1]
    head, first, length = tile_of_job(gl.program_id(0), q_desc.shape[0], lengths_ptr, heads, n, SPAN * q_desc.block_shape[2], KEYS, False)
    begin = first * CAUSAL
    steps = gl.where(first < length, gl.cdiv(n - begin, STEP), 0)
    keys, queries = pipe_of(slots_for(k_desc, 1), READERS=1, WRITERS=2), pipe_of(slots_for(q_desc, SLOTS), READERS=2, WRITERS=4)
    pipes = (keys, alongside(keys, v_desc), queries, alongside(queries, dout_desc), alongside(queries, lse_desc), alongside(queries, delta_desc))
    score_gradients = pipe_of(gl.allocate_shared_memory(q_desc.dtype, [2, KEYS, STEP], gl.NVMMASharedLayout(128, 16)), READERS=2, WRITERS=2)
    sums = (sums_desc, sums_ptr, slots_for(sums_desc, 2), head * gl.cdiv(n, STEP) + begin // STEP)
    gl.warp_specialize(
        [
            (sum_for_keys, (pipes, score_gradients, sums, dk_desc, dv_desc, head, first, begin, steps, length, scale, CAUSAL, gl.constexpr(0), FENCE, RED)),
            (sum_for_keys, (pipes, score_gradients, sums, dk_desc, dv_desc, head, first, begin, steps, length, scale, CAUSAL, gl.constexpr(1), FENCE, RED)),
            (load_steps, (pipes, (k_desc, v_desc, q_desc, dout_desc, lse_desc, delta_desc), head, first, begin, steps)),
        ],
        [4, 1], [240, 24],
    )  # fmt: skip


def backward_in_one_pass(q, k, v, lengths, causal, out, lse, dout, opts=(False, True, 3, 2)):
    batch, heads, n, d = q.shape
    steps = batch * heads * triton.cdiv(n, STEP.value)
    dq, dk, dv = (q.new_empty(q.shape) for _ in range(3))
    packed = None if dout.is_contiguous() and dout.data_ptr() % 16 == 0 else q.new_empty(q.shape)
    lse2, delta = lse.new_empty((2, steps * STEP.value))
    sums = lse.new_empty((steps * 2 * d, 32))
    prepare_kernel[(steps,)](out, lse, dout, *dout.stride(), packed, lse2, delta, sums, heads, n, d, num_warps=8)
    q_desc, dout_desc, dk_desc, dv_desc = (describe(x.view(-1, n, d), 1, STEP.value, d) for x in (q, dout if packed is None else packed, dk, dv))
    k_desc, v_desc = (describe(x.view(-1, n, d), 1, KEYS.value, d) for x in (k, v))
    attention_backward_kernel[(batch * heads * triton.cdiv(n, KEYS.value),)](
        q_desc, k_desc, v_desc, lengths, dout_desc, describe(lse2, STEP.value), describe(delta, STEP.value),
        describe(sums, 128, 32), sums, dk_desc, dv_desc, heads, d**-0.5, causal, *opts
    )
    finish_kernel[(steps,)](sums, dq, n, d**-0.5, d, num_warps=8)
    return dq, dk, dv

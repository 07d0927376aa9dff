import torch
import triton
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma, warpgroup_mma, warpgroup_mma_wait

from kernels_ref.fast._attention_tiles import LOG2_E, tile_of_job
from kernels_ref.fast._card import card_of
from kernels_ref.fast.hopper.pipes import (
    GROUP_ROWS, as_matrix, barriers, claim, describe, fetch, pipe_of, product_layout, publish, release, slots_for, stage, take,
)
from kernels_ref.fast.hopper.versions import barrier, start_store

TILE = gl.constexpr(128)


@gluon.jit
def load_jobs(pipes, q_desc, k_desc, v_desc, lengths_ptr, counter_ptr, heads, CAUSAL: gl.constexpr):
    jobs, queries, keys, values = pipes
    all_heads, n = q_desc.shape[0], q_desc.shape[1]
    fields = gl.arange(0, 4, gl.BlockedLayout([4], [32], [1], [0]))
    job, done, turn, last_head, last_start = gl.program_id(0), 0, 0, 0, 0
    while job < all_heads * gl.cdiv(n, TILE):
        head, first, length = tile_of_job(job, all_heads, lengths_ptr, heads, n, q_desc.block_shape[2], TILE, True)
        end = gl.maximum(gl.minimum(length, first + TILE) if CAUSAL else length, 1)
        claim(jobs, done).store(gl.where(fields == 0, head, gl.where(fields == 1, first, end)))
        publish(jobs, done)
        for group in gl.static_range(2):
            fetch(queries, 2 * done + group, q_desc, [head, first + group * GROUP_ROWS, 0])
        for start in range((end - 1) // TILE * TILE, -1, -TILE):
            fetch(keys, turn, k_desc, [head, start, 0])
            if turn > 0:
                fetch(values, turn - 1, v_desc, [last_head, last_start, 0])
            turn, last_head, last_start = turn + 1, head, start
        job, done = gl.num_programs(0) + gl.atomic_add(counter_ptr, 1, sem="relaxed"), done + 1
    claim(jobs, done).store(gl.zeros_like(fields))
    publish(jobs, done)
    for group in gl.static_range(2):
        fetch(queries, 2 * done + group, q_desc, [0, 0, 0])
    fetch(keys, turn, k_desc, [0, 0, 0])
    fetch(values, turn - 1, v_desc, [last_head, last_start, 0])


@gluon.jit
def next_job(jobs, queries, done, GROUP: gl.constexpr, QREG: gl.constexpr):
    layout: gl.constexpr = gl.BlockedLayout([4], [32], [4], [0])
    fields, job = gl.arange(0, 4, layout), take(jobs, done).load(layout)
    head, first, end = gl.sum(job * (fields == 0), 0), gl.sum(job * (fields == 1), 0), gl.sum(job * (fields == 2), 0)
    q = as_matrix(take(queries, 2 * done + GROUP))
    release(jobs, done)
    return head, first + GROUP * GROUP_ROWS, end, q


@gluon.jit
def start_scores(q, keys, turn):
    k = as_matrix(take(keys, turn)).permute((1, 0))
    return warpgroup_mma(q, k, gl.zeros([GROUP_ROWS, TILE], gl.float32, product_layout(TILE)), use_acc=False, is_async=True)


@gluon.jit
def start_products(q, weights, acc, rescale, keys, values, batons, turn, GROUP: gl.constexpr, BATON: gl.constexpr, LATE: gl.constexpr):
    if BATON == 1 or BATON == 3:
        mbarrier.wait(batons.index(GROUP), (turn + GROUP) & 1)
    if BATON == 2:
        gl.inline_asm_elementwise("bar.sync $1, 256; mov.b32 $0, 0;", "=r,r", [gl.to_tensor(8 + GROUP)], gl.int32, False, 1)
    scores = start_scores(q, keys, turn)
    if LATE:
        acc *= gl.convert_layout(rescale, gl.SliceLayout(1, acc.type.layout))[:, None]
    if BATON == 3:
        mbarrier.arrive(batons.index(1 - GROUP))
    acc = warpgroup_mma(weights, as_matrix(take(values, turn - 1)), acc, is_async=True)
    if BATON == 1:
        mbarrier.arrive(batons.index(1 - GROUP))
    if BATON == 2:
        gl.inline_asm_elementwise("bar.arrive $1, 256; mov.b32 $0, 0;", "=r,r", [gl.to_tensor(9 - GROUP)], gl.int32, False, 1)
    scores = warpgroup_mma_wait(1, deps=[scores])
    release(keys, turn)
    return scores, acc


@gluon.jit
def open_softmax(scores, first, end, scale, CAUSAL: gl.constexpr):
    layout: gl.constexpr = scores.type.layout
    ends = gl.full([GROUP_ROWS], 0, gl.int32, gl.SliceLayout(1, layout)) + end
    if CAUSAL:
        ends = gl.minimum(ends, first + 1 + gl.arange(0, GROUP_ROWS, gl.SliceLayout(1, layout)))
    columns = gl.arange(0, TILE, gl.SliceLayout(0, layout))[None, :]
    is_seen = (columns & ~6) < (ends - (end - 1) // TILE * TILE)[:, None] - (columns & 6)
    scores = gl.where(is_seen, scores, -float("inf"))
    top = gl.max(scores, 1) * scale
    weights = gl.exp2(scores * scale - top[:, None])
    return weights, top, partial_sums(weights)


@gluon.jit
def partial_sums(weights):
    return gl.sum(gl.sum(weights.reshape([GROUP_ROWS, TILE // 8, 4, 2]), 3), 1)


@gluon.jit
def attend(pipes, batons, outs, out_desc, lse_ptr, scale, CAUSAL: gl.constexpr, GROUP: gl.constexpr, QREG: gl.constexpr, BATON: gl.constexpr, LATE: gl.constexpr, FENCE: gl.constexpr):
    jobs, queries, keys, values = pipes
    n, out = out_desc.shape[1], outs.index(GROUP)
    D: gl.constexpr = out.shape[2]
    layout: gl.constexpr = product_layout(D)
    by_row: gl.constexpr = gl.SliceLayout(1, layout)
    operand: gl.constexpr = gl.DotOperandLayout(0, layout, 2)
    if BATON == 2 and GROUP == 1:
        gl.inline_asm_elementwise("bar.arrive $1, 256; mov.b32 $0, 0;", "=r,r", [gl.to_tensor(8)], gl.int32, False, 1)
    head, first, end, q0 = next_job(jobs, queries, 0, GROUP, QREG)
    scores = warpgroup_mma_wait(0, deps=[start_scores(q0, keys, 0)])
    release(keys, 0)
    exact, top, totals = open_softmax(scores, first, end, scale, CAUSAL)
    weights = gl.convert_layout(exact.to(out.dtype), operand)
    done, turn = 0, 1
    while end > 0:
        acc = gl.zeros([GROUP_ROWS, D], gl.float32, layout)
        rescale = gl.full_like(top, 1.0)
        q = as_matrix(take(queries, 2 * done + GROUP))
        if QREG:
            q = q.load(gl.DotOperandLayout(0, product_layout(TILE), 2))
            release(queries, 2 * done + GROUP)
        for _ in range((end - 1) // TILE):
            scores, pending = start_products(q, weights, acc, rescale, keys, values, batons, turn, GROUP, BATON, LATE)
            new_top = gl.maximum(top, gl.max(scores, 1) * scale)
            exact, rescale = gl.exp2(scores * scale - new_top[:, None]), gl.exp2(top - new_top)
            top, totals = new_top, totals * gl.convert_layout(rescale, gl.SliceLayout(1, totals.type.layout))[:, None] + partial_sums(exact)
            if FENCE:
                take(values, turn - 1)
            acc = warpgroup_mma_wait(0, deps=[pending])
            release(values, turn - 1)
            weights = gl.convert_layout(exact.to(out.dtype), operand)
            if not LATE:
                acc *= gl.convert_layout(rescale, by_row)[:, None]
            turn += 1
        if not QREG:
            release(queries, 2 * done + GROUP)
        done += 1
        next_head, next_first, end, q = next_job(jobs, queries, done, GROUP, QREG)
        scores, pending = start_products(q, weights, acc, rescale, keys, values, batons, turn, GROUP, BATON, LATE)
        total = gl.convert_layout(gl.sum(totals, 1), by_row)
        rows = first + gl.arange(0, GROUP_ROWS, by_row)
        lse = (gl.convert_layout(top, by_row) + gl.log2(total)) * (1 / LOG2_E)
        exact, top, totals = open_softmax(scores, next_first, end, scale, CAUSAL)
        if FENCE:
            take(values, turn - 1)
        acc = warpgroup_mma_wait(0, deps=[pending])
        release(values, turn - 1)
        weights = gl.convert_layout(exact.to(out.dtype), operand)
        stage(as_matrix(out), acc * (1 / total)[:, None])
        start_store(out_desc, [head, first, 0], out)
        gl.store(lse_ptr + head.to(gl.int64) * n + rows, lse, mask=rows < n)
        head, first, turn = next_head, next_first, turn + 1
    tma.store_wait(0)


@gluon.jit
def attention_kernel(
    q_desc, k_desc, v_desc, lengths_ptr, out_desc, lse_ptr, counter_ptr, heads, scale, CAUSAL: gl.constexpr,
    QREG: gl.constexpr, BATON: gl.constexpr, LATE: gl.constexpr, FENCE: gl.constexpr,
):  # fmt: skip
    pipes = (
        pipe_of(gl.allocate_shared_memory(gl.int32, [2, 4], gl.SwizzledSharedLayout(1, 1, 1, [0])), READERS=2),
        pipe_of(slots_for(q_desc, 2 if QREG else 4), READERS=1),
        pipe_of(slots_for(k_desc, 2), READERS=2),
        pipe_of(slots_for(v_desc, 2), READERS=2),
    )
    batons, outs = barriers(2, 1), slots_for(out_desc, 2)
    gl.warp_specialize(
        [
            (attend, (pipes, batons, outs, out_desc, lse_ptr, scale, CAUSAL, gl.constexpr(0), QREG, BATON, LATE, FENCE)),
            (attend, (pipes, batons, outs, out_desc, lse_ptr, scale, CAUSAL, gl.constexpr(1), QREG, BATON, LATE, FENCE)),
            (load_jobs, (pipes, q_desc, k_desc, v_desc, lengths_ptr, counter_ptr, heads, CAUSAL)),
        ],
        [4, 1], [240, 24],
    )  # fmt: skip


def attend_in_turns(q, k, v, lengths, causal, out, lse, opts=(True, 1, False, True)) -> None:
    batch, heads, n, d = q.shape
    q_desc, k_desc, v_desc, out_desc = (
        describe(x.view(-1, n, d), 1, rows.value, d) for x, rows in ((q, GROUP_ROWS), (k, TILE), (v, TILE), (out, GROUP_ROWS))
    )
    programs = min(batch * heads * triton.cdiv(n, TILE.value), card_of(q.device).multiprocessors)
    attention_kernel[(programs,)](
        q_desc, k_desc, v_desc, lengths, out_desc, lse, lengths.new_zeros(1), heads, d**-0.5 * LOG2_E.value, causal, *opts
    )

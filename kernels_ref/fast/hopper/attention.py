"""Attention's forward pass, with one warp group's softmax hidden behind another's products.

An exponential is 256 times as dear as a FLOP on the tensor cores, so a step's exponentials take half as long as
its two products. In plain Triton a program's warps do both in step, and the tensor cores wait. Here:

- One warp only loads. It needs few registers, and gives the rest to two warp groups of 64 queries each.
- A group starts the next step's scores and the last step's values together, and then does its softmax. The groups
  do not wait for each other, so they fall into turns on the tensor cores.
- A program stays for job after job, and a job's last product goes out with the next job's first.
- Queries stay in registers, which leaves shared memory's bandwidth to the keys and values.
- Keys are walked backwards, so that only a job's first step needs a mask.
"""

import torch
import triton
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import tma, warpgroup_mma, warpgroup_mma_wait

from kernels_ref.fast._attention_tiles import LOG2_E, tile_of_job
from kernels_ref.fast._card import card_of
from kernels_ref.fast.hopper import pipes
from kernels_ref.fast.hopper.products import GROUP_ROWS, as_operand, columns_below, start_product, zeros
from kernels_ref.fast.hopper.versions import start_store

#: A job has this many queries, and a step this many keys.
TILE = gl.constexpr(128)


@gluon.jit
def announce(jobs, queries, q_desc, done, head, first, end):
    """Tells the groups of their next job, whose keys stop at `end`. An `end` of 0 sends them home."""
    fields = gl.arange(0, 4, gl.BlockedLayout([4], [32], [1], [0]))
    pipes.claim(jobs, done).store(gl.where(fields == 0, head, gl.where(fields == 1, first, end)))
    pipes.publish(jobs, done)
    for group in gl.static_range(2):
        pipes.fetch(queries, 2 * done + group, q_desc, [head, first + group * GROUP_ROWS, 0])


@gluon.jit
def load_jobs(inputs, descriptors, lengths_ptr, counter_ptr, heads, CAUSAL: gl.constexpr):
    """Values come a step behind their keys, which is the order in which they are needed."""
    jobs, queries, keys, values = inputs
    q_desc, k_desc, v_desc = descriptors
    all_heads, n = q_desc.shape[0], q_desc.shape[1]
    D: gl.constexpr = q_desc.block_shape[2]
    job, done, turn, last_head, last_start = gl.program_id(0), 0, 0, 0, 0
    while job < all_heads * gl.cdiv(n, TILE):
        head, first, length = tile_of_job(job, all_heads, lengths_ptr, heads, n, D, TILE, LAST_FIRST=True)
        end = gl.maximum(gl.minimum(length, first + TILE) if CAUSAL else length, 1)
        announce(jobs, queries, q_desc, done, head, first, end)
        for start in range((end - 1) // TILE * TILE, -1, -TILE):
            pipes.fetch(keys, turn, k_desc, [head, start, 0])
            if turn > 0:
                pipes.fetch(values, turn - 1, v_desc, [last_head, last_start, 0])
            turn, last_head, last_start = turn + 1, head, start
        # Jobs differ in length, so they go to whichever program is free.
        taken = 0 if counter_ptr is None else gl.atomic_add(counter_ptr, 1, sem="relaxed")
        job, done = gl.num_programs(0) + taken, done + 1
    announce(jobs, queries, q_desc, done, 0, 0, 0)
    pipes.fetch(keys, turn, k_desc, [0, 0, 0])
    pipes.fetch(values, turn - 1, v_desc, [last_head, last_start, 0])


@gluon.jit
def next_job(jobs, done, GROUP: gl.constexpr):
    layout: gl.constexpr = gl.BlockedLayout([4], [32], [4], [0])
    fields, job = gl.arange(0, 4, layout), pipes.take(jobs, done).load(layout)
    pipes.release(jobs, done)
    head, first = gl.sum(job * (fields == 0), 0), gl.sum(job * (fields == 1), 0)
    return head, first + GROUP * GROUP_ROWS, gl.sum(job * (fields == 2), 0)


@gluon.jit
def start_step(q, weights, acc, keys, values, turn):
    """Returns this turn's scores, and the last turn's product with its values, which is still running."""
    scores = start_product(q, pipes.as_matrix(pipes.take(keys, turn)).permute((1, 0)))
    acc = warpgroup_mma(weights, pipes.as_matrix(pipes.take(values, turn - 1)), acc, is_async=True)
    scores = warpgroup_mma_wait(1, deps=[scores])
    pipes.release(keys, turn)
    return scores, acc


@gluon.jit
def finish(pending, values, turn):
    acc = warpgroup_mma_wait(0, deps=[pending])
    pipes.release(values, turn - 1)
    return acc


@gluon.jit
def first_softmax(scores, first, end, scale, CAUSAL: gl.constexpr):
    """Every query sees the first key of this step, so each maximum is finite."""
    rows = first + gl.arange(0, GROUP_ROWS, gl.SliceLayout(1, scores.type.layout))
    ends = gl.minimum(rows + 1, end) if CAUSAL else gl.full_like(rows, end)
    scores = gl.where(columns_below(ends - (end - 1) // TILE * TILE, scores), scores, -float("inf"))
    top = gl.max(scores, 1) * scale
    exps = gl.exp2(scores * scale - top[:, None])
    return exps, top, gl.sum(exps, 1)


@gluon.jit
def attend(inputs, outs, out_desc, lse_ptr, scale, CAUSAL: gl.constexpr, GROUP: gl.constexpr):
    jobs, queries, keys, values = inputs
    n, out, acc = out_desc.shape[1], outs.index(GROUP), zeros(out_desc.block_shape[2])
    by_row: gl.constexpr = gl.SliceLayout(1, acc.type.layout)

    head, first, end = next_job(jobs, 0, GROUP)
    first_keys = pipes.as_matrix(pipes.take(keys, 0)).permute((1, 0))
    started = start_product(pipes.as_matrix(pipes.take(queries, GROUP)), first_keys)
    exps, top, total = first_softmax(warpgroup_mma_wait(0, deps=[started]), first, end, scale, CAUSAL)
    pipes.release(keys, 0)
    weights, done, turn = as_operand(exps.to(out.dtype), acc), 0, 1
    while end > 0:
        q = pipes.as_matrix(pipes.take(queries, 2 * done + GROUP))
        q = q.load(gl.DotOperandLayout(0, exps.type.layout, 2))
        pipes.release(queries, 2 * done + GROUP)
        acc = gl.zeros_like(acc)
        for _ in range((end - 1) // TILE):
            scores, pending = start_step(q, weights, acc, keys, values, turn)
            new_top = gl.maximum(top, gl.max(scores, 1) * scale)
            exps, rescale = gl.exp2(scores * scale - new_top[:, None]), gl.exp2(top - new_top)
            top, total = new_top, total * rescale + gl.sum(exps, 1)
            acc = finish(pending, values, turn) * gl.convert_layout(rescale, by_row)[:, None]
            weights, turn = as_operand(exps.to(out.dtype), acc), turn + 1

        # This job's last values, beside the next job's first keys. After the last job those are a dummy.
        done += 1
        next_head, next_first, end = next_job(jobs, done, GROUP)
        next_q = pipes.as_matrix(pipes.take(queries, 2 * done + GROUP))
        scores, pending = start_step(next_q, weights, acc, keys, values, turn)
        acc = finish(pending, values, turn)
        pipes.stage(pipes.as_matrix(out), acc * gl.convert_layout(1 / total, by_row)[:, None])
        start_store(out_desc, [head, first, 0], out)
        rows = first + gl.arange(0, GROUP_ROWS, top.type.layout)
        gl.store(lse_ptr + head.to(gl.int64) * n + rows, (top + gl.log2(total)) * (1 / LOG2_E), mask=rows < n)

        head, first = next_head, next_first
        exps, top, total = first_softmax(scores, first, end, scale, CAUSAL)
        weights, turn = as_operand(exps.to(out.dtype), acc), turn + 1
    tma.store_wait(0)


@gluon.jit
def attention_kernel(
    q_desc, k_desc, v_desc, lengths_ptr, out_desc, lse_ptr, counter_ptr, heads, scale, CAUSAL: gl.constexpr
):
    notes = gl.allocate_shared_memory(gl.int32, [2, 4], gl.SwizzledSharedLayout(1, 1, 1, [0]))
    jobs, queries = pipes.pipe_of(notes, READERS=2), pipes.pipe_of(pipes.slots_for(q_desc, 2), READERS=1)
    keys = pipes.pipe_of(pipes.slots_for(k_desc, 2), READERS=2)
    values = pipes.pipe_of(pipes.slots_for(v_desc, 2), READERS=2)
    inputs, outs = (jobs, queries, keys, values), pipes.slots_for(out_desc, 2)
    gl.warp_specialize(
        [
            (attend, (inputs, outs, out_desc, lse_ptr, scale, CAUSAL, gl.constexpr(0))),
            (attend, (inputs, outs, out_desc, lse_ptr, scale, CAUSAL, gl.constexpr(1))),
            (load_jobs, (inputs, (q_desc, k_desc, v_desc), lengths_ptr, counter_ptr, heads, CAUSAL)),
        ],
        worker_num_warps=[4, 1],
        worker_num_regs=[240, 24],
    )


def attend_in_turns(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, lengths: torch.Tensor, causal: bool
) -> tuple[torch.Tensor, torch.Tensor]:
    batch, heads, n, d = q.shape
    out, lse = q.new_empty(q.shape), q.new_empty(q.shape[:3], dtype=torch.float32)
    q_desc, out_desc = (pipes.describe_heads(x, GROUP_ROWS.value) for x in (q, out))
    k_desc, v_desc = (pipes.describe_heads(x, TILE.value) for x in (k, v))
    jobs = batch * heads * triton.cdiv(n, TILE.value)
    programs = min(jobs, card_of(q.device).multiprocessors)
    # Clearing the counter is a launch of its own, which a small problem would notice.
    counter = lengths.new_zeros(1) if jobs > programs else None
    attention_kernel[(programs,)](
        q_desc, k_desc, v_desc, lengths, out_desc, lse, counter, heads, d**-0.5 * LOG2_E.value, causal
    )
    return out, lse

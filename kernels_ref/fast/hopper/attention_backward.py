"""Attention's backward pass in five products, where the plain Triton version needs seven.

A program owns 128 keys and walks down the queries, so `dk` and `dv` stay in registers. It also has each step's
`ds`, and so a share of `dq`. The copy engine adds that share to float32 sums in the L2 cache, in whatever order the
programs come: the last bit of `dq` may differ from run to run.

- One warp loads, and two warp groups take 64 keys each. One's exponentials overlap the other's products.
- Keys run down the tile, so that `p` and `ds` go from registers into the next product with no transpose.
- `dq` needs both groups' `ds`, and each group makes half of its columns. It does so a step late, so it seldom waits.
- The sums keep the order in which threads hold them, so that storing them has no bank conflicts. The last launch
  puts them in rows.
"""

import torch
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import tma, warpgroup_mma, warpgroup_mma_wait

from kernels_ref.fast._attention_tiles import LOG2_E, is_describable, tile_of_job
from kernels_ref.fast.hopper import pipes
from kernels_ref.fast.hopper.products import GROUP_ROWS, as_operand, columns_below, start_product, zeros
from kernels_ref.fast.hopper.versions import start_add, start_store

KEYS, STEP = gl.constexpr(128), gl.constexpr(64)


@triton.jit
def own_step(n):
    """For the launches before and after: this program's number, its head and its queries."""
    program, steps = tl.program_id(0), tl.cdiv(n, STEP)
    rows = program % steps * STEP + tl.arange(0, STEP)
    return program.to(tl.int64), (program // steps).to(tl.int64), rows.to(tl.int64)


@triton.jit
def prepare_kernel(
    out_ptr, lse_ptr, dout_ptr, stride_b, stride_h, stride_n, stride_d, packed_ptr, lses_ptr, deltas_ptr, sums_ptr,
    heads, n, D: tl.constexpr,
):  # fmt: skip
    """Clears the sums, packs a strided `dout`, and writes `lse` in base 2 and `delta`, padded to whole steps."""
    step, head, rows = own_step(n)
    dims = tl.arange(0, D).to(tl.int64)[None, :]
    offsets, mask = (head * n + rows[:, None]) * D + dims, rows[:, None] < n
    dout_ptr += head // heads * stride_b + head % heads * stride_h
    dout = tl.load(dout_ptr + rows[:, None] * stride_n + dims * stride_d, mask=mask, other=0.0)
    out = tl.load(out_ptr + offsets, mask=mask, other=0.0)
    lse = tl.load(lse_ptr + head * n + rows, mask=rows < n, other=0.0)
    if packed_ptr is not None:
        tl.store(packed_ptr + offsets, dout, mask=mask)
    tl.store(sums_ptr + step * STEP * D + tl.arange(0, STEP * D), 0.0)
    padded = step * STEP + tl.arange(0, STEP)
    tl.store(lses_ptr + padded, lse * LOG2_E)
    tl.store(deltas_ptr + padded, tl.sum(out.to(tl.float32) * dout.to(tl.float32), axis=1))


@triton.jit
def finish_kernel(sums_ptr, dq_ptr, n, scale, D: tl.constexpr):
    step, head, rows = own_step(n)
    sums = (tl.load(sums_ptr + step * STEP * D + tl.arange(0, STEP * D)) * scale).to(dq_ptr.dtype.element_ty)
    # This undoes the permutation in `add_dq`.
    dq = sums.reshape(D // 8, 4, 8, 4, 2, 2).permute(1, 4, 2, 0, 3, 5).reshape(STEP, D)
    tl.store(dq_ptr + (head * n + rows[:, None]) * D + tl.arange(0, D)[None, :], dq, mask=rows[:, None] < n)


@gluon.jit
def load_steps(inputs, descriptors, job, first_step):
    keys, values, queries, douts, lses, deltas = inputs
    k_desc, v_desc, q_desc, dout_desc, lse_desc, delta_desc = descriptors
    head, first, _, begin, steps = job
    pipes.fetch(keys, 0, k_desc, [head, first, 0])
    pipes.fetch(values, 0, v_desc, [head, first, 0])
    for turn in range(steps):
        pipes.fetch(queries, turn, q_desc, [head, begin + turn * STEP, 0])
        pipes.fetch(douts, turn, dout_desc, [head, begin + turn * STEP, 0])
        pipes.fetch(lses, turn, lse_desc, [(first_step + turn) * STEP])
        pipes.fetch(deltas, turn, delta_desc, [(first_step + turn) * STEP])


@gluon.jit
def start_dq(keys, for_dq, turn, GROUP: gl.constexpr):
    k = pipes.as_matrix(pipes.slot_at(keys, 0))
    HALF: gl.constexpr = k.shape[1] // 2
    return start_product(pipes.take(for_dq[0], turn).permute((1, 0)), k.slice(GROUP * HALF, HALF, 1))


@gluon.jit
def add_dq(dq, for_dq, turn, GROUP: gl.constexpr):
    gradients, outgoing, sums_desc, first_step = for_dq
    pipes.release(gradients, turn)
    D: gl.constexpr = 2 * dq.shape[1]
    # Rows are (warp, register, thread) and columns (register, thread, register). This brings four of a thread's
    # registers side by side, and then the threads in order.
    by_thread = dq.reshape([4, 2, 8, D // 16, 4, 2]).permute(3, 0, 2, 4, 1, 5).reshape([D, 32])
    pipes.stage(outgoing.index(GROUP), by_thread)
    start_add(sums_desc, [(2 * (first_step + turn) + GROUP) * D, 0], outgoing.index(GROUP))


@gluon.jit
def add_step(
    dk, dv, inputs, for_dq, turn, hidden, scale, GROUP: gl.constexpr, IS_FIRST: gl.constexpr = False
):
    """`hidden` has the number of queries from which each key is hidden, or is None."""
    keys, values, queries, douts, lses, deltas = inputs
    k = pipes.as_matrix(pipes.slot_at(keys, 0)).slice(GROUP * GROUP_ROWS, GROUP_ROWS)
    v = pipes.as_matrix(pipes.slot_at(values, 0)).slice(GROUP * GROUP_ROWS, GROUP_ROWS)
    q, dout = pipes.as_matrix(pipes.take(queries, turn)), pipes.as_matrix(pipes.slot_at(douts, turn))
    scores, dp = start_product(k, q.permute((1, 0))), start_product(v, dout.permute((1, 0)))
    by_query: gl.constexpr = gl.SliceLayout(0, zeros(STEP).type.layout)
    lse = pipes.slot_at(lses, turn).load(by_query)
    p = gl.exp2(warpgroup_mma_wait(1, deps=[scores]) * (scale * LOG2_E) - lse[None, :])
    if hidden is not None:
        p = gl.where(columns_below(hidden - turn * STEP, p), 0.0, p)
    delta = pipes.slot_at(deltas, turn).load(by_query)
    ds = (p * (warpgroup_mma_wait(0, deps=[dp]) - delta[None, :])).to(q.dtype)

    if not IS_FIRST:
        dq = start_dq(keys, for_dq, turn - 1, GROUP)
    new_dv = warpgroup_mma(as_operand(p.to(q.dtype), dv), dout, dv, is_async=True)
    new_dk = warpgroup_mma(as_operand(ds, dk), q, dk, is_async=True)
    pipes.claim(for_dq[0], turn).slice(GROUP * GROUP_ROWS, GROUP_ROWS).store(ds)
    # Either branch has the fence that the tensor cores need before they read `ds`.
    if IS_FIRST:
        hopper.fence_async_shared()
    else:
        add_dq(warpgroup_mma_wait(2, deps=[dq]), for_dq, turn - 1, GROUP)
    pipes.publish(for_dq[0], turn)
    dk, dv = warpgroup_mma_wait(0, deps=[new_dk, new_dv])
    pipes.release(queries, turn)
    return dk, dv


@gluon.jit
def walk_queries(inputs, for_dq, dk_desc, dv_desc, job, scale, CAUSAL: gl.constexpr, GROUP: gl.constexpr):
    keys, _, queries, douts, _, _ = inputs
    head, first, length, begin, steps = job
    dk, dv = zeros(dk_desc.block_shape[2]), zeros(dv_desc.block_shape[2])
    pipes.take(keys, 0)
    if steps > 0:
        own = (
            first + GROUP * GROUP_ROWS + gl.arange(0, GROUP_ROWS, gl.SliceLayout(1, zeros(STEP).type.layout))
        )
        hidden = gl.where(own < length, own - begin if CAUSAL else 0, steps * STEP)
        masked = steps if first + KEYS > length else gl.minimum(steps, 1 + GROUP * CAUSAL)
        dk, dv = add_step(dk, dv, inputs, for_dq, 0, hidden, scale, GROUP, IS_FIRST=True)
        for turn in range(1, masked):
            dk, dv = add_step(dk, dv, inputs, for_dq, turn, hidden, scale, GROUP)
        for turn in range(masked, steps):
            dk, dv = add_step(dk, dv, inputs, for_dq, turn, None, scale, GROUP)
        add_dq(
            warpgroup_mma_wait(0, deps=[start_dq(keys, for_dq, steps - 1, GROUP)]), for_dq, steps - 1, GROUP
        )

    # The results leave through slots that the loader has done with.
    dk_slot, dv_slot = pipes.claim(queries, steps + GROUP), pipes.slot_at(douts, steps + GROUP)
    pipes.stage(pipes.as_matrix(dk_slot), dk * scale)
    pipes.stage(pipes.as_matrix(dv_slot), dv)
    start_store(dk_desc, [head, first + GROUP * GROUP_ROWS, 0], dk_slot)
    start_store(dv_desc, [head, first + GROUP * GROUP_ROWS, 0], dv_slot)
    tma.store_wait(0)


@gluon.jit
def attention_backward_kernel(
    q_desc, k_desc, v_desc, lengths_ptr, dout_desc, lse_desc, delta_desc, sums_desc, dk_desc, dv_desc, heads, scale,
    CAUSAL: gl.constexpr,
):  # fmt: skip
    all_heads, n = q_desc.shape[0], q_desc.shape[1]
    # The sums double what a head keeps in the cache.
    CACHED: gl.constexpr = 2 * q_desc.block_shape[2]
    head, first, length = tile_of_job(gl.program_id(0), all_heads, lengths_ptr, heads, n, CACHED, KEYS, False)
    begin = first * CAUSAL
    job = (head, first, length, begin, gl.where(first < length, gl.cdiv(n - begin, STEP), 0))
    first_step = head * gl.cdiv(n, STEP) + begin // STEP

    keys = pipes.pipe_of(pipes.slots_for(k_desc, 1), READERS=2, WRITERS=2)
    queries = pipes.pipe_of(pipes.slots_for(q_desc, 2), READERS=2, WRITERS=4)
    inputs = (
        keys, pipes.alongside(keys, v_desc), queries, pipes.alongside(queries, dout_desc),
        pipes.alongside(queries, lse_desc), pipes.alongside(queries, delta_desc),
    )  # fmt: skip
    ds_slots = gl.allocate_shared_memory(q_desc.dtype, [2, KEYS, STEP], gl.NVMMASharedLayout(128, 16))
    gradients = pipes.pipe_of(ds_slots, READERS=2, WRITERS=2)
    for_dq = (gradients, pipes.slots_for(sums_desc, 2), sums_desc, first_step)
    gl.warp_specialize(
        [
            (walk_queries, (inputs, for_dq, dk_desc, dv_desc, job, scale, CAUSAL, gl.constexpr(0))),
            (walk_queries, (inputs, for_dq, dk_desc, dv_desc, job, scale, CAUSAL, gl.constexpr(1))),
            (
                load_steps,
                (inputs, (k_desc, v_desc, q_desc, dout_desc, lse_desc, delta_desc), job, first_step),
            ),
        ],
        worker_num_warps=[4, 1],
        worker_num_regs=[240, 24],
    )


def backward_in_five(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, lengths: torch.Tensor, causal: bool,
    out: torch.Tensor, lse: torch.Tensor, dout: torch.Tensor,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:  # fmt: skip
    (batch, heads, n, d), step = q.shape, STEP.value
    steps = batch * heads * triton.cdiv(n, step)
    dq, dk, dv = (q.new_empty(q.shape) for _ in range(3))
    packed = None if is_describable(dout) else q.new_empty(q.shape)
    (lses, deltas), sums = lse.new_empty((2, steps * step)), lse.new_empty((steps * step * d // 32, 32))
    prepare_kernel[(steps,)](
        out, lse, dout, *dout.stride(), packed, lses, deltas, sums, heads, n, d, num_warps=8
    )
    by_step = (q, dout if packed is None else packed, dk, dv)
    q_desc, dout_desc, dk_desc, dv_desc = (pipes.describe_heads(x, step) for x in by_step)
    k_desc, v_desc = (pipes.describe_heads(x, KEYS.value) for x in (k, v))
    attention_backward_kernel[(batch * heads * triton.cdiv(n, KEYS.value),)](
        q_desc, k_desc, v_desc, lengths, dout_desc, pipes.describe(lses, step), pipes.describe(deltas, step),
        pipes.describe(sums, d, 32), dk_desc, dv_desc, heads, d**-0.5, causal,
    )  # fmt: skip
    finish_kernel[(steps,)](sums, dq, n, d**-0.5, d, num_warps=8)
    return dq, dk, dv

"""Softmax and cross-entropy of a wide row in one pass, with the row in the registers of a whole cluster.

Two passes load each element twice and exponentiate it twice, which cannot keep up with an H200's memory. Here each
warp normalises its own part, and the warps exchange their maxima and sums, as the online softmax merges its blocks.
"""

import torch
import triton
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from kernels_ref.fast._card import runs_gluon
from kernels_ref.fast._wide_rows import exp
from kernels_ref.fast.hopper import cluster

#: What a warp loads at a time: 16 bytes of 16-bit floats for each thread.
PIECE = gl.constexpr(256)
#: A narrower row fits in one program. With a wider one, a multiprocessor would have registers for only one.
NARROWEST, WIDEST = 8193, 196_608
#: Cache lines of 128 bytes, so 4 MiB.
_LINES_AHEAD = gl.constexpr(2**15)


@gluon.jit
def prefetch_later_row(x_ptr, row_stride, row, n, WIDTH: gl.constexpr):
    """A program holds its registers while it waits for its loads. From the L2 cache, that wait is shorter."""
    LINE: gl.constexpr = 128 * 8 // x_ptr.dtype.element_ty.primitive_bitwidth
    later = row + _LINES_AHEAD * LINE // n
    if later < gl.num_programs(0):
        warps, lanes = cluster.warps_and_lanes(32)
        threads: gl.constexpr = 32 * gl.num_ctas() * gl.num_warps()
        for first in gl.static_range(0, WIDTH, LINE * threads):
            lines = x_ptr + later * row_stride + gl.minimum(first + (32 * warps + lanes) * LINE, n - 1)
            gl.inline_asm_elementwise("prefetch.global.L2 [$1];", "=r,l", [lines], gl.int32, False, 1)


@gluon.jit
def wide_row_kernel(x_ptr, row_stride, targets_ptr, losses_ptr, out_ptr, n, PIECES: gl.constexpr):
    cluster.open_inbox()
    row = gl.program_id(0).to(gl.int64)
    warps, lanes = cluster.warps_and_lanes(PIECE, RUN=128 // x_ptr.dtype.element_ty.primitive_bitwidth)
    # A tensor's size is a power of two, and a tuple's need not be. Only the last piece can pass the row's end.
    SPAN: gl.constexpr = PIECE * gl.num_ctas() * gl.num_warps()
    columns, row_ptr = warps * PIECE + lanes, x_ptr + row * row_stride
    pieces: gl.tuple = ()
    in_row = columns < n - (PIECES - 1) * SPAN
    for piece in gl.static_range(PIECES - 1):
        pieces += (gl.load(row_ptr + piece * SPAN + columns),)
    pieces += (gl.load(row_ptr + (PIECES - 1) * SPAN + columns, mask=in_row, other=-float("inf")),)
    prefetch_later_row(x_ptr, row_stride, row, n, PIECES * SPAN)
    if targets_ptr is not None:
        target = gl.load(targets_ptr + row)
        picked = gl.load(row_ptr + target, mask=(target >= 0) & (target < n), other=float("nan"))

    tops = pieces[0].to(gl.float32)
    for piece in gl.static_range(1, PIECES):
        tops = gl.maximum(tops, pieces[piece].to(gl.float32))
    own_top = gl.max(tops, 2, keep_dims=True)
    # With no finite value, shifting by the maximum would be -inf minus -inf.
    shift = gl.where(own_top == -float("inf"), 0.0, own_top)
    weights, sums = [exp(x.to(gl.float32) - shift) for x in pieces], gl.zeros_like(tops)
    for piece in gl.static_range(PIECES):
        sums += weights[piece]

    all_tops, all_totals = cluster.exchange(own_top, gl.sum(sums, 2, keep_dims=True))
    top = gl.max(all_tops, 2, keep_dims=True)
    total = gl.sum(all_totals * exp(all_tops - top), 2, keep_dims=True)
    if targets_ptr is not None:
        writers, _ = cluster.warps_and_lanes(1)
        gl.store(losses_ptr + row + writers, (top - picked.to(gl.float32)) + gl.log(total), mask=writers == 0)
    top, total = gl.convert_layout(top, warps.type.layout), gl.convert_layout(total, warps.type.layout)
    scale = exp(own_top - top) / total
    for piece in gl.static_range(PIECES):
        p = weights[piece] * scale
        if targets_ptr is not None and target // SPAN == piece:
            p = gl.where(columns == target.to(gl.int32) % SPAN, p - 1, p)
        gl.store(out_ptr + row * n + piece * SPAN + columns, p, mask=in_row if piece == PIECES - 1 else None)


def suits_a_cluster(x: torch.Tensor) -> bool:
    """Triton makes 16-byte loads only where it knows that sizes are multiples of 16."""
    n = x.shape[1]
    return runs_gluon(x) and NARROWEST <= n <= WIDEST and n % 16 == x.stride(0) % 16 == x.data_ptr() % 16 == 0


def softmax_by_cluster(
    x: torch.Tensor, targets: torch.Tensor | None = None, losses: torch.Tensor | None = None
) -> torch.Tensor:
    """With `targets` it returns the loss's gradient, and fills in `losses`."""
    m, n = x.shape
    # Up to 64 elements a thread, while there are warps to be had. Eight programs is the most that CUDA promises.
    all_warps = min(64, triton.next_power_of_2(triton.cdiv(n, 8 * PIECE.value)))
    programs, pieces = min(8, all_warps // 4), triton.cdiv(n, all_warps * PIECE.value)
    out = x.new_empty((m, n))
    wide_row_kernel[(m,)](
        x, x.stride(0), targets, losses, out, n, pieces,
        num_ctas=programs, num_warps=all_warps // programs, maxnreg=80 if pieces <= 8 else 128,
    )  # fmt: skip
    return out

import torch
import triton
import triton.language as tl

from kernels_ref._validate import require_dropout
from kernels_ref.dropout_fast import block_uniforms

#: Four Philox calls a thread, whose rounds hide each other's latency.
BLOCK_SIZE = 2048


@triton.jit
def drop_block(x_ptr, out_ptr, p, scale, seed, pid, offsets, mask):
    x = tl.load(x_ptr + offsets, mask=mask).to(tl.float32)
    keep = block_uniforms(seed, pid, offsets.shape[0]) > p
    tl.store(out_ptr + offsets, tl.where(keep, x * scale, 0.0), mask=mask)


@triton.jit(do_not_specialize=["seed"])
def dropout_fast_kernel(x_ptr, out_ptr, n, p, scale, seed, BLOCK_SIZE: tl.constexpr, RAGGED: tl.constexpr):
    pid = tl.program_id(0).to(tl.int64)
    offsets = pid * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    # As in swiglu.py, a ragged mask is kept to the last block. Any other costs less than the branch would.
    if RAGGED and (pid + 1) * BLOCK_SIZE <= n:
        drop_block(x_ptr, out_ptr, p, scale, seed, pid, offsets, None)
    else:
        drop_block(x_ptr, out_ptr, p, scale, seed, pid, offsets, offsets < n)


def dropout_fast(x: torch.Tensor, p: float, seed: int) -> torch.Tensor:
    require_dropout(x, p, seed)
    out, n = x.new_empty(x.shape), x.numel()
    dropout_fast_kernel[(triton.cdiv(n, BLOCK_SIZE),)](
        x, out, n, float(p), 1 / (1 - p), seed, BLOCK_SIZE, n % 16 != 0
    )
    return out

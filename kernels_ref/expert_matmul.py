import torch
import triton
import triton.language as tl

from kernels_ref._tiles import BLOCK, require_dense
from kernels_ref._validate import require, require_alike
from kernels_ref._validate_integers import require_integers


@triton.jit
def expert_matmul_kernel(
    x_ptr, w_ptr, w_stride_e, w_stride_k, w_stride_n, starts_ptr, out_ptr, n_experts, n, k,
    EXPERTS: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    # Neighbouring programs share their rows and their expert.
    tile, tile_n = tl.program_id(0) // tl.cdiv(n, BLOCK), tl.program_id(0) % tl.cdiv(n, BLOCK)
    lanes = tl.arange(0, EXPERTS)
    ends = tl.load(starts_ptr + lanes + 1, mask=lanes < n_experts, other=0)
    tiles = tl.cdiv(ends - tl.load(starts_ptr + lanes, mask=lanes < n_experts, other=0), BLOCK)
    is_before = tl.cumsum(tiles, axis=0) <= tile
    expert = tl.sum(is_before.to(tl.int64), axis=0)
    if expert >= n_experts:
        return
    first = tl.load(starts_ptr + expert) + (tile - tl.sum(tl.where(is_before, tiles, 0), axis=0)) * BLOCK
    rows = first.to(tl.int64) + tl.arange(0, BLOCK)[:, None]
    columns = tile_n.to(tl.int64) * BLOCK + tl.arange(0, BLOCK)[None, :]
    in_group = rows < tl.load(starts_ptr + expert + 1)
    matrix_ptr = w_ptr + expert * w_stride_e + columns * w_stride_n
    acc = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(0, k, BLOCK):
        inner = start + tl.arange(0, BLOCK).to(tl.int64)
        across, down = inner[None, :], inner[:, None]
        x = tl.load(x_ptr + rows * k + across, mask=in_group & (across < k), other=0.0)
        w = tl.load(matrix_ptr + down * w_stride_k, mask=(down < k) & (columns < n), other=0.0)
        acc = tl.dot(x, w, acc)
    tl.store(out_ptr + rows * n + columns, acc, mask=in_group & (columns < n))


def require_experts(x: torch.Tensor, w: torch.Tensor, starts: torch.Tensor) -> None:
    require_dense("x", x, dims=2)
    require_alike(x=x, w=w)
    require_integers("starts", starts, torch.int32, dims=1)
    k, n_experts = x.shape[1], len(starts) - 1
    require(
        w.dim() == 3 and w.shape[:2] == (n_experts, k) and w.numel() > 0,
        f"w must have the shape ({n_experts}, {k}, N), not {tuple(w.shape)}",
    )


def expert_matmul(x: torch.Tensor, w: torch.Tensor, starts: torch.Tensor) -> torch.Tensor:
    require_experts(x, w, starts)
    m, (n_experts, k, n) = len(x), w.shape
    out = torch.empty((m, n), dtype=x.dtype, device=x.device)
    most_tiles = min(m, triton.cdiv(m, BLOCK) + n_experts - 1)
    expert_matmul_kernel[(most_tiles * triton.cdiv(n, BLOCK),)](
        x, w, *w.stride(), starts, out, n_experts, n, k, triton.next_power_of_2(n_experts), BLOCK
    )
    return out

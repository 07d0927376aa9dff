import torch
import triton
import triton.language as tl

from kernels_ref._fp8 import require_scales, sizes_of, step_product
from kernels_ref._tiles import BLOCK, own_tile, tile_grid


@triton.jit
def fp8_matmul_kernel(a_ptr, b_ptr, a_scales_ptr, b_scales_ptr, c_ptr, m, n, k, BLOCK: tl.constexpr):
    rows, columns = own_tile(m, n, 8, BLOCK)
    acc = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(0, k, 128):
        acc += step_product(a_ptr, b_ptr, rows, columns, start, m, n, k)
    acc *= tl.load(a_scales_ptr + rows, mask=rows < m, other=0.0)
    acc *= tl.load(b_scales_ptr + columns, mask=columns < n, other=0.0)
    tl.store(c_ptr + rows * n + columns, acc, mask=(rows < m) & (columns < n))


def require_scaled(a: torch.Tensor, b: torch.Tensor, a_scales: torch.Tensor, b_scales: torch.Tensor) -> None:
    m, n, _ = sizes_of(a, b)
    require_scales("a_scales", a_scales, (m,), a.device)
    require_scales("b_scales", b_scales, (n,), a.device)


def fp8_matmul(
    a: torch.Tensor, b: torch.Tensor, a_scales: torch.Tensor, b_scales: torch.Tensor
) -> torch.Tensor:
    require_scaled(a, b, a_scales, b_scales)
    (m, k), n = a.shape, len(b)
    c = torch.empty((m, n), dtype=torch.bfloat16, device=a.device)
    fp8_matmul_kernel[tile_grid(m, n)](a, b, a_scales, b_scales, c, m, n, k, BLOCK)
    return c

"""For large products on a card with a copy engine for tiles (the TMA of an H100).

A tensor descriptor hands a whole tile's addresses and bounds to that engine, which frees the threads'
registers for a 128 x 256 accumulator. It needs rows that start on 16-byte boundaries.
Scratch: a padded copy of an operand that has no such rows or columns.
"""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from kernels_ref.fast._matmul_tiles import Tiles, persistent_programs, store_tile, tile_corner, tile_count
from kernels_ref.fast.strided_copy import copy_into


@triton.jit
def load_tile(descriptor, top, left, TRANSPOSED: tl.constexpr):
    return descriptor.load([left, top]).T if TRANSPOSED else descriptor.load([top, left])


@triton.jit
def descriptor_matmul_kernel(
    a_desc, b_desc, c_desc, c_ptr, m, n, k, A_TRANSPOSED: tl.constexpr, B_TRANSPOSED: tl.constexpr,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, GROUP: tl.constexpr,
):  # fmt: skip
    # A program stays for tile after tile. With the two loops flattened into one pipeline, the next tile's
    # loads are under way while this one is stored.
    count = tl.cdiv(m, BLOCK_M) * tl.cdiv(n, BLOCK_N)
    for tile in tl.range(tl.program_id(0), count, tl.num_programs(0), flatten=True):
        top, left = tile_corner(tile, m, n, BLOCK_M, BLOCK_N, GROUP)
        acc = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for step in range(tl.cdiv(k, BLOCK_K)):
            a = load_tile(a_desc, top, step * BLOCK_K, A_TRANSPOSED)
            b = load_tile(b_desc, step * BLOCK_K, left, B_TRANSPOSED)
            acc = tl.dot(a, b, acc)
        if c_desc is None:
            store_tile(c_ptr, top, left, acc, m, n)
        else:
            # A store passes through shared memory. In halves, it leaves room for one more stage of loads.
            first, second = acc.reshape(BLOCK_M, 2, BLOCK_N // 2).permute(0, 2, 1).split()
            c_desc.store([top, left], first.to(c_desc.dtype))
            c_desc.store([top, left + BLOCK_N // 2], second.to(c_desc.dtype))


def has_aligned_rows(x: torch.Tensor) -> bool:
    row_stride, column_stride = x.stride()
    return column_stride == 1 and row_stride >= x.shape[1] and row_stride % 8 == 0 and x.data_ptr() % 16 == 0


def is_describable(x: torch.Tensor) -> bool:
    return has_aligned_rows(x) or has_aligned_rows(x.T)


def _describe(x: torch.Tensor, rows: int, columns: int) -> tuple[TensorDescriptor, bool]:
    """Also says whether the descriptor is of the transpose."""
    if has_aligned_rows(x.T):
        return TensorDescriptor.from_tensor(x.T, [columns, rows]), True
    if not has_aligned_rows(x):
        # The copy reads each element once. The product would read it, two bytes at a time, once for each tile.
        m, n = x.shape
        x = copy_into(x.new_empty((m, 64 * triton.cdiv(n, 64)))[:, :n], x)
    return TensorDescriptor.from_tensor(x, [rows, columns]), False


def multiply_by_descriptor(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor, tiles: Tiles) -> None:
    (m, k), n = a.shape, b.shape[1]
    (a_desc, a_transposed), (b_desc, b_transposed) = (
        _describe(a, tiles.m, tiles.k),
        _describe(b, tiles.k, tiles.n),
    )
    c_desc = TensorDescriptor.from_tensor(c, [tiles.m, tiles.n // 2]) if has_aligned_rows(c) else None
    descriptor_matmul_kernel[(persistent_programs(tile_count(m, n, tiles), a.device),)](
        a_desc, b_desc, c_desc, c, m, n, k, a_transposed, b_transposed, tiles.m, tiles.n, tiles.k, tiles.group,
        num_warps=tiles.warps, num_stages=tiles.stages,
    )  # fmt: skip

"""A warp group's products. They run on their own once started, so the warps can do other work until they wait."""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import warpgroup_mma

#: Four warps make a warp group, which multiplies this many rows in one instruction.
GROUP_ROWS = gl.constexpr(64)


@gluon.jit
def zeros(COLUMNS: gl.constexpr, BITS: gl.constexpr = 16):
    """Sums, laid out as the instruction for operands of so many bits leaves them."""
    layout: gl.constexpr = gl.NVMMADistributedLayout([3, 0], [4, 1], [16, COLUMNS, 256 // BITS])
    return gl.zeros([GROUP_ROWS, COLUMNS], gl.float32, layout)


@gluon.jit
def start_product(a, b):
    sums = zeros(b.shape[1], b.dtype.primitive_bitwidth)
    return warpgroup_mma(a, b, sums, use_acc=False, is_async=True)


@gluon.jit
def as_operand(tile, sums):
    """One product's result becomes the next one's left side, with no lane changing threads."""
    return gl.convert_layout(tile, gl.DotOperandLayout(0, sums.type.layout, 2), assert_trivial=True)


@gluon.jit
def columns_below(ends, tile):
    """A mask for `tile`, from an end for each row.

    Bits 1 and 2 of a column say which thread has it, and the rest are constants. With those two on the right,
    the compiler does not keep a register for each column.
    """
    columns = gl.arange(0, tile.shape[1], gl.SliceLayout(0, tile.type.layout))[None, :]
    return (columns & ~6) < ends[:, None] - (columns & 6)

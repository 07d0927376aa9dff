"""All that differs between the Gluon of Triton 3.6 and that of 3.9."""

from typing import Any

import triton
from packaging.version import Version
from triton._C.libtriton import ir
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language._core import builtin
from triton.experimental.gluon.language.nvidia.hopper import tma


@builtin
def _add_to_memory(descriptor: Any, corner: Any, tile: Any, _semantic: Any = None) -> None:
    """Before 3.8 the compiler has this instruction, and the language has no name for it."""
    corner = _semantic._convert_to_ir_values(corner, require_i64=False)
    kind = ir.DESCRIPTOR_REDUCE_KIND.ADD
    _semantic.builder.create_async_tma_reduce(kind, descriptor.handle, corner, tile.handle)


start_load = getattr(tma, "async_load", tma.async_copy_global_to_shared)
start_store = getattr(tma, "async_store", tma.async_copy_shared_to_global)
start_add = getattr(tma, "async_atomic_add", _add_to_memory)
barrier = getattr(gl, "barrier", None) or gl.thread_barrier
#: Triton 3.9 moves an addition past the next product unless it is stopped, and spills its terms. Stopping it costs 1%.
PUTS_OFF_SUMS = gl.constexpr(Version(triton.__version__) >= Version("3.8"))

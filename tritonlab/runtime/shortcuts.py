"""Skips Triton's type checking for operations that it has already checked.

Most of an interpreted program's time goes into working out types, which are the same in every program.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime.interpreter import TensorHandle

from tritonlab.runtime.builder import Builder
from tritonlab.runtime.session import Options

_ARITHMETIC = {"add": np.add, "sub": np.subtract, "mul": np.multiply}
_BITWISE = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
_COMPARISONS = {
    "lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal, "eq": np.equal, "ne": np.not_equal,
}  # fmt: skip
#: By dtype, the operations that NumPy does exactly as Triton does when both sides have that dtype.
_OPERATIONS: dict[str, dict[str, Any]] = {
    "int1": _BITWISE,
    "fp32": _COMPARISONS,
    **dict.fromkeys(("int32", "int64", "uint32", "uint64"), _ARITHMETIC | _BITWISE | _COMPARISONS),
}


def _kind(value: Any) -> Any:
    """All that the type of a result depends on, or None for an operand that has no shortcut."""
    if type(value) is tl.tensor:
        return value.dtype.name, value.handle.data.shape, value.type.is_block()
    return "int" if type(value) is int and 0 <= value < 2**31 else None


def _data(value: Any) -> Any:
    return value if type(value) is int else value.handle.data


def _operation(method: str, left: Any, right: Any, builder: Builder) -> Callable[[Any, Any], Any] | None:
    """A function from the operands to the result's handle."""
    dtypes, name = [side.dtype for side in (left, right) if type(side) is tl.tensor], method.strip("_")
    if type(left) is tl.tensor and left.dtype.is_ptr():
        if name != "add" or (len(dtypes) == 2 and dtypes[1].name not in ("int32", "int64")):
            return None
        width = max(1, left.dtype.element_ty.primitive_bitwidth // 8)
        return lambda a, b: _handle(
            a.handle.data + (np.asarray(_data(b), np.int64) * width).view(np.uint64), a.dtype
        )
    if dtypes[0] != dtypes[-1] or (dtypes[0].name == "int1" and len(dtypes) == 1):
        return None
    if dtypes[0].name == "fp32" and name in _ARITHMETIC and len(dtypes) == 2:
        create = getattr(builder, f"create_f{name}")
        return lambda a, b: create(a.handle, b.handle)
    if (function := _OPERATIONS.get(dtypes[0].name, {}).get(name)) is None:
        return None
    dtype = tl.int1 if name in _COMPARISONS else dtypes[0]
    return lambda a, b: _handle(function(_data(a), _data(b)), dtype)


def _handle(data: np.ndarray, dtype: Any) -> TensorHandle:
    handle = object.__new__(TensorHandle)
    handle.data, handle.dtype, handle.attr = data, dtype, {}
    return handle


def _like(model: Any, handle: TensorHandle) -> Any:
    tensor = object.__new__(tl.tensor)
    tensor.__dict__.update(model.__dict__, handle=handle)
    return tensor


class Shortcuts:
    """Each method takes `checked`, which does the same through Triton, and calls it the first time."""

    def __init__(self, builder: Builder, options: Options) -> None:
        # Random words and overflows are followed through the builder, so then nothing may go round it.
        self._builder, self._enabled = builder, not (options.traces_draws or options.samples)
        self._known: dict[tuple, tuple[Any, Any]] = {}

    def binary(self, method: str, left: Any, right: Any, checked: Callable[[], Any]) -> Any:
        key = (method, _kind(left), _kind(right))
        if None in key or not self._enabled or self._builder.has_overflowed:
            return checked()
        if key not in self._known:
            self._known[key] = checked(), _operation(method, left, right, self._builder)
            return self._known[key][0]
        model, operation = self._known[key]
        return checked() if operation is None else _like(model, operation(left, right))

    def subscript(self, tensor: Any, index: Any, checked: Callable[[], Any]) -> Any:
        """Indexing a block only ever adds axes of length 1."""
        if not self._enabled or self._builder.has_overflowed:
            return checked()
        key = (repr(index), _kind(tensor))
        if key not in self._known:
            self._known[key] = checked(), None
        model = self._known[key][0]
        return _like(model, _handle(tensor.handle.data.reshape(model.handle.data.shape), model.handle.dtype))

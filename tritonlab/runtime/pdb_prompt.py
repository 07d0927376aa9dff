"""Makes pdb at home in a kernel: it steps only through the user's lines, and prints and computes with blocks."""

import ast
import sys
from contextlib import suppress
from types import FrameType
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime.interpreter import TensorHandle

from tritonlab.runtime import rewrite
from tritonlab.runtime.errors import LaunchError, package_of
from tritonlab.runtime.formats import numbers
from tritonlab.runtime.memory import Memory

_NOT_THE_USERS = {"tritonlab", "triton", "torch", "numpy", *sys.stdlib_module_names}


def _is_the_users(frame: FrameType) -> bool:
    return package_of(frame) not in _NOT_THE_USERS and frame.f_code.co_filename != "<string>"


def _is_block(value: Any) -> bool:
    return isinstance(value, tl.tensor) and isinstance(value.handle, TensorHandle)


def _as_array(value: Any) -> Any:
    if not _is_block(value):
        return value
    return numbers(value.handle) if value.type.is_block() else numbers(value.handle)[0]


def _text(tensor: Any, memory: Memory) -> str:
    """Such as `[1., 2.] float32[2]`, or `x_ptr + [0, 1] pointer<fp32>[2]`."""
    if not _is_block(tensor):
        return object.__repr__(tensor)
    data, base = np.asarray(_as_array(tensor)), ""
    if tensor.dtype.is_ptr():
        places = [memory.locate(address) or ("?", address) for address in data.ravel().tolist()]
        data = np.reshape([place[1] for place in places], data.shape)
        base = " or ".join(dict.fromkeys(place[0] for place in places)) + " + "
    shape = str(list(data.shape)) if data.ndim else ""
    return f"{base}{np.array2string(data, separator=', ', prefix=base)}  {tensor.dtype}{shape}"


def adapt(evaluator: Any, debugger: Any) -> None:
    """For the debugger that a kernel has just started. Each stop starts a new one."""
    if not hasattr(debugger, "_getval"):
        return
    debugger.stop_here = lambda frame: _is_the_users(frame) and type(debugger).stop_here(debugger, frame)
    tl.tensor.__repr__ = lambda tensor: _text(tensor, evaluator.memory)
    as_python, run_statement = debugger._getval, debugger.default

    def evaluate(text: str) -> Any:
        """As the kernel would: `tl.sum(x)`. Failing that as NumPy would: `x[3]`."""
        frame = debugger.curframe
        names = frame.f_globals | dict(frame.f_locals)
        arrays = {name: _as_array(value) for name, value in names.items()}
        if any(value is evaluator for value in frame.f_locals.values()):
            try:
                return rewrite.evaluate(text, evaluator, names)
            except Exception as error:
                if isinstance(error, LaunchError):
                    debugger.error(error.message)
                    raise
            with suppress(Exception):
                return eval(text, arrays)
        return as_python(text)

    def default(line: str) -> None:
        try:
            ast.parse(line, mode="eval")
        except SyntaxError:
            return run_statement(line)
        with suppress(Exception):  # pdb has printed it.
            debugger.displayhook(evaluate(line))

    debugger._getval, debugger.default = evaluate, default

"""Triton's number formats in NumPy, which has no bfloat16 or fp8: those are kept as their bits."""

import functools
from typing import Any

import numpy as np
import torch
from triton.runtime.interpreter import TensorHandle
from triton.runtime.interpreter import _get_np_dtype as _look_up_numpy_dtype

from tritonlab.runtime.errors import MachineLimitError

_TORCH_DTYPES = {"bf16": torch.bfloat16, "fp8e4nv": torch.float8_e4m3fn, "fp8e5": torch.float8_e5m2}
_NUMPY_DTYPES: dict[str, np.dtype] = {}


def numpy_dtype(dtype: Any) -> np.dtype:
    """Cached, since Triton builds its table anew at each look-up."""
    name = dtype.scalar.name
    if name not in _NUMPY_DTYPES:
        _NUMPY_DTYPES[name] = _look_up_numpy_dtype(dtype.scalar)
    return _NUMPY_DTYPES[name]


def torch_dtype(dtype: Any) -> torch.dtype:
    return _TORCH_DTYPES.get(dtype.scalar.name) or getattr(torch, numpy_dtype(dtype).name)


@functools.cache
def _fp8_values(name: str) -> np.ndarray:
    """What each of the 256 bytes stands for."""
    if name not in _TORCH_DTYPES:
        raise MachineLimitError(f"The interpreter has no `{name}`.")
    return torch.arange(256, dtype=torch.uint8).view(_TORCH_DTYPES[name]).float().numpy()


def handle_of(data: np.ndarray, dtype: Any) -> TensorHandle:
    """Spares the constructor's check of the width, which takes longer than most operations."""
    handle = object.__new__(TensorHandle)
    handle.data, handle.dtype, handle.attr = data, dtype, {}
    return handle


def numbers(handle: TensorHandle) -> np.ndarray:
    """A block's values."""
    name = handle.dtype.scalar.name
    if name == "bf16":
        return (handle.data.astype(np.uint32) << 16).view(np.float32)
    return _fp8_values(name)[handle.data] if name.startswith("fp8") else handle.data


def _to_fp8(values: np.ndarray, name: str) -> np.ndarray:
    """A GPU saturates: what is too large, infinity too, becomes the largest finite number."""
    table = _fp8_values(name)[:128]
    finite, sizes = table[np.isfinite(table)], np.abs(values)
    halfway = (finite[1:] + finite[:-1]) / 2
    below, above = (np.searchsorted(halfway, sizes, side) for side in ("left", "right"))
    codes = np.where(below % 2 == 0, below, above) | np.signbit(values) << 7
    return np.where(np.isnan(values), 0x7F, codes).astype(np.uint8)


def _to_bfloat16(values: np.ndarray) -> np.ndarray:
    single = values.astype(np.float32)
    bits = single.view(np.uint32)
    tie_break = (bits >> 16) & 1
    if values.dtype != np.float32:  # Rounding to float32 may have made a tie that was none.
        wide = values.astype(np.longdouble)
        tie_break = np.where(wide == single, tie_break, abs(wide) > abs(single))
    return np.where(np.isnan(values), 0x7FFF, (bits + 0x7FFF + tie_break) >> 16).astype(np.uint16)


def rounded(values: np.ndarray, dtype: Any) -> TensorHandle:
    """A block of `dtype` that holds `values`, rounded to nearest with ties to even."""
    dtype = dtype.scalar
    if dtype.name == "bf16":
        return handle_of(_to_bfloat16(values), dtype)
    if dtype.name.startswith("fp8"):
        return TensorHandle(_to_fp8(values, dtype.name), dtype)
    return handle_of(values.astype(numpy_dtype(dtype), copy=False), dtype)


def truncated(values: np.ndarray, dtype: Any) -> TensorHandle:
    """Like `rounded`, but towards zero."""
    nearest = rounded(values, dtype)
    bits = nearest.data.view(f"u{nearest.data.itemsize}") - (abs(numbers(nearest)) > abs(values))
    return TensorHandle(bits.view(nearest.data.dtype), nearest.dtype)


def flushed(values: np.ndarray) -> np.ndarray:
    """Libdevice, and the instructions that approximate, take a subnormal float32 for zero."""
    return values * (abs(values) >= np.finfo(np.float32).tiny) if values.dtype == np.float32 else values


def saturated(values: np.ndarray, dtype: Any) -> np.ndarray:
    """Floats as integers of a NumPy dtype. NaN gives 0, or the top bit alone if either side has 64 bits."""
    limits, wide = np.iinfo(dtype), values.astype(np.float64)
    inside = np.maximum(np.nan_to_num(wide), limits.min).astype(dtype)
    result = np.where(wide >= limits.max, limits.dtype.type(limits.max), inside)
    if 8 in (values.itemsize, result.itemsize):
        result[np.isnan(wide)] = np.ones(1, dtype) << (limits.bits - 1)
    return result

"""Notices an integer that does not fit its type, and follows it to the addresses that it spoils."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from triton.runtime.interpreter import TensorHandle

from tritonlab.runtime.recording import Remark, Site, first_index


def overflow_in(*handles: Any) -> Remark | None:
    return next(filter(None, (getattr(handle, "overflow", None) for handle in handles)), None)


def describe(exact: np.ndarray, result: np.ndarray, site: Site) -> Remark | None:
    if not (wrapped := exact != result).any():
        return None
    lane, limits = first_index(wrapped), np.iinfo(result.dtype)
    explanation = (
        f"An index overflows in `{site.code}` on line {site.line}: {exact[lane]:,} does not fit in {result.dtype}, "
        f"which ends at {limits.max:,}, and wraps round to {result[lane]:,}. "
    )
    advice = (
        "Convert with `.to(tl.int64)` before multiplying: afterwards is too late."
        if limits.bits == 32
        else "Keep indices in int32, or int64 past 2^31."
    )
    return Remark(f"An index overflows {result.dtype}", explanation + advice, site)


def follow(builder: Any) -> None:
    """From now on, whatever this builder computes from an overflowed value is marked too."""

    def marking(operation: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        result = operation(*args, **kwargs)
        if isinstance(result, TensorHandle) and (overflow := overflow_in(*args)):
            result.overflow = overflow
        return result

    for name in dir(builder):
        if name.startswith("create_") and "load" not in name and "atomic" not in name:
            setattr(builder, name, functools.partial(marking, getattr(builder, name)))

"""Holds `tl.multiple_of`, `tl.max_contiguous` and `tl.max_constancy` to their word. The compiler does not."""

from typing import Any

import numpy as np
import triton.language as tl

from tritonlab.runtime.errors import LaunchError
from tritonlab.runtime.recording import first_index
from tritonlab.runtime.stray import lane_name

HINTS = (tl.multiple_of, tl.max_contiguous, tl.max_constancy)
#: Every allocation starts at a multiple of this many bytes.
_ALIGNMENT = 256


def _steps(values: np.ndarray, axis: int) -> np.ndarray:
    """How far each lane is from the one before it along an axis; 0 for the first."""
    return np.diff(values, axis=axis, prepend=values.take([0], axis))


def _false_multiple(values: np.ndarray, unit: int, claims: list[int], is_pointer: bool) -> str:
    """The claim is about the first lane of each run of consecutive values."""
    starts = np.logical_and.reduce([_steps(values, axis) != unit for axis in range(values.ndim)])
    claim = min(max(claims), _ALIGNMENT) if is_pointer else max(claims)
    if claim < 1 or not (false := starts & (values % claim != 0)).any():
        return ""
    lane = first_index(false)
    what = (
        f"the address is {values[lane] % claim} bytes past one" if is_pointer else f"it is {values[lane]:,}"
    )
    return f"a multiple of {claim}, and {f'in lane {lane_name(lane)} ' * (values.size > 1)}{what}"


def _false_run(values: np.ndarray, step: int, claims: list[int]) -> str:
    for axis, (length, claim) in enumerate(zip(values.shape, claims, strict=False)):
        follows = np.expand_dims(np.arange(length) % max(claim, 1) != 0, tuple(range(1, values.ndim - axis)))
        if (false := follows & (_steps(values, axis) != step)).any():
            kind, verb = ("consecutive", "follow on from") if step else ("equal", "equal")
            lane = lane_name(first_index(false))
            return f"groups of {claim} {kind} values, and lane {lane} does not {verb} the one before it"
    return ""


def check(hint: Any, program: str, input: Any, values: Any) -> Any:
    """Takes the hint's own arguments, and returns what it does."""
    if not isinstance(input, tl.tensor) or input.dtype.is_floating():
        return input
    claims = [int(claim) for claim in (values if isinstance(values, list | tuple) else [values])]
    is_pointer, data = input.dtype.is_ptr(), input.handle.data.astype(np.int64)
    unit = max(1, input.dtype.element_ty.primitive_bitwidth // 8) if is_pointer else 1
    if hint is tl.multiple_of:
        broken = _false_multiple(data, unit, claims, is_pointer)
    else:
        broken = _false_run(data, unit if hint is tl.max_contiguous else 0, claims)
    if broken:
        raise LaunchError(
            f"In program {program}, `tl.{hint.__name__}` promises {broken}. The compiler believes a hint, and "
            "loads several lanes at once, so a GPU may stop at a misaligned address or use the wrong elements. "
            "Remove the hint, or give it only where it holds.",
            headline="A hint to the compiler is false",
        )
    return input

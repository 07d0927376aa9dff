"""Checks a worker's `Run` for what its types cannot rule out. Student code can send anything."""

import dataclasses
from typing import Any

import numpy as np
import torch

from tritonlab.runtime.outcome import Opaque, Run
from tritonlab.runtime.recording import Launch, Recording, View
from tritonlab.runtime.session import tensors_in
from tritonlab.sandbox.codec import MalformedError, TooLargeError

#: The judge makes arrays of these sizes to follow a recording, so they bound its memory.
_MOST_ELEMENTS, _MOST_BYTES = 1 << 25, 1 << 28
_DEEPEST_RESULT, _LONGEST_NAME = 10, 1 << 20


def _require(condition: object, what: str) -> None:
    if not condition:
        raise MalformedError(what)


def result_from(plain: Any, depth: int = 0) -> Any:
    """A result has no declared type, so it arrives as plain data."""
    match plain:
        case None | int() | float() | str() | torch.Tensor():
            return plain
        case {b"class": "Opaque", "type_name": str(name)} if len(name) <= _LONGEST_NAME:
            return Opaque(name)
    _require(type(plain) in (list, tuple) and depth < _DEEPEST_RESULT, "not a result")
    return type(plain)(result_from(item, depth + 1) for item in plain)


def _check_view(view: View, recording: Recording) -> None:
    _require(0 <= view.buffer < len(recording.buffers), "a view of no buffer")
    _require(len(view.shape) == len(view.strides) <= 32 and 1 <= view.itemsize <= 16, "a view's layout")
    _require(min((view.start, *view.shape, *view.strides)) >= 0, "a view's layout")
    end = (view.start + view.span) * view.itemsize
    _require(view.size == 0 or end <= recording.buffers[view.buffer].nbytes, "a view outside its buffer")


def _check_launch(launch: Launch) -> None:
    _require(min(launch.grid, default=0) >= 0 and len(launch.grid) <= 3, "a grid")
    programs = launch.programs
    for access in launch.accesses:
        _require(access.pointer in launch.views and 0 <= access.program < programs, "an access by nothing")
        masks = [mask for mask in (access.active, access.stray) if mask is not None]
        arrays: list[np.ndarray] = masks if access.values is None else [*masks, access.values]
        _require(access.offsets.dtype.kind in "iu" and all(mask.dtype == bool for mask in masks), "an access")
        _require(all(array.shape == access.offsets.shape for array in arrays), "an access")


def _check_recording(recording: Recording, samples: bool) -> None:
    _require(all(buffer.nbytes >= 0 for buffer in recording.buffers), "a buffer's size")
    walked = [*recording.outputs, *(view for buffer in recording.buffers for view in buffer.filled)]
    launched = [view for launch in recording.launches for view in launch.views.values()]
    views = walked + launched
    for view in views:
        _check_view(view, recording)
    for launch in recording.launches:
        _check_launch(launch)
    if samples:
        return  # The judge then goes over the accesses alone.
    if large := [view.shape for view in views if max((view.size, *view.shape)) > _MOST_ELEMENTS]:
        raise TooLargeError(f"a tensor of shape {large[0]}")
    if (size := sum(buffer.nbytes for buffer in recording.buffers)) > _MOST_BYTES:
        raise TooLargeError(f"tensors of {size >> 20:,} MB")
    # The judge goes over a buffer once for each launch that has it, and for each result that is in it.
    used = launched + recording.outputs
    if (size := sum(recording.buffers[view.buffer].nbytes for view in used)) > 16 * _MOST_BYTES:
        raise TooLargeError(f"launches over {size >> 20:,} MB of tensors")
    if (size := sum(view.size for view in walked)) > _MOST_ELEMENTS:
        raise TooLargeError(f"results of {size:,} elements")


def check_run(run: Run, *, on_gpu: bool, samples: bool = False) -> Run:
    run.result = result_from(run.result)
    # Strides of 0 let a few bytes stand for any number of elements.
    size = sum(tensor.numel() for tensor in tensors_in([run.result, run.arguments]))
    if size > (_MOST_BYTES if on_gpu else _MOST_ELEMENTS):
        raise TooLargeError(f"results of {size:,} elements")
    if on_gpu:
        return dataclasses.replace(run, recording=Recording())  # Only its values are judged.
    try:
        _check_recording(run.recording, samples)
    except TooLargeError:
        if run.failure is None:
            raise
        run.recording = Recording()  # The failure says more, and needs no picture.
    return run

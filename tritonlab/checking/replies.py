"""Checks what a worker sent before the judge reads it. Student code can send anything."""

import dataclasses
import functools
import types
import typing
from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np
import torch

from tritonlab.runtime.outcome import Failure, Opaque, Run
from tritonlab.runtime.recording import Launch, Recording, View
from tritonlab.sandbox.wire import TooLargeError, WireError

#: The judge makes arrays of these sizes to follow a recording, so they bound its memory.
_MOST_ELEMENTS, _MOST_BYTES = 1 << 25, 1 << 28
_LONGEST_TEXT = 1 << 20
_DEEPEST_RESULT = 10


def _require(condition: object, what: str) -> None:
    if not condition:
        raise WireError(what)


@functools.cache
def _test_for(hint: Any) -> Callable[[Any], bool]:
    """Whether a value has the type that an annotation names."""
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if hint is Any:
        return lambda value: True
    if hint is str:
        return lambda value: isinstance(value, str) and len(value) <= _LONGEST_TEXT
    if origin is Literal:
        return lambda value: isinstance(value, str) and value in args
    if origin in (types.UnionType, typing.Union):
        choices = list(map(_test_for, args))
        return lambda value: any(test(value) for test in choices)
    if origin in (list, tuple):
        item = _test_for(args[0])
        return lambda value: isinstance(value, list | tuple) and all(map(item, value))
    if origin is dict:
        item = _test_for(args[1])
        return lambda value: isinstance(value, dict) and all(map(item, value.values()))
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        fields = [(name, _test_for(field)) for name, field in typing.get_type_hints(hint).items()]
        return lambda value: type(value) is hint and all(test(getattr(value, name)) for name, test in fields)
    return lambda value: isinstance(value, origin or hint)


def _tensors(result: Any, depth: int = 0) -> Iterator[torch.Tensor]:
    if isinstance(result, torch.Tensor):
        yield result
    elif isinstance(result, list | tuple):
        _require(depth < _DEEPEST_RESULT, "a result that is nested too deeply")
        for item in result:
            yield from _tensors(item, depth + 1)
    else:
        _require(
            result is None or isinstance(result, int | float | str) or _test_for(Opaque)(result), "a result"
        )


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
    views = [*walked, *(view for launch in recording.launches for view in launch.views.values())]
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
    used = [view for launch in recording.launches for view in launch.views.values()] + recording.outputs
    if (size := sum(recording.buffers[view.buffer].nbytes for view in used)) > 16 * _MOST_BYTES:
        raise TooLargeError(f"launches over {size >> 20:,} MB of tensors")
    if (size := sum(view.size for view in walked)) > _MOST_ELEMENTS:
        raise TooLargeError(f"results of {size:,} elements")


def check_failure(reply: Any) -> Failure:
    _require(_test_for(Failure)(reply), "not a failure")
    return typing.cast(Failure, reply)


def check_run(reply: Any, *, on_gpu: bool, samples: bool = False) -> Run:
    _require(_test_for(Run)(reply), "not a run")
    run = typing.cast(Run, reply)
    # Strides of 0 let a few bytes stand for any number of elements.
    size = sum(tensor.numel() for tensor in _tensors(run.result))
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


def check_inspection(reply: Any) -> Run:
    """Only its list of buffers is read, so their sizes do not matter."""
    _require(_test_for(Run)(reply), "not a run")
    return typing.cast(Run, reply)


def check_time(reply: Any) -> float:
    _require(isinstance(reply, float) and 0 < reply < float("inf"), "not a time")
    return typing.cast(float, reply)


def check_loaded(reply: Any) -> bool | None:
    """True if the function is ready, and None if nothing defines it."""
    _require(reply is True or reply is None, "not an answer to loading")
    return typing.cast(bool | None, reply)

"""Tensors at their real size, with no storage. PyTorch knows them as `meta` tensors."""

import contextlib
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from tritonlab.runtime import machine
from tritonlab.runtime.errors import Unsampled
from tritonlab.runtime.recording import View
from tritonlab.runtime.session import Session

#: A tensor with more elements than this is not allocated.
_LARGEST = 1 << 21


def repeated(pattern: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    for axis, length in enumerate(shape):
        if length != pattern.shape[axis]:
            pattern = pattern.index_select(
                axis, torch.arange(length, device=pattern.device) % pattern.shape[axis]
            )
    return pattern


@dataclass(frozen=True)
class Repeated:
    """An argument of any size, whose values are those of `pattern` over and over along each axis."""

    pattern: torch.Tensor
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    @property
    def storage_size(self) -> int:
        return self.offset + View(0, self.shape, self.strides, self.offset, "", 1).span

    def laid_out(self, device: torch.device | str) -> torch.Tensor:
        storage = torch.empty(self.storage_size, dtype=self.pattern.dtype, device=device)
        return storage.as_strided(self.shape, self.strides, self.offset)

    def allocated(self, device: torch.device) -> torch.Tensor:
        tensor = self.laid_out(device)
        distinct = tensor[tuple(slice(None if stride else 1) for stride in self.strides)]
        distinct.copy_(repeated(self.pattern.to(device), distinct.shape))
        return tensor

    def build(self, session: Session) -> torch.Tensor:
        if session.options.on_gpu or max(self.storage_size, math.prod(self.shape)) <= _LARGEST:
            return self.allocated(machine.device())
        view = session.view_of(tensor := self.laid_out("meta"))
        session.patterns[view.buffer] = view, self.pattern
        return tensor


class Elements:
    """Stands in for a hollow buffer's array. Stores are dropped, and only an input's loads mean anything."""

    def __init__(self, session: Session, buffer: int, dtype: np.dtype) -> None:
        view, pattern = session.patterns.get(buffer) or (None, None)
        self._view: View | None = view
        self.are_known = pattern is not None and pattern.element_size() == dtype.itemsize
        self._pattern = np.zeros((), dtype)
        if pattern is not None and self.are_known:
            self._pattern = pattern.contiguous().view(torch.uint8).numpy().view(dtype)

    def __getitem__(self, positions: np.ndarray) -> np.ndarray:
        if self._view is None or not self.are_known:
            return np.full(positions.shape, self._pattern)
        index, _ = self._view.locate(positions - self._view.start)
        return self._pattern[tuple(map(np.mod, index, self._pattern.shape))]

    def __setitem__(self, positions: np.ndarray, values: np.ndarray) -> None:
        pass


def device_for(allocate: Any, args: tuple, kwargs: dict[str, Any]) -> torch.device:
    """Where a new tensor goes, given the call that makes it."""
    wanted = kwargs.get("device") or next(
        (arg.device for arg in args if isinstance(arg, torch.Tensor)), "cpu"
    )
    if allocate(*args, **{**kwargs, "device": "meta"}).numel() > _LARGEST:
        return torch.device("meta")
    return machine.device() if str(wanted) == "meta" else torch.device(wanted)


def fill_survivors(session: Session) -> None:
    """Gives storage to the scratch that a wrapper has kept for its next call, which will not be a sample."""
    survivors = [tensor for reference in session.hollow_scratch if (tensor := reference()) is not None]
    session.hollow_scratch.clear()
    for tensor in survivors:
        if session.recording.is_output(session.view_of(tensor)):
            continue
        # NumPy's zeros take no memory until they are used. The swap fails if a view is kept too.
        with contextlib.suppress(RuntimeError, MemoryError):
            raw = torch.from_numpy(np.zeros(tensor.untyped_storage().nbytes(), np.uint8)).to(machine.device())
            torch.utils.swap_tensors(tensor, raw.view(tensor.dtype).as_strided(tensor.shape, tensor.stride()))


def require_whole(session: Session, read: list[torch.Tensor]) -> None:
    """Stops a wrapper that would compute with values that are not there, or broadcast to a vast result."""
    is_missing = any(
        tensor.is_meta or (session.has_gaps and session.buffer_of(tensor).origin != "input")
        for tensor in read
    )
    if is_missing or math.prod(map(math.prod, {tensor.shape for tensor in read})) > 8 * _LARGEST:
        raise Unsampled("The wrapper reads the whole of a tensor.")

"""Follows, from launch to launch, which bytes of a `torch.empty` tensor nothing has written.

A check reads that off its one recording. A test suite has a recording for each launch, so here it is kept on the
storage.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from tritonlab.runtime.placement import storage_of
from tritonlab.runtime.recording import VERBS, Access, Launch, Remark, Site, index_name
from tritonlab.runtime.session import filler_value, unwatched


@dataclass
class Unwritten:
    #: True for each byte that is still as it was allocated.
    marks: np.ndarray
    site: Site | None
    #: The latest kernel that wrote some of it, and its name for the tensor.
    writer: tuple[str, str] | None = None

    def elements(self, itemsize: int) -> np.ndarray:
        """The same marks, an element at a time."""
        return self.marks[: len(self.marks) // itemsize * itemsize].view(f"u{itemsize}")

    def under(self, tensor: torch.Tensor) -> np.ndarray:
        size = tensor.element_size()
        strides = (*(stride * size for stride in tensor.stride()), 1)
        start = self.marks[int(tensor.storage_offset()) * size :]
        return np.lib.stride_tricks.as_strided(start, (*tensor.shape, size), strides)

    def allocation(self) -> str:
        return f"`{self.site.code}`" if self.site else "`torch.empty`"


@dataclass
class Read:
    """An access that met unwritten elements, and where in the storage those are."""

    access: Access
    indices: np.ndarray
    memory: Unwritten


def describe(launch: Launch, reads: list[Read]) -> Remark:
    """For the reads of one tensor, when the result changes with what they find."""
    access, view = reads[0].access, launch.views[reads[0].access.pointer]
    element = view.index_at(int(reads[0].indices[0]) - view.start)
    advice = "Write it first, or allocate with `torch.zeros`."
    if access.op == "atomic":
        advice = (
            "An atomic combines with what is there, so start from a neutral value, such as `torch.zeros`."
        )
    others = sorted({read.access.site.line for read in reads} - {access.site.line})
    explanation = (
        f"{launch.program_noun.title()} {launch.program_name(access.program)} {VERBS[access.op]} "
        f"`{access.pointer}{index_name(element) if element else ''}` before anything has written it, and "
        f"{reads[0].memory.allocation()} leaves whatever was in that memory. {advice}"
    ) + "".join(f" Line {line} reads it too." for line in others)
    return Remark("Uninitialised memory reaches the result", explanation, access.site)


def of(storage: Any) -> Unwritten | None:
    memory = getattr(storage, "_tritonlab_unwritten", None)
    # A storage that was resized has marks that no longer fit.
    return memory if memory is not None and len(memory.marks) == storage.nbytes() else None


def forget(storage: Any) -> None:
    if storage is not None:
        storage._tritonlab_unwritten = None


def poison_value(dtype: torch.dtype) -> float:
    """NaN, or an integer that is far from 0."""
    return filler_value("nan", dtype) or filler_value("high", dtype)


def poison(tensor: torch.Tensor, site: Site | None) -> None:
    """Marks a new tensor as unwritten, and fills it so that it does not pass for zeros."""
    storage = storage_of(tensor)
    with unwatched():
        if storage is None or type(tensor) is not torch.Tensor or not tensor.numel():
            return
        try:
            tensor.detach().fill_(poison_value(tensor.dtype))
        except (RuntimeError, TypeError):  # A packed dtype, which has no numbers of its own.
            return
    storage._tritonlab_unwritten = Unwritten(np.ones(storage.nbytes(), bool), site)


def note_written(tensor: torch.Tensor) -> None:
    if memory := of(storage := storage_of(tensor)):
        if tensor.is_contiguous() and tensor.nbytes == len(memory.marks):
            forget(storage)
        else:
            memory.under(tensor)[...] = False


def follow(launch: Launch, storages: dict[int, Any]) -> list[Read]:
    """Notes what a launch wrote, and returns its reads of what was unwritten. `storages` goes by buffer."""
    memories = {buffer: memory for buffer, storage in storages.items() if (memory := of(storage))}
    reads = []
    for access in launch.accesses if memories else ():
        view = launch.views[access.pointer]
        if memory := memories.get(view.buffer):
            marks, indices = memory.elements(view.itemsize), view.start + access.touched()
            if access.op != "store" and len(stale := indices[marks[indices] != 0]):
                reads.append(Read(access, stale, memory))
            if access.writes:
                marks[indices], memory.writer = 0, (launch.kernel, access.pointer)
    for buffer, memory in memories.items():
        if not memory.marks.any():
            forget(storages[buffer])
    return reads

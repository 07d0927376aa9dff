"""Reads a recording as figures: bytes against the minimum, sectors, launches and registers. Never a time.

The unit of the model is one access: a load, store or atomic by one program. It moves each element that an
active lane names, once, and touches each 32-byte sector that holds one. Nothing is remembered from one access
to the next, so a repeat counts again although a GPU's caches may absorb it. An atomic reads and writes.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tritonlab.runtime.recording import Access, HostOperation, Language, Launch, Recording, Site, View

SECTOR_BYTES = 32

#: A `copy` is a tensor that PyTorch computed in the wrapper; `scratch` is any other that is not returned.
Role = Literal["input", "output", "scratch", "copy"]
#: A buffer, and the argument that it was reached by. Arguments that share memory are counted apart.
_Tensor = tuple[int, str]


@dataclass(frozen=True)
class Traffic:
    """What some accesses moved."""

    bytes: int = 0
    #: Each distinct input element read once, and each output element written once.
    minimum_bytes: int = 0
    sectors: int = 0
    #: The sectors that would do if the bytes of each access lay side by side from the start of a sector.
    fewest_sectors: int = 0

    def __add__(self, other: "Traffic") -> "Traffic":
        return Traffic(
            self.bytes + other.bytes,
            self.minimum_bytes + other.minimum_bytes,
            self.sectors + other.sectors,
            self.fewest_sectors + other.fewest_sectors,
        )


@dataclass(frozen=True)
class TensorCost:
    name: str
    role: Role
    read: Traffic
    written: Traffic
    #: The wrapper set it to a constant, as `torch.zeros` does. Those writes are not counted.
    prefilled: bool = False


@dataclass(frozen=True)
class LaunchCost:
    kernel: str
    grid: tuple[int, ...]
    programs: int
    language: Language
    #: The threads of one program.
    threads: int
    #: For each thread, and for each program; None if not measured.
    registers: int | None
    shared_bytes: int | None


@dataclass(frozen=True)
class Scatter:
    """An access whose elements lie in more sectors than they need."""

    tensor: str
    op: str
    site: Site
    #: The launch's name for the program, as in a finding.
    program: str
    itemsize: int
    #: Where each element begins in the tensor's allocation, in bytes, in order.
    positions: tuple[int, ...]
    traffic: Traffic


@dataclass(frozen=True)
class Cost:
    tensors: tuple[TensorCost, ...]
    launches: tuple[LaunchCost, ...]
    #: What PyTorch did to tensor data in the wrapper. The bytes that it moved are in no figure here, and
    #: an input that only PyTorch read is missing from the minimum.
    host_operations: tuple[HostOperation, ...]
    #: The access that touched the most sectors beyond its fewest, if any did.
    most_scattered: Scatter | None

    @property
    def read(self) -> Traffic:
        return sum((tensor.read for tensor in self.tensors), Traffic())

    @property
    def written(self) -> Traffic:
        return sum((tensor.written for tensor in self.tensors), Traffic())

    @property
    def total(self) -> Traffic:
        return self.read + self.written

    @property
    def programs(self) -> int:
        return sum(launch.programs for launch in self.launches)

    def tensor(self, name: str) -> TensorCost:
        return {tensor.name: tensor for tensor in self.tensors}[name]

    def _ipython_display_(self) -> None:
        """`cost` has shown the figures already, so as a cell's last value they show nothing more."""


def _positions(view: View, access: Access) -> np.ndarray:
    return np.unique(view.byte_positions(access.touched()))


def _traffic(positions: np.ndarray, view: View) -> Traffic:
    moved = len(positions) * view.itemsize
    # Allocations start on a sector, and no element straddles two.
    return Traffic(moved, 0, len(np.unique(positions // SECTOR_BYTES)), -(-moved // SECTOR_BYTES))


def _role(recording: Recording, index: int) -> Role:
    origin = recording.buffers[index].origin
    if origin != "input" and any(view.buffer == index for view in recording.outputs):
        return "output"
    # A tensor of unknown origin came from outside the call: a global, or a module's weight.
    return "input" if origin in ("input", "unknown") else "copy" if origin == "computed" else "scratch"


def _tensor_of(recording: Recording, launch: Launch, pointer: str) -> _Tensor:
    return launch.views[pointer].buffer, recording.argument_of(launch, pointer)


def _tensor_cost(recording: Recording, tensor: _Tensor, name: str) -> TensorCost:
    index = tensor[0]
    buffer, role = recording.buffers[index], _role(recording, index)
    read, written = Traffic(), Traffic()
    must_read, must_write = np.zeros(buffer.nbytes, bool), np.zeros(buffer.nbytes, bool)
    for launch, access in recording.accesses_to(index):
        if _tensor_of(recording, launch, access.pointer) != tensor:
            continue
        view = launch.views[access.pointer]
        traffic = _traffic(_positions(view, access), view)
        read += traffic if access.op != "store" else Traffic()
        written += traffic if access.writes else Traffic()
        if role == "input":
            # A bare kernel is handed its result as an argument. Reading that back is not needed.
            touched = view.bytes_of(access.touched())
            must_read[touched] |= (access.op != "store") & ~must_write[touched]
            must_write[touched] |= access.writes
    for view in recording.outputs:
        if role == "output" and view.buffer == index:
            must_write[view.bytes_of(view.offsets())] = True
    read += Traffic(minimum_bytes=int(must_read.sum()))
    written += Traffic(minimum_bytes=int(must_write.sum()))
    return TensorCost(name, role, read, written, buffer.origin == "filled" or bool(buffer.filled))


def _names(recording: Recording) -> dict[_Tensor, str]:
    """A distinct name for each buffer in memory that a kernel was given or the function returned."""
    wanted: dict[_Tensor, str] = {}
    for launch in recording.launches:
        for pointer, view in launch.views.items():
            if recording.buffers[view.buffer].origin != "shared":
                wanted.setdefault(_tensor_of(recording, launch, pointer), recording.name_of(launch, pointer))
    for view in recording.outputs:
        if all(view.buffer != buffer for buffer, _ in wanted):
            wanted[view.buffer, ""] = recording.buffers[view.buffer].name or "result"
    names: dict[_Tensor, str] = {}
    seen: dict[str, int] = defaultdict(int)
    for tensor, name in sorted(wanted.items(), key=lambda item: item[0][0]):
        seen[name] += 1
        names[tensor] = name if seen[name] == 1 else f"{name} ({seen[name]})"
    return names


def _most_scattered(recording: Recording, names: dict[_Tensor, str]) -> Scatter | None:
    worst, most = None, 0
    for launch in recording.launches:
        for access in launch.accesses:
            view = launch.views[access.pointer]
            if (tensor := _tensor_of(recording, launch, access.pointer)) not in names:
                continue
            positions = _positions(view, access)
            traffic = _traffic(positions, view)
            if traffic.sectors - traffic.fewest_sectors > most:
                most = traffic.sectors - traffic.fewest_sectors
                worst = Scatter(
                    names[tensor], access.op, access.site, launch.program_name(access.program),
                    view.itemsize, tuple(positions.tolist()), traffic,
                )  # fmt: skip
    return worst


def _launch_cost(launch: Launch) -> LaunchCost:
    return LaunchCost(
        launch.kernel, launch.grid, launch.programs, launch.language,
        launch.threads, launch.registers, launch.shared_bytes,
    )  # fmt: skip


def cost_of(recording: Recording) -> Cost:
    """The figures of a finished run. Registers and shared memory need `Options.measures_resources`."""
    names = _names(recording)
    return Cost(
        tuple(_tensor_cost(recording, tensor, name) for tensor, name in names.items()),
        tuple(map(_launch_cost, recording.launches)),
        tuple(recording.host_operations),
        _most_scattered(recording, names),
    )

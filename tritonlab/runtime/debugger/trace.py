"""What one program did, a line at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from tritonlab.runtime.debugger.dataflow import Lane, Transfer, Value
from tritonlab.runtime.memory import Memory
from tritonlab.runtime.recording import Access, Launch, Site, Source, index_name

#: Each is taken once the line has run. "call" is a `def` line, and "end" a loop's first line after its last turn.
StepKind = Literal["call", "statement", "branch", "turn", "end", "return", "stopped"]


@dataclass(frozen=True)
class Variable:
    """A run-time value, or else a compile-time one as `text`."""

    value: Value | None = None
    #: Empty for a scalar.
    shape: tuple[int, ...] = ()
    text: str = ""


@dataclass(eq=False)
class Loop:
    site: Site
    #: The step at which each turn began.
    turns: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Step:
    kind: StepKind
    site: Site
    function: str
    source: Source
    variables: dict[str, Variable]
    #: The variables that the line set, and what they held before, if anything.
    changed: dict[str, Variable | None]
    #: The loops that it is in, outermost first and callers' included, and the turn of each.
    loops: tuple[tuple[Loop, int], ...]
    #: The lines that called this helper, outermost first.
    callers: tuple[Site, ...]
    #: The loads, stores and atomics of the line.
    transfers: list[Transfer]
    #: Whether a branch was taken, or how many turns a loop made.
    outcome: int = 0


@dataclass
class Trace:
    launch: Launch
    program: int
    memory: Memory
    steps: list[Step] = field(default_factory=list)
    #: In the order in which they were computed.
    values: list[Value] = field(default_factory=list)
    #: The stores and atomics, by their places among the launch's accesses.
    writes: dict[int, Transfer] = field(default_factory=dict)
    #: The memory that it holds, in lanes.
    size: int = 0
    #: It was too long to follow to its end.
    is_cut: bool = False

    def touched(self, transfer: Transfer, lanes: np.ndarray) -> Iterator[tuple[int, Access, np.ndarray]]:
        """Each access of the transfer, with its place, and which of its own lanes are among `lanes` and active."""
        for place in transfer.accesses:
            access = self.launch.accesses[place]
            # A pointer that was cast to a wider type gives an access one more axis.
            chosen = access.active & lanes.reshape(lanes.shape + (1,) * (access.active.ndim - lanes.ndim))
            if chosen.any():
                yield place, access, chosen

    def tensor_name(self, pointer: str) -> str:
        return self.memory.session.recording.name_of(self.launch, pointer)

    def pointee(self, address: int) -> tuple[str, int, str]:
        """The tensor that an address was computed from, the offset, and the element there if there is one."""
        if (found := self.memory.locate(address)) is None:
            return "", address, ""
        pointer, offset, is_inside = found
        name, view = self.tensor_name(pointer), self.launch.views[pointer]
        return name, offset, name + index_name(view.index_at(offset)) if is_inside else ""

    def element_of(self, transfer: Transfer, lane: Lane) -> str:
        return self.pointee(transfer.operands[0].at(lane))[2]

    def name_of(self, value: Value) -> str:
        """The variable that it was first given to, if any."""
        step = self.steps[min(value.step, len(self.steps) - 1)]
        return next((name for name in step.changed if step.variables[name].value is value), "")

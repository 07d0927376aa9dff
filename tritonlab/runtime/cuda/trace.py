"""Turns the emulator's events, one for each thread's access, into a launch's accesses by whole blocks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tritonlab.runtime.cuda.job import OPERATIONS, Fault, Outcome
from tritonlab.runtime.recording import Access, Buffer, Launch, Recording, Site, View

_NO_SITE = Site("", 0, "")


@dataclass(frozen=True)
class Variable:
    """A tensor or a `__shared__` array, under its key in `Launch.views`."""

    pointer: str
    view: View
    is_shared: bool

    def position(self, event: Any) -> Any:
        """In elements of the view. A shared array's has a row for each block."""
        row = event["block"] * self.view.shape[1] if self.is_shared else 0
        return row + event["offset"] // self.view.itemsize


def variables_of(outcome: Outcome, recording: Recording, launch: Launch) -> list[Variable]:
    """In the emulator's order. Adds to the launch a view of each shared array that was touched."""
    variables = [Variable(pointer, view, False) for pointer, view in launch.views.items()]
    blamed = [outcome.culprit] if outcome.fault in (Fault.STRAY, Fault.RACE, Fault.MISALIGNED) else []
    events = np.append(outcome.events, np.array(blamed, outcome.events.dtype)) if blamed else outcome.events
    for shared in outcome.executable.shared:
        own = events.compress(events["variable"] == len(variables))
        # The symbol table has no types, so the accesses say how wide an element is.
        narrowest = int(np.gcd.reduce([shared.size, 16, *np.unique(own["size"])]))
        itemsize = 4 if narrowest == 16 else narrowest
        length, dtype = shared.size // itemsize, _likely_dtype(own, itemsize)
        view = View(len(recording.buffers), (launch.programs, length), (length, 1), 0, dtype, itemsize)
        pointer = shared.name
        while pointer in launch.views:
            pointer += "'"
        if len(own):
            recording.buffers.append(Buffer(launch.programs * shared.size, "shared", shared.name))
            launch.views[pointer] = view
        variables.append(Variable(pointer, view, True))
    return variables


def _likely_dtype(events: np.ndarray, itemsize: int) -> str:
    """For the pictures only. A small integer read as a float is subnormal."""
    if itemsize >= 4:
        values = np.ascontiguousarray(events["value"][:, :itemsize]).view(f"f{itemsize}")
        if not ((values != 0) & (abs(values) < np.finfo(values.dtype).tiny)).any():
            return f"float{8 * itemsize}"
    return f"int{8 * itemsize}"


def _runs(keys: np.ndarray) -> np.ndarray:
    """Where each run of equal columns starts."""
    return np.flatnonzero(np.r_[True, (keys[:, 1:] != keys[:, :-1]).any(axis=0)])


def accesses_of(outcome: Outcome, variables: list[Variable], threads: int) -> list[Access]:
    """The n-th time that each thread of a block runs one load or store makes one access."""
    events = outcome.events
    if not len(events):
        return []
    place = np.stack([events[name] for name in ("block", "interval", "pc", "variable", "size")])
    by_thread = np.lexsort([events["thread"], *place])
    starts = _runs(np.vstack([place, events["thread"]])[:, by_thread])
    turn = np.empty(len(events), np.int64)
    turn[by_thread] = np.arange(len(events)) - np.repeat(starts, np.diff(starts, append=len(events)))
    by_access = np.lexsort([turn, *place])
    groups = np.split(by_access, _runs(np.vstack([place, turn])[:, by_access])[1:])
    sites = outcome.executable.sites(np.unique(events["pc"]).tolist())
    groups.sort(key=lambda group: group[0])
    return [access_of(events.take(group), variables, threads, sites) for group in groups]


def access_of(
    events: np.ndarray, variables: list[Variable], threads: int, sites: dict[int, Site | None]
) -> Access:
    first = events[0]
    variable, size = variables[first["variable"]], int(first["size"])
    view = variable.view
    width = max(1, size // view.itemsize)
    offsets, active = np.zeros((threads, width), np.int64), np.zeros((threads, width), bool)
    offsets[events["thread"]] = variable.position(events)[:, None] + np.arange(width)
    active[events["thread"]] = True
    values = None
    if view.dtype in np.sctypeDict and size == width * view.itemsize:
        values = np.zeros((threads, width), view.dtype)
        values[events["thread"]] = np.ascontiguousarray(events["value"][:, :size]).view(view.dtype)
    shape = (threads,) if width == 1 else (threads, width)
    operation: Any = OPERATIONS[first["operation"]]
    return Access(
        int(first["block"]), sites[int(first["pc"])] or _NO_SITE, operation, variable.pointer,
        offsets.reshape(shape), active.reshape(shape), None if values is None else values.reshape(shape),
    )  # fmt: skip

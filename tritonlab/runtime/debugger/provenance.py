"""Follows a value back through the lines that computed it, and through memory, to the elements that went in."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from tritonlab.runtime.audit import identical
from tritonlab.runtime.debugger.dataflow import Lane, Transfer, Value, lanes_in
from tritonlab.runtime.debugger.trace import Trace
from tritonlab.runtime.recording import Access, Site, View
from tritonlab.runtime.session import Session

#: A launch's place in the recording, and an access's in the launch. Programs run in order, so these sort by time.
Moment = tuple[int, int]
THE_END: Moment = (1 << 62, 0)
#: One chain goes through no more programs than this, and starts on no other once it has passed so many values.
_MOST_PROGRAMS, _MOST_VALUES = 24, 12_000
#: The sizes of the traces that are remembered, all together.
_MOST_KEPT = 50_000_000


@dataclass(frozen=True)
class Spot:
    """One lane of one value."""

    trace: Trace
    value: Value
    lane: Lane

    @property
    def number(self) -> float:
        return self.value.at(self.lane)


@dataclass
class Link:
    """One line that a program ran, and the lanes of its results that are used further on."""

    trace: Trace
    step: int
    results: list[tuple[Value, np.ndarray]]

    @property
    def site(self) -> Site:
        """A helper's arguments belong to its first step, but its caller worked them out."""
        step = self.trace.steps[self.step]
        return step.callers[-1] if step.kind == "call" and step.callers else step.site


@dataclass
class Chain:
    #: The latest first.
    links: list[Link] = field(default_factory=list)
    #: What was read that no kernel had written: by buffer and tensor's name, its view and each offset's value.
    inputs: dict[tuple[int, str], tuple[View, dict[int, float]]] = field(default_factory=dict)
    #: How many programs had a part, and were not followed.
    left_out: int = 0


def _positions(view: View, access: Access) -> np.ndarray:
    return view.byte_positions(access.offsets)


class Provenance:
    """Of a call that was observed with `keeps_replays`. A program is traced when it is first asked for."""

    def __init__(self, session: Session) -> None:
        self.recording, self._replays = session.recording, session.replays
        self._session, self._originals = session, dict[View, View]()
        self._traces: dict[tuple[int, int], Trace] = {}
        self._writes: dict[int, tuple[list[Moment], np.ndarray]] = {}

    def can_trace(self, launch: int) -> bool:
        return id(self.recording.launches[launch]) in self._replays

    def launch_of(self, trace: Trace) -> int:
        return next(index for index, launch in enumerate(self.recording.launches) if launch is trace.launch)

    def trace(self, launch: int, program: int) -> Trace:
        traces, key = self._traces, (launch, program)
        trace = traces.pop(key, None) or self._replays[id(self.recording.launches[launch])].trace(program)
        while traces and trace.size + sum(other.size for other in traces.values()) > _MOST_KEPT:
            del traces[next(iter(traces))]
        traces[key] = trace
        return trace

    def access_at(self, moment: Moment) -> tuple[View, Access]:
        launch = self.recording.launches[moment[0]]
        access = launch.accesses[moment[1]]
        return launch.views[access.pointer], access

    def writes_to(self, buffer: int) -> tuple[list[Moment], np.ndarray]:
        """In order, with the first and the last byte position of each."""
        if buffer not in self._writes:
            moments, ranges = [], []
            for index, launch in enumerate(self.recording.launches):
                for place, access in enumerate(launch.accesses):
                    view = launch.views[access.pointer]
                    is_write = access.writes and view.buffer == buffer and access.stray is None
                    if is_write and len(offsets := access.touched()):
                        moments.append((index, place))
                        ranges.append(view.byte_positions(np.array([offsets.min(), offsets.max()])))
            self._writes[buffer] = moments, np.reshape(ranges, (-1, 2))
        return self._writes[buffer]

    def writers(
        self, buffer: int, positions: np.ndarray, before: Moment = THE_END
    ) -> tuple[list[tuple[Moment, np.ndarray]], np.ndarray]:
        """The last store to each position and the atomics since, with their lanes, latest first.

        Then the positions that no store had reached.
        """
        (moments, ranges), found = self.writes_to(buffer), []
        for index in np.flatnonzero((ranges[:, 0] <= positions.max()) & (ranges[:, 1] >= positions.min()))[
            ::-1
        ]:
            if moments[index] >= before:
                continue
            view, access = self.access_at(moments[index])
            written = _positions(view, access)
            if (lanes := access.active & np.isin(written, positions)).any():
                found.append((moments[index], lanes))
                if access.op == "store" and not len(positions := np.setdiff1d(positions, written[lanes])):
                    break
        return found, positions

    def spots_of(self, moment: Moment, lanes: np.ndarray) -> Iterator[Spot]:
        """The values that these lanes of a write carried. None if its program cannot be followed that far."""
        if self.can_trace(moment[0]):
            trace = self.trace(moment[0], self.access_at(moment)[1].program)
            if (write := trace.writes.get(moment[1])) is not None:
                yield from (Spot(trace, write, lane[: len(write.shape)]) for lane in lanes_in(lanes))

    def original_of(self, view: View) -> View:
        """If PyTorch only copied or converted what a kernel wrote, as `.to` and `.contiguous` do, then that."""
        if view not in self._originals:
            recording, values = self.recording, self._session.tensor_of
            is_copy = (
                recording.buffers[view.buffer].origin == "computed" and not self.writes_to(view.buffer)[0]
            )
            others = (other for launch in recording.launches[::-1] for other in launch.views.values())
            candidates = (
                o for o in others if is_copy and o.size == view.size and self.writes_to(o.buffer)[0]
            )
            copied = (
                o
                for o in candidates
                if identical(values(o).to(values(view).dtype).flatten(), values(view).flatten())
            )
            self._originals[view] = next(copied, view)
        return self._originals[view]

    def stored_at(self, view: View, index: tuple[int, ...]) -> tuple[int, int]:
        """The buffer and the byte position at which a kernel would have stored an element."""
        if (original := self.original_of(view)) != view:
            index = tuple(map(int, np.unravel_index(np.ravel_multi_index(index, view.shape), original.shape)))
        return original.buffer, int(original.byte_positions(np.array(original.offset_of(index))))

    def chain_of_element(self, view: View, index: tuple[int, ...]) -> Chain:
        """For what an element held when the call ended."""
        walk, (buffer, position) = _Walk(self), self.stored_at(view, index)
        walk.want(self.writers(buffer, np.array([position]))[0])
        return walk.finish()

    def chain_of_lane(self, spot: Spot) -> Chain:
        walk = _Walk(self)
        walk.go_through(spot.trace, {spot.value: spot.value.only(spot.lane)})
        return walk.finish()


class _Walk:
    def __init__(self, provenance: Provenance) -> None:
        self.provenance, self.chain = provenance, Chain()
        #: By launch and program: the lanes of each write that are still to be followed.
        self.waiting: dict[tuple[int, int], dict[int, np.ndarray]] = defaultdict(dict)
        self.programs = self.values = 0

    def want(self, writers: list[tuple[Moment, np.ndarray]]) -> None:
        for moment, lanes in writers:
            wanted = self.waiting[moment[0], self.provenance.access_at(moment)[1].program]
            wanted[moment[1]] = wanted.get(moment[1], False) | lanes

    def finish(self) -> Chain:
        while self.waiting and self.programs < _MOST_PROGRAMS and self.values < _MOST_VALUES:
            if self.provenance.can_trace((key := max(self.waiting))[0]):
                self.go_through(self.provenance.trace(*key), {})
            else:
                del self.waiting[key]
                self.chain.left_out += 1
        self.chain.left_out += len(self.waiting)
        return self.chain

    def go_through(self, trace: Trace, needed: dict[Value, np.ndarray]) -> None:
        """From the end of a program to its start."""
        launch, results = self.provenance.launch_of(trace), dict(needed)
        writes = self.waiting[launch, trace.program]
        for value in reversed(trace.values):
            if isinstance(value, Transfer) and value.op != "load":
                for lanes in [writes.pop(place) for place in value.accesses if place in writes]:
                    lanes = np.asarray(lanes.reshape(*value.shape, -1).any(-1))
                    results[value] = needed[value] = needed.get(value, False) | lanes
            if value not in needed:
                continue
            if isinstance(value, Transfer) and value.op == "load":
                self._read(launch, trace, value, needed[value])
            for source, lanes in value.sources(needed.pop(value)):
                if lanes.any():
                    needed[source] = needed.get(source, False) | lanes
                    if source.step != value.step:
                        results[source] = results.get(source, False) | lanes
        self.chain.left_out += bool(self.waiting.pop((launch, trace.program)))
        self.programs, self.values = self.programs + 1, self.values + len(trace.values)
        links: dict[int, Link] = {}
        for value in trace.values:
            if value in results:
                links.setdefault(value.step, Link(trace, value.step, [])).results.append(
                    (value, results[value])
                )
        self.chain.links += reversed(links.values())

    def _read(self, launch: int, trace: Trace, load: Transfer, lanes: np.ndarray) -> None:
        for place, access, chosen in trace.touched(load, lanes):
            view = trace.launch.views[access.pointer]
            positions = _positions(view, access)
            writers, unstored = self.provenance.writers(view.buffer, positions[chosen], (launch, place))
            self.want(writers)
            if (chosen := chosen & np.isin(positions, unstored)).any():
                key = view.buffer, trace.tensor_name(access.pointer)
                known, values = self.chain.inputs.setdefault(key, (view, {}))
                numbers = load.data[tuple(np.argwhere(chosen).T[: len(load.shape)])]
                offsets = access.offsets[chosen] + view.start - known.start
                values.update(zip(offsets.tolist(), numbers.tolist(), strict=True))

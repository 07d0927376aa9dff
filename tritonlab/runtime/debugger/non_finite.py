"""Finds the line where the NaN or the infinity in one element first arose, and says how."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import torch

from tritonlab.runtime.debugger.arithmetic_text import function_of, is_cast, number_text, operator_of
from tritonlab.runtime.debugger.dataflow import Folded, Product, Transfer, Value, lanes_in
from tritonlab.runtime.debugger.provenance import THE_END, Moment, Provenance, Spot
from tritonlab.runtime.formats import torch_dtype
from tritonlab.runtime.recording import Remark, Site, View, index_name
from tritonlab.runtime.session import Session

#: How many stores are looked through for one element, each of which may take a trace.
_MOST_WRITERS = 32


@dataclass(frozen=True)
class Origin:
    """A clause that says how it came about, such as "-inf minus -inf"."""

    spot: Spot
    how: str
    #: False if a constant or a tensor brought it in.
    is_computed: bool = True

    @property
    def site(self) -> Site:
        """The whole line, of which the operation may be a part."""
        site, sources = self.spot.value.site, self.spot.trace.launch.sources
        lines = {
            (s.file, s.first_line + i): text for s in sources for i, text in enumerate(s.text.splitlines())
        }
        return Site(site.file, site.line, lines.get((site.file, site.line), site.code).strip())


def _alike(numbers: np.ndarray, number: float) -> np.ndarray:
    return np.isnan(numbers) if math.isnan(number) else np.isinf(numbers)


def _carrier(spot: Spot, number: float) -> Spot | None:
    """The operand that brought a NaN, or an infinity, to this lane: the earliest, and for choice the same number."""
    found, sources = [], spot.value.sources(spot.value.only(spot.lane))
    # Beside a running total there may be a running maximum, whose -inf says nothing about the total.
    for value, lanes in sources[:1] if isinstance(spot.value, Folded) and math.isinf(number) else sources:
        if not value.handle.dtype.is_floating():
            continue
        data, is_defined = value.data, True if value.undefined is None else ~value.undefined
        alike = lanes & _alike(data, number)
        for rank, chosen in enumerate((alike & is_defined & (data == number), alike & is_defined, alike)):
            if chosen.any():
                found.append((rank, value.step, Spot(spot.trace, value, next(lanes_in(chosen)))))
                break
    return min(found, key=lambda candidate: candidate[:2])[2] if found else None


def _overflow(value: Value) -> str:
    largest = torch.finfo(torch_dtype(value.handle.dtype)).max
    return f"is too large for {value.dtype}, which ends at {number_text(largest)}"


def _how_it_arose(spot: Spot) -> str:
    value, is_nan = spot.value, math.isnan(spot.number)
    numbers = [source.at(lane) for source, lane in value.sources_of(spot.lane)]
    texts = list(map(number_text, numbers))
    if isinstance(value, Product) and is_nan:
        for a, b in zip(numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :], strict=False):
            if math.isnan(a * b):
                return f"{number_text(a)} times {number_text(b)}, in a product of matrices"
    if isinstance(value, Product | Folded):
        name = "sum of products" if isinstance(value, Product) else function_of(value)
        if is_nan:
            return f"a {name} of " + ("inf and 0" if name.endswith("product") else "inf and -inf")
        return f"a {name}, of values up to {number_text(max(map(abs, numbers)))}, {_overflow(value)}"
    if is_cast(value):
        is_rounded = not is_nan and value.op != "bitcast"
        return f"{texts[0]} {_overflow(value)}" if is_rounded else f"{texts[0]} taken as {value.dtype}"
    operator = operator_of(value)
    text = f" {operator[1]} ".join(texts) if operator else f"{function_of(value)}({', '.join(texts)})"
    return text if is_nan or (0 in numbers[-1:] and value.op != "fma") else f"{text} {_overflow(value)}"


def _within_combine(spot: Spot, number: float) -> Spot | None:
    """A combine function works on whole blocks, with the reduced axis first."""
    fold = spot.value
    assert isinstance(fold, Folded)
    lane = spot.lane
    if fold.reverse is not None:
        lane = tuple(at for axis, at in enumerate(lane) if axis != fold.axis)
    for value in fold.inner:
        if value.op and value.handle.dtype.is_floating():
            for at in lanes_in(_alike(value.data, number)):
                inner = Spot(spot.trace, value, at)
                if at[1:] in ((), lane) and _carrier(inner, number) is None:
                    return inner
    return None


def _behind_bits(spot: Spot, number: float) -> Spot | None:
    """The float whose bits a lane has. `tl.sort` and `tl.atomic_max` move floats about as integers."""
    needed = {spot.value: spot.value.only(spot.lane)}
    for value in spot.trace.values[spot.value.place :: -1]:
        if (lanes := needed.pop(value, None)) is None:
            continue
        if value is spot.value or not value.handle.dtype.is_floating():
            for source, part in value.sources(lanes):
                if part.any() and (value.op == "bitcast" or not source.handle.dtype.is_floating()):
                    needed[source] = needed.get(source, False) | part
        elif (lanes := lanes & _alike(value.data, number)).any():
            return Spot(spot.trace, value, next(lanes_in(lanes)))
    return None


def _found_by(atomic: Spot) -> Spot:
    """What was in memory before it."""
    load = next(v for v in atomic.trace.values[atomic.value.place :: -1] if v.op == "load")
    return Spot(atomic.trace, load, atomic.lane)


def _stored(
    provenance: Provenance, buffer: int, position: int, before: Moment, number: float
) -> Spot | Origin | None:
    """The write that left `number` at a position."""
    writers = provenance.writers(buffer, np.array([position]), before)[0][::-1]

    def may_bring_it(writer: tuple[Moment, np.ndarray]) -> bool:
        values = provenance.access_at(writer[0])[1].values
        return values is None or values.dtype.kind != "f" or bool(_alike(values[writer[1]], number).any())

    for writer in itertools.islice(filter(may_bring_it, writers), _MOST_WRITERS):
        for spot in provenance.spots_of(*writer):
            if _alike(np.array(spot.number), number):
                return spot
            if not spot.value.handle.dtype.is_floating() and (earlier := _behind_bits(spot, number)):
                return earlier
    atomics = [writer for writer in writers if provenance.access_at(writer[0])[1].op == "atomic"]
    first = next(provenance.spots_of(*atomics[0]), None) if atomics else None
    if first is None or not first.value.handle.dtype.is_floating():
        return None
    if _alike(np.array(_found_by(first).number), number):
        return _found_by(first)
    total = "has both inf and -inf in it" if math.isnan(number) else _overflow(first.value)
    return Origin(first, f"the total of the atomics {total}")


def _loaded(provenance: Provenance, spot: Spot) -> Spot | Origin:
    trace, load, number = spot.trace, spot.value, spot.number
    assert isinstance(load, Transfer)
    if not load.active[spot.lane]:
        how = "the `other` of a masked lane" if len(load.operands) > 2 else "a masked lane with no `other`"
        return Origin(spot, how, is_computed=False)
    place, access, lanes = next(trace.touched(load, load.only(spot.lane)))
    view, before = trace.launch.views[access.pointer], (provenance.launch_of(trace), place)
    positions = view.byte_positions(access.offsets[lanes][:1])
    if found := _stored(provenance, view.buffer, int(positions[0]), before, number):
        return found
    buffer, element = provenance.recording.buffers[view.buffer], f"`{trace.element_of(load, spot.lane)}`"
    made = f" on line {buffer.site.line}" if buffer.site else ""
    sources = {
        "computed": f"which PyTorch computed{made}",
        "filled": f"which was filled with it{made}",
        "empty": "which nothing has written" if math.isnan(number) else "which held it already",
    }
    source = sources.get(buffer.origin, "an input")
    if buffer.origin != "computed" and not len(
        (writers := provenance.writers(view.buffer, positions, before))[1]
    ):
        source = f"which line {provenance.access_at(writers[0][-1][0])[1].site.line} stored"
    return Origin(spot, f"{element}, {source}", is_computed=False)


def origin_of(provenance: Provenance, found: Spot | Origin) -> Origin:
    """Follows one lane back for as long as an operand has what it has."""
    while isinstance(spot := found, Spot):
        value, number = spot.value, spot.number
        if isinstance(value, Transfer) and value.op == "load":
            found = _loaded(provenance, spot)
        elif (
            earlier := _carrier(spot, number) or (isinstance(value, Folded) and _within_combine(spot, number))
        ) or (value.op == "bitcast" and (earlier := _behind_bits(spot, number))):
            found = earlier
        elif value.op:
            found = Origin(spot, _how_it_arose(spot))
        else:
            is_argument = spot.trace.steps[value.step].kind == "call" and (name := spot.trace.name_of(value))
            found = Origin(spot, f"the argument `{name}`" if is_argument else "a constant", is_computed=False)
    return spot


def _place(provenance: Provenance, spot: Spot) -> str:
    trace = spot.trace
    parts = [f"program {trace.launch.program_name(trace.program)}"] * (trace.launch.programs > 1)
    if len(provenance.recording.launches) > 1:
        parts = [" of ".join([*parts, f"`{trace.launch.kernel}`"])]
    step = trace.steps[spot.value.step]
    parts += [f"turn {turn + 1} of the loop on line {loop.site.line}" for loop, turn in step.loops[-1:]]
    # A helper's arguments are worked out in its first step, but by its caller.
    callers = step.callers[:-1] if step.kind == "call" else step.callers
    parts += [f"called from line {site.line}" for site in callers[-1:]]
    return f" ({', '.join(parts)})" if parts else ""


def _told(provenance: Provenance, origin: Origin, subject: str) -> str:
    site, place = origin.spot.value.site, _place(provenance, origin.spot)
    if origin.is_computed:
        return f"{subject} first arose on line {site.line}, in `{site.code}`{place}: {origin.how}."
    return f"{subject} came in on line {site.line}{place}, as {origin.how}."


def explain(provenance: Provenance, origin: Origin, subject: str) -> str:
    """A NaN mostly comes of an infinity, so this tells of that too."""
    text, spot = _told(provenance, origin, subject), origin.spot
    if origin.is_computed and math.isnan(spot.number) and (infinity := _carrier(spot, math.inf)):
        text += " " + _told(
            provenance, origin_of(provenance, infinity), f"That {number_text(infinity.number)}"
        )
    return text


def origin_of_element(
    provenance: Provenance, view: View, index: tuple[int, ...], number: float
) -> Origin | None:
    """None if no kernel stored it, or its program is too long to follow."""
    found = _stored(provenance, *provenance.stored_at(view, index), THE_END, number)
    return origin_of(provenance, found) if found else None


def _first_stored(provenance: Provenance, number: float) -> Origin | None:
    for index, launch in enumerate(provenance.recording.launches):
        for place, access in enumerate(launch.accesses):
            if access.writes and access.values is not None and access.values.shape == access.active.shape:
                lanes = access.active & _alike(access.values, number)
                if lanes.any() and (spot := next(provenance.spots_of((index, place), lanes), None)):
                    if (origin := origin_of(provenance, spot)).is_computed:
                        return origin
                    break
    return None


def remark_on(
    provenance: Provenance, view: View, index: tuple[int, ...], number: float, *, name: str = "element ",
    only_computed: bool = False,
) -> Remark | None:  # fmt: skip
    """Where the NaN or the infinity that an element ended with came from."""
    what, buffer = number_text(number), provenance.recording.buffers[view.buffer]
    title = f"{'A NaN' if math.isnan(number) else 'An infinity'} reaches the result"
    element = f"{name}{index_name(index)}" if index else "the result"
    if origin := origin_of_element(provenance, view, index, number):
        text = explain(provenance, origin, f"The {what} in {element}")
    elif buffer.origin == "computed" and buffer.from_kernel and (origin := _first_stored(provenance, number)):
        # PyTorch's operations are not followed by element, so this one is only the likely cause.
        text = f"PyTorch computed {element} from what kernels had stored. "
        text += explain(provenance, origin, f"The first {number_text(origin.spot.number)} that they stored")
    if origin is None or (only_computed and not origin.is_computed):
        return None
    return Remark(title, text, origin.site)


def remark_on_result(
    session: Session, results: list[torch.Tensor], output: int, index: tuple[int, ...]
) -> Remark | None:
    if output >= len(results) or math.isfinite(number := float(results[output][index])):
        return None
    return remark_on(Provenance(session), session.recording.outputs[output], index, number)

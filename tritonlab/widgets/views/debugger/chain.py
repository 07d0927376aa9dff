"""The lines that a value came through, latest first, and the elements that went in."""

import itertools
from html import escape

import numpy as np

from tritonlab.runtime.debugger.arithmetic_text import formula, lane_text, number_text
from tritonlab.runtime.debugger.dataflow import Choice, Transfer, Value, lanes_in
from tritonlab.runtime.debugger.provenance import Chain, Link, Provenance, Spot
from tritonlab.runtime.recording import View, index_name
from tritonlab.units import count, listed
from tritonlab.widgets.kit import markup
from tritonlab.widgets.views.debugger import lanes

LINKS_A_PAGE = 30
#: The positions of the debugger's `view` buttons.
MEMORY, LINES, ORIGINS = range(3)
_LANES_A_LINK, _INPUTS_SHOWN = 8, 48

#: The lane that stands for each value of a chain.
Examples = dict[Value, Spot]


def spot_pick(launch: int, spot: Spot) -> markup.Pick:
    where = launch, spot.trace.program, spot.value.place, *spot.lane
    return {"view": ORIGINS, "spot": " ".join(map(str, where)), "page": 0}


def picked_spot(provenance: Provenance, pick: str) -> Spot:
    launch, program, place, *lane = map(int, pick.split())
    trace = provenance.trace(launch, program)
    return Spot(trace, trace.values[place], tuple(lane))


def elements_text(name: str, view: View, offsets: np.ndarray) -> str:
    """Such as `x[2, 0:5]`, if the elements make a box."""
    offsets = np.unique(offsets)
    if len(offsets) == 1:
        return name + index_name(view.index_at(int(offsets[0]))) * bool(view.shape)
    axes = [np.unique(axis) for axis in view.locate(offsets)[0]] if view.is_nested else []
    steps = [np.unique(np.diff(axis)) for axis in axes]
    if np.prod(list(map(len, axes))) != len(offsets) or any(len(step) > 1 for step in steps):
        return f"{len(offsets):,} elements of {name}"
    slices = [
        f"{axis[0]}:{axis[-1] + 1}" + f":{step[0]}" * int(step[0] > 1) if len(step) else str(axis[0])
        for axis, step in zip(axes, steps, strict=True)
    ]
    return f"{name}[{', '.join(slices)}]"


def spot_name(spot: Spot) -> str:
    value = spot.value
    if isinstance(value, Transfer) and value.op != "load":
        return spot.trace.element_of(value, spot.lane)
    return (spot.trace.name_of(value) or "value") + index_name(spot.lane) * (value.handle.data.size > 1)


def _sum(spot: Spot) -> str:
    """Such as `y[2] = 1 - 3 = -2`."""
    sides = " = ".join(dict.fromkeys([formula(spot), lane_text(spot)]))
    return f"{spot_name(spot)} {'gets' if spot.value.op == 'atomic' else '='} {sides}"


def _context(link: Link) -> str:
    step = link.trace.steps[link.step]
    parts = [f"turn {turn + 1} of {len(loop.turns):,}" for loop, turn in step.loops]
    return ", ".join(
        parts + [f"{'for' if step.kind == 'call' else 'in'} `{step.function}`"] * bool(step.callers)
    )


def _program(provenance: Provenance, link: Link) -> str:
    launch, launches = link.trace.launch, len(provenance.recording.launches)
    place = f", launch {provenance.launch_of(link.trace) + 1} of {launches}" * (launches > 1)
    return f"Program {launch.program_name(link.trace.program)} of `{launch.kernel}`{place}"


def _example(link: Link, value: Value, used: np.ndarray) -> Spot:
    """A lane that has become NaN or infinite says most, and a masked one least."""
    telling = used & (value.active if isinstance(value, Transfer) else ~np.isfinite(value.data))
    if isinstance(value, Choice):  # Its infinities are mostly a fill.
        telling = used & ~np.isinf(value.data)
    if value.undefined is not None:
        telling &= ~value.undefined
    return Spot(link.trace, value, next(lanes_in(telling if telling.any() else used)))


def _examples(chain: Chain) -> Examples:
    """Once a lane has become NaN or infinite, the lines before stay with that lane."""
    examples, followed = Examples(), None
    for link in chain.links:
        for value, used in link.results:
            spot = _example(link, value, used)
            is_alike = followed and followed.trace is link.trace and followed.value.shape == value.shape
            if followed and is_alike and used[followed.lane]:
                spot = Spot(link.trace, value, followed.lane)
            elif used.sum() > 1 and not np.isfinite(spot.number) and not isinstance(value, Transfer | Choice):
                followed = spot
            examples[value] = spot
    return examples


def _result_html(launch: int, link: Link, value: Value, used: np.ndarray, example: Spot) -> str:
    total, text = int(used.sum()), f"<code>{escape(_sum(example))}</code>"
    if total == 1:
        return f"<div>{text}</div>"
    spots = [Spot(link.trace, value, lane) for lane in itertools.islice(lanes_in(used), _LANES_A_LINK)]
    cells = (
        lanes.spot_cell(spot, spot_name(spot), ",".join(map(str, spot.lane)), pick=spot_pick(launch, spot))
        for spot in spots
    )
    strip = lanes.strip(f"step {link.step + 1}", cells, total - len(spots))
    return f'<div><span class="tl-soft">{total:,} lanes, such as</span> {text}</div>{strip}'


def _link_html(provenance: Provenance, link: Link, examples: Examples) -> str:
    launch, site = provenance.launch_of(link.trace), link.site
    value, used = link.results[0]
    row, column = lanes.place_of(value.shape, next(lanes_in(used)))
    pick: markup.Pick = {
        "view": LINES, "launch": launch, "program": link.trace.program + 1, "line": link.step,
        "first_row": row // lanes.ROWS, "first_column": column // lanes.COLUMNS, "outlines": "on",
    }  # fmt: skip
    context = f'<span class="tl-soft">{markup.inline(_context(link))}</span>'
    code = f'<span class="tl-code">{escape(site.code)}</span> {context}'
    results = "".join(_result_html(launch, link, *result, examples[result[0]]) for result in link.results[:4])
    return f'<div class="tl-link">{markup.button(f"line {site.line}", pick)}<div>{code}{results}</div></div>'


def _source_of(provenance: Provenance, buffer_index: int) -> str:
    buffer = provenance.recording.buffers[buffer_index]
    line = f" on line {buffer.site.line}" if buffer.site else ""
    origins = {
        "computed": f"computed by PyTorch{line}",
        "filled": f"filled{line}",
        "empty": "written by no kernel",
    }
    return origins.get(buffer.origin, "an input")


def _input_html(provenance: Provenance, buffer: int, name: str, view: View, values: dict[int, float]) -> str:
    shown = sorted((view.index_at(offset), values[offset]) for offset in sorted(values)[:_INPUTS_SHOWN])
    varying = [axis for axis in range(len(view.shape)) if len({index[axis] for index, _ in shown}) > 1]
    cells = []
    for index, number in shown:
        tip = f"{name}{index_name(index)} = {number_text(number, 9)}"
        cells.append(lanes.cell(number, ",".join(str(index[axis]) for axis in varying), tip=tip))
    strip = lanes.strip(name, cells, len(values) - len(shown))
    return lanes.block(
        elements_text(name, view, np.array(list(values))), [_source_of(provenance, buffer)], strip
    )


def _summary(chain: Chain) -> str:
    inputs = [
        f"`{elements_text(name, view, np.array(list(values)))}`"
        for (_, name), (view, values) in sorted(chain.inputs.items())
    ]
    text = f"It came from {listed(inputs)}." if inputs else ""
    if chain.left_out:
        text += f" The part that {count(chain.left_out, 'other program')} had in it is not followed."
    return text.strip()


def chain_html(provenance: Provenance, chain: Chain, page: int) -> str:
    first, examples = page * LINKS_A_PAGE, _examples(chain)
    links = chain.links[first : first + LINKS_A_PAGE]
    part = f"{first + 1} to {first + len(links)} of {len(chain.links):,}, " * (len(links) < len(chain.links))
    parts = [markup.paragraph(_summary(chain))]
    if links:
        parts.append(markup.paragraph(f"({part}latest first)", lead="The lines that it came through"))
    for heading, group in itertools.groupby(links, lambda link: _program(provenance, link)):
        parts += [
            markup.paragraph(heading, soft=True),
            *(_link_html(provenance, link, examples) for link in group),
        ]
    if chain.inputs:
        parts.append(markup.paragraph("", lead="The elements that went in"))
    return "".join(
        parts + [_input_html(provenance, *key, *read) for key, read in sorted(chain.inputs.items())]
    )


def chain_text(provenance: Provenance, chain: Chain) -> str:
    lines, examples = [], _examples(chain)
    for heading, group in itertools.groupby(
        chain.links[:LINKS_A_PAGE], lambda link: _program(provenance, link)
    ):
        lines.append(f"{heading}, latest line first:")
        for link in group:
            site, context = link.site, _context(link)
            lines.append(f"  line {site.line}{f' ({context})' * bool(context)}: {site.code}")
            for value, used in link.results[:4]:
                others = f"  (one of {int(used.sum()):,} lanes)" * bool(used.sum() > 1)
                lines.append(f"      {_sum(examples[value])}{others}")
    lines += [f"  and {count(rest, 'earlier line')}"] if (rest := len(chain.links) - LINKS_A_PAGE) > 0 else []
    return "\n".join(filter(None, [*lines, _summary(chain)]))

"""Lesson 00's widgets: a pointer into memory, the host and device timeline, and the break-even size."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tritonlab.benchmarks import break_even
from tritonlab.units import count, plain, time_text
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Anchor, Canvas, legend
from tritonlab.widgets.kit.chart import Axis, Bars, Chart, decades, spanning
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider

Timings = dict[str, Any]

_BASE, _STORED = 1000, 8
_ELEMENT_SIZES = {"float32": 4, "float16": 2}
_SLICES = {"x": slice(None), "x[:4]": slice(4), "x[2:]": slice(2, None), "x[::2]": slice(None, None, 2)}


def draw_pointer(tensor: str, dtype: str, offset: int) -> str:
    size, members = _ELEMENT_SIZES[dtype], range(_STORED)[_SLICES[tensor]]
    pointer, target = _BASE + members.start * size, members.start + offset
    left, width = 64, 18 * size

    memory = Canvas("the vector's bytes, and where the pointer points")
    for y, label in ((54, "value"), (78, "bytes"), (96, "address"), (114, "index")):
        memory.text(left - 10, y, label, anchor="end", style="soft")
    for slot in range(max(_STORED + 1, target + 1)):
        x, address = left + slot * width, _BASE + slot * size
        memory.cell(
            x, 40, width, 28, str(10 * (slot + 1)) if slot < _STORED else "?",
            colour=0 if slot in members else None, focus=slot == target,
            state="stray" if slot == target and slot not in members else "",
            tip=f"bytes {address} to {address + size - 1}",
        )  # fmt: skip
        for byte in range(size):
            memory.cell(x + 18 * byte, 72, 18, 12, colour=0 if slot == target else None)
        memory.label(x + 1, 96, str(address), "start")
        if slot in members:
            memory.text(x + width / 2, 114, str(members.index(slot)), anchor="middle")
    arrows = [(members.start, 8, "x_ptr")] + [(target, 24, f"x_ptr + {offset}")] * (offset > 0)
    for slot, y, label in arrows:
        x = left + slot * width + 3
        memory.line([(x, y - 4), (x, 38)], arrow=True)
        memory.text(x + 5, y, label, style="mono")

    tone: markup.Tone = "bad"
    if target not in members:
        verdict = f"That memory is not part of `{tensor}`, and nothing in the pointer says so."
    elif members.index(target) != offset:
        verdict = f"That is element {members.index(target)} of `{tensor}`, not element {offset}."
    else:
        verdict, tone = f"That is element {offset} of `{tensor}`.", "good"
    lead = f"`x_ptr + {offset}` is address {pointer} + {offset} × {size} = {pointer + offset * size}."
    facts = markup.table(
        ["The kernel is given", "Stays on the host"],
        [[f"address {pointer}, {dtype}", f"shape ({len(members)},), stride {members.step}"]],
    )
    return (
        markup.note(lead, verdict, tone)
        + memory.figure(f"Device memory, at made-up addresses. The elements of `{tensor}` have an index.")
        + legend(memory.states)
        + facts
    )


def pointer_widget() -> Explorer:
    return Explorer(
        draw_pointer,
        tensor=Buttons("pass", tuple(_SLICES)),
        dtype=Buttons("dtype", tuple(_ELEMENT_SIZES)),
        offset=Slider("offset", range(_STORED), 3),
    )


def _duration(microseconds: float) -> str:
    return time_text(microseconds / 1000)


def _size_slider(timings: Timings) -> Slider:
    return Slider("N", [row["n"] for row in timings["sizes"]], 1024, text=lambda n: f"{n:,}")


def _source(timings: Timings, remark: str) -> str:
    return markup.paragraph(f"{remark} {break_even.provenance(timings)}", soft=True)


@dataclass(frozen=True)
class Span:
    """One bar of the timeline, in microseconds."""

    lane: str
    what: str
    start: float
    end: float


def schedule(parts: dict[str, float], adds: int, copies: bool) -> list[Span]:
    """A model: a kernel starts once its launch has returned and the kernel before it has finished."""
    spans: list[Span] = []
    clock = {"host": 0.0, "link": 0.0, "device": 0.0}

    def run(lane: str, what: str, length: float, after: float = 0.0) -> None:
        start = max(clock[lane], after)
        clock[lane] = start + length
        spans.append(Span(lane, what, start, clock[lane]))

    if copies:
        run("link", "copy in", parts["copy_in"])
        run("host", "wait", parts["copy_in"])
    for _ in range(adds):
        run("host", "allocate", parts["allocate"])
        run("host", "launch", parts["launch"])
        run("device", "kernel", parts["kernel"], after=clock["host"])
    if copies:
        run("link", "copy out", parts["copy_out"], after=clock["device"])
    ready = clock["link"] if copies else max(clock["device"], clock["host"] + parts["wait"])
    run("host", "wait", ready - clock["host"])
    return spans


_LANES = ("host", "link", "device")
_COLOURS = {"kernel": 0, "launch": 1, "allocate": 2, "copy in": 3, "copy out": 3, "wait": None}


def _timeline(spans: Sequence[Span]) -> Bars:
    time = spanning("", 0, spans[-1].end, _duration, most=7)
    bars = Bars("what the host, the link and the device do over time", time, 3, left=64, length=700, pitch=40)
    for row, name in enumerate(_LANES):
        bars.name_row(row, name)
    for span in spans:
        tip = f"{span.what}: {_duration(span.end - span.start)}\nstarts at {_duration(span.start)}"
        lane, colour = _LANES.index(span.lane), _COLOURS[span.what]
        bars.bar(lane, span.start, span.end, span.what, span.what[0], colour=colour, tip=tip)
    return bars


def draw_timeline(timings: Timings, n: int, adds: int, data: str) -> str:
    row = next(row for row in timings["sizes"] if row["n"] == n)
    parts, copies = row["parts"], data == "on the host"
    spans = schedule(parts, adds, copies)
    total = spans[-1].end
    returned = max(span.end for span in spans if span.what == "launch")
    verdict = markup.note(
        f"The device computes for {adds * parts['kernel'] / total:.1%} of the time.",
        f"The last launch returns at {_duration(returned)}, and the host knows that the result is ready at "
        f"{_duration(total)}.",
    )
    names = ["copy in"] * copies + ["allocate", "launch", "kernel"] + ["copy out"] * copies
    times = [_duration(parts[name.replace(" ", "_")]) for name in names]
    whole = row["gpu_with_copies" if copies else "gpu"][timings["adds"].index(adds)]
    remark = f"The layout is a model, made of parts timed one by one. Timed as a whole, this took {_duration(whole)}."
    caption = f"{count(adds, 'add')} of {count(n, 'element')}. Very short bars are widened to show."
    return (
        verdict
        + _timeline(spans).figure(caption)
        + legend(colours=["kernel (k)", "launch (l)", "allocate (a)", "copy (c)"][: 3 + copies])
        + markup.table(["", *names], [["time for each", *times]])
        + _source(timings, remark)
    )


def timeline_widget(path: str | Path | None = None) -> Explorer:
    """`path` is a file from `tritonlab.benchmarks.break_even`; by default, the course's own."""
    timings = break_even.load(path)
    return Explorer(
        functools.partial(draw_timeline, timings),
        n=_size_slider(timings),
        adds=Buttons("adds", timings["adds"][:3]),
        data=Buttons("the data is", ("on the device", "on the host")),
    )


def break_even_size(sizes: Sequence[int], cpu: Sequence[float], gpu: Sequence[float]) -> int | None:
    """The smallest size from which the GPU is quicker at every larger size too."""
    losses = [n for n, on_cpu, on_gpu in zip(sizes, cpu, gpu, strict=True) if on_gpu >= on_cpu]
    return next((n for n in sizes if n > max(losses, default=0)), None)


_ROUTES = {"CPU": (1, "thick"), "GPU, data there": (0, ""), "GPU with copies": (3, "dashed")}


def _chart(
    sizes: Sequence[int], routes: dict[str, list[float]], n: int, marks: dict[str, int | None]
) -> Chart:
    across = Axis("elements", sizes[0], sizes[-1], sizes[::4], plain, logarithmic=True)
    up = decades("", itertools.chain(*routes.values()), _duration)
    chart = Chart("time against size, for the CPU and the GPU", across, up, (600, 280))
    chart.upright(n)
    chart.text(chart.x(n), 16, f"N = {n:,}", anchor="middle")
    for name, route in routes.items():
        colour, style = _ROUTES[name]
        chart.curve(sizes, route, colour=colour, style=style)
        for size, time in zip(sizes, route, strict=True):
            (x, y), tip = chart.at(size, time), f"{name}\n{count(size, 'element')}: {_duration(time)}"
            chart.dot(x, y, colour=colour, radius=5 if size == n else 2.5, tip=tip)
            if size == marks.get(name):
                # The free space is above the dashed line and below the plain one.
                side = -1 if style == "dashed" else 1
                anchor: Anchor = "start" if side > 0 else "end"
                chart.line([(x, y + 26 * side), (x, y + 8 * side)], arrow=True)
                chart.text(x - 4 * side, y + 34 * side, "break-even", anchor=anchor, style="bold")
    chart.label_column(chart.right + 12, {name: route[-1] for name, route in routes.items()})
    return chart


def draw_break_even(timings: Timings, n: int, threads: int, adds: int) -> str:
    sizes, column = [row["n"] for row in timings["sizes"]], timings["adds"].index(adds)
    keys = ("cpu_one_thread" if threads == 1 else "cpu", "gpu", "gpu_with_copies")
    routes = {
        name: [row[key][column] for row in timings["sizes"]] for name, key in zip(_ROUTES, keys, strict=True)
    }
    marks = {name: break_even_size(sizes, routes["CPU"], routes[name]) for name in list(routes)[1:]}
    now = {name: route[sizes.index(n)] for name, route in routes.items()}

    def against_cpu(name: str) -> list[str]:
        if name == "CPU":
            return ["", ""]
        ratio = now[name] / now["CPU"]
        return [
            f"{max(ratio, 1 / ratio):.1f} times as {'slow' if ratio >= 1 else 'fast'}",
            f"{marks[name]:,}" if marks[name] else f"none, up to {sizes[-1]:,}",
        ]

    quickest = min(now, key=now.__getitem__)
    return (
        markup.note(f"Quickest at {count(n, 'element')}:", f"{quickest}.")
        + _chart(sizes, routes, n, marks).figure(
            f"The time for {count(adds, 'add')}: lower is better. Both axes are logarithmic."
        )
        + markup.table(
            ["", f"time at N = {n:,}", "against the CPU", "break-even size"],
            [[name, _duration(now[name]), *against_cpu(name)] for name in routes],
        )
        + _source(timings, "Every dot is a measurement.")
    )


def break_even_widget(path: str | Path | None = None) -> Explorer:
    """`path` is a file from `tritonlab.benchmarks.break_even`; by default, the course's own."""
    timings = break_even.load(path)
    return Explorer(
        functools.partial(draw_break_even, timings),
        n=_size_slider(timings),
        threads=Buttons("CPU threads", sorted({1, timings["cpu_threads"]})),
        adds=Buttons("adds", timings["adds"]),
    )

"""Lesson 00's widgets: a pointer into memory, the host and device timeline, and the break-even size."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tritonlab.benchmarks import break_even
from tritonlab.checking.wording import count
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Canvas, legend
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
        memory.text(x + 1, 96, str(address), style="soft small")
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
        markup.box(markup.paragraph(verdict, lead=lead), tone)
        + markup.figure(
            f"Device memory, at made-up addresses. The elements of `{tensor}` have an index.", memory.svg()
        )
        + legend(["stray"] if target not in members else [])
        + facts
    )


def pointer_widget() -> Explorer:
    return Explorer(
        draw_pointer,
        tensor=Buttons("pass", tuple(_SLICES)),
        dtype=Buttons("dtype", tuple(_ELEMENT_SIZES)),
        offset=Slider("offset", range(_STORED), 3),
    )


def duration(microseconds: float) -> str:
    value, unit = microseconds, "µs"
    for larger in ("ms", "s"):
        if value >= 999.5:
            value, unit = value / 1000, larger
    return f"{value:.{2 if value < 10 else 3}g} {unit}"


def _size_slider(timings: Timings, start: int) -> Slider:
    return Slider("N", [row["n"] for row in timings["sizes"]], start, text=lambda n: f"{n:,}")


def _row(timings: Timings, n: int) -> dict[str, Any]:
    return next(row for row in timings["sizes"] if row["n"] == n)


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
_LEFT, _PLOT_WIDTH = 64, 700


def _round_step(total: float) -> float:
    """A round spacing that gives an axis three to seven ticks."""
    power = 10.0 ** math.floor(math.log10(total / 7))
    return next(power * factor for factor in (1, 2, 5, 10) if total / (power * factor) <= 7)


def _timeline(spans: Sequence[Span], total: float) -> Canvas:
    canvas, scale = Canvas("what the host, the link and the device do over time"), _PLOT_WIDTH / total
    for index, lane in enumerate(_LANES):
        canvas.text(_LEFT - 10, 40 * index + 16, lane, anchor="end", style="bold")
        canvas.line([(_LEFT, 40 * index + 35), (_LEFT + _PLOT_WIDTH, 40 * index + 35)], style="faint")
    for span in spans:
        width = max((span.end - span.start) * scale, 4)
        label = span.what if width > 6.2 * len(span.what) + 4 else span.what[0] if width > 11 else ""
        canvas.cell(
            _LEFT + span.start * scale, 40 * _LANES.index(span.lane), width, 32, label,
            colour=_COLOURS[span.what],
            tip=f"{span.what}: {duration(span.end - span.start)}\nstarts at {duration(span.start)}",
        )  # fmt: skip
    step = _round_step(total)
    for tick in range(int(total / step) + 1):
        x = _LEFT + tick * step * scale
        canvas.line([(x, 115), (x, 121)])
        canvas.text(x, 130, duration(tick * step) if tick else "0", anchor="middle", style="soft")
    canvas.width = _LEFT + _PLOT_WIDTH + 30
    return canvas


def draw_timeline(timings: Timings, n: int, adds: int, data: str) -> str:
    row, copies = _row(timings, n), data == "on the host"
    parts = row["parts"]
    spans = schedule(parts, adds, copies)
    total = spans[-1].end
    returned = max(span.end for span in spans if span.what == "launch")
    verdict = markup.paragraph(
        f"The last launch returns at {duration(returned)}, and the host knows that the result is ready at "
        f"{duration(total)}.",
        lead=f"The device computes for {adds * parts['kernel'] / total:.1%} of the time.",
    )
    names = ["copy in"] * copies + ["allocate", "launch", "kernel"] + ["copy out"] * copies
    times = [duration(parts[name.replace(" ", "_")]) for name in names]
    whole = row["gpu_with_copies" if copies else "gpu"][timings["adds"].index(adds)]
    return (
        markup.box(verdict)
        + markup.figure(
            f"{count(adds, 'add')} of {count(n, 'element')}. Very short bars are widened to show.",
            _timeline(spans, total).svg(),
        )
        + legend(colours=["kernel (k)", "launch (l)", "allocate (a)", "copy (c)"][: 3 + copies])
        + markup.table(["", *names], [["time for each", *times]])
        + _source(
            timings,
            f"The layout is a model, made of parts timed one by one. Timed as a whole, this took {duration(whole)}.",
        )
    )


def timeline_widget(path: str | Path | None = None) -> Explorer:
    """`path` is a file from `tritonlab.benchmarks.break_even`; by default, the course's own."""
    timings = break_even.load(path)
    return Explorer(
        functools.partial(draw_timeline, timings),
        n=_size_slider(timings, 1024),
        adds=Buttons("adds", timings["adds"][:3]),
        data=Buttons("the data is", ("on the device", "on the host")),
    )


def break_even_size(sizes: Sequence[int], cpu: Sequence[float], gpu: Sequence[float]) -> int | None:
    """The smallest size from which the GPU is quicker at every larger size too."""
    losses = [n for n, on_cpu, on_gpu in zip(sizes, cpu, gpu, strict=True) if on_gpu >= on_cpu]
    return next((n for n in sizes if n > max(losses, default=0)), None)


_ROUTES = {"CPU": (1, "thick"), "GPU, data there": (0, ""), "GPU with copies": (3, "dashed")}
_CHART_WIDTH, _CHART_HEIGHT, _TOP = 600, 280, 24


def _chart(
    sizes: Sequence[int], routes: dict[str, list[float]], n: int, marks: dict[str, int | None]
) -> Canvas:
    canvas = Canvas("time against size, for the CPU and the GPU")
    times = [time for route in routes.values() for time in route]
    low, high = math.floor(math.log10(min(times))), math.ceil(math.log10(max(times)))
    right, bottom = _LEFT + _CHART_WIDTH, _TOP + _CHART_HEIGHT

    def across(size: int) -> float:
        return _LEFT + _CHART_WIDTH * math.log(size) / math.log(sizes[-1])

    def down(time: float) -> float:
        return bottom - _CHART_HEIGHT * (math.log10(time) - low) / (high - low)

    for power in range(low, high + 1):
        y = down(10.0**power)
        canvas.line([(_LEFT, y), (right, y)], style="faint")
        canvas.text(_LEFT - 8, y, duration(10.0**power), anchor="end", style="soft")
    for size in sizes[::4]:
        canvas.line([(across(size), bottom), (across(size), bottom + 5)])
        canvas.text(across(size), bottom + 15, f"{size:,}", anchor="middle", style="soft")
    canvas.text((_LEFT + right) / 2, bottom + 34, "elements", anchor="middle", style="soft")
    canvas.line([(across(n), _TOP - 6), (across(n), bottom)])
    canvas.text(across(n), 8, f"N = {n:,}", anchor="middle")

    label_y = 0.0
    for name, route in sorted(routes.items(), key=lambda item: -item[1][-1]):
        colour, style = _ROUTES[name]
        points = [(across(size), down(time)) for size, time in zip(sizes, route, strict=True)]
        canvas.line(points, colour=colour, style=style)
        for size, time, (x, y) in zip(sizes, route, points, strict=True):
            tip = f"{name}\n{count(size, 'element')}: {duration(time)}"
            canvas.dot(x, y, colour=colour, radius=5 if size == n else 2.5, tip=tip)
            if size == marks.get(name):
                # The free space is above the dashed line and below the plain one.
                side = -1 if style == "dashed" else 1
                canvas.line([(x, y + 26 * side), (x, y + 8 * side)], arrow=True)
                canvas.text(
                    x - 4 * side,
                    y + 34 * side,
                    "break-even",
                    anchor="start" if side > 0 else "end",
                    style="bold",
                )
        label_y = max(points[-1][1], label_y + 16)
        canvas.text(right + 12, label_y, name)
    return canvas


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
        markup.box(markup.paragraph(f"{quickest}.", lead=f"Quickest at {count(n, 'element')}:"))
        + markup.figure(
            f"The time for {count(adds, 'add')}: lower is better. Both axes are logarithmic.",
            _chart(sizes, routes, n, marks).svg(),
        )
        + markup.table(
            ["", f"time at N = {n:,}", "against the CPU", "break-even size"],
            [[name, duration(now[name]), *against_cpu(name)] for name in routes],
        )
        + _source(timings, "Every dot is a measurement.")
    )


def break_even_widget(path: str | Path | None = None) -> Explorer:
    """`path` is a file from `tritonlab.benchmarks.break_even`; by default, the course's own."""
    timings = break_even.load(path)
    return Explorer(
        functools.partial(draw_break_even, timings),
        n=_size_slider(timings, 1024),
        threads=Buttons("CPU threads", sorted({1, timings["cpu_threads"]})),
        adds=Buttons("adds", timings["adds"]),
    )

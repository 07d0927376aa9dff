"""Measured times as a table and on a roofline. Every figure here comes from a real GPU."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from tritonlab.benchmarks.ceilings import Ceilings
from tritonlab.benchmarks.comparison import Comparison
from tritonlab.benchmarks.timing import METHODS, NOISE, Timing
from tritonlab.units import percent, plain, time_text
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import legend
from tritonlab.widgets.kit.chart import Chart, fitted

METHODS_KEY = (
    "cold: one call, by the device's clock, after a flush. eager: calls from Python, back to back, with no "
    "flush. replay: the same calls from a CUDA graph."
)


def gb_per_s(n_bytes: int, ms: float) -> float:
    return n_bytes / (ms * 1e6)


def with_spread(timing: Timing) -> str:
    return f'{time_text(timing.ms)} <span class="tl-soft">± {timing.spread:.1%}</span>'


def speedup_text(old: Timing, new: Timing) -> str:
    overlap = old.low <= new.high and new.low <= old.high
    verdict = (
        "level" if overlap or abs(old.ms / new.ms - 1) < NOISE else "faster" if new.ms < old.ms else "slower"
    )
    return f'<b>{old.ms / new.ms:.2f}</b> <span class="tl-soft">({verdict})</span>'


def times_table(comparison: Comparison) -> str:
    """The speed-up is that of the first function over the last."""
    first, *_, last = names = list(comparison.times)
    times = comparison.times
    rows = []
    for method in METHODS:
        medians = [with_spread(times[name][method]) for name in names]
        rows.append([method, *medians, speedup_text(times[last][method], times[first][method])])
    return markup.table(["method", *names, f"speed-up of {first} over {last}"], rows)


@dataclass(frozen=True)
class Point:
    """One function's cold time for one job."""

    job: Comparison
    name: str
    colour: int

    @property
    def ms(self) -> float:
        return self.job.times[self.name]["cold"].ms

    @property
    def flops(self) -> int:
        return self.job.flops or 0

    @property
    def intensity(self) -> float:
        return self.flops / self.job.n_bytes

    @property
    def tflop_per_s(self) -> float:
        return self.flops / self.ms / 1e9


def roofline_chart(ceilings: Ceilings, points: Sequence[Point], chosen: Comparison) -> Chart:
    """The points of the `chosen` job are drawn larger, and named."""
    across = fitted("FLOPs a byte", [1.0, 4 * ceilings.ridge, *(point.intensity for point in points)])
    heights = [ceilings.attainable(3 * across.low), ceilings.tflop_per_s]
    up = fitted("TFLOP/s", [*heights, *(point.tflop_per_s for point in points)])
    chart = Chart("a roofline", across, up, (600, 320))

    def roof(intensity: float) -> tuple[float, float]:
        return chart.at(intensity, ceilings.attainable(intensity))

    ridge, end = roof(ceilings.ridge), roof(across.high)
    chart.line([roof(across.low), ridge, end], style="thick")
    chart.text(end[0] + 8, end[1], f"cuBLAS: {plain(ceilings.tflop_per_s)} TFLOP/s")
    between_rules = 10 ** (math.floor(math.log10(ceilings.tflop_per_s)) - 0.5)
    x, y = roof(ceilings.ridge * between_rules / ceilings.tflop_per_s)
    chart.text(x - 22, y, f"a copy: {plain(ceilings.gb_per_s)} GB/s", anchor="end")
    chart.line([ridge, (ridge[0], chart.bottom)], style="dashed faint")
    chart.text(ridge[0], ridge[1] - 18, f"ridge: {plain(ceilings.ridge)}", anchor="middle", style="soft")
    # The first function goes on top, and its peers are drawn larger, so that a tie shows both.
    for point in sorted(points, key=lambda point: -point.colour):
        tip = (
            f"{point.name}: {point.job.workload}, {point.job.size}\n{time_text(point.ms)}\n"
            f"{plain(gb_per_s(point.job.n_bytes, point.ms))} GB/s, {plain(point.tflop_per_s)} TFLOP/s"
        )
        radius = (3 if point.colour == 0 else 4.5) * (1.6 if point.job == chosen else 1)
        chart.dot(*chart.at(point.intensity, point.tflop_per_s), colour=point.colour, radius=radius, tip=tip)
    named = [point for point in points if point.job == chosen]
    chart.label_column(
        chart.x(named[0].intensity) + 12, {point.name: point.tflop_per_s for point in named}, drop=5
    )
    return chart


def floor_table(ceilings: Ceilings, points: Sequence[Point]) -> str:
    rows = []
    for point in points:
        floor_ms = ceilings.floor_ms(point.job.n_bytes, point.flops)
        names = map(markup.inline, (point.job.size, point.name))
        rates = plain(gb_per_s(point.job.n_bytes, point.ms)), plain(point.tflop_per_s) if point.flops else ""
        share = f"<b>{percent(floor_ms / point.ms)}</b>"
        rows.append([*names, time_text(point.ms), *rates, time_text(floor_ms), share])
    return markup.table(["size", "", "cold time", "GB/s", "TFLOP/s", "floor", "share of the roof"], rows)


def comparisons_html(comparisons: Sequence[Comparison], ceilings: Ceilings, lead: str, source: str) -> str:
    """`lead` and `source` say whose kernel it is, and on which card it ran."""
    first, *others, last = comparisons[0].times
    names, largest = [first, last, *others], comparisons[-1]
    points = [Point(job, name, colour) for job in comparisons for colour, name in enumerate(names)]
    html = markup.note(lead, source)
    html += markup.row(
        markup.figure(f"`{job.workload}`, {job.size}", times_table(job)) for job in comparisons
    )
    html += markup.paragraph(f"Medians, ± half the distance between the quartiles. {METHODS_KEY}", soft=True)
    if largest.flops:
        caption = (
            f"The cold times at {largest.size}, under the card's measured roofs. Both axes are logarithmic."
        )
        chart = roofline_chart(ceilings, points[-len(names) :], largest)
        html += chart.figure(caption) + legend(colours=names)
    else:
        html += markup.paragraph("Give `flops=` to see it on the roofline. This floor counts bytes alone.")
    return html + floor_table(ceilings, points)

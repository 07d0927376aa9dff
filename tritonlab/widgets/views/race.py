"""Bars that show how near each entrant came to the card's limit."""

import math
from collections.abc import Mapping

from tritonlab.benchmarks.timing import Timing
from tritonlab.runtime.forecast.result import Forecast
from tritonlab.units import percent, plain, time_text
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.chart import Axis, Bars
from tritonlab.widgets.views.forecast import advice_html

#: Below this share, bars drawn against the whole limit would be too short to compare.
_FAR = 0.25


def share_bars(job: str, times: Mapping[str, Timing], floor_ms: float, estimate: Forecast | None) -> str:
    """The `estimate` is of the reader's kernel, and goes above the measured times."""
    rows: list[tuple[str, float, int | None]] = [("yours (estimate)", estimate.ms, None)] if estimate else []
    rows += [(name, time.ms, colour) for colour, (name, time) in enumerate(times.items())]
    best = floor_ms / min(ms for _, ms, _ in rows)
    end = max(1.0, best) if best >= _FAR else 0.25 / 5 ** math.floor(math.log(_FAR / best, 5))
    ticks = [min(1.0, end) * fifth / 5 for fifth in range(6)]
    shares = Axis("", 0, end, ticks, lambda tick: f"{plain(100 * tick)}%")
    description = "each entrant's share of the card's limit"
    bars = Bars(description, shares, len(rows), left=130, length=520, pitch=32, top=22)
    limit = f"the card's limit: {time_text(floor_ms)}"
    if end >= 1:
        bars.upright(1, "dashed")
    bars.text(bars.x(1), 8, limit if end >= 1 else f"{limit}, far to the right →", anchor="end")
    for row, (name, ms, colour) in enumerate(rows):
        bars.name_row(row, name, "" if row else "bold")
        bars.bar(row, 0, floor_ms / ms, colour=colour, state="estimated" if colour is None else "")
        bars.after(row, end, f"{'about ' * (colour is None)}{percent(floor_ms / ms)}, {time_text(ms)}")
    return bars.figure(f"{job}: share of the card's limit. Longer is faster.")


def estimate_html(job: str, estimate: Forecast, call: str) -> str:
    """What the dashed bar is. `call` would draw the whole forecast."""
    lead = f"Your kernel, estimated: about {time_text(estimate.ms)} on an {estimate.card}, for {job}."
    small_print = [estimate.error, *estimate.caveats, f"`{call}` says more."]
    html = markup.paragraph(f"What holds it back: {estimate.limit}. {estimate.reason}", lead=lead)
    html += "".join(map(advice_html, estimate.advice[:1]))
    return markup.box(html + markup.paragraph(" ".join(small_print), soft=True), "warn")


def race_html(
    job: str, times: Mapping[str, Timing], floor_ms: float, small_print: str, estimate: Forecast | None = None
) -> str:
    """The first entrant is compared with the others. `small_print` says what the floor and the times count."""
    (first, ours), *others = times.items()
    *most, last = (f"{time.ms / ours.ms:.2f} times the speed of {name}" for name, time in others)
    ratios = ", ".join([*most, f"and {last}"]) if most else last
    return (
        share_bars(job, times, floor_ms, estimate)
        + markup.paragraph(f"{first.capitalize()} runs at {ratios}.")
        + markup.paragraph(small_print, soft=True)
    )

"""Bars that show how near each entrant came to the card's limit."""

import math
from collections.abc import Mapping

from tritonlab.benchmarks.timing import Timing
from tritonlab.units import percent, plain, time_text
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.chart import Axis, Bars

#: Below this share, bars drawn against the whole limit would be too short to compare.
_FAR = 0.25


def _bars(times: Mapping[str, Timing], floor_ms: float) -> Bars:
    best = floor_ms / min(time.ms for time in times.values())
    end = max(1.0, best) if best >= _FAR else 0.25 / 5 ** math.floor(math.log(_FAR / best, 5))
    ticks = [min(1.0, end) * fifth / 5 for fifth in range(6)]
    shares = Axis("", 0, end, ticks, lambda tick: f"{plain(100 * tick)}%")
    description = "each entrant's share of the card's limit"
    bars = Bars(description, shares, len(times), left=130, length=520, pitch=32, top=22)
    limit = f"the card's limit: {time_text(floor_ms)}"
    if end >= 1:
        bars.upright(1, "dashed")
    bars.text(bars.x(1), 8, limit if end >= 1 else f"{limit}, far to the right →", anchor="end")
    for row, (name, time) in enumerate(times.items()):
        bars.name_row(row, name, "" if row else "bold")
        bars.bar(row, 0, floor_ms / time.ms, colour=row)
        bars.after(row, end, f"{percent(floor_ms / time.ms)}, {time_text(time.ms)}")
    return bars


def race_html(job: str, times: Mapping[str, Timing], floor_ms: float, limit: str) -> str:
    """The first entrant is compared with the others. `limit` says what the floor counts."""
    (first, ours), *others = times.items()
    *most, last = (f"{time.ms / ours.ms:.2f} times the speed of {name}" for name, time in others)
    ratios = ", ".join([*most, f"and {last}"]) if most else last
    return (
        _bars(times, floor_ms).figure(f"{job}: share of the card's limit. Longer is faster.")
        + markup.paragraph(f"{first.capitalize()} runs at {ratios}.")
        + markup.paragraph(limit, soft=True)
    )

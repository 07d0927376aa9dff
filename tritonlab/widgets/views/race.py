"""Bars that show how near each entrant came to the card's limit."""

import math
from collections.abc import Mapping

from tritonlab.benchmarks.timing import Timing
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Canvas
from tritonlab.widgets.kit.log_chart import plain
from tritonlab.widgets.views.speed import time_text

_LEFT, _TOP, _WIDTH, _ROW = 130, 24, 520, 34
#: Below this share, bars drawn against the whole limit would be too short to compare.
_FAR = 0.25


def _percent(share: float) -> str:
    return f"{100 * share:.{0 if share >= 0.1 else 1}f}%"


def _bars(times: Mapping[str, Timing], floor_ms: float) -> Canvas:
    best = floor_ms / min(time.ms for time in times.values())
    end = max(1.0, best) if best >= _FAR else 0.25 / 5 ** math.floor(math.log(_FAR / best, 5))
    canvas, bottom = Canvas("each entrant's share of the card's limit"), _TOP + _ROW * len(times)

    def at(share: float) -> float:
        return _LEFT + _WIDTH * share / end

    for tick in (min(1.0, end) * fifth / 5 for fifth in range(6)):
        canvas.line([(at(tick), bottom), (at(tick), bottom + 4)])
        canvas.text(at(tick), bottom + 14, f"{plain(100 * tick)}%", anchor="middle", style="soft small")
    canvas.line([(_LEFT, _TOP), (_LEFT, bottom), (at(end), bottom)])
    limit = f"the card's limit: {time_text(floor_ms)}"
    if end >= 1:
        canvas.line([(at(1), _TOP - 6), (at(1), bottom)], style="dashed")
    canvas.text(at(min(1.0, end)), 8, limit if end >= 1 else f"{limit}, far to the right →", anchor="end")
    for row, (name, time) in enumerate(times.items()):
        share, middle = floor_ms / time.ms, _TOP + _ROW * (row + 0.5)
        canvas.text(_LEFT - 8, middle, name, anchor="end", style="bold" if row == 0 else "")
        canvas.cell(_LEFT, middle - 12, max(3, at(share) - _LEFT), 24, colour=row)
        canvas.text(at(end) + 12, middle, f"{_percent(share)}, {time_text(time.ms)}")
    return canvas


def race_html(job: str, times: Mapping[str, Timing], floor_ms: float, limit: str) -> str:
    """The first entrant is compared with the others. `limit` says what the floor counts."""
    (first, ours), *others = times.items()
    *most, last = (f"{time.ms / ours.ms:.2f} times the speed of {name}" for name, time in others)
    ratios = ", ".join([*most, f"and {last}"]) if most else last
    return (
        markup.figure(f"{job}: share of the card's limit. Longer is faster.", _bars(times, floor_ms).svg())
        + markup.paragraph(f"{first.capitalize()} runs at {ratios}.")
        + markup.paragraph(limit, soft=True)
    )

"""The results of `tritonlab bench` as picture files."""

import math
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tritonlab.benchmarks.comparison import shape_text
from tritonlab.benchmarks.contest import SWEEP_TARGET, Contest

_COLUMNS = 2
#: Or one size at which PyTorch is very slow would flatten the rest.
_LONGEST_BAR = 6
_OURS, _THEIRS, _MISSED = "#0072b2", "#b0b0b0", "#d55e00"
_OVER_THE_LINE = {"facecolor": "white", "edgecolor": "none", "pad": 1}


def _panels(count: int, height: float, title: str) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(count / _COLUMNS)
    figure = Figure(figsize=(11, 0.7 + height * rows), layout="constrained")
    figure.suptitle(title, fontsize=10)
    panels = [figure.add_subplot(rows, min(count, _COLUMNS), place + 1) for place in range(count)]
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.margins(x=0.25)
        panel.invert_yaxis()
    return figure, panels


def headline_figure(contests: Sequence[Contest], source: str) -> Figure:
    title = f"Milliseconds a call: medians and quartiles. The dashed line is the card's floor.\n{source}"
    figure, panels = _panels(len(contests), 1.7, title)
    for panel, contest in zip(panels, contests, strict=True):
        times = contest.times
        spread = [
            [time.ms - time.low for time in times.values()],
            [time.high - time.ms for time in times.values()],
        ]
        colours = [_OURS] + [_THEIRS] * len(contest.peers)
        bars = panel.barh(list(times), [time.ms for time in times.values()], xerr=spread, color=colours)
        panel.bar_label(bars, fmt="%.3g", padding=4, bbox=_OVER_THE_LINE)
        panel.axvline(contest.floor_ms, color="black", linestyle="--", linewidth=1)
        panel.set_title(f"{contest.workload}, {contest.size_text}", loc="left", fontsize=10)
    return figure


def sweep_figure(contests: Sequence[Contest], source: str) -> Figure:
    names = list(dict.fromkeys(contest.workload for contest in contests))
    title = (
        f"Speed as a ratio to eager PyTorch's. The dashed line is the target, {SWEEP_TARGET}. "
        f"Bars stop at {_LONGEST_BAR}.\n{source}"
    )
    figure, panels = _panels(len(names), 2.6, title)
    for panel, name in zip(panels, names, strict=True):
        sizes = [contest for contest in contests if contest.workload == name]
        bars = panel.barh(
            [shape_text(contest.shape) for contest in sizes],
            [min(contest.ratio, _LONGEST_BAR) for contest in sizes],
            color=[_OURS if contest.meets_target else _MISSED for contest in sizes],
        )
        labels = [f"{contest.ratio:.2f}{'' if contest.meets_target else ' missed'}" for contest in sizes]
        panel.bar_label(bars, labels, padding=4, bbox=_OVER_THE_LINE)
        panel.axvline(SWEEP_TARGET, color="black", linestyle="--", linewidth=1)
        panel.set_title(name, loc="left", fontsize=10)
    return figure


def save(contests: Sequence[Contest], source: str, folder: Path) -> None:
    """`source` says on which card they ran."""
    if headline := [contest for contest in contests if contest.is_headline]:
        headline_figure(headline, source).savefig(folder / "headline.png")
    if sweep := [contest for contest in contests if not contest.is_headline]:
        sweep_figure(sweep, source).savefig(folder / "sweep.png")

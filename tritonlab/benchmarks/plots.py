"""The results of `tritonlab bench` as picture files."""

import itertools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from tritonlab.benchmarks.comparison import shape_text
from tritonlab.benchmarks.contest import SWEEP_TARGET, Contest
from tritonlab.exercises.workload import Shape

_COLUMNS = 2
#: Or one size at which PyTorch is very slow would flatten the rest.
_LONGEST_BAR = 6
_OURS, _MISSED = "#0072b2", "#d55e00"
_CARDS, _PEERS_OPACITY = (_OURS, "#e69f00", "#009e73"), 0.4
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


def by_job(runs: Mapping[str, Sequence[Contest]]) -> list[dict[str, Contest]]:
    """From each card's contests to each job's, by card."""
    jobs: dict[tuple[str, Shape], dict[str, Contest]] = {}
    for card, contests in runs.items():
        for contest in contests:
            jobs.setdefault((contest.workload, contest.shape), {})[card] = contest
    return list(jobs.values())


def _draw_times(panel: Axes, contest: Contest, rows: Sequence[float], height: float, colour: str) -> None:
    times = contest.times.values()
    spread = [[time.ms - time.low for time in times], [time.high - time.ms for time in times]]
    colours = [to_rgba(colour)] + [to_rgba(colour, _PEERS_OPACITY)] * len(contest.peers)
    bars = panel.barh(rows, [time.ms for time in times], height, xerr=spread, color=colours)
    panel.bar_label(bars, fmt="%.3g", padding=4, fontsize=8, bbox=_OVER_THE_LINE)
    panel.axvline(contest.floor_ms, color=colour, linestyle="--", linewidth=1)


def headline_figure(runs: Mapping[str, Sequence[Contest]], source: str) -> Figure:
    """`runs` has each card's contests. An entrant gets a bar for each card."""
    title = f"Milliseconds a call: medians and quartiles. A dashed line is a card's floor.\n{source}"
    jobs, height = by_job(runs), 0.9 / len(runs)
    figure, panels = _panels(len(jobs), 1 + 0.7 * len(runs), title)
    colours = dict(zip(runs, itertools.cycle(_CARDS)))
    for panel, job in zip(panels, jobs, strict=True):
        names = list(dict.fromkeys(name for contest in job.values() for name in contest.times))
        for card, contest in job.items():
            shift = height * (list(runs).index(card) - (len(runs) - 1) / 2)
            _draw_times(
                panel, contest, [names.index(name) + shift for name in contest.times], height, colours[card]
            )
        panel.set_yticks(range(len(names)), names)
        panel.set_title(f"{contest.workload}, {contest.size_text}", loc="left", fontsize=10)
    figure.legend(handles=[Patch(color=colours[card], label=card) for card in runs], loc="upper right")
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


def save(contests: Sequence[Contest], card: str, source: str, folder: Path) -> None:
    """`source` says where and with what they ran."""
    if headline := [contest for contest in contests if contest.is_headline]:
        headline_figure({card: headline}, source).savefig(folder / "headline.png")
    if sweep := [contest for contest in contests if not contest.is_headline]:
        sweep_figure(sweep, source).savefig(folder / "sweep.png")

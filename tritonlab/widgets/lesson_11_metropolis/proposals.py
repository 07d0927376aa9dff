"""One short chain, a proposal at a time."""

import math
from dataclasses import dataclass

import numpy as np

from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Anchor, Canvas
from tritonlab.widgets.kit.chart import Chart, spanning
from tritonlab.widgets.kit.explorer import Explorer, Slider
from tritonlab.widgets.kit.markup import fixed
from tritonlab.widgets.lesson_11_metropolis.targets import TARGET_BUTTONS, Target

_WALK_STEPS = 16


@dataclass(frozen=True)
class Move:
    x: float
    proposal: float
    u: float
    log_ratio: float

    @property
    def accepted(self) -> bool:
        return math.log(self.u) < self.log_ratio


def walk(target: Target, step_size: float) -> list[Move]:
    """One short chain. Every target and step size gets the same random numbers."""
    rng, x, moves = np.random.default_rng(24), 1.0, []
    for noise, u in zip(rng.normal(size=_WALK_STEPS), rng.random(_WALK_STEPS), strict=True):
        proposal = x + step_size * noise
        moves.append(Move(x, proposal, u, float(target.log_density(proposal) - target.log_density(x))))
        x = proposal if moves[-1].accepted else x
    return moves


def _cross(canvas: Canvas, x: float, y: float) -> None:
    for slope in (-4, 4):
        canvas.line([(x - 4, y - slope), (x + 4, y + slope)], style="bad thick")


def _decision(move: Move) -> str:
    ratio = math.exp(move.log_ratio)
    times = f"{ratio:,.2f}" if ratio >= 0.01 else "less than 0.01"
    text = f"The density at {fixed(move.proposal)} is {times} times that at {fixed(move.x)}. "
    if ratio >= 1:
        return markup.note("Uphill: accepted.", text + "No u is that large.", "good")
    if move.accepted:
        text += f"u = {move.u:.2f} is below that, so the chain moves."
        return markup.note("Downhill: accepted.", text, "good")
    text += f"u = {move.u:.2f} is not below that, so {fixed(move.x)} is recorded again."
    return markup.note("Downhill: rejected.", text, "warn")


def draw_proposals(target: Target, step_size: float, step: int) -> str:
    moves, reach = walk(target, step_size)[:step], 6
    move, grid = moves[-1], np.linspace(-reach, reach, 241)
    axes = spanning("x", -reach, reach), spanning("density", 0, 0.7)
    chart = Chart("the target, and each proposal with its fate", *axes, (570, 140), left=56)
    chart.curve(grid, target.density(grid), style="thick")
    here, there = float(target.density(move.x)), float(target.density(move.proposal))
    chart.level(move.u * here, colour=1, style="dashed")
    chart.text(chart.right + 8, chart.y(move.u * here) - 3, "the bar to clear: u × p(x)")
    side = 1 if move.proposal > move.x else -1
    for x, name, away in [(move.x, "x", -side), (move.proposal, "proposal", side)]:
        chart.upright(x, "faint")
        away = away if x > 1.5 - reach else 1
        anchor: Anchor = "start" if away > 0 else "end"
        chart.text(chart.x(x) + 5 * away, chart.top + 5, name, anchor=anchor, style="bold")
    chart.dot(*chart.at(move.x, here))
    if move.accepted:
        chart.dot(*chart.at(move.proposal, there), colour=2, radius=5)
    else:
        _cross(chart, *chart.at(move.proposal, there))

    for number, past in enumerate(moves, 1):
        y, style = chart.bottom + 36 + 16 * number, "bold" if past is move else "soft"
        start, end = chart.x(past.x), chart.x(past.proposal)
        chart.text(0, y, f"step {number}", style=f"{style} small")
        if past.accepted:
            chart.line([(start, y), (end, y)], colour=2, style="thick", arrow=True)
        else:
            chart.line([(start, y), (end, y)], style="bad dashed")
            _cross(chart, end, y)
        tip = f"from {past.x:.3f}, proposes {past.proposal:.3f}\nu = {past.u:.3f}"
        chart.dot(start, y, radius=3, tip=tip)
        fate = f"moves to {fixed(past.proposal)}" if past.accepted else f"stays at {fixed(past.x)}"
        chart.text(chart.right + 8, y, fate, style=style)
    tally = (
        f"{sum(past.accepted for past in moves)} of {step} accepted. A dot is where the chain stood, an "
        "arrow a move that it made, and a cross a proposal that it rejected."
    )
    return _decision(move) + chart.svg() + markup.paragraph(tally, soft=True)


def proposals_widget() -> Explorer:
    return Explorer(
        draw_proposals,
        target=TARGET_BUTTONS,
        step_size=Slider("step size", (0.1, 0.3, 1, 1.5, 2.4, 4), 1.5),
        step=Slider("step", range(1, _WALK_STEPS + 1), 6),
    )

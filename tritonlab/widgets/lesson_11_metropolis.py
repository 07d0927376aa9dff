"""Lesson 11's widgets: single proposals, the step size, normals from uniforms, and shared streams."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from scipy.special import ndtr, ndtri

from tritonlab import mcmc, role
from tritonlab.checking import rules
from tritonlab.runtime import philox
from tritonlab.runtime.observe import observe
from tritonlab.runtime.session import Options
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Canvas
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider
from tritonlab.widgets.views.report import finding_html

STEP_SIZES = (0.05, 0.1, 0.2, 0.4, 0.7, 1, 1.5, 2.4, 4, 7, 12, 20, 50)
LAYOUTS = ("separate counters", "same counter", "seed + 1")
#: Chains agree when R-hat is below this.
R_HAT_LIMIT = 1.05
_REACH = 4.5
_X_TICKS = (-4, -2, 0, 2, 4)
_WALK_STEPS, _TRACES = 16, 4
_SAMPLER_LIMITS = Options(work_limit=2_000_000, host_seconds=20, lane_limit=8_000_000)


@dataclass(frozen=True)
class Target:
    """A mixture of normals in one dimension."""

    name: str
    weights: tuple[float, ...]
    means: tuple[float, ...]
    sigma: float

    def log_density(self, x: np.ndarray | float) -> np.ndarray:
        z = (np.asarray(x)[..., None] - self.means) / self.sigma
        mixed = np.logaddexp.reduce(np.log(self.weights) - z * z / 2, axis=-1)
        return mixed - math.log(self.sigma * math.sqrt(2 * math.pi))

    def density(self, x: np.ndarray | float) -> np.ndarray:
        return np.exp(self.log_density(x))

    @property
    def mean(self) -> float:
        return float(np.dot(self.weights, self.means))

    @property
    def variance(self) -> float:
        return float(np.dot(self.weights, np.square(self.means))) + self.sigma**2 - self.mean**2


BELL = Target("one bell", (1.0,), (0.0,), 1.0)
TWO_MODES = Target("two modes", (0.3, 0.7), (-2.0, 2.0), 0.5)


def _number(value: float, digits: int = 2) -> str:
    return f"{round(value, digits) + 0.0:.{digits}f}".replace("-", "−")


def _tick(value: float) -> str:
    return f"{value:g}".replace("-", "−")


class _Plot:
    """A rectangle of a canvas, with data coordinates. Points outside it are moved to its edge."""

    def __init__(
        self, canvas: Canvas, box: tuple[float, float, float, float], xs: tuple[float, float],
        ys: tuple[float, float],
    ) -> None:  # fmt: skip
        self.canvas, self.xs, self.ys = canvas, xs, ys
        self.left, self.top, self.width, self.height = box
        self.right, self.bottom = self.left + self.width, self.top + self.height

    def at(self, x: float, y: float) -> tuple[float, float]:
        across = (x - self.xs[0]) / (self.xs[1] - self.xs[0])
        up = (y - self.ys[0]) / (self.ys[1] - self.ys[0])
        return self.left + self.width * min(max(across, 0), 1), self.bottom - self.height * min(max(up, 0), 1)

    def axes(
        self, x_label: str, x_ticks: Iterable[float], y_label: str, y_ticks: Iterable[float],
        x_text: Callable[[float], str] = _tick,
    ) -> None:  # fmt: skip
        canvas = self.canvas
        canvas.line([(self.left, self.top), (self.left, self.bottom), (self.right, self.bottom)])
        for tick in x_ticks:
            x = self.at(tick, 0)[0]
            canvas.line([(x, self.bottom), (x, self.bottom + 3)])
            canvas.text(x, self.bottom + 11, x_text(tick), anchor="middle", style="soft small")
        for tick in y_ticks:
            y = self.at(0, tick)[1]
            canvas.line([(self.left - 3, y), (self.left, y)])
            canvas.text(self.left - 6, y, _tick(tick), anchor="end", style="soft small")
        canvas.text(self.left + self.width / 2, self.bottom + 26, x_label, anchor="middle", style="soft")
        canvas.text(self.left, self.top - 12, y_label, style="soft")

    def curve(
        self, xs: Iterable[float], ys: Iterable[float], *, colour: int | None = None, style: str = ""
    ) -> None:
        self.canvas.line([self.at(x, y) for x, y in zip(xs, ys, strict=True)], colour=colour, style=style)


def _cross(canvas: Canvas, x: float, y: float) -> None:
    for slope in (-4, 4):
        canvas.line([(x - 4, y - slope), (x + 4, y + slope)], style="bad thick")


def _histogram(draws: np.ndarray, target: Target) -> str:
    canvas = Canvas("a histogram of the samples, and the target's density")
    counts, edges = np.histogram(draws, 36, (-_REACH, _REACH))
    heights = counts / (draws.size * (edges[1] - edges[0]))
    grid = np.linspace(-_REACH, _REACH, 121)
    top = max(1.25 * target.density(grid).max(), heights.max())
    plot = _Plot(canvas, (34, 22, 300, 160), (-_REACH, _REACH), (0, top))
    for start, stop, height, count in zip(edges[:-1], edges[1:], heights, counts, strict=True):
        (x, y), right = plot.at(start, height), plot.at(stop, 0)[0]
        if plot.bottom - y > 0.5:
            tip = f"{_tick(start)} to {_tick(stop)}: {count:,} samples"
            canvas.cell(x - 0.5, y - 1, right - x + 1, plot.bottom - y + 2, colour=0, tip=tip)
    plot.curve(grid, target.density(grid), style="thick")
    plot.axes("x", _X_TICKS, "density", np.arange(0, top, 0.2 if top < 1.2 else 1).round(1))
    return markup.figure("Histogram: the samples (bars) and the target (line)", canvas.svg())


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


def _decision(move: Move) -> str:
    ratio = math.exp(move.log_ratio)
    times = f"{ratio:,.2f}" if ratio >= 0.01 else "less than 0.01"
    text = f"The density at {_number(move.proposal)} is {times} times that at {_number(move.x)}. "
    if ratio >= 1:
        return markup.box(markup.paragraph(text + "No u is that large.", lead="Uphill: accepted."), "good")
    if move.accepted:
        text += f"u = {move.u:.2f} is below that, so the chain moves."
        return markup.box(markup.paragraph(text, lead="Downhill: accepted."), "good")
    text += f"u = {move.u:.2f} is not below that, so {_number(move.x)} is recorded again."
    return markup.box(markup.paragraph(text, lead="Downhill: rejected."), "warn")


def draw_proposals(target: Target, step_size: float, step: int) -> str:
    moves, reach = walk(target, step_size)[:step], 6
    move, grid = moves[-1], np.linspace(-reach, reach, 241)
    canvas = Canvas("the target, and each proposal with its fate", width=800)
    plot = _Plot(canvas, (56, 22, 570, 140), (-reach, reach), (0, 0.7))
    plot.axes("x", range(-reach, reach + 1, 2), "density", (0, 0.2, 0.4, 0.6))
    plot.curve(grid, target.density(grid), style="thick")
    here, there = float(target.density(move.x)), float(target.density(move.proposal))
    plot.curve((-reach, reach), [move.u * here] * 2, colour=1, style="dashed")
    canvas.text(plot.right + 8, plot.at(0, move.u * here)[1] - 3, "the bar to clear: u × p(x)")
    side = 1 if move.proposal > move.x else -1
    for x, name, away in [(move.x, "x", -side), (move.proposal, "proposal", side)]:
        plot.curve((x, x), (0, plot.ys[1]), style="faint")
        away = away if x > 1.5 - reach else 1
        anchor: Literal["start", "end"] = "start" if away > 0 else "end"
        canvas.text(plot.at(x, 0)[0] + 5 * away, plot.top + 5, name, anchor=anchor, style="bold")
    canvas.dot(*plot.at(move.x, here))
    if move.accepted:
        canvas.dot(*plot.at(move.proposal, there), colour=2, radius=5)
    else:
        _cross(canvas, *plot.at(move.proposal, there))

    for number, past in enumerate(moves, 1):
        y, style = plot.bottom + 30 + 16 * number, "bold" if past is move else "soft"
        start, end = plot.at(past.x, 0)[0], plot.at(past.proposal, 0)[0]
        canvas.text(0, y, f"step {number}", style=f"{style} small")
        if past.accepted:
            canvas.line([(start, y), (end, y)], colour=2, style="thick", arrow=True)
        else:
            canvas.line([(start, y), (end, y)], style="bad dashed")
            _cross(canvas, end, y)
        canvas.dot(
            start, y, radius=3, tip=f"from {past.x:.3f}, proposes {past.proposal:.3f}\nu = {past.u:.3f}"
        )
        fate = f"moves to {_number(past.proposal)}" if past.accepted else f"stays at {_number(past.x)}"
        canvas.text(plot.right + 8, y, fate, style=style)
    tally = (
        f"{sum(past.accepted for past in moves)} of {step} accepted. A dot is where the chain stood, an "
        "arrow a move that it made, and a cross a proposal that it rejected."
    )
    return _decision(move) + canvas.svg() + markup.paragraph(tally, soft=True)


def proposals_widget() -> Explorer:
    return Explorer(
        draw_proposals,
        target=Buttons("target", (BELL, TWO_MODES), text=lambda target: target.name),
        step_size=Slider("step size", (0.1, 0.3, 1, 1.5, 2.4, 4), 1.5),
        step=Slider("step", range(1, _WALK_STEPS + 1), 6),
    )


@dataclass(frozen=True)
class Chains:
    """A run in one dimension. The first fifth of its steps is warm-up."""

    #: `[steps, chains]`
    trace: np.ndarray
    acceptance: float

    @property
    def warm_up(self) -> int:
        return len(self.trace) // 5

    @property
    def draws(self) -> np.ndarray:
        return self.trace[self.warm_up :]

    @functools.cached_property
    def r_hat(self) -> float:
        return mcmc.r_hat(self.draws)

    @functools.cached_property
    def effective_size(self) -> float:
        return mcmc.effective_sample_size(self.draws)


@functools.cache
def sweep(target: Target) -> dict[float, Chains]:
    """Sixteen chains of 1,000 steps at each step size, from starts spread over the picture."""
    rng, sizes = np.random.default_rng(0), np.array(STEP_SIZES)[:, None]
    x = np.tile(np.linspace(-3, 3, 16), (len(sizes), 1))
    trace, accepted = np.empty((1000, *x.shape)), np.zeros(x.shape)
    for step in range(len(trace)):
        proposal = x + sizes * rng.normal(size=x.shape[1])
        accept = np.log(rng.random(x.shape[1])) < target.log_density(proposal) - target.log_density(x)
        trace[step] = x = np.where(accept, proposal, x)
        accepted += accept
    return {size: Chains(trace[:, i], accepted[i].mean() / len(trace)) for i, size in enumerate(STEP_SIZES)}


def _trace(chains: Chains, shown: int) -> str:
    canvas = Canvas("the position of some chains at each step")
    steps, count = chains.trace.shape
    plot = _Plot(canvas, (34, 22, 400, 160), (0, steps), (-_REACH, _REACH))
    picked = np.linspace(0, count - 1, min(shown, count)).round().astype(int)
    for colour, chain in enumerate(picked):
        plot.curve(range(steps), chains.trace[:, chain].tolist(), colour=colour)
    plot.curve([chains.warm_up] * 2, (-_REACH, _REACH), style="dashed")
    canvas.text(plot.at(chains.warm_up, 0)[0] - 4, plot.top + 4, "warm-up", anchor="end", style="soft small")
    plot.axes("step", np.linspace(0, steps, 6).round(), "x", _X_TICKS)
    return markup.figure(f"Trace: {len(picked)} of the {count} chains", canvas.svg())


def _against_step_size(label: str, values: Sequence[float], ticks: Sequence[float], current: float) -> str:
    canvas, places = Canvas(f"{label} against step size"), np.log10(STEP_SIZES)
    plot = _Plot(canvas, (40, 22, 330, 100), (places[0] - 0.1, places[-1] + 0.1), (0, ticks[-1]))
    plot.axes("step size", (-1, 0, 1), label, ticks, x_text=lambda power: _tick(10.0**power))
    plot.curve(places, values, colour=0)
    for size, place, value in zip(STEP_SIZES, places, values, strict=True):
        chosen, tip = size == current, f"step size {size:g}: {value:,.0f}"
        canvas.dot(*plot.at(place, value), colour=None if chosen else 0, radius=6 if chosen else 3, tip=tip)
    return canvas.svg()


def draw_step_size(target: Target, step_size: float) -> str:
    runs = sweep(target)
    chains, sizes = runs[step_size], [run.effective_size for run in runs.values()]
    tone: markup.Tone = "warn"
    if chains.effective_size >= max(sizes) / 2:
        lead, tone = "About right.", "good"
    else:
        lead = "Too small." if step_size < STEP_SIZES[int(np.argmax(sizes))] else "Too large."
    text = (
        f"{chains.acceptance:.0%} of proposals are accepted. The {chains.draws.size:,} samples are worth "
        f"{chains.effective_size:,.0f} independent ones, and R-hat is {chains.r_hat:.2f}."
    )
    rates, top = [100 * run.acceptance for run in runs.values()], 1000 * math.ceil(max(sizes) / 1000)
    curves = [
        _against_step_size("acceptance rate, %", rates, (0, 50, 100), step_size),
        _against_step_size("effective sample size", sizes, (0, top / 2, top), step_size),
    ]
    return (
        markup.box(markup.paragraph(text, lead=lead), tone)
        + markup.row([_trace(chains, 2), _histogram(chains.draws, target)])
        + markup.row(curves)
    )


def step_size_widget() -> Explorer:
    return Explorer(
        draw_step_size,
        target=Buttons("target", (BELL, TWO_MODES), text=lambda target: target.name),
        step_size=Slider("step size", STEP_SIZES, 0.1),
    )


def _radius(u1: np.ndarray | float) -> np.ndarray:
    return np.sqrt(-2 * np.log(np.maximum(u1, 1e-7)))


def _box_muller_figure(u1: float, u2: float) -> str:
    canvas = Canvas("a point at a random radius and angle")
    plot = _Plot(canvas, (34, 22, 260, 260), (-6, 6), (-6, 6))
    plot.axes("first normal", range(-6, 7, 2), "second normal", range(-6, 7, 2))
    for a, b in np.random.default_rng(0).normal(size=(300, 2)):
        canvas.dot(*plot.at(a, b), colour=0, radius=1.2)
    r, turn = float(_radius(u1)), np.linspace(0, 2 * math.pi, 73)
    a, b = r * math.cos(2 * math.pi * u2), r * math.sin(2 * math.pi * u2)
    plot.curve(r * np.cos(turn), r * np.sin(turn), colour=1, style="dashed")
    plot.curve((a, a, -6), (-6, b, b), style="faint")
    plot.curve((0, a), (0, b), colour=1, style="thick")
    canvas.dot(*plot.at(a, b))
    caption = f"Box-Muller: radius {r:.2f} at {360 * u2:.0f}° gives {_number(a)} and {_number(b)}"
    return markup.figure(caption, canvas.svg())


def _inverse_cdf_figure(u: float) -> str:
    canvas = Canvas("the normal CDF, read backwards")
    plot = _Plot(canvas, (40, 22, 380, 260), (-6, 6), (0, 1))
    plot.axes("z", range(-6, 7, 2), "the share of normal numbers below z", (0, 0.25, 0.5, 0.75, 1))
    for share in np.arange(0.025, 1, 0.05):
        plot.curve((-6, ndtri(share), ndtri(share)), (share, share, 0), colour=0, style="faint")
    grid, z = np.linspace(-6, 6, 121), float(ndtri(max(u, 2**-24)))
    plot.curve(grid, ndtr(grid), style="thick")
    plot.curve((-6, z, z), (u, u, 0), colour=1, style="thick")
    canvas.dot(*plot.at(z, u))
    return markup.figure(f"Inverse CDF: {u:g} gives {_number(z)}", canvas.svg())


def draw_normals(u1: float, u2: float) -> str:
    guard = markup.paragraph("Unguarded, both methods would give an infinity here.", lead="u1 is 0.")
    figures = markup.row([_box_muller_figure(u1, u2), _inverse_cdf_figure(u1)])
    return figures + (markup.box(guard, "warn") if u1 == 0 else "")


def normals_widget() -> Explorer:
    return Explorer(
        draw_normals,
        u1=Slider("u1", (0, 0.0001, 0.001, 0.01, *(k / 20 for k in range(1, 20)), 0.99, 0.999), 0.1),
        u2=Slider("u2", [k / 24 for k in range(24)], 0.125, text="{:.3f}".format),
    )


@dataclass(frozen=True)
class Streams:
    """Chains that started as exact samples of the standard normal, after twenty steps of size 1."""

    x: np.ndarray
    acceptance: float
    #: The first step's uniforms, and the noise of the first two steps.
    u: np.ndarray
    noise: tuple[np.ndarray, np.ndarray]


@functools.cache
def streams(layout: str) -> Streams:
    chains = np.arange(16_384)
    x, rates, drawn = np.random.default_rng(0).normal(size=len(chains)), [], []
    for seed in range(20):
        counters = 2 * chains if layout == "separate counters" else chains
        u1, u2 = philox.to_uniform(philox.randint4x(seed, counters)[:2])
        noise = _radius(u1) * np.cos(2 * math.pi * u2)
        u = philox.rand(seed + (layout == "seed + 1"), counters + (layout == "separate counters"))
        accept = u < np.exp((x**2 - (x + noise) ** 2) / 2)
        x = np.where(accept, x + noise, x)
        rates.append(accept.mean())
        drawn.append((u, noise))
    return Streams(x, float(np.mean(rates)), drawn[0][0], (drawn[0][1], drawn[1][1]))


def _scatter(caption: str, u: np.ndarray, noise: np.ndarray) -> str:
    canvas = Canvas(caption)
    plot = _Plot(canvas, (24, 22, 165, 160), (0, 1), (-4, 4))
    correlation = _number(np.corrcoef(u, np.abs(noise))[0, 1])
    plot.axes("u", (0, 0.5, 1), "noise", _X_TICKS)
    for point in zip(u[:600].tolist(), noise[:600].tolist(), strict=True):
        canvas.dot(*plot.at(*point), colour=0, radius=1.3)
    canvas.text(0, plot.bottom + 44, f"correlation with |noise|: {correlation}", style="small")
    return markup.figure(caption, canvas.svg())


def draw_streams(layout: str) -> str:
    run = streams(layout)
    error = math.sqrt(2 / len(run.x))
    sound = abs(run.x.var() - 1) < 4 * error
    text = (
        f"After 20 steps the variance is {run.x.var():.2f}; it should be 1, give or take {error:.2f}. "
        f"{run.acceptance:.0%} of proposals were accepted."
    )
    code = {
        "separate counters": ("2 * chains", "seed, 2 * chains + 1"),
        "same counter": ("chains", "seed, chains"),
        "seed + 1": ("chains", "seed + 1, chains"),
    }[layout]
    figures = [
        _scatter("u and this step's noise", run.u, run.noise[0]),
        _scatter("u and the next step's noise", run.u, run.noise[1]),
        _histogram(run.x, BELL),
    ]
    return (
        markup.listing(f"noise = tl.randn(seed, {code[0]})\nu = tl.rand({code[1]})")
        + markup.box(
            markup.paragraph(text, lead="Sound." if sound else "Biased."), "good" if sound else "bad"
        )
        + markup.row(figures)
    )


def streams_widget() -> Explorer:
    for layout in LAYOUTS:
        streams(layout)  # Simulated now, so that the buttons answer at once.
    return Explorer(draw_streams, layout=Buttons("the uniform comes from", LAYOUTS))


def _malformed(result: object, shape: tuple[int, ...]) -> str:
    shapes = shape, shape[1:2]
    match result:
        case (torch.Tensor() as trace, torch.Tensor() as counts) if (trace.shape, counts.shape) == shapes:
            if not trace.isfinite().all():
                return "The trace holds NaN or an infinity. Is every step's state stored, at its own offset?"
            if counts.min() < 0 or counts.max() > shape[0]:
                return f"`n_accepted` must be between 0 and {shape[0]}. Is it stored after the loop?"
            return ""
    return f"The result must be `(trace, n_accepted)`, of shapes {list(shape)} and [{shape[1]}]."


def chains_html(chains: Chains, target: Target) -> str:
    """The diagnostics of a run, and whether its first two moments are the target's."""
    draws, size = chains.draws, chains.effective_size
    squares = (draws - target.mean) ** 2
    error = math.sqrt(target.variance / max(size, 1))
    variance_error = squares.std() / math.sqrt(max(mcmc.effective_sample_size(squares), 1))
    tone: markup.Tone
    if chains.r_hat >= R_HAT_LIMIT:
        lead, tone = "The chains disagree.", "warn"
        text = "Each has seen only a part of the target, so the histogram is not to be trusted."
    elif (
        abs(draws.mean() - target.mean) > 5 * error
        or abs(squares.mean() - target.variance) > 5 * variance_error
    ):
        lead, tone = "The chains agree, on the wrong answer.", "bad"
        text = "The mean or the variance is more than five standard errors out. Look for a bug."
    else:
        lead, tone = "The chains agree.", "good"
        text = "The mean and the variance are the target's, to within the error of a sample this size."
    figures = {
        "acceptance rate": f"{chains.acceptance:.0%}",
        "R-hat": f"{chains.r_hat:.2f}",
        "effective sample size": f"{size:,.0f} of {draws.size:,}",
        f"mean (truly {_tick(round(target.mean, 2))})": f"{_number(draws.mean())} ± {error:.2f}",
        f"variance (truly {target.variance:.2f})": _number(draws.var()),
    }
    return (
        markup.box(markup.paragraph(text, lead=lead), tone)
        + markup.row(
            [_trace(chains, _TRACES if chains.r_hat >= R_HAT_LIMIT else 2), _histogram(draws, target)]
        )
        + markup.table(list(figures), [list(figures.values())])
    )


def show_chains(
    sample: Callable[..., object], log_density: object, x: torch.Tensor, *, step_size: float, seed: int,
    n_steps: int, target: Target = TWO_MODES,
) -> None:  # fmt: skip
    """Runs a student's `sample` under guard, and compares its chains' first coordinate with `target`."""
    if not role.has_reader():
        return
    if n_steps < 2 * mcmc.MIN_STEPS:
        raise ValueError(f"The diagnostics need at least {2 * mcmc.MIN_STEPS} steps, not {n_steps}.")
    run = observe(functools.partial(sample, log_density), (x, step_size, seed, n_steps), _SAMPLER_LIMITS)
    print(run.printed, end="")
    if run.failure is not None and run.failure.cause == "not-started":
        text = "Nothing to draw yet: the sampler above is not started."
        html = markup.paragraph(text, soft=True)
    elif run.failure is not None:
        finding = rules.finding_for(run.failure)
        text, html = finding.message, markup.box(finding_html(finding), "bad")
    elif text := _malformed(run.result, (n_steps, *x.shape)):
        html = markup.box(markup.paragraph(text), "bad")
    else:
        trace, counts = run.result
        chains = Chains(trace[:, :, 0].double().numpy(), counts.double().mean().item() / n_steps)
        text = f"R-hat {chains.r_hat:.2f}, effective sample size {chains.effective_size:.0f}"
        html = chains_html(chains, target)
    markup.present(html, text)

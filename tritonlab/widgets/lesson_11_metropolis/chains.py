"""Runs of many chains and their diagnostics: ours at each step size, and a student's."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from tritonlab import mcmc, role
from tritonlab.checking import rules
from tritonlab.runtime.observe import observe
from tritonlab.runtime.session import Options
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.chart import Axis, Chart, fitted, spanning
from tritonlab.widgets.kit.explorer import Explorer, Slider
from tritonlab.widgets.kit.markup import fixed
from tritonlab.widgets.lesson_11_metropolis.targets import (
    BINS,
    REACH,
    TARGET_BUTTONS,
    TWO_MODES,
    Target,
    histogram,
)
from tritonlab.widgets.views.report import finding_html

STEP_SIZES = (0.05, 0.1, 0.2, 0.4, 0.7, 1, 1.5, 2.4, 4, 7, 12, 20, 50)
#: Chains agree when R-hat is below this.
R_HAT_LIMIT = 1.05
_SAMPLER_LIMITS = Options(work_limit=2_000_000, host_seconds=20, lane_limit=8_000_000)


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


def _trace_and_histogram(chains: Chains, shown: int, target: Target) -> str:
    steps, total = chains.trace.shape
    axes = spanning("step", 0, steps), spanning("x", -REACH, REACH)
    chart = Chart("the position of some chains at each step", *axes, (400, 160), left=34)
    picked = np.linspace(0, total - 1, min(shown, total)).round().astype(int)
    for colour, chain in enumerate(picked):
        chart.curve(range(steps), chains.trace[:, chain].tolist(), colour=colour)
    chart.upright(chains.warm_up, "dashed")
    chart.label(chart.x(chains.warm_up) - 4, chart.top - 2, "warm-up", "end")
    counts = np.histogram(chains.draws, BINS, (-REACH, REACH))[0].tolist()
    trace = chart.figure(f"Trace: {len(picked)} of the {total} chains")
    return markup.row([trace, histogram(counts, chains.draws.size, target)])


def _against_step_size(label: str, values: Sequence[float], top: float, current: float) -> str:
    axes = fitted("step size", STEP_SIZES, margin=1.25), Axis(label, 0, top, (0, top / 2, top))
    chart = Chart(f"{label} against step size", *axes, (330, 100), left=44)
    chart.curve(STEP_SIZES, values, colour=0)
    for size, value in zip(STEP_SIZES, values, strict=True):
        chosen, tip = size == current, f"step size {size:g}: {value:,.0f}"
        chart.dot(*chart.at(size, value), colour=None if chosen else 0, radius=6 if chosen else 3, tip=tip)
    return chart.svg()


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
        _against_step_size("acceptance rate, %", rates, 100, step_size),
        _against_step_size("effective sample size", sizes, top, step_size),
    ]
    return markup.note(lead, text, tone) + _trace_and_histogram(chains, 2, target) + markup.row(curves)


def step_size_widget() -> Explorer:
    return Explorer(draw_step_size, target=TARGET_BUTTONS, step_size=Slider("step size", STEP_SIZES, 0.1))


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
    mean_is_out = abs(draws.mean() - target.mean) > 5 * error
    tone: markup.Tone
    if chains.r_hat >= R_HAT_LIMIT:
        lead, tone = "The chains disagree.", "warn"
        text = "Each has seen only a part of the target, so the histogram is not to be trusted."
    elif mean_is_out or abs(squares.mean() - target.variance) > 5 * variance_error:
        lead, tone = "The chains agree, on the wrong answer.", "bad"
        text = "The mean or the variance is more than five standard errors out. Look for a bug."
    else:
        lead, tone = "The chains agree.", "good"
        text = "The mean and the variance are the target's, to within the error of a sample this size."
    figures = {
        "acceptance rate": f"{chains.acceptance:.0%}",
        "R-hat": f"{chains.r_hat:.2f}",
        "effective sample size": f"{size:,.0f} of {draws.size:,}",
        f"mean (truly {markup.number(round(target.mean, 2))})": f"{fixed(draws.mean())} ± {error:.2f}",
        f"variance (truly {target.variance:.2f})": fixed(draws.var()),
    }
    return (
        markup.note(lead, text, tone)
        + _trace_and_histogram(chains, 4 if chains.r_hat >= R_HAT_LIMIT else 2, target)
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
        html = markup.note("", text, "bad")
    else:
        trace, counts = run.result
        chains = Chains(trace[:, :, 0].double().numpy(), counts.double().mean().item() / n_steps)
        text = f"R-hat {chains.r_hat:.2f}, effective sample size {chains.effective_size:.0f}"
        html = chains_html(chains, target)
    markup.present(html, text)

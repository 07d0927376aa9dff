"""Normals from uniforms, and what comes of drawing the noise and the uniform from one stream."""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from tritonlab.widgets import recorded
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.chart import Chart, spanning
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider
from tritonlab.widgets.kit.markup import fixed
from tritonlab.widgets.lesson_11_metropolis.targets import BELL, histogram

#: For each layout, the counters of the noise and the arguments of the uniform.
_CODE = {
    "separate counters": ("2 * chains", "seed, 2 * chains + 1"),
    "same counter": ("chains", "seed, chains"),
    "seed + 1": ("chains", "seed + 1, chains"),
}
_TURN = 24


def _pair_figure(u1: float, u2: float) -> str:
    axes = spanning("first normal", -6, 6), spanning("second normal", -6, 6)
    chart = Chart("a point at a random radius and angle", *axes, (260, 260), left=34)
    for point in np.random.default_rng(0).normal(size=(300, 2)).tolist():
        chart.dot(*chart.at(*point), colour=0, radius=1.2)
    circle = recorded.load("normal_pairs")[f"{u1:g}"]
    a, b = circle[round(u2 * _TURN)]
    chart.line([chart.at(*point) for point in (*circle, circle[0])], colour=1, style="dashed")
    chart.curve((a, a, -6), (-6, b, b), style="faint")
    chart.curve((0, a), (0, b), colour=1, style="thick")
    chart.dot(*chart.at(a, b))
    return chart.figure(
        f"Box-Muller: radius {circle[0][0]:.2f} at {360 * u2:.0f}° gives {fixed(a)} and {fixed(b)}"
    )


def _inverse_cdf_figure(u: float) -> str:
    up = spanning("the share of normal numbers below z", 0, 1)
    chart = Chart("the normal CDF, read backwards", spanning("z", -6, 6), up, (380, 260), left=40)
    for share in np.arange(0.025, 1, 0.05):
        chart.curve((-6, ndtri(share), ndtri(share)), (share, share, 0), colour=0, style="faint")
    zs, z = np.linspace(-6, 6, 121), float(ndtri(max(u, 2**-24)))
    chart.curve(zs, ndtr(zs), style="thick")
    chart.curve((-6, z, z), (u, u, 0), colour=1, style="thick")
    chart.dot(*chart.at(z, u))
    return chart.figure(f"Inverse CDF: {u:g} gives {fixed(z)}")


def draw_normals(u1: float, u2: float) -> str:
    guard = markup.note("u1 is 0.", "Unguarded, both methods would give an infinity here.", "warn")
    return markup.row([_pair_figure(u1, u2), _inverse_cdf_figure(u1)]) + guard * (u1 == 0)


def normals_widget() -> Explorer:
    return Explorer(
        draw_normals,
        u1=Slider("u1", list(map(float, recorded.load("normal_pairs"))), 0.1, "{:g}".format),
        u2=Slider("u2", [k / _TURN for k in range(_TURN)], 0.125, "{:.3f}".format),
    )


def _scatter(caption: str, u: list[float], noise: list[float], correlation: float) -> str:
    chart = Chart(caption, spanning("u", 0, 1, most=2), spanning("noise", -4, 4), (165, 160), left=28)
    for point in zip(u, noise, strict=True):
        chart.dot(*chart.at(*point), colour=0, radius=1.3)
    chart.text(0, chart.bottom + 50, f"correlation with |noise|: {fixed(correlation)}", style="small")
    return chart.figure(caption)


def draw_streams(layout: str) -> str:
    run, (counters, arguments) = recorded.load("streams")[layout], _CODE[layout]
    error = math.sqrt(2 / run["chains"])
    sound = abs(run["variance"] - 1) < 4 * error
    text = (
        f"After 20 steps the variance is {run['variance']:.2f}; it should be 1, give or take {error:.2f}. "
        f"{run['acceptance']:.0%} of proposals were accepted."
    )
    captions = ("u and this step's noise", "u and the next step's noise")
    scatters = map(_scatter, captions, [run["u"]] * 2, run["noises"], run["correlations"])
    return (
        markup.listing(f"noise = tl.randn(seed, {counters})\nu = tl.rand({arguments})")
        + markup.note("Sound." if sound else "Biased.", text, "good" if sound else "bad")
        + markup.row([*scatters, histogram(run["counts"], run["chains"], BELL)])
    )


def streams_widget() -> Explorer:
    return Explorer(draw_streams, layout=Buttons("the uniform comes from", tuple(_CODE)))

"""The densities that the lesson samples, and a histogram against one."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.chart import Chart, spanning
from tritonlab.widgets.kit.explorer import Buttons

#: Pictures of samples run this far each side of 0, and a histogram has this many bars.
REACH, BINS = 4.5, 36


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
TARGET_BUTTONS = Buttons("target", (BELL, TWO_MODES), text=lambda target: target.name)


def histogram(counts: Sequence[int], samples: int, target: Target) -> str:
    """`samples` includes those that lie beyond every bar."""
    edges, xs = np.linspace(-REACH, REACH, BINS + 1), np.linspace(-REACH, REACH, 121)
    heights = np.array(counts) / (samples * (edges[1] - edges[0]))
    up = spanning("density", 0, max(1.25 * target.density(xs).max(), heights.max()), most=5)
    description = "a histogram of the samples, and the target's density"
    chart = Chart(description, spanning("x", -REACH, REACH), up, (300, 160), left=34)
    for (start, stop), height, number in zip(itertools.pairwise(edges), heights, counts, strict=True):
        (x, y), tip = chart.at(start, height), markup.minus(f"{start:g} to {stop:g}: {number:,} samples")
        if chart.bottom - y > 0.5:
            chart.cell(x - 0.5, y - 1, chart.x(stop) - x + 1, chart.bottom - y + 2, colour=0, tip=tip)
    chart.curve(xs, target.density(xs), style="thick")
    return chart.figure("Histogram: the samples (bars) and the target (line)")

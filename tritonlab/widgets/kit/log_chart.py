"""Axes for quantities that span several powers of ten."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from tritonlab.widgets.kit.canvas import Canvas

LEFT, TOP, WIDTH = 70, 28, 600


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: tuple[float, ...]
    text: Callable[[float], str]
    logarithmic: bool = True

    def share(self, value: float) -> float:
        """How far along the axis a value lies, from 0 to 1."""
        if self.logarithmic:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


def plain(value: float) -> str:
    """Three figures or more, with no exponent."""
    return f"{value:,.0f}" if value >= 99.5 else f"{float(f'{value:.3g}'):.12f}".rstrip("0").rstrip(".")


def decades(title: str, values: Iterable[float], text: Callable[[float], str] = plain) -> Axis:
    """From the power of ten below these values to the one above."""
    powers = [math.log10(value) for value in values]
    low = math.floor(min(powers))
    ticks = tuple(10.0**power for power in range(low, max(low + 1, math.ceil(max(powers))) + 1))
    return Axis(title, ticks[0], ticks[-1], ticks, text)


def fitted(title: str, values: Iterable[float]) -> Axis:
    """Half a power of ten wider than these values, at each end."""
    whole = decades(title, values := list(values))
    low, high = min(values) / math.sqrt(10), max(values) * math.sqrt(10)
    return Axis(title, low, high, tuple(tick for tick in whole.ticks if low <= tick <= high), plain)


class Chart(Canvas):
    def __init__(self, description: str, across: Axis, up: Axis, *, height: float = 260) -> None:
        super().__init__(description)
        self.across, self.up, self.right, self.bottom = across, up, LEFT + WIDTH, TOP + height
        self.text(0, 8, up.title, style="soft")
        for tick in up.ticks:
            _, y = self.at(across.low, tick)
            self.line([(LEFT, y), (self.right, y)], style="faint")
            self.text(LEFT - 8, y, up.text(tick), anchor="end", style="soft")
        for tick in across.ticks:
            x, _ = self.at(tick, up.low)
            self.line([(x, self.bottom), (x, self.bottom + 5)])
            self.text(x, self.bottom + 15, across.text(tick), anchor="middle", style="soft")
        self.text(LEFT + WIDTH / 2, self.bottom + 34, across.title, anchor="middle", style="soft")

    def at(self, across: float, up: float) -> tuple[float, float]:
        return LEFT + WIDTH * self.across.share(across), self.bottom - (self.bottom - TOP) * self.up.share(up)

    def label_column(self, x: float, heights: dict[str, float]) -> None:
        """Labels at these heights, moved down where they would overlap."""
        y = 0.0
        for name, height in sorted(heights.items(), key=lambda item: item[1]):
            y = max(height, y + 15)
            self.text(x, y, name)

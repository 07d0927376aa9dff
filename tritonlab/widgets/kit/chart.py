"""Axes, and the two pictures drawn against them: a chart of points, and rows of bars."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Unpack

from tritonlab.units import plain
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Canvas, Marks

Text = Callable[[float], str]


def _tick_text(tick: float) -> str:
    return markup.number(tick, 8)


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Sequence[float] = ()
    text: Text = _tick_text
    logarithmic: bool = False

    def share(self, value: float) -> float:
        """How far along the axis a value lies, from 0 to 1. One beyond an end is at that end, and NaN at the top."""
        value = max(value, self.low) if value < self.high else self.high
        if self.logarithmic:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


def _round_step(length: float, most: int) -> float:
    power = 10.0 ** math.floor(math.log10(length / most))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power * most >= length)


def spanning(title: str, low: float, high: float, text: Text = _tick_text, *, most: int = 6) -> Axis:
    """Exactly this range, cut at round numbers into at most about `most` parts."""
    step = _round_step(high - low, most)
    indices = range(math.ceil(round(low / step, 9)), math.floor(round(high / step, 9)) + 1)
    return Axis(title, low, high, [step * index for index in indices], text)


def around(title: str, low: float, high: float, text: Text = _tick_text, *, least_step: float = 0) -> Axis:
    """Widened to round numbers."""
    step = max(_round_step(high - low or 1, 6), least_step)
    first = math.floor(low / step)
    ticks = [step * index for index in range(first, max(first + 1, math.ceil(high / step)) + 1)]
    return Axis(title, ticks[0], ticks[-1], ticks, text)


def decades(title: str, values: Iterable[float], text: Text = plain) -> Axis:
    """From the power of ten below these values to the one above."""
    powers = [math.log10(value) for value in values]
    low = math.floor(min(powers))
    ticks = [10.0**power for power in range(low, max(low + 1, math.ceil(max(powers))) + 1)]
    return Axis(title, ticks[0], ticks[-1], ticks, text, logarithmic=True)


def fitted(title: str, values: Sequence[float], margin: float = math.sqrt(10)) -> Axis:
    """Logarithmic, and wider than these values by a factor of `margin` at each end."""
    low, high = min(values) / margin, max(values) * margin
    ticks = [tick for tick in decades(title, values).ticks if low <= tick <= high]
    return Axis(title, low, high, ticks, plain, logarithmic=True)


class _Ruled(Canvas):
    """A rectangle with an axis along its lower edge."""

    def __init__(self, description: str, across: Axis, box: tuple[float, float, float, float]) -> None:
        super().__init__(description)
        self.across, (self.left, self.top, self.length, height) = across, box
        self.right, self.bottom = self.left + self.length, self.top + height
        if across.ticks:
            self.line([(self.left, self.bottom), (self.right, self.bottom)])
        for tick in across.ticks:
            self.line([(self.x(tick), self.bottom), (self.x(tick), self.bottom + 5)])
            self.text(self.x(tick), self.bottom + 15, across.text(tick), anchor="middle", style="soft")
        if across.title:
            self.text(
                self.left + self.length / 2, self.bottom + 33, across.title, anchor="middle", style="soft"
            )

    def x(self, value: float) -> float:
        return self.left + self.length * self.across.share(value)

    def upright(self, value: float, style: str = "") -> None:
        """A line from top to bottom."""
        self.line([(self.x(value), self.top), (self.x(value), self.bottom)], style=style)


class Chart(_Ruled):
    def __init__(
        self,
        description: str,
        across: Axis,
        up: Axis,
        size: tuple[float, float] = (600, 260),
        left: float = 70,
    ) -> None:
        super().__init__(description, across, (left, 28, *size))
        self.up = up
        self.text(0, 8, up.title, style="soft")
        for tick in up.ticks:
            self.level(tick, style="rule")
            self.text(left - 8, self.y(tick), up.text(tick), anchor="end", style="soft")

    def y(self, value: float) -> float:
        return self.bottom - (self.bottom - self.top) * self.up.share(value)

    def at(self, across: float, up: float) -> tuple[float, float]:
        return self.x(across), self.y(up)

    def level(self, value: float, *, colour: int | None = None, style: str = "") -> None:
        """A line from side to side."""
        self.line([(self.left, self.y(value)), (self.right, self.y(value))], colour=colour, style=style)

    def curve(
        self, xs: Iterable[float], ys: Iterable[float], *, colour: int | None = None, style: str = ""
    ) -> None:
        self.line([self.at(x, y) for x, y in zip(xs, ys, strict=True)], colour=colour, style=style)

    def label_column(self, x: float, values: dict[str, float], drop: float = 0) -> None:
        """Labels `drop` pixels below these values, and further where they would overlap."""
        y = 0.0
        for name in sorted(values, key=values.__getitem__, reverse=True):
            y = max(self.y(values[name]) + drop, y + 15)
            self.text(x, y, name)


class Bars(_Ruled):
    """Rows, `pitch` apart, that share an axis."""

    def __init__(
        self,
        description: str,
        across: Axis,
        rows: int,
        *,
        left: float,
        length: float,
        pitch: float = 30,
        top: float = 0,
    ) -> None:
        super().__init__(description, across, (left, top, length, pitch * rows))
        self.pitch = pitch

    def y(self, row: int) -> float:
        return self.top + (row + 0.5) * self.pitch

    def name_row(self, row: int, name: str, style: str = "") -> None:
        self.text(self.left - 8, self.y(row), name, anchor="end", style=style)

    def bar(self, row: int, start: float, end: float, *labels: str, **marks: Unpack[Marks]) -> None:
        """It holds the first of `labels` that fits, and is widened if it is too short to see."""
        width, height = max(4, self.x(end) - self.x(start)), 0.84 * self.pitch
        text = next((label for label in labels if width > max(11, 5.3 * len(label))), "")
        self.cell(self.x(start), self.y(row) - height / 2, width, height, text, **marks)

    def after(self, row: int, value: float, text: str, style: str = "") -> None:
        """Text just to the right of a value."""
        self.text(self.x(value) + 8, self.y(row), text, style=style)

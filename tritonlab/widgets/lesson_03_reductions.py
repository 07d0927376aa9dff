"""Lesson 03's widgets: a reduction tree with its padding, and a sum's rounding by order and dtype."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tritonlab.units import count
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import State, legend
from tritonlab.widgets.kit.chart import Axis, Bars, Chart
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider, stepper
from tritonlab.widgets.kit.grid import Grid
from tritonlab.widgets.kit.markup import known

ROWS = ((2, -1, 4), (-3, -1, -7), (3, 1, 4, 1, 5), (-2, -6, -1, -4))
#: NaN stands for a lane that may hold anything.
PADDINGS = {"0": 0.0, "1": 1.0, "−inf": -math.inf, "not given": math.nan}
_NEUTRAL = {"sum": "0", "max": "−inf", "mean": "0"}


def _listed(values: Sequence[float]) -> str:
    return "[" + ", ".join(map(known, values)) + "]"


def _tree(row: Sequence[float], lanes: Sequence[float], op: str, step: int) -> tuple[Grid, list[float]]:
    """The picture, and the values after `step`. Each value is the reduction of all the lanes above it."""
    combine: Callable[[Sequence[float]], Any] = np.max if op == "max" else np.sum
    pitch, depths = min(88, 736 / len(lanes)), range(len(lanes).bit_length())
    width = min(56, pitch - 4)
    grid = Grid("the reduction tree", (width, 26), (64, 17), gap=(pitch - width, 28))
    grid.name_columns(range(len(lanes)), "lane")
    grid.name_rows((f"step {depth}" if depth else "loaded" for depth in depths), "soft", current=step)
    now = []
    for depth in depths:
        span = 2**depth
        for first in range(0, len(lanes), span):
            above = lanes[first : first + span]
            real = row[first : first + span]
            column = first + (span - 1) / 2
            value = combine(above)
            tip = f"lane {first}: " + (f"column {first}" if real else "masked, so it holds the padding")
            if depth:
                style = "thick" if depth == step else "" if depth < step else "faint dashed"
                for side in (-1, 1):
                    grid.join(depth, column + side * span / 4, column, style=style)
                a, b = (known(combine(half)) for half in (above[: span // 2], above[span // 2 :]))
                tip = (f"max({a}, {b})" if op == "max" else f"{a} + {b}") + f" = {known(value)}"
            if depth > step:
                grid.put(depth, column, faint=True)
                continue
            state: State = "masked" if not real else "" if value == combine(real) else "wrong"
            if state == "wrong":
                tip += f"\nwithout the padding: {known(combine(real))}"
            grid.put(depth, column, known(value), colour=None if state else 0, state=state, tip=tip)
            now += [value] * (depth == step)
    return grid, now


def _verdict(row: Sequence[float], block: int, op: str, padding: str, result: float) -> str:
    right, n = max(row) if op == "max" else sum(row), len(row)
    divisor = n if op == "mean" else 1
    lead = f"The {op} comes out as {f'{known(result)} / {n} = ' * (op == 'mean')}{known(result / divisor)}."
    tone: markup.Tone
    if math.isnan(result):
        lead, tone = f"The {op} is undefined.", "bad"
        text = "With no `other`, a masked lane may hold anything, and it reaches the result."
    elif result != right:
        text, tone = f"It should be {known(right / divisor)}: the padding got into the result.", "bad"
    elif block == n:
        text, tone = "The row fills the block, so this test says nothing about the padding.", "warn"
    elif padding != _NEUTRAL[op]:
        text, tone = f"Right, but by luck: this row has a value above {padding}. Try another row.", "warn"
    else:
        text, tone = f"Right, as it would be for any row: {padding} is neutral.", "good"
        if op == "mean":
            text = f"Right. Dividing by the block would give {known(result)} / {block} = {known(result / block)}."
    return markup.note(lead, text, tone)


def draw_tree(row: tuple[int, ...], block: int, op: str, padding: str, step: int) -> str:
    lanes = [*row, *[PADDINGS[padding]] * (block - len(row))]
    grid, now = _tree(row, lanes, op, step)
    if len(now) == 1:
        heading = _verdict(row, block, op, padding, now[0])
    else:
        lead = f"Step {step} leaves {_listed(now)}." if step else f"Loaded: {_listed(now)}."
        heading = markup.note(lead, f"{count(len(now).bit_length() - 1, 'step')} to go.")
    caption = f"`tl.{'max' if op == 'max' else 'sum'}` of {count(len(row), 'value')} in {block} lanes"
    meanings: dict[State, str] = {"masked": "padding alone", "wrong": "changed by the padding"}
    return heading + grid.figure(caption) + legend(grid.states, colours=["from the row"], meanings=meanings)


def tree_widget() -> Explorer:
    return Explorer(
        draw_tree,
        row=Buttons("row", ROWS, text=_listed),
        block=lambda v: Slider("BLOCK_SIZE", [block for block in (4, 8, 16) if block >= len(v["row"])]),
        op=Buttons("operation", tuple(_NEUTRAL)),
        padding=Buttons("padding", tuple(PADDINGS)),
        step=lambda v: stepper("step", v["block"].bit_length() - 1),
    )


#: Significant bits. The widget's values are far from overflow and underflow, so nothing else matters.
BITS = {"float32": 24, "float16": 11, "bfloat16": 8}
_LONGEST, _LOOP_LANES, _MOST_DIGITS = 8192, 8, 9


def rounding_to(dtype: str) -> Callable[[float], float]:
    """Rounds to nearest, with ties to even."""
    bits = BITS[dtype]

    def rounded(value: float) -> float:
        fraction, exponent = math.frexp(value)
        return math.ldexp(round(fraction * (1 << bits)), exponent - bits)

    return rounded


@functools.cache
def terms(kind: str, dtype: str) -> tuple[float, ...]:
    values = np.random.default_rng(3).uniform(0.25, 1, _LONGEST) if kind == "random" else np.ones(_LONGEST)
    return tuple(map(rounding_to(dtype), values.tolist()))


@functools.cache
def sums(kind: str, n: int, dtype: str, accumulator: str) -> tuple[list[float], dict[str, float]]:
    """The running total from first to last, and the sum in each order."""
    values, rounded = terms(kind, dtype)[:n], rounding_to(accumulator)

    def add(a: float, b: float) -> float:
        return rounded(a + b)

    def by_halves(part: Sequence[float]) -> float:
        middle = len(part) // 2
        return add(by_halves(part[:middle]), by_halves(part[middle:])) if middle else part[0]

    running = list(itertools.accumulate(values, add, initial=0.0))
    lanes = [functools.reduce(add, values[lane::_LOOP_LANES]) for lane in range(_LOOP_LANES)]
    return running, {
        "first to last": running[-1],
        "last to first": functools.reduce(add, values[::-1]),
        f"{_LOOP_LANES} running totals": by_halves(lanes),
        "a tree": by_halves(values),
    }


def _running_total(values: Sequence[float], running: list[float]) -> Chart:
    n, exact = len(values), list(itertools.accumulate(values, initial=0.0))
    ticks, added = (0, n // 2, n), range(0, n + 1, max(1, n // 128))
    across = Axis("values added", 0, n, ticks)
    up = Axis("total", 0, 1.1 * max(n, exact[-1], running[-1]), ticks)
    chart = Chart("the running total against the number of values added", across, up, (230, 150), left=44)
    curves = [("as computed", running, 1, "thick"), ("exact", exact, None, "dashed")]
    for place, (name, totals, colour, style) in enumerate(curves):
        chart.curve(added, totals[:: added.step], colour=colour, style=style)
        y = chart.y(n) + 12 + 16 * place
        chart.line([(chart.left + 10, y), (chart.left + 34, y)], colour=colour, style=style)
        chart.text(chart.left + 40, y, name)
    return chart


def _digits_by_order(results: dict[str, float], exact: float) -> Bars:
    digits = Axis("right digits", 0, _MOST_DIGITS, range(_MOST_DIGITS + 1))
    description = "each order's sum, and how many of its digits are right"
    bars = Bars(description, digits, len(results), left=190, length=198, pitch=34, top=16)
    bars.label(bars.left - 8, 8, "sum", "end")
    for row, (order, result) in enumerate(results.items()):
        error = abs(result - exact) / exact
        right = -math.log10(error) if error else _MOST_DIGITS
        bars.text(0, bars.y(row), order)
        bars.name_row(row, f"{result:.9g}", "mono")
        bars.bar(row, 0, right, colour=0 if row else 1, tip=f"off by {abs(result - exact):.2g}")
        off = np.format_float_positional(100 * error, precision=2, fractional=False, trim="-")
        bars.after(row, right, f"{off}% off" if error else "exact", "soft")
    return bars


def draw_rounding(kind: str, n: int, dtype: str, accumulator: str) -> str:
    accumulator = accumulator if accumulator in BITS else dtype
    values = terms(kind, dtype)[:n]
    running, results = sums(kind, n, dtype, accumulator)
    exact = math.fsum(values)
    worst = max(abs(result - exact) for result in results.values())
    answers = len(set(results.values()))
    text = (
        f"In {accumulator}, four orders give {count(answers, 'answer')}, and the worst is off by {worst:.4g}."
        if worst
        else f"In {accumulator}, every order gives exactly that."
    )
    tone: markup.Tone = "good" if worst <= 1e-5 * exact else "bad"
    return markup.note(f"The exact sum is {exact:.9g}.", text, tone) + markup.row([
        _running_total(values, running).figure(f"The {accumulator} total, from first to last"),
        _digits_by_order(results, exact).figure(f"The same {n} values, added in four orders"),
    ])  # fmt: skip


def rounding_widget() -> Explorer:
    return Explorer(
        draw_rounding,
        kind=Buttons("values", ("ones", "random")),
        n=Slider("N", [2**power for power in range(4, _LONGEST.bit_length())], 4096),
        dtype=Buttons("input", tuple(BITS), "float16"),
        accumulator=Buttons("add in", ("the input's dtype", "float32")),
    )

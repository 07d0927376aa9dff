"""Lesson 03's widgets: a reduction tree with its padding, and a sum's rounding by order and dtype."""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tritonlab.checking.wording import count
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Canvas, State, legend
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider

Combine = Callable[[float, float], float]

ROWS = ((2, -1, 4), (-3, -1, -7), (3, 1, 4, 1, 5), (-2, -6, -1, -4))
#: NaN stands for a lane that may hold anything.
PADDINGS = {"0": 0.0, "1": 1.0, "−inf": -math.inf, "not given": math.nan}
_NEUTRAL = {"sum": "0", "max": "−inf", "mean": "0"}
_LEFT, _LEVEL_HEIGHT, _CELL_HEIGHT = 64, 54, 26


def fold(lanes: Sequence[float], combine: Combine) -> list[list[float]]:
    """Every level of the tree that combines neighbours. The number of lanes is a power of two."""
    levels = [list(lanes)]
    while len(levels[-1]) > 1:
        levels.append(list(map(combine, levels[-1][::2], levels[-1][1::2])))
    return levels


def _larger(a: float, b: float) -> float:
    return math.nan if math.isnan(a) or math.isnan(b) else max(a, b)


def _shown(value: float) -> str:
    return "?" if math.isnan(value) else markup.number(value, 5)


def _listed(values: Sequence[float]) -> str:
    return "[" + ", ".join(map(_shown, values)) + "]"


def _tree(row: Sequence[float], levels: list[list[float]], op: str, step: int) -> tuple[Canvas, set[State]]:
    block, combine = len(levels[0]), max if op == "max" else sum
    pitch = min(88, 736 / block)
    width = min(56, pitch - 4)
    canvas, states = Canvas("the reduction tree"), set()

    def centre(depth: int, index: int) -> float:
        return _LEFT + (index + 0.5) * pitch * 2**depth

    canvas.text(_LEFT - 10, 8, "lane", anchor="end", style="soft small")
    for lane in range(block):
        canvas.text(centre(0, lane), 8, str(lane), anchor="middle", style="soft small")
    for depth, level in enumerate(levels):
        y, reached = 16 + depth * _LEVEL_HEIGHT, depth <= step
        name = f"step {depth}" if depth else "loaded"
        canvas.text(
            _LEFT - 10, y + _CELL_HEIGHT / 2, name, anchor="end", style="bold" if depth == step else "soft"
        )
        for index, value in enumerate(level):
            x, real = centre(depth, index), row[index * 2**depth : (index + 1) * 2**depth]
            tip = f"lane {index}: " + (f"column {index}" if real else "masked, so it holds the padding")
            if depth:
                for child in (2 * index, 2 * index + 1):
                    start = (centre(depth - 1, child), y - _LEVEL_HEIGHT + _CELL_HEIGHT)
                    style = "thick" if depth == step else "" if reached else "faint dashed"
                    canvas.line([start, (x, y)], style=style)
                a, b = map(_shown, levels[depth - 1][2 * index : 2 * index + 2])
                tip = (f"max({a}, {b})" if op == "max" else f"{a} + {b}") + f" = {_shown(value)}"
            if not reached:
                canvas.cell(x - width / 2, y, width, _CELL_HEIGHT, faint=True)
                continue
            state: State = "masked" if not real else "" if value == combine(real) else "wrong"
            if state == "wrong":
                tip += f"\nwithout the padding: {_shown(combine(real))}"
            states.add(state)
            canvas.cell(
                x - width / 2, y, width, _CELL_HEIGHT, _shown(value),
                colour=None if state else 0, state=state, tip=tip,
            )  # fmt: skip
    return canvas, states


def _verdict(row: Sequence[float], block: int, op: str, padding: str, result: float) -> str:
    right, n = max(row) if op == "max" else sum(row), len(row)
    divisor = n if op == "mean" else 1
    lead = f"The {op} comes out as {f'{_shown(result)} / {n} = ' * (op == 'mean')}{_shown(result / divisor)}."
    tone: markup.Tone
    if math.isnan(result):
        lead, tone = f"The {op} is undefined.", "bad"
        text = "With no `other`, a masked lane may hold anything, and it reaches the result."
    elif result != right:
        text, tone = f"It should be {_shown(right / divisor)}: the padding got into the result.", "bad"
    elif block == n:
        text, tone = "The row fills the block, so this test says nothing about the padding.", "warn"
    elif padding != _NEUTRAL[op]:
        text, tone = f"Right, but by luck: this row has a value above {padding}. Try another row.", "warn"
    else:
        text, tone = f"Right, as it would be for any row: {padding} is neutral.", "good"
        if op == "mean":
            text = f"Right. Dividing by the block would give {_shown(result)} / {block} = {_shown(result / block)}."
    return markup.box(markup.paragraph(text, lead=lead), tone)


def draw_tree(row: tuple[int, ...], block: int, op: str, padding: str, step: int) -> str:
    lanes = [*row, *[PADDINGS[padding]] * (block - len(row))]
    levels = fold(lanes, _larger if op == "max" else operator.add)
    canvas, states = _tree(row, levels, op, step)
    if step == len(levels) - 1:
        heading = _verdict(row, block, op, padding, levels[-1][0])
    else:
        lead = f"Step {step} leaves {_listed(levels[step])}." if step else f"Loaded: {_listed(lanes)}."
        heading = markup.box(markup.paragraph(f"{count(len(levels) - 1 - step, 'step')} to go.", lead=lead))
    caption = f"`tl.{'max' if op == 'max' else 'sum'}` of {count(len(row), 'value')} in {block} lanes"
    meanings: dict[State, str] = {"masked": "padding alone", "wrong": "changed by the padding"}
    return (
        heading
        + markup.figure(caption, canvas.svg())
        + legend(
            (state for state in meanings if state in states), colours=["from the row"], meanings=meanings
        )
    )


def tree_widget() -> Explorer:
    def blocks(values: dict[str, Any]) -> Slider:
        return Slider("BLOCK_SIZE", [block for block in (4, 8, 16) if block >= len(values["row"])])

    def steps(values: dict[str, Any]) -> Slider:
        last = values["block"].bit_length() - 1
        return Slider("step", range(last + 1), last, text=lambda step: f"{step} of {last}")

    return Explorer(
        draw_tree,
        row=Buttons("row", ROWS, text=_listed),
        block=blocks,
        op=Buttons("operation", tuple(_NEUTRAL)),
        padding=Buttons("padding", tuple(PADDINGS)),
        step=steps,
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

    running = list(itertools.accumulate(values, add, initial=0.0))
    lanes = [functools.reduce(add, values[lane::_LOOP_LANES]) for lane in range(_LOOP_LANES)]
    return running, {
        "first to last": running[-1],
        "last to first": functools.reduce(add, values[::-1]),
        f"{_LOOP_LANES} running totals": fold(lanes, add)[-1][0],
        "a tree": fold(values, add)[-1][0],
    }


def _running_total(values: Sequence[float], running: list[float]) -> Canvas:
    n, left, top, width, height = len(values), 40, 8, 230, 150
    exact = list(itertools.accumulate(values, initial=0.0))
    highest = 1.1 * max(n, exact[-1], running[-1])
    canvas = Canvas("the running total against the number of values added")

    def point(added: float, total: float) -> tuple[float, float]:
        return left + width * added / n, top + height * (1 - total / highest)

    canvas.line([(left, top), point(0, 0), point(n, 0)])
    for tick in (0, n // 2, n):
        canvas.text(point(tick, 0)[0], top + height + 10, str(tick), anchor="middle", style="soft small")
        canvas.text(left - 5, point(0, tick)[1], str(tick), anchor="end", style="soft small")
    canvas.text(left + width / 2, top + height + 26, "values added", anchor="middle", style="soft small")
    curves = [("as computed", running, 1, "thick"), ("exact", exact, None, "dashed")]
    for place, (name, totals, colour, style) in enumerate(curves):
        canvas.line(
            [point(k, totals[k]) for k in range(0, n + 1, max(1, n // 128))], colour=colour, style=style
        )
        y = top + 8 + 16 * place
        canvas.line([(left + 10, y), (left + 34, y)], colour=colour, style=style)
        canvas.text(left + 40, y, name)
    return canvas


def _digits_by_order(results: dict[str, float], exact: float) -> Canvas:
    left, per_digit, pitch = 190, 22, 34
    canvas = Canvas("each order's sum, and how many of its digits are right")
    canvas.text(left - 10, 8, "sum", anchor="end", style="soft small")
    for place, (order, result) in enumerate(results.items()):
        error, y = abs(result - exact) / exact, 18 + place * pitch
        digits = min(-math.log10(error), _MOST_DIGITS) if error else _MOST_DIGITS
        canvas.text(0, y + 12, order)
        canvas.text(left - 10, y + 12, f"{result:.9g}", anchor="end", style="mono")
        length = max(4, digits * per_digit)
        canvas.cell(left, y, length, 24, colour=0 if place else 1, tip=f"off by {abs(result - exact):.2g}")
        percent = np.format_float_positional(100 * error, precision=2, fractional=False, trim="-")
        canvas.text(left + length + 5, y + 12, f"{percent}% off" if error else "exact", style="soft")
    axis = 22 + len(results) * pitch
    canvas.line([(left, axis), (left + _MOST_DIGITS * per_digit, axis)])
    for tick in range(_MOST_DIGITS + 1):
        canvas.text(left + tick * per_digit, axis + 10, str(tick), anchor="middle", style="soft small")
    canvas.text(
        left + _MOST_DIGITS * per_digit / 2, axis + 26, "right digits", anchor="middle", style="soft small"
    )
    return canvas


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
    return markup.box(markup.paragraph(text, lead=f"The exact sum is {exact:.9g}."), tone) + markup.row([
        markup.figure(f"The {accumulator} total, from first to last", _running_total(values, running).svg()),
        markup.figure(f"The same {n} values, added in four orders", _digits_by_order(results, exact).svg()),
    ])  # fmt: skip


def rounding_widget() -> Explorer:
    return Explorer(
        draw_rounding,
        kind=Buttons("values", ("ones", "random")),
        n=Slider("N", [2**power for power in range(4, _LONGEST.bit_length())], 4096),
        dtype=Buttons("input", tuple(BITS), "float16"),
        accumulator=Buttons("add in", ("the input's dtype", "float32")),
    )

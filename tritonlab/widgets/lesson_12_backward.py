"""Lesson 12's widgets: one row forward and back again, and a sum over rows in two launches."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tritonlab.checking.wording import count
from tritonlab.widgets._flows_12 import FLOWS, Flow, Node, evaluate
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Canvas, legend
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider

_CELL, _HEIGHT = 54, 26
#: In the order of their colours.
_ROLES = ("forward value", "gradient", "saved for the backward pass")
_VALUE, _GRADIENT, _SAVED = range(3)
_UPSTREAMS = {"the example": None, "[1, 0, 0]": (1, 0, 0), "all ones": (1, 1, 1)}
#: The middle of the main path in the forward and in the backward half.
_MIDDLES = (164, 612)
_LANE, _LEVEL, _HEADINGS, _TOP = 182, 54, 16, 80


def _centre(node: Node, half: int) -> tuple[float, float]:
    return _MIDDLES[half] + node.lane * _LANE, _TOP + node.level * _LEVEL


def _route(source: Node, target: Node, half: int) -> list[tuple[float, float]]:
    """Straight within a lane. Between lanes, it leaves or joins the main path from the side."""
    (from_x, from_y), (x, y) = _centre(source, half), _centre(target, half)
    edge, side = math.copysign(_HEIGHT / 2 + 1, y - from_y), 1.5 * _CELL + 1
    if source.lane == target.lane:
        return [(x, from_y + edge), (x, y - edge)]
    if source.lane == 0:
        return [(from_x + side, from_y), (x, from_y), (x, y - edge)]
    return [(from_x, from_y + edge), (from_x, y), (x + side, y)]


def _cells(
    canvas: Canvas, centre: tuple[float, float], name: str, values: np.ndarray, *, known: bool = True,
    wrong: Sequence[bool] = (False,) * 3, **style: Any,
) -> None:  # fmt: skip
    left, top = centre[0] - len(values) * _CELL / 2, centre[1] - _HEIGHT / 2
    for index, value in enumerate(values.round(7) + 0.0):
        canvas.cell(
            left + index * _CELL, top, _CELL, _HEIGHT, markup.number(value) if known else "",
            state="wrong" if wrong[index] else "", tip=f"{name}: {value:.6g}" if known else "", **style,
        )  # fmt: skip


def _label(canvas: Canvas, node: Node, half: int, length: int, style: str) -> None:
    x, y = _centre(node, half)
    if node.lane == 0:
        canvas.text(x - 1.5 * _CELL - 6, y, node.name, anchor="end", style=style)
    elif length == 1:
        canvas.text(x + _CELL / 2 + 6, y, node.name, style=style)
    else:
        canvas.text(x + 10, y - _HEIGHT / 2 - 8, node.name, style=style)


def _flow_verdict(flow: Flow, wrong: np.ndarray, mistaken: bool) -> str:
    if wrong.any():
        text = f"{wrong.sum()} of the {len(wrong)} gradients differ. {flow.mistake.why}"
        return markup.box(markup.paragraph(text, lead="Nudging disagrees."), "bad")
    if mistaken:
        text = f"This `dy` hides it. {flow.mistake.why}"
        return markup.box(markup.paragraph(text, lead="Nudging agrees, by luck."), "warn")
    return markup.box(markup.paragraph(flow.moral, lead="Nudging agrees."), "good")


def draw_flow(operation: str, upstream: str, mistaken: bool, step: int) -> str:
    flow = FLOWS[operation]
    dy = _UPSTREAMS[upstream] or flow.dy
    nodes = flow.nodes(dy, mistaken)
    values, now, last = evaluate(nodes), nodes[step - 1], step == len(nodes)
    measured = flow.by_nudging(dy)
    wrong = ~np.isclose(values[nodes[-1].name], measured, atol=1e-6)

    canvas = Canvas(f"the forward and backward passes of {operation}", width=_MIDDLES[1] + _LANE + 90)
    for middle, heading in zip(_MIDDLES, ("Forward: read down", "Backward: read up"), strict=True):
        canvas.text(middle, _HEADINGS, heading, anchor="middle", style="bold")
    halves = {node.name: int(index >= len(flow.forward)) for index, node in enumerate(nodes)}
    for index, node in enumerate(nodes):
        half, known, involved = halves[node.name], index < step, node is now or node.name in now.sources
        for source in nodes:
            if source.name in node.sources and halves[source.name] == half:
                style = "thick" if node is now else "" if known else "dashed faint"
                canvas.line(_route(source, node, half), colour=half, style=style, arrow=True)
        colour = _SAVED if node.saved else _GRADIENT if half and not node.recomputed else _VALUE
        _cells(
            canvas, _centre(node, half), node.name, values[node.name], known=known,
            wrong=(wrong & (last and node is now)).tolist(), colour=colour if known else None, focus=involved,
        )  # fmt: skip
        _label(canvas, node, half, len(values[node.name]), "bold" if node is now else "" if known else "soft")
    if last:
        y = _TOP - _HEIGHT - 6
        _cells(canvas, (_MIDDLES[1], y), "by nudging", measured)
        canvas.text(_MIDDLES[1] - 1.5 * _CELL - 6, y, "by nudging", anchor="end", style="soft")

    lead = f"`{now.name} = {now.formula}`" if now.formula else f"`{now.name}`"
    return (
        markup.box(markup.paragraph(lead) + markup.paragraph(now.why))
        + markup.figure("This step's value is outlined, and so are those that it reads", canvas.svg())
        + legend(["wrong"] if mistaken else [], colours=_ROLES)
        + (_flow_verdict(flow, wrong, mistaken) if last else "")
    )


def _steps(values: dict[str, Any]) -> Slider:
    flow = FLOWS[values["operation"]]
    steps = len(flow.nodes(flow.dy, False))
    return Slider("step", range(1, steps + 1), steps, text=lambda step: f"{step} of {steps}")


def flow_widget(operation: str = "softmax") -> Explorer:
    return Explorer(
        draw_flow,
        operation=Buttons("operation", tuple(FLOWS), operation),
        upstream=Buttons("dy", tuple(_UPSTREAMS)),
        mistaken=Buttons("backward pass", (False, True), text=lambda wrong: "mistaken" if wrong else "right"),
        step=_steps,
    )


#: Each row's `dy * normalised`.
TERMS = np.array([
    [2, -1, 3], [1, 4, 0], [-3, 2, 1], [5, 0, -2], [1, 1, 4],
    [0, -2, 2], [4, 3, -1], [-1, 1, 5], [2, 0, 1], [3, -4, 2],
])  # fmt: skip
REAL_M, REAL_N = 8192, 4096
_LEFTS = (60, 370, 660)


def scratch_traffic(rows: int) -> float:
    """The real layer's float32 partials, written and read, over its four float16 matrices."""
    return 2 * math.ceil(REAL_M / rows) * REAL_N * 4 / (4 * REAL_M * REAL_N * 2)


def draw_partials(rows: int, m: int) -> str:
    terms, width = TERMS[:m], TERMS.shape[1] * _CELL
    canvas = Canvas("rows summed into partials, and partials into the weight's gradient")
    for left, heading in zip(_LEFTS, ("dy * normalised", "partials", "dweight"), strict=True):
        canvas.text(left + width / 2, _HEADINGS, heading, anchor="middle", style="bold")
    for left, right, launch in zip(_LEFTS, _LEFTS[1:], ("launch 1", "launch 2"), strict=False):
        canvas.text((left + width + right) / 2, _HEADINGS, launch, anchor="middle", style="soft")

    def put(place: int, y: float, name: str, values: np.ndarray, colour: int | None) -> None:
        for j, value in enumerate(values):
            canvas.cell(
                _LEFTS[place] + j * _CELL, y - _HEIGHT / 2, _CELL, _HEIGHT, markup.number(value), colour=colour,
                link=f"column {j}", tip=f"{name}, column {j}",
            )  # fmt: skip

    heights = _HEADINGS + 14 + (np.arange(m) + 0.5) * _HEIGHT
    firsts, middle, bus = range(0, m, rows), heights.mean(), _LEFTS[2] - 70
    for program, first in enumerate(firsts):
        own = range(first, min(first + rows, m))
        y, join = heights[own].mean(), _LEFTS[0] + width + 40
        for row in own:
            canvas.text(_LEFTS[0] - 6, heights[row], f"row {row}", anchor="end", style="soft small")
            put(0, heights[row], f"row {row}", terms[row], program)
            canvas.line([(_LEFTS[0] + width + 2, heights[row]), (join, y)], colour=program)
        canvas.line([(join, y), (_LEFTS[1] - 2, y)], colour=program, arrow=True)
        canvas.text((join + _LEFTS[1]) / 2, y - 9, f"program {program}", anchor="middle", style="soft small")
        put(1, y, f"program {program}'s partial", terms[own].sum(0), program)
        canvas.line([(_LEFTS[1] + width + 2, y), (bus, y), (bus, middle)])
    canvas.line([(bus, middle), (_LEFTS[2] - 2, middle)], arrow=True)
    put(2, middle, "dweight", terms.sum(0), None)

    lead = f"{count(len(firsts), 'program')}, and {count(len(firsts), 'row')} of scratch."
    last = f"Program {len(firsts) - 1} takes {count(m - firsts[-1], 'row')} of the matrix."
    real = (
        f"At full size, {REAL_M:,} × {REAL_N:,} in float16, this `ROWS` gives "
        f"{count(math.ceil(REAL_M / rows), 'program')} in launch 1, and launch 2 has a partial from each to add up. "
        "Writing the partials and reading them back adds "
        f"{100 * scratch_traffic(rows):.3g}% to the bytes of `x`, `residual`, `dy` and `ds`."
    )
    return (
        markup.box(markup.paragraph(last, lead=lead))
        + markup.figure(
            "The terms on the left never go to memory. Rows have the colour of their program", canvas.svg()
        )
        + markup.paragraph(real)
    )


def partials_widget() -> Explorer:
    return Explorer(
        draw_partials,
        rows=Slider("ROWS", (1, 2, 4, 8, 16, 64, 512, REAL_M), 4),
        m=Slider("M", range(1, len(TERMS) + 1), len(TERMS)),
    )

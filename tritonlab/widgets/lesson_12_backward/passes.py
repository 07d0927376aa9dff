"""One row forward and back again, a step at a time."""

import math
from collections.abc import Sequence
from typing import Unpack

import numpy as np

from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Canvas, Marks, legend
from tritonlab.widgets.kit.explorer import Buttons, Explorer, stepper, switch
from tritonlab.widgets.lesson_12_backward.flows import FLOWS, Flow, Node, evaluate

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
    wrong: Sequence[bool] = (False,) * 3, **marks: Unpack[Marks],
) -> None:  # fmt: skip
    left, top = centre[0] - len(values) * _CELL / 2, centre[1] - _HEIGHT / 2
    for index, value in enumerate(values.round(7) + 0.0):
        marks |= {"state": "wrong" if wrong[index] else "", "tip": f"{name}: {value:.6g}" if known else ""}
        canvas.cell(left + index * _CELL, top, _CELL, _HEIGHT, markup.number(value) if known else "", **marks)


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
        return markup.note("Nudging disagrees.", text, "bad")
    if mistaken:
        text = f"This `dy` hides it. {flow.mistake.why}"
        return markup.note("Nudging agrees, by luck.", text, "warn")
    return markup.note("Nudging agrees.", flow.moral, "good")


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
        + canvas.figure("This step's value is outlined, and so are those that it reads")
        + legend(canvas.states, colours=_ROLES)
        + (_flow_verdict(flow, wrong, mistaken) if last else "")
    )


def flow_widget(operation: str = "softmax") -> Explorer:
    return Explorer(
        draw_flow,
        operation=Buttons("operation", tuple(FLOWS), operation),
        upstream=Buttons("dy", tuple(_UPSTREAMS)),
        mistaken=switch("backward pass", "right", "mistaken"),
        step=lambda v: stepper("step", len(FLOWS[v["operation"]].nodes((), False)), first=1),
    )

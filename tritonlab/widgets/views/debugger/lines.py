"""One program, just after one of its lines: what the line did, and every variable by lane."""

from dataclasses import dataclass
from html import escape

import numpy as np

from tritonlab.runtime.debugger.arithmetic_text import formula, lane_text
from tritonlab.runtime.debugger.dataflow import Lane, Transfer, Value, lanes_in
from tritonlab.runtime.debugger.provenance import Spot
from tritonlab.runtime.debugger.trace import Step, Trace, Variable
from tritonlab.runtime.recording import VERBS, index_name
from tritonlab.units import count
from tritonlab.widgets.kit import markup
from tritonlab.widgets.views.debugger import lanes
from tritonlab.widgets.views.debugger.chain import elements_text, spot_pick
from tritonlab.widgets.views.ownership import sources_html

#: Of a block that the line did not change.
_GLIMPSED_ROWS = 2


def extent(trace: Trace) -> tuple[int, int]:
    """The most rows and the most columns of any block."""
    shapes = {lanes.flattened(shape) for shape in {value.shape for value in trace.values}} or {(1, 1)}
    return max(rows for rows, _ in shapes), max(columns for _, columns in shapes)


@dataclass
class LinePicture:
    trace: Trace
    launch: int
    index: int
    #: The first row and column to draw of each block.
    corner: tuple[int, int]
    #: A variable to draw in full though the line did not change it.
    watched: str
    #: The lanes to outline, as those behind a picked element.
    used: dict[Value, np.ndarray]

    @property
    def step(self) -> Step:
        return self.trace.steps[self.index]

    def draw(self) -> str:
        step = self.step
        others = {name: variable for name, variable in step.variables.items() if name not in step.changed}
        changed = {name: step.variables[name] for name in step.changed}
        done = self._heading() + "".join(map(self._transfer, step.transfers)) + self._variables(changed)
        rest = self._variables(dict(reversed(others.items())))
        return self._source() + markup.box(done + self._example()) + rest

    def _source(self) -> str:
        """Picking a line goes to the next time that it runs."""
        steps, picks = self.trace.steps, dict[tuple[str, int], markup.Pick]()
        for index in (*range(self.index + 1, len(steps)), *range(self.index + 1)):
            picks.setdefault((steps[index].site.file, steps[index].site.line), {"line": index})
        return markup.aside(
            sources_html(self.trace.launch, self.step.site, marked=self.step.callers, picks=picks)
        )

    def _heading(self) -> str:
        step = self.step
        text = {
            "call": f"`{step.function}` begins.",
            "branch": f"The condition is {'true' if step.outcome else 'false'}.",
            "end": f"The loop has ended, after {count(step.outcome, 'turn')}.",
            "return": f"`{step.function}` returns.",
            "stopped": "The rest of the program is too long to follow."
            if self.trace.is_cut
            else "The program was stopped here.",
        }.get(step.kind, "")
        if step.callers:
            text += f" This is in `{step.function}`, called from line {step.callers[-1].line}."
        parts = [markup.paragraph(f"`{step.site.code}`", lead=f"Line {step.site.line}:")]
        parts += [markup.paragraph(text.strip())] * bool(text)
        for loop, turn in step.loops:
            total, into, buttons = len(loop.turns), self.index - loop.turns[turn], ""
            for label, other in {
                "first": 0,
                "previous": turn - 1,
                "next": turn + 1,
                "last": total - 1,
            }.items():
                is_there = other != turn and 0 <= other < total
                buttons += markup.button(
                    f"{label} turn", {"line": self._same_line(loop.turns[other], into)} if is_there else None
                )
            words = f"Turn {turn + 1} of {total:,} of the loop on line {loop.site.line}."
            parts.append(f'<div class="tl-text">{words} {buttons}</div>')
        return "".join(parts)

    def _same_line(self, start: int, into: int) -> int:
        """In another turn. Branches may have moved it, or left it out."""
        steps = self.trace.steps
        later = (i for i in (start + into, *range(start, len(steps))) if i < len(steps))
        return next((i for i in later if steps[i].site is self.step.site), start)

    def _transfer(self, transfer: Transfer) -> str:
        trace, active = self.trace, transfer.active
        places = [
            elements_text(
                trace.tensor_name(access.pointer), trace.launch.views[access.pointer], access.offsets[chosen]
            )
            for _, access, chosen in trace.touched(transfer, active)
        ]
        text = f"It {VERBS[transfer.op]} {' and '.join(f'`{place}`' for place in places) or 'nothing'}"
        text += f", in {int(active.sum()):,} of {active.size:,} lanes." if active.size > 1 else "."
        if transfer.op == "load":
            return markup.paragraph(text, soft=True)
        name = "stored" if transfer.op == "store" else "operand"
        return markup.paragraph(text, soft=True) + self._block(
            name, Variable(transfer, transfer.shape), lanes.ROWS
        )

    def _example(self) -> str:
        """The arithmetic of the first lane in view that matters."""
        step = self.step
        named = [(name, step.variables[name].value) for name in step.changed if step.kind != "call"]
        named += [("stored", transfer) for transfer in step.transfers if transfer.op == "store"]
        for name, value in named[:1]:
            if value is not None and value.step == self.index:
                height, width = lanes.flattened(value.shape)
                lane = lanes.lane_at(
                    value.shape, min(self.corner[0], height - 1), min(self.corner[1], width - 1)
                )
                spot = Spot(
                    self.trace, value, next(lanes_in(self.used[value])) if value in self.used else lane
                )
                if (sum_ := formula(spot)) != lane_text(spot):
                    at = index_name(spot.lane) * (value.handle.data.size > 1)
                    return markup.paragraph(f"`{name}{at} = {sum_} = {lane_text(spot)}`")
        return ""

    def _variables(self, variables: dict[str, Variable]) -> str:
        blocks = (
            self._block(
                name, variable, lanes.ROWS if name in (*self.step.changed, self.watched) else _GLIMPSED_ROWS
            )
            for name, variable in variables.items()
            if variable.shape
        )
        scalars = [self._scalar(name, variable) for name, variable in variables.items() if not variable.shape]
        return "".join(blocks) + (lanes.strip("scalars", scalars) if scalars else "")

    def _before(self, name: str, lane: Lane) -> str:
        """What the lane held before this line, if the line set a variable that had that shape."""
        old, new = self.step.changed.get(name), self.step.variables.get(name)
        if old is None or new is None or old.value is None or old.shape != new.shape:
            return ""
        return lane_text(Spot(self.trace, old.value, lane))

    def _scalar(self, name: str, variable: Variable) -> str:
        text, about, pick, tip = variable.text, "constexpr", None, f"{name} is known at compile time"
        if (value := variable.value) is not None:
            spot = Spot(self.trace, value, (0,))
            text, about, pick = lane_text(spot), value.dtype, spot_pick(self.launch, spot)
            tip = f"{name} = {spot.number if isinstance(spot.number, float) and text != '?' else text}"
            about += f", was {before}" if (before := self._before(name, (0,))) else ""
        classes = "tl-scalar" + " used" * (value in self.used)
        words = f'<code>{escape(f"{name} = {text}")}</code> <span class="tl-soft">{escape(about)}</span>'
        return f'<span class="{classes}"{markup.data(tip=tip, pick=pick)}>{words}</span>'

    def _block(self, name: str, variable: Variable, rows: int) -> str:
        value = variable.value
        assert value is not None
        used = self.used.get(value)

        def draw(lane: Lane, above: str) -> str:
            spot, before = Spot(self.trace, value, lane), self._before(name, lane)
            marks = ["used"] * bool(used is not None and used[lane]) + ["same"] * (before == lane_text(spot))
            return lanes.spot_cell(
                spot, name + index_name(lane), above, marks=marks, more=before and f"was {before}",
                pick=spot_pick(self.launch, spot),
            )  # fmt: skip

        html, part = lanes.window(name, value.shape, self.corner, draw, rows=rows)
        about = [f"{value.dtype} {list(value.shape)}"]
        if value.handle.dtype.is_ptr():
            tensors = {self.trace.pointee(int(end))[0] for end in (value.data.min(), value.data.max())}
            about.append("offsets in " + " and ".join(f"`{tensor}`" for tensor in sorted(tensors)))
        button = ""
        if name == self.watched and name not in self.step.changed:
            button = markup.button("less", {"watched": ""}, key=name)
        elif part and rows < lanes.ROWS:
            button = markup.button("more", {"watched": name}, key=name)
        return lanes.block(name, [*about, part], html, button)

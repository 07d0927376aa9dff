"""The tensors that a call left behind, of which one element is picked."""

from dataclasses import dataclass

import numpy as np
import torch

from tritonlab.checking.report import Mismatch
from tritonlab.runtime.debugger.arithmetic_text import number_text
from tritonlab.runtime.debugger.dataflow import Lane
from tritonlab.runtime.recording import View, index_name
from tritonlab.runtime.session import Session
from tritonlab.widgets.kit import markup
from tritonlab.widgets.views.debugger import lanes
from tritonlab.widgets.views.debugger.chain import ORIGINS


@dataclass
class Result:
    name: str
    view: View
    values: torch.Tensor
    #: Its place among what the function returned, if it was returned.
    output: int | None
    mismatch: Mismatch | None = None

    def name_of(self, index: Lane) -> str:
        return self.name + index_name(index) * bool(index)

    def number_at(self, index: Lane) -> float:
        return self.values[index].item()

    def index_of(self, view: View, offset: int) -> Lane | None:
        """The element that another view of the same memory has at `offset`."""
        if (view.buffer, view.itemsize) != (self.view.buffer, self.view.itemsize) or not self.view.is_nested:
            return None
        index, is_there = self.view.locate(np.array(offset + view.start - self.view.start))
        return tuple(map(int, index)) if is_there else None

    def pick(self, tensor: int, index: Lane) -> markup.Pick:
        row, column = lanes.place_of(self.view.shape, index)
        return {"view": ORIGINS, "spot": "", "tensor": tensor, "row": row, "column": column, "page": 0}

    def verdict(self, index: Lane) -> str:
        number = self.number_at(index)
        if self.mismatch is None or not self.mismatch.wrong[index]:
            return (
                f"`{self.name_of(index)}` is {number_text(number)}{', which is right' * bool(self.mismatch)}."
            )
        expected = type(number)(self.mismatch.expected[index])
        digits = next((d for d in range(5, 17) if number_text(number, d) != number_text(expected, d)), 17)
        got, wanted = number_text(number, digits), number_text(expected, digits)
        return f"`{self.name_of(index)}` is {got}, and should be {wanted}."

    def _wrong_buttons(self, tensor: int, index: Lane) -> str:
        if self.mismatch is None:
            return ""
        wrong, shape = np.flatnonzero(self.mismatch.wrong), self.view.shape
        here = np.ravel_multi_index(index, shape) if shape else 0
        return "".join(
            markup.button(
                label, self.pick(tensor, tuple(map(int, np.unravel_index(at[0], shape)))) if len(at) else None
            )
            for label, at in (
                ("previous wrong", wrong[wrong < here][-1:]),
                ("next wrong", wrong[wrong > here]),
            )
        )

    def draw(self, tensor: int, picked: Lane) -> str:
        def draw_cell(index: Lane, above: str) -> str:
            number, marks = self.number_at(index), ["picked"] * (index == picked)
            tip = f"{self.name_of(index)} = {number_text(number, 9)}"
            if self.mismatch is not None and self.mismatch.wrong[index]:
                tip, marks = f"{tip}\nshould be {self.mismatch.expected[index]:.9g}", [*marks, "wrong"]
            return lanes.cell(number, above, tip=tip, marks=marks, pick=self.pick(tensor, index))

        row, column = lanes.place_of(self.view.shape, picked)
        corner = row - row % lanes.ROWS, column - column % lanes.COLUMNS
        if len(self.view.shape) < 2:
            corner = 0, column - column % (lanes.COLUMNS * lanes.ROWS // 2)
        html, part = lanes.window(f"elements of {self.name}", self.view.shape, corner, draw_cell)
        wrong = f"{int(self.mismatch.wrong.sum()):,} wrong, in red" if self.mismatch else ""
        about = [f"{self.view.dtype} {list(self.view.shape)}", wrong, part]
        return lanes.block(self.name, about, html, self._wrong_buttons(tensor, picked))


def results_of(session: Session) -> list[Result]:
    """What the function returned, and then whatever else its kernels wrote to."""
    recording, written = session.recording, dict[View, str]()
    for launch in recording.launches:
        for pointer in dict.fromkeys(access.pointer for access in launch.accesses if access.writes):
            if recording.buffers[launch.views[pointer].buffer].origin != "shared":
                written.setdefault(launch.views[pointer], recording.name_of(launch, pointer))
    names = {view.buffer: name for view, name in written.items()}
    named: list[tuple[str, View, int | None]] = [
        (names.get(view.buffer, "result"), view, output) for output, view in enumerate(recording.outputs)
    ]
    others = [(name, view, None) for view, name in written.items() if not recording.is_output(view)]
    named += sorted(others, key=lambda other: recording.buffers[other[1].buffer].origin != "input")
    return [
        Result(name, view, session.tensor_of(view), output)
        for name, view, output in named
        if view.size and not view.dtype.startswith("complex")
    ]

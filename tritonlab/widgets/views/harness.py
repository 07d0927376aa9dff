"""What a timing harness did to a simulated GPU: the host's steps, the device's, and what was timed."""

from tritonlab.runtime.simulated_gpu import Kind, SimulatedGPU
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Canvas, legend
from tritonlab.widgets.views.speed import time_text

_LEFT, _WIDTH = 56, 760
_ROWS = {"host": 0, "device": 38, "timed": 76}
_MOST_STEPS = 150
_KEY = ("kernel, cold cache", "launch", "kernel, warm cache", "flush", "compile", "timed")
_COLOURS: dict[Kind, int] = {"kernel": 0, "disturbed": 0, "launch": 1, "cached": 2, "flush": 3, "compile": 4}


def timed_intervals(gpu: SimulatedGPU) -> list[tuple[float, float]]:
    """Those between events, and the host's readings of its clock taken two by two."""
    readings = [step.start for step in gpu.steps if step.kind == "clock"]
    return sorted([*gpu.intervals, *zip(readings[::2], readings[1::2], strict=False)])


def timeline(gpu: SimulatedGPU) -> str:
    steps = gpu.steps[:_MOST_STEPS]
    total = max(step.end for step in steps) or 1.0
    canvas = Canvas("a timeline of the host and the simulated device", width=_LEFT + _WIDTH + 30)

    def bar(row: str, start: float, end: float, label: str, colour: int | None, tip: str) -> None:
        width = max(4.0, _WIDTH * (end - start) / total)
        fitting = label if width > 6 * len(label) + 2 else ""
        canvas.cell(_LEFT + _WIDTH * start / total, _ROWS[row], width, 30, fitting, colour=colour, tip=tip)

    for row, y in _ROWS.items():
        canvas.text(_LEFT - 8, y + 15, row, anchor="end")
    for step in steps:
        if step.kind not in ("clock", "event"):
            label = step.kernel if step.where == "device" and step.kernel else step.kind
            tip = f"{step.kind} {step.kernel}".strip() + f": {time_text(step.end - step.start)}, simulated"
            bar(step.where, step.start, step.end, label, _COLOURS.get(step.kind), tip)
    for start, end in timed_intervals(gpu):
        if 0 <= start <= end <= total:
            bar("timed", start, end, time_text(end - start), 5, f"timed: {time_text(end - start)}, simulated")
            for x in (_LEFT + _WIDTH * moment / total for moment in (start, end)):
                canvas.line([(x, 0), (x, _ROWS["timed"] + 30)], style="dashed faint")
    canvas.line([(_LEFT, 114), (_LEFT + _WIDTH, 114)], arrow=True)
    canvas.text(_LEFT, 126, "0", anchor="middle", style="soft")
    canvas.text(_LEFT + _WIDTH, 126, time_text(total), anchor="end", style="soft")
    part = f" Only the first {_MOST_STEPS} steps are drawn." if len(gpu.steps) > _MOST_STEPS else ""
    caption = f"Simulated times, not measurements. Compiling is made far shorter than it really is.{part}"
    return markup.figure(caption, canvas.svg()) + legend(colours=_KEY)

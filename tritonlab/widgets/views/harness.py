"""What a timing harness did to a simulated GPU: the host's steps, the device's, and what was timed."""

from tritonlab.runtime.simulated_gpu import Kind, SimulatedGPU
from tritonlab.units import time_text
from tritonlab.widgets.kit.canvas import legend
from tritonlab.widgets.kit.chart import Bars, spanning

_ROWS = ("host", "device", "timed")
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
    description, time = "a timeline of the host and the simulated device", spanning("", 0, total, time_text)
    bars = Bars(description, time, len(_ROWS), left=56, length=760, pitch=37)
    for row, name in enumerate(_ROWS):
        bars.name_row(row, name)
    for step in steps:
        if step.kind not in ("clock", "event"):
            label = step.kernel if step.where == "device" and step.kernel else step.kind
            tip = f"{step.kind} {step.kernel}".strip() + f": {time_text(step.end - step.start)}, simulated"
            bars.bar(
                _ROWS.index(step.where), step.start, step.end, label, colour=_COLOURS.get(step.kind), tip=tip
            )
    for start, end in timed_intervals(gpu):
        if 0 <= start <= end <= total:
            length = time_text(end - start)
            bars.bar(_ROWS.index("timed"), start, end, length, colour=5, tip=f"timed: {length}, simulated")
            bars.upright(start, "dashed faint")
            bars.upright(end, "dashed faint")
    part = f" Only the first {_MOST_STEPS} steps are drawn." if len(gpu.steps) > _MOST_STEPS else ""
    caption = f"Simulated times, not measurements. Compiling is made far shorter than it really is.{part}"
    return bars.figure(caption) + legend(colours=_KEY)

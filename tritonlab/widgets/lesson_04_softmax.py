"""Lesson 04's widgets: the range in which exp works, and a softmax lane by lane."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from tritonlab.checking.wording import dtype_name
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Anchor, State, legend
from tritonlab.widgets.kit.chart import Axis, Bars
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider
from tritonlab.widgets.kit.grid import Grid

_DTYPES = (torch.float32, torch.bfloat16, torch.float16)
_LEFT = 118
#: The axis of exponents runs this far each side of 0.
_REACH = 150
_MEANINGS: dict[State, str] = {"masked": "the padding's share, never stored", "wrong": "overflowed, or wrong"}


@dataclass(frozen=True)
class Trace:
    """Each stage of one softmax, rounded to its dtype. The first `n` lanes are real."""

    n: int
    dtype: torch.dtype
    loaded: list[float]
    shift: float
    exponents: list[float]
    weights: list[float]
    total: float
    result: list[float]
    #: The softmax of the real lanes as they were loaded, in float64.
    truth: list[float]

    @property
    def wrong(self) -> list[bool]:
        limits = torch.finfo(self.dtype)
        return [
            not abs(got - true) <= 2 * limits.eps * true + limits.tiny
            for got, true in zip(self.result, self.truth, strict=False)
        ]


def trace(logits: Sequence[float], shift: float, dtype: torch.dtype, padding: Sequence[float] = ()) -> Trace:
    """Like a kernel's, its logits are float32 at best."""
    loaded = torch.tensor([*logits, *padding], dtype=torch.float32).to(dtype)
    shift = torch.tensor(shift, dtype=torch.float32).to(dtype).item()
    exponents = loaded - shift
    weights = exponents.exp()
    total = weights.sum()
    truth = torch.softmax(loaded[: len(logits)].double(), 0)
    return Trace(
        len(logits), dtype, loaded.tolist(), shift, exponents.tolist(), weights.tolist(), total.item(),
        (weights / total).tolist(), truth.tolist(),
    )  # fmt: skip


def exponent_range(dtype: torch.dtype) -> tuple[float, float]:
    """The exponents between which exp rounds neither to 0 nor to inf."""
    limits = torch.finfo(dtype)
    return math.log(limits.tiny * limits.eps / 2), math.log(limits.max)


def _number(value: float) -> str:
    if abs(value) < 1e5 and value == int(value):
        return markup.minus(str(int(value)))
    return f"{value:.4f}" if 0.001 <= value < 10 else markup.number(value, 7)


def _row_name(logits: Sequence[float]) -> str:
    return f"[{', '.join(map(_number, logits))}]"


def _verdict(run: Trace) -> str:
    name, stolen = dtype_name(run.dtype), sum(run.result[run.n :])
    if overflowed := sum(map(math.isinf, run.weights)):
        text = (
            f"{name} cannot hold {overflowed} of the exponentials, so the sum is inf, and inf / inf is NaN."
        )
        return markup.note("Overflow.", text, "bad")
    if math.isinf(run.total):
        text = f"Each exponential fits in {name} but their sum does not, so every result is 0."
        return markup.note("Overflow.", text, "bad")
    if run.total == 0:
        return markup.note("Underflow.", f"Every exponential rounds to 0 in {name}, and 0 / 0 is NaN.", "bad")
    if any(run.wrong) and stolen > torch.finfo(run.dtype).eps:
        added, stored = _number(sum(run.weights[run.n :])), sum(run.result[: run.n])
        text = f"It adds {added} to the sum, so the stored values add up to {stored:.6g}."
        if max(run.loaded) > max(run.loaded[: run.n]):
            text += " It is also larger than every real logit."
        return markup.note("The padding takes a share.", text, "bad")
    if any(run.wrong):
        text = f"Some exponentials are so near 0 that {name} keeps few of their digits, or none."
        return markup.note("Digits lost.", text, "bad")
    if any(run.weights[run.n :]):
        text = f"The padding does add to the sum, but too little to show in {name}."
        return markup.note("Right, by luck.", text, "warn")
    text = f"The largest exponent is {_number(max(run.exponents))}, and the sum is {_number(run.total)}."
    return markup.note("Right.", text, "good")


def _stages(run: Trace) -> Grid:
    grid = Grid("each lane at each stage of the softmax", (70, 26), (_LEFT, 18), gap=(0, 5))
    lanes, shifted = len(run.loaded), f"z = x {'+' if run.shift < 0 else '−'} {_number(abs(run.shift))}"
    stages = {"x": run.loaded, shifted: run.exponents, "exp(z)": run.weights, "exp(z) / sum": run.result}
    stages["true softmax"] = run.truth
    grid.name_columns(f"lane {lane}" if lane < run.n else "padding" for lane in range(lanes))
    grid.name_rows(stages)
    for stage, (label, values) in enumerate(stages.items()):
        for lane, value in enumerate(values):
            state: State = "wrong" if values is run.weights and math.isinf(value) else ""
            if values is run.result:
                state = "masked" if lane >= run.n else "wrong" if run.wrong[lane] else ""
            colour = None if values is run.truth else int(lane >= run.n)
            tip = f"lane {lane}\n{label}: {value:.9g}"
            grid.put(stage, lane, _number(value), state=state, link=f"lane {lane}", colour=colour, tip=tip)
    failed = run.total == 0 or math.isinf(run.total)
    grid.text(grid.width + 10, grid.y(2), f"sum = {_number(run.total)}", style="bad" if failed else "bold")
    return grid


def _shares(run: Trace) -> Bars:
    """The result and the truth, each as one bar of length 1 cut into the lanes' shares."""
    whole = Axis("", 0, 1, (0, 0.5, 1))
    bars = Bars("how the probability is shared out", whole, 2, left=_LEFT, length=560)
    for row, shares in enumerate([run.result, run.truth]):
        bars.name_row(row, "true" if row else "computed")
        if not sum(shares) > 0:
            bars.bar(row, 0, 1, "no probabilities", state="wrong")
            continue
        parts, start = {f"lane {lane}": share for lane, share in enumerate(shares[: run.n])}, 0.0
        for name, share in {**parts, "padding": sum(shares[run.n :])}.items():
            if share * bars.length > 2:
                bars.bar(
                    row, start, start + share, name, link=name, tip=f"{name}: {share:.4g}",
                    colour=None if row else int(name == "padding"), state="masked" if name == "padding" else "",
                )  # fmt: skip
            start += share
    return bars


def _exponent_axis(run: Trace) -> Bars:
    low, high = exponent_range(run.dtype)
    description, exponents = "the exponents, and the range in which exp works", Axis("", -_REACH, _REACH)
    rows = Bars(description, exponents, run.n, left=_LEFT, length=630, pitch=22, top=18)
    edges = itertools.pairwise(map(rows.x, (-_REACH, low, high, _REACH)))
    for (start, stop), label in zip(edges, ("exp(z) is 0", "it fits", "exp(z) is inf"), strict=True):
        rows.cell(
            start, rows.top, stop - start, rows.bottom - rows.top, colour=2 if label == "it fits" else None
        )
        rows.text((start + stop) / 2, 8, label, anchor="middle")
    rows.upright(0, "dashed")
    rows.label(rows.x(0), rows.bottom + 9, "0")
    rows.label(rows.x(low) + 6, rows.bottom + 9, markup.minus(f"{low:.1f}"), "end")
    rows.label(rows.x(high) - 6, rows.bottom + 9, f"{high:.1f}", "start")
    for lane, exponent in enumerate(run.exponents):
        x, y, inward = rows.x(exponent), rows.y(lane), -1 if exponent > _REACH - 22 else 1
        rows.name_row(lane, f"lane {lane}")
        if abs(exponent) > _REACH:
            rows.line([(x + 14 * inward, y), (x + 2 * inward, y)], style="thick", arrow=True)
            x += 10 * inward
        else:
            rows.dot(x, y, tip=f"exp({exponent:g}) is {run.weights[lane]:.4g}")
        anchor: Anchor = "start" if inward > 0 else "end"
        rows.text(x + 9 * inward, y, _number(exponent), anchor=anchor, style="bad" if exponent > high else "")
    return rows


def draw_shift(logits: tuple[int, ...], dtype: torch.dtype, shift: int) -> str:
    run, name = trace(logits, shift, dtype), dtype_name(dtype)
    stages = _stages(run)
    return (
        _verdict(run)
        + _exponent_axis(run).figure(f"Each exponent `z = x - c`, and what {name} makes of it")
        + stages.figure(f"The softmax, with every step rounded to {name}")
        + legend(stages.states, meanings=_MEANINGS)
    )


def shift_widget() -> Explorer:
    return Explorer(
        draw_shift,
        logits=Buttons("logits", ((100, 101, 102), (10, 110, 210)), text=_row_name),
        dtype=Buttons("dtype", _DTYPES, text=dtype_name),
        shift=Slider("shift c", range(0, 241, 2)),
    )


def draw_softmax(logits: tuple[int, ...], add: int, shift: str, padding: float, dtype: torch.dtype) -> str:
    row, block = [logit + add for logit in logits], 1 << (len(logits) - 1).bit_length()
    spare = [padding] * (block - len(row))
    run = trace(row, max(*row, *spare) if shift == "max" else 0, dtype, spare)
    stages = _stages(run)
    caption = f"{len(row)} logits in a block of {block}, with every step rounded to {dtype_name(dtype)}"
    rounded = "Loading has already rounded the logits. The true softmax is that of the rounded ones."
    return (
        _verdict(run)
        + stages.figure(caption)
        + _shares(run).figure("Where the probability goes")
        + legend(stages.states, meanings=_MEANINGS)
        + (markup.paragraph(rounded, soft=True) if run.loaded[: run.n] != row else "")
    )


def softmax_widget() -> Explorer:
    additions = (-20_000, -1000, -110, -20, -10, -5, -2, 0, 2, 5, 10, 20, 90, 1000)
    return Explorer(
        draw_softmax,
        logits=Buttons("logits", ((1, 2, 3), (1, 2, 3, 4), (2, -1, 3, 0, 1)), text=_row_name),
        add=Slider("add to each", additions, 0, text=_number),
        shift=Buttons("shift", ("max", "none")),
        padding=Buttons("padding", (0.0, -10_000.0, -math.inf), text=_number),
        dtype=Buttons("dtype", _DTYPES, text=dtype_name),
    )

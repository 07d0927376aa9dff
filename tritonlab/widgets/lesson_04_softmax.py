"""Lesson 04's widgets: the range in which exp works, and a softmax lane by lane."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from tritonlab.checking.wording import dtype_name
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Canvas, State, legend
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider

_DTYPES = (torch.float32, torch.bfloat16, torch.float16)
_LEFT, _WIDTH, _HEIGHT, _PITCH = 118, 70, 26, 31
#: The axis of exponents runs this far each side of 0, at this many pixels a unit.
_REACH, _SCALE = 150, 2.1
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


def trace(
    logits: Sequence[float], shift: float | None, dtype: torch.dtype, padding: Sequence[float] = ()
) -> Trace:
    """A `shift` of None is the maximum of all the lanes, padding included."""
    loaded = torch.tensor([*logits, *padding], dtype=dtype)
    shift = loaded.max().item() if shift is None else shift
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
        return f"{int(value)}".replace("-", "−")
    return f"{value:.4f}" if 0.001 <= value < 10 else markup.number(value, 7)


def _row_name(logits: Sequence[float]) -> str:
    return f"[{', '.join(map(_number, logits))}]"


def _verdict(run: Trace) -> str:
    name, stolen = dtype_name(run.dtype), sum(run.result[run.n :])
    overflowed = sum(map(math.isinf, run.weights))
    tone: markup.Tone = "bad"
    if overflowed:
        lead = "Overflow."
        text = (
            f"{name} cannot hold {overflowed} of the exponentials, so the sum is inf, and inf / inf is NaN."
        )
    elif math.isinf(run.total):
        lead, text = (
            "Overflow.",
            f"Each exponential fits in {name} but their sum does not, so every result is 0.",
        )
    elif run.total == 0:
        lead, text = "Underflow.", f"Every exponential rounds to 0 in {name}, and 0 / 0 is NaN."
    elif any(run.wrong) and stolen > torch.finfo(run.dtype).eps:
        lead = "The padding takes a share."
        text = (
            f"It adds {_number(sum(run.weights[run.n :]))} to the sum, so the stored values add up to "
            f"{sum(run.result[: run.n]):.6g}."
        )
        if max(run.loaded) > max(run.loaded[: run.n]):
            text += " It is also larger than every real logit."
    elif any(run.wrong):
        lead, text = (
            "Digits lost.",
            f"Some exponentials are so near 0 that {name} keeps few of their digits, or none.",
        )
    elif any(run.weights[run.n :]):
        lead, tone = "Right, by luck.", "warn"
        text = f"The padding does add to the sum, but too little to show in {name}."
    else:
        lead, tone = "Right.", "good"
        text = f"The largest exponent is {_number(max(run.exponents))}, and the sum is {_number(run.total)}."
    return markup.box(markup.paragraph(text, lead=lead), tone)


def _stages(run: Trace) -> str:
    canvas = Canvas("each lane at each stage of the softmax")
    lanes = len(run.loaded)
    subtraction = f"x {'+' if run.shift < 0 else '−'} {_number(abs(run.shift))}"
    stages = [
        ("x", run.loaded, [False] * lanes),
        (f"z = {subtraction}", run.exponents, [False] * lanes),
        ("exp(z)", run.weights, list(map(math.isinf, run.weights))),
        ("exp(z) / sum", run.result, run.wrong + [False] * (lanes - run.n)),
        ("true softmax", run.truth, [False] * lanes),
    ]
    for lane in range(lanes):
        heading = f"lane {lane}" if lane < run.n else "padding"
        canvas.text(_LEFT + (lane + 0.5) * _WIDTH, 8, heading, anchor="middle", style="soft small")
    for stage, (label, values, wrong) in enumerate(stages):
        y, is_truth = 18 + stage * _PITCH, values is run.truth
        canvas.text(_LEFT - 8, y + _HEIGHT / 2, label, anchor="end")
        for lane, value in enumerate(values):
            state: State = (
                "wrong" if wrong[lane] else "masked" if lane >= run.n and values is run.result else ""
            )
            canvas.cell(
                _LEFT + lane * _WIDTH, y, _WIDTH, _HEIGHT, _number(value), state=state, link=f"lane {lane}",
                colour=None if is_truth else int(lane >= run.n), tip=f"lane {lane}\n{label}: {value:.9g}",
            )  # fmt: skip
    right = _LEFT + lanes * _WIDTH + 10
    failed = run.total == 0 or math.isinf(run.total)
    canvas.text(
        right, 18 + 2 * _PITCH + _HEIGHT / 2, f"sum = {_number(run.total)}", style="bad" if failed else "bold"
    )
    return canvas.svg()


def _shares(run: Trace) -> str:
    """The result and the truth, each as one bar of length 1 cut into the lanes' shares."""
    canvas, length = Canvas("how the probability is shared out"), 8 * _WIDTH
    for y, label, shares in [(0, "computed", run.result), (_PITCH, "true", run.truth)]:
        canvas.text(_LEFT - 8, y + _HEIGHT / 2, label, anchor="end")
        if not sum(shares) > 0:
            canvas.cell(_LEFT, y, length, _HEIGHT, "no probabilities", state="wrong")
            continue
        parts = [(f"lane {lane}", share) for lane, share in enumerate(shares[: run.n])]
        x = float(_LEFT)
        for name, share in [*parts, ("padding", sum(shares[run.n :]))]:
            width, is_padding = share * length, name == "padding"
            if width > 2:
                canvas.cell(
                    x, y, width, _HEIGHT, name if width > 44 else "", link=name, tip=f"{name}: {share:.4g}",
                    colour=None if shares is run.truth else int(is_padding), state="masked" if is_padding else "",
                )  # fmt: skip
            x += width
    for share in (0, 0.5, 1):
        canvas.text(_LEFT + share * length, 2 * _PITCH + 4, f"{share:g}", anchor="middle", style="soft small")
    return canvas.svg()


def _exponent_axis(run: Trace) -> str:
    canvas = Canvas("the exponents, and the range in which exp works")
    low, high = exponent_range(run.dtype)
    bottom = 26 + 20 * run.n

    def place(exponent: float) -> float:
        return _LEFT + (max(-_REACH, min(exponent, _REACH)) + _REACH) * _SCALE

    for start, stop, label, colour in [
        (-_REACH, low, "exp(z) is 0", None),
        (low, high, "it fits", 2),
        (high, _REACH, "exp(z) is inf", None),
    ]:
        canvas.cell(place(start), 18, place(stop) - place(start), bottom - 18, colour=colour)
        canvas.text((place(start) + place(stop)) / 2, 8, label, anchor="middle")
    canvas.line([(place(0), 18), (place(0), bottom)], style="dashed")
    canvas.text(place(0), bottom + 9, "0", anchor="middle", style="soft small")
    canvas.text(place(low) + 6, bottom + 9, f"{low:.1f}".replace("-", "−"), anchor="end", style="soft small")
    canvas.text(place(high) - 6, bottom + 9, f"{high:.1f}", style="soft small")
    for lane, exponent in enumerate(run.exponents):
        x, y = place(exponent), 32 + 20 * lane
        inward = -1 if exponent > _REACH - 22 else 1
        canvas.text(_LEFT - 8, y, f"lane {lane}", anchor="end")
        if abs(exponent) > _REACH:
            canvas.line([(x + 14 * inward, y), (x + 2 * inward, y)], style="thick", arrow=True)
            x += 10 * inward
        else:
            canvas.dot(x, y, tip=f"exp({exponent:g}) is {run.weights[lane]:.4g}")
        canvas.text(
            x + 9 * inward, y, _number(exponent), anchor="start" if inward > 0 else "end",
            style="bad" if exponent > high else "",
        )  # fmt: skip
    return canvas.svg()


def _key(run: Trace) -> str:
    shown: dict[State, bool] = {"masked": len(run.loaded) > run.n, "wrong": any(run.wrong)}
    return legend(filter(shown.__getitem__, shown), meanings=_MEANINGS)


def draw_shift(logits: tuple[int, ...], dtype: torch.dtype, shift: int) -> str:
    run = trace(logits, shift, dtype)
    return (
        _verdict(run)
        + markup.figure(
            f"Each exponent `z = x - c`, and what {dtype_name(dtype)} makes of it", _exponent_axis(run)
        )
        + markup.figure(f"The softmax, with every step rounded to {dtype_name(dtype)}", _stages(run))
        + _key(run)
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
    run = trace(row, None if shift == "max" else 0, dtype, [padding] * (block - len(row)))
    caption = f"{len(row)} logits in a block of {block}, with every step rounded to {dtype_name(dtype)}"
    rounded = "Loading has already rounded the logits. The true softmax is that of the rounded ones."
    return (
        _verdict(run)
        + markup.figure(caption, _stages(run))
        + markup.figure("Where the probability goes", _shares(run))
        + _key(run)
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

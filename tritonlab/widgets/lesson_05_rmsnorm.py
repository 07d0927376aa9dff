"""Lesson 05's widgets: RMSNorm's three scopes, the bytes that fusion saves, and what is rounded when."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from tritonlab.checking.wording import count, dtype_name
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Canvas, legend
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider

#: In the order of their colours.
_SCOPES = ("per element", "per row", "per column")
_ELEMENT, _ROW, _COLUMN = range(3)
_HEIGHT = 26


def stages(
    x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, eps: float, rounded: str = ""
) -> dict[str, torch.Tensor]:
    """Every value on the way, as a float64 matrix. The one named by `rounded` is rounded to `x`'s dtype."""
    values = {"x": x.double(), "residual": residual.double(), "weight": weight.double()[None]}

    def keep(name: str, value: torch.Tensor) -> torch.Tensor:
        values[name] = value.to(x.dtype).double() if name == rounded else value
        return values[name]

    s = keep("s", values["x"] + values["residual"])
    mean_square = keep("mean square", keep("s * s", s * s).mean(1, keepdim=True))
    scale = keep("inverse RMS", (mean_square + eps).rsqrt())
    keep("out", keep("normalised", s * scale) * values["weight"])
    return values


_X = ((2, -1, 4), (30, -20, 10), (1, 3, 0), (3, 1, -2))
_RESIDUAL = ((-1, -4, 3), (-20, -30, 60), (1, -1, -2), (-3, -1, 2))
_WEIGHT = (1, 2, 0.5)
_NUDGE, _CELL = 4, 50
#: Each matrix's scope and top left corner.
_PLACES = {
    "x": (_ELEMENT, 44, 20), "residual": (_ELEMENT, 234, 20), "s": (_ELEMENT, 424, 20),
    "s * s": (_ELEMENT, 614, 20), "mean square": (_ROW, 44, 176), "inverse RMS": (_ROW, 139, 176),
    "normalised": (_ELEMENT, 234, 176), "weight": (_COLUMN, 424, 176), "out": (_ELEMENT, 614, 176),
}  # fmt: skip
#: What stands before a matrix, to say how it follows from the last.
_SIGNS = {
    "residual": "+", "s": "=", "s * s": "→", "inverse RMS": "→", "normalised": "→", "weight": "×", "out": "=",
}  # fmt: skip


def _scopes_verdict(after: dict[str, torch.Tensor], changed: dict[str, torch.Tensor], eps: float) -> str:
    if changed["x"].any() or changed["weight"].any():
        rows, results = int(changed["mean square"].sum()), int(changed["out"].sum())
        lead = "A change to `x` stays in its row." if changed["x"].any() else "A weight stays in its column."
        text = f"It changes {count(rows, 'mean square')} and {results} of the {after['out'].numel()} results."
    else:
        lead = "Three scopes."
        text = "4 rows of 3 have 12 sums and squares, 4 mean squares and inverse RMSs, and 3 weights."
    if after["out"].isnan().any():
        text += f" With `eps` = {eps:g}, row 3's inverse RMS is inf, and 0 × inf is NaN."
    return markup.box(markup.paragraph(text, lead=lead), "bad" if after["out"].isnan().any() else "")


def draw_scopes(nudged: str, row: int, column: int, eps: float) -> str:
    x, residual, weight = (torch.tensor(values, dtype=torch.float64) for values in (_X, _RESIDUAL, _WEIGHT))
    before = stages(x.clone(), residual, weight.clone(), eps)
    if nudged == "x":
        x[row, column] += _NUDGE
    elif nudged == "weight":
        weight[column] += _NUDGE
    after = stages(x, residual, weight, eps)
    changed = {name: ~after[name].isclose(before[name], equal_nan=True) for name in after}

    canvas = Canvas("every value in a residual RMSNorm, coloured by its scope")
    for name, (scope, left, top) in _PLACES.items():
        values, width = after[name].tolist(), _CELL + 12 if scope == _ROW else _CELL
        canvas.text(left + width * len(values[0]) / 2, top - 11, name, anchor="middle")
        if name in _SIGNS:
            canvas.text(left - 18, top + 2 * _HEIGHT, _SIGNS[name], anchor="middle", style="bold")
        for i, cells in enumerate(values):
            y = top + (1.5 if scope == _COLUMN else i) * _HEIGHT
            if left == _PLACES["x"][1]:
                canvas.text(left - 6, y + _HEIGHT / 2, f"row {i}", anchor="end", style="soft small")
            for j, value in enumerate(cells):
                moved = bool(changed[name][i, j])
                was = f"\nbefore: {before[name][i, j]:.6g}" if moved else ""
                canvas.cell(
                    left + j * width, y, width, _HEIGHT, markup.number(value, 5), colour=scope,
                    state="" if math.isfinite(value) else "wrong", focus=moved,
                    faint=nudged != "nothing" and not moved, tip=f"{name}, {_SCOPES[scope]}: {value:.6g}{was}",
                )  # fmt: skip
    canvas.line([(689, 128), (689, 141), (75, 141), (75, 155)], arrow=True)
    caption = "From the inputs to the result" + ("" if nudged == "nothing" else ". What changed is outlined")
    return (
        _scopes_verdict(after, changed, eps) + markup.figure(caption, canvas.svg()) + legend(colours=_SCOPES)
    )


def scopes_widget() -> Explorer:
    return Explorer(
        draw_scopes,
        nudged=Buttons(f"add {_NUDGE} to", ("nothing", "x", "weight")),
        row=Slider("row", range(len(_X))),
        column=Slider("column", range(len(_WEIGHT))),
        eps=Buttons("eps", (1e-6, 0.0), text=markup.number),
    )


@dataclass(frozen=True)
class Kernel:
    name: str
    reads: tuple[str, ...]
    writes: tuple[str, ...]


_ADD = Kernel("add", ("x", "residual"), ("s",))
_PLANS = ("the formula in PyTorch", "add, then norm", "one fused kernel")
_SMALL_TENSORS = {"mean": _ROW, "mean + eps": _ROW, "scale": _ROW, "weight": _COLUMN}
_BOX, _READS, _WRITES = 92, 110, 430


def kernels(plan: str, returns_s: bool) -> list[Kernel]:
    formula = [
        _ADD,
        Kernel("square", ("s",), ("s * s",)),
        Kernel("mean", ("s * s",), ("mean",)),
        Kernel("add eps", ("mean",), ("mean + eps",)),
        Kernel("rsqrt", ("mean + eps",), ("scale",)),
        Kernel("multiply", ("s", "scale"), ("normalised",)),
        Kernel("multiply", ("normalised", "weight"), ("out",)),
    ]
    pair = [_ADD, Kernel("RMSNorm", ("s", "weight"), ("out",))]
    fused = [Kernel("fused", ("x", "residual", "weight"), ("out", "s") if returns_s else ("out",))]
    return [formula, pair, fused][_PLANS.index(plan)]


def _bytes(tensor: str, m: int, n: int, dtype: torch.dtype) -> int:
    return (m * n, m, n)[_SMALL_TENSORS.get(tensor, _ELEMENT)] * dtype.itemsize


def _moves(plan: Sequence[Kernel]) -> list[str]:
    return [tensor for kernel in plan for tensor in (*kernel.reads, *kernel.writes)]


def _size(nbytes: int) -> str:
    if nbytes < 1000:
        return count(nbytes, "byte")
    unit, name = (1e6, "MB") if nbytes >= 1e6 else (1e3, "kB")
    return f"{nbytes / unit:,.1f} {name}"


def _kernel_list(plan: Sequence[Kernel], m: int, n: int, dtype: torch.dtype) -> str:
    canvas = Canvas("what each kernel reads and writes")
    for x, heading in ((_READS, "reads"), (_WRITES, "writes")):
        canvas.text(x + 2, 8, heading, style="soft small")
    for index, kernel in enumerate(plan):
        y = 18 + index * (_HEIGHT + 3)
        middle = y + _HEIGHT / 2
        canvas.text(_READS - 8, middle, kernel.name, anchor="end")
        canvas.line([(_READS + _BOX * len(kernel.reads) + 6, middle), (_WRITES - 6, middle)], arrow=True)
        for left, tensors in ((_READS, kernel.reads), (_WRITES, kernel.writes)):
            for place, tensor in enumerate(tensors):
                canvas.cell(
                    left + place * _BOX, y, _BOX, _HEIGHT, tensor, colour=_SMALL_TENSORS.get(tensor, _ELEMENT),
                    link=tensor, tip=f"{tensor}: {_bytes(tensor, m, n, dtype):,} bytes",
                )  # fmt: skip
        moved = sum(_bytes(tensor, m, n, dtype) for tensor in _moves([kernel]))
        canvas.text(_WRITES + 2 * _BOX + 80, middle, _size(moved), anchor="end")
    return canvas.svg()


def draw_traffic(plan: str, returns_s: bool, dtype: torch.dtype, m: int) -> str:
    n, left, length = 4096, 172, 590
    moves = {name: _moves(kernels(name, returns_s)) for name in _PLANS}
    totals = {name: sum(_bytes(tensor, m, n, dtype) for tensor in moves[name]) for name in _PLANS}
    least = totals[_PLANS[-1]]

    bars = Canvas("the bytes that each plan moves")
    for index, name in enumerate(_PLANS):
        x, y = float(left), index * (_HEIGHT + 3)
        bars.text(left - 8, y + _HEIGHT / 2, name, anchor="end", style="bold" if name == plan else "")
        for tensor in moves[name]:
            width = length * _bytes(tensor, m, n, dtype) / max(totals.values())
            if width > 3:
                bars.cell(
                    x, y, width, _HEIGHT, tensor if 5.3 * len(tensor) < width else "", link=tensor, tip=tensor,
                    colour=_SMALL_TENSORS.get(tensor, _ELEMENT),
                )  # fmt: skip
            x += width
        bars.text(x + 8, y + _HEIGHT / 2, f"{_size(totals[name])}, {totals[name] / least:.2f}×")

    chosen = kernels(plan, returns_s)
    matrices = sum(tensor not in _SMALL_TENSORS for tensor in moves[plan])
    launches = "1 launch" if len(chosen) == 1 else f"{len(chosen)} launches"
    text = f"A whole {m:,} × {n:,} matrix is read or written {matrices} times."
    return (
        markup.box(markup.paragraph(text, lead=f"{_size(totals[plan])} in {launches}."))
        + markup.figure(
            f"Each kernel, with every tensor in {dtype_name(dtype)}", _kernel_list(chosen, m, n, dtype)
        )
        + markup.figure("The three plans to scale, and their ratios to the fused kernel", bars.svg())
        + legend(colours=_SCOPES)
    )


def traffic_widget() -> Explorer:
    return Explorer(
        draw_traffic,
        plan=Buttons("plan", _PLANS),
        returns_s=Buttons("return s", (False, True), text=lambda returned: "yes" if returned else "no"),
        dtype=Buttons("dtype", (torch.float16, torch.float32), text=dtype_name),
        m=Slider("M", (1, 4, 16, 64, 256, 1024, 4096), 1024),
    )


_ROW_X = (0.91, -1.28, 3.4, 0.021)
_ROW_RESIDUAL = (2.6, 0.094, 4.3, -1.9)
_ROW_WEIGHT = (1.1, 0.9, 1.0, 1.3)
_TINY_EPS = 1e-12
_ROUNDED = {"s": "the sum", "s * s": "the squares", "normalised": "the normalised row"}
_LABELS, _LANE = 96, 80


@dataclass(frozen=True)
class Outcome:
    #: The row's stages. `out` is rounded to the dtype.
    values: dict[str, list[float]]
    #: Each result's distance from exact arithmetic.
    gaps: list[float]


def outcome(times: float, dtype: torch.dtype, rounded: str = "") -> Outcome:
    x, residual = ((torch.tensor([row]) * times).to(dtype) for row in (_ROW_X, _ROW_RESIDUAL))
    weight, limits = torch.tensor(_ROW_WEIGHT).to(dtype), torch.finfo(dtype)
    exact = stages(x, residual, weight, _TINY_EPS)["out"]
    # A kernel's values are float32 at best, so rounding one to float32 changes nothing.
    values = stages(x, residual, weight, _TINY_EPS, "" if dtype == torch.float32 else rounded)
    values["out"] = values["out"].to(dtype).double()
    gap = limits.eps * exact.abs().log2().floor().exp2()
    return Outcome(
        {name: value[0].tolist() for name, value in values.items()},
        ((values["out"] - exact).abs() / gap)[0].tolist(),
    )


def _contracts_verdict(kept: Outcome, other: Outcome, dtype: torch.dtype, rounded: str) -> str:
    name, values = dtype_name(dtype), other.values[rounded]
    differing = sum(a != b for a, b in zip(kept.values["out"], other.values["out"], strict=True))
    tone: markup.Tone = "bad"
    if any(map(math.isinf, values)):
        lead = "Overflow."
        text = (
            f"{name} cannot hold {_ROUNDED[rounded]}, so the inverse RMS is 0. On the left nothing is amiss."
        )
    elif max(other.gaps) > 2:
        lead = "Underflow."
        text = f"So near 0, {name} keeps few digits of {_ROUNDED[rounded]}, or none. The scale is wrong."
    elif differing:
        lead, tone = (
            f"{differing} of {len(values)} results {'differs' if differing == 1 else 'differ'}.",
            "warn",
        )
        text = f"The worst error is {max(kept.gaps):.2f} gaps on the left, and {max(other.gaps):.2f} on the right."
    elif dtype == torch.float32:
        lead, text, tone = (
            "No difference.",
            "The values are float32 already, so the contracts are one.",
            "good",
        )
    elif values == kept.values[rounded]:
        lead, tone = "No difference this time.", "good"
        text = f"Here {name} holds {_ROUNDED[rounded]} exactly, so there is nothing to round."
    else:
        lead, text, tone = "No difference this time.", "The store's rounding hides the earlier one.", "good"
    return markup.box(markup.paragraph(text, lead=lead), tone)


def draw_contracts(rounded: str, dtype: torch.dtype, times: float) -> str:
    kept, other = outcome(times, dtype), outcome(times, dtype, rounded)
    names = ("x", "residual", "s", "s * s", "inverse RMS", "normalised", "weight", "out")
    lanes, pitch = len(_ROW_X), _HEIGHT + 2
    canvas = Canvas("one row under two contracts for rounding")
    for index, name in enumerate([*names, "error in gaps"]):
        canvas.text(_LABELS - 8, 20 + index * pitch + _HEIGHT / 2, name, anchor="end")
    sides = [
        (kept, "Only the result is rounded", ""),
        (other, f"With {_ROUNDED[rounded]} rounded too", rounded),
    ]
    for side, (run, heading, extra) in enumerate(sides):
        left = _LABELS + side * (lanes * _LANE + 24)
        canvas.text(left + lanes * _LANE / 2, 8, heading, anchor="middle", style="bold")
        for index, name in enumerate(names):
            width = lanes * _LANE / len(run.values[name])
            for lane, value in enumerate(run.values[name]):
                differs = name == "out" and value != kept.values[name][lane]
                canvas.cell(
                    left + lane * width, 20 + index * pitch, width, _HEIGHT, markup.number(value, 8),
                    colour=0 if name in ("x", "residual", "weight", "out", extra) else None,
                    state="wrong" if differs else "", link=f"{name} {lane}", tip=f"{name}: {value:.9g}",
                )  # fmt: skip
        for lane, gaps in enumerate(run.gaps):
            canvas.text(
                left + (lane + 0.5) * _LANE, 20 + len(names) * pitch + _HEIGHT / 2,
                f"{gaps:.2f}" if gaps < 100 else markup.number(gaps), anchor="middle",
                style="" if gaps <= 0.5 else "bad",
            )  # fmt: skip
    return (
        _contracts_verdict(kept, other, dtype, rounded)
        + markup.figure(f"One row, with `eps` = {_TINY_EPS:g}. Grey values are not rounded", canvas.svg())
        + legend(
            ["wrong"], colours=[f"held in {dtype_name(dtype)}"], meanings={"wrong": "differs from the left"}
        )
    )


def contracts_widget() -> Explorer:
    return Explorer(
        draw_contracts,
        rounded=Buttons("also round", tuple(_ROUNDED), text=_ROUNDED.__getitem__),
        dtype=Buttons("dtype", (torch.float16, torch.bfloat16, torch.float32), text=dtype_name),
        times=Slider(
            "multiply inputs by", tuple(10.0**power for power in range(-5, 5)), 1.0, text="{:g}".format
        ),
    )

"""Lesson 05's widgets: RMSNorm's three scopes, the bytes that fusion saves, and what is rounded when."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from tritonlab.checking.wording import dtype_name
from tritonlab.units import count, size_text
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import legend
from tritonlab.widgets.kit.chart import Axis, Bars
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider, switch
from tritonlab.widgets.kit.grid import Grid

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
    return markup.note(lead, text, "bad" if after["out"].isnan().any() else "")


def draw_scopes(nudged: str, row: int, column: int, eps: float) -> str:
    x, residual, weight = (torch.tensor(values, dtype=torch.float64) for values in (_X, _RESIDUAL, _WEIGHT))
    before = stages(x.clone(), residual, weight.clone(), eps)
    if nudged == "x":
        x[row, column] += _NUDGE
    elif nudged == "weight":
        weight[column] += _NUDGE
    after = stages(x, residual, weight, eps)
    changed = {name: ~after[name].isclose(before[name], equal_nan=True) for name in after}

    grid = Grid("every value in a residual RMSNorm, coloured by its scope", (_CELL, _HEIGHT))
    for name, (scope, left, top) in _PLACES.items():
        values = after[name].tolist()
        grid.size, grid.corner = (_CELL + 12 * (scope == _ROW), _HEIGHT), (left, top)
        grid.text(grid.x((len(values[0]) - 1) / 2), top - 11, name, anchor="middle")
        if name in _SIGNS:
            grid.text(left - 18, grid.y(1.5), _SIGNS[name], anchor="middle", style="bold")
        if left == _PLACES["x"][1]:
            grid.name_rows((f"row {i}" for i in range(len(values))), "soft small")
        for i, cells in enumerate(values):
            for j, value in enumerate(cells):
                moved = bool(changed[name][i, j])
                was = f"\nbefore: {before[name][i, j]:.6g}" if moved else ""
                grid.put(
                    1.5 if scope == _COLUMN else i, j, markup.number(value, 5), colour=scope,
                    state="" if math.isfinite(value) else "wrong", focus=moved,
                    faint=nudged != "nothing" and not moved, tip=f"{name}, {_SCOPES[scope]}: {value:.6g}{was}",
                )  # fmt: skip
    grid.line([(689, 128), (689, 141), (75, 141), (75, 155)], arrow=True)
    caption = "From the inputs to the result" + ("" if nudged == "nothing" else ". What changed is outlined")
    return _scopes_verdict(after, changed, eps) + grid.figure(caption) + legend(colours=_SCOPES)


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
#: The column at which a kernel's writes begin.
_WRITES = 3.5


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


def _kernel_list(plan: Sequence[Kernel], m: int, n: int, dtype: torch.dtype) -> Grid:
    grid = Grid("what each kernel reads and writes", (92, _HEIGHT), (110, 18), gap=(0, 3))
    grid.name_rows(kernel.name for kernel in plan)
    for column, heading in ((0, "reads"), (_WRITES, "writes")):
        grid.label(grid.x(column), 8, heading)
    for row, kernel in enumerate(plan):
        y = grid.y(row)
        grid.line([(grid.x(len(kernel.reads) - 0.43), y), (grid.x(_WRITES - 0.57), y)], arrow=True)
        for first, tensors in ((0, kernel.reads), (_WRITES, kernel.writes)):
            for place, tensor in enumerate(tensors):
                colour = _SMALL_TENSORS.get(tensor, _ELEMENT)
                tip = f"{tensor}: {_bytes(tensor, m, n, dtype):,} bytes"
                grid.put(row, first + place, tensor, colour=colour, link=tensor, tip=tip)
        moved = sum(_bytes(tensor, m, n, dtype) for tensor in _moves([kernel]))
        grid.text(grid.x(_WRITES + 2.4), y, size_text(moved), anchor="end")
    return grid


def draw_traffic(plan: str, returns_s: bool, dtype: torch.dtype, m: int) -> str:
    n = 4096
    moves = {name: _moves(kernels(name, returns_s)) for name in _PLANS}
    totals = {name: sum(_bytes(tensor, m, n, dtype) for tensor in moves[name]) for name in _PLANS}
    scale = Axis("", 0, max(totals.values()))
    bars = Bars("the bytes that each plan moves", scale, len(_PLANS), left=172, length=590)
    for row, name in enumerate(_PLANS):
        bars.name_row(row, name, "bold" if name == plan else "")
        end = 0
        for tensor in moves[name]:
            start, end = end, end + _bytes(tensor, m, n, dtype)
            if bars.x(end) - bars.x(start) > 3:
                colour = _SMALL_TENSORS.get(tensor, _ELEMENT)
                bars.bar(row, start, end, tensor, link=tensor, tip=tensor, colour=colour)
        bars.after(row, end, f"{size_text(end)}, {end / totals[_PLANS[-1]]:.2f}×")

    chosen = kernels(plan, returns_s)
    matrices = sum(tensor not in _SMALL_TENSORS for tensor in moves[plan])
    text = f"A whole {m:,} × {n:,} matrix is read or written {matrices} times."
    return (
        markup.note(f"{size_text(totals[plan])} in {count(len(chosen), 'launch', 'launches')}.", text)
        + _kernel_list(chosen, m, n, dtype).figure(f"Each kernel, with every tensor in {dtype_name(dtype)}")
        + bars.figure("The three plans to scale, and their ratios to the fused kernel")
        + legend(colours=_SCOPES)
    )


def traffic_widget() -> Explorer:
    return Explorer(
        draw_traffic,
        plan=Buttons("plan", _PLANS),
        returns_s=switch("return s"),
        dtype=Buttons("dtype", (torch.float16, torch.float32), text=dtype_name),
        m=Slider("M", (1, 4, 16, 64, 256, 1024, 4096), 1024),
    )


_ROW_X = (0.91, -1.28, 3.4, 0.021)
_ROW_RESIDUAL = (2.6, 0.094, 4.3, -1.9)
_ROW_WEIGHT = (1.1, 0.9, 1.0, 1.3)
_TINY_EPS = 1e-12
_ROUNDED = {"s": "the sum", "s * s": "the squares", "normalised": "the normalised row"}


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
    if any(map(math.isinf, values)):
        text = (
            f"{name} cannot hold {_ROUNDED[rounded]}, so the inverse RMS is 0. On the left nothing is amiss."
        )
        return markup.note("Overflow.", text, "bad")
    if max(other.gaps) > 2:
        text = f"So near 0, {name} keeps few digits of {_ROUNDED[rounded]}, or none. The scale is wrong."
        return markup.note("Underflow.", text, "bad")
    if differing:
        lead = f"{differing} of {len(values)} results {'differs' if differing == 1 else 'differ'}."
        text = f"The worst error is {max(kept.gaps):.2f} gaps on the left, and {max(other.gaps):.2f} on the right."
        return markup.note(lead, text, "warn")
    if dtype == torch.float32:
        return markup.note(
            "No difference.", "The values are float32 already, so the contracts are one.", "good"
        )
    text = "The store's rounding hides the earlier one."
    if values == kept.values[rounded]:
        text = f"Here {name} holds {_ROUNDED[rounded]} exactly, so there is nothing to round."
    return markup.note("No difference this time.", text, "good")


def draw_contracts(rounded: str, dtype: torch.dtype, times: float) -> str:
    kept, other = outcome(times, dtype), outcome(times, dtype, rounded)
    names = ("x", "residual", "s", "s * s", "inverse RMS", "normalised", "weight", "out")
    grid = Grid("one row under two contracts for rounding", (80, _HEIGHT), (96, 20), gap=(0, 2))
    grid.name_rows([*names, "error in gaps"])
    sides = [
        (kept, "Only the result is rounded", ""),
        (other, f"With {_ROUNDED[rounded]} rounded too", rounded),
    ]
    for run, heading, extra in sides:
        grid.text(grid.x(1.5), 8, heading, anchor="middle", style="bold")
        for row, name in enumerate(names):
            for lane, value in enumerate(run.values[name]):
                differs = name == "out" and value != kept.values[name][lane]
                grid.put(
                    row, lane, markup.number(value, 8), span=len(_ROW_X) // len(run.values[name]),
                    colour=0 if name in ("x", "residual", "weight", "out", extra) else None,
                    state="wrong" if differs else "", link=f"{name} {lane}", tip=f"{name}: {value:.9g}",
                )  # fmt: skip
        for lane, gaps in enumerate(run.gaps):
            text = f"{gaps:.2f}" if gaps < 100 else markup.number(gaps)
            grid.text(
                grid.x(lane), grid.y(len(names)), text, anchor="middle", style="" if gaps <= 0.5 else "bad"
            )
        grid.corner = (grid.width + 24, 20)
    return (
        _contracts_verdict(kept, other, dtype, rounded)
        + grid.figure(f"One row, with `eps` = {_TINY_EPS:g}. Grey values are not rounded")
        + legend(
            grid.states, colours=[f"held in {dtype_name(dtype)}"], meanings={"wrong": "differs from the left"}
        )
    )


def contracts_widget() -> Explorer:
    return Explorer(
        draw_contracts,
        rounded=Buttons("also round", tuple(_ROUNDED), text=_ROUNDED.__getitem__),
        dtype=Buttons("dtype", (torch.float16, torch.bfloat16, torch.float32), text=dtype_name),
        times=Slider("multiply inputs by", [10.0**power for power in range(-5, 5)], 1.0, "{:g}".format),
    )

"""Lesson 06's widgets: tiles stepped along K, the bits of four formats, and what is rounded when."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from tritonlab.checking.wording import count, dtype_name
from tritonlab.exercises.common.products import operands, tf32
from tritonlab.exercises.lesson_06_matmul.matmul import cancelling
from tritonlab.exercises.lesson_06_matmul.mistakes import rounded_sum
from tritonlab.exercises.lesson_06_matmul.tile_steps import EXAMPLE_A, EXAMPLE_B
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Canvas, State, legend
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider

_A, _B = np.array(EXAMPLE_A), np.array(EXAMPLE_B)
(_M, _K), _N = _A.shape, _B.shape[1]
_WIDTH, _HEIGHT = 30, 25
PADDED, NO_OTHER, NO_MASK = "masked, other=0", "masked, no other", "not masked"


@dataclass(frozen=True)
class Tile:
    """A block that starts at `corner` of its matrix. NaN stands for a value that nobody can know."""

    corner: tuple[int, int]
    values: np.ndarray
    masked: np.ndarray
    stray: np.ndarray

    def state(self, at: tuple[int, ...]) -> State:
        return "stray" if self.stray[at] else "masked" if self.masked[at] else ""


def load_tile(
    matrix: np.ndarray, corner: tuple[int, int], shape: tuple[int, int], k_axis: int, edge: str
) -> Tile:
    """`edge` says what is done about lanes beyond K. Those beyond M or N are always masked, and hold 0."""
    index = np.indices(shape) + np.reshape(corner, (2, 1, 1))
    beyond = index >= np.reshape(matrix.shape, (2, 1, 1))
    beyond_k, beyond_output = beyond[k_axis], beyond[1 - k_axis]
    masked = beyond_output if edge == NO_MASK else beyond_output | beyond_k
    offsets = index[0] * matrix.shape[1] + index[1]
    memory = np.append(matrix.ravel(), np.nan)
    values = np.where(masked, 0, memory[np.minimum(offsets, matrix.size)])
    if edge == NO_OTHER:
        values[beyond_k] = np.nan
    return Tile(corner, values, masked, beyond_k & ~masked)


def _grid(block_m: int, block_n: int) -> tuple[int, int]:
    return math.ceil(_M / block_m), math.ceil(_N / block_n)


def _text(value: float) -> str:
    return "?" if math.isnan(value) else f"{value:g}"


def _draw_tile(canvas: Canvas, x: float, y: float, name: str, tile: Tile, colour: int) -> None:
    for at in np.ndindex(tile.values.shape):
        state, element = tile.state(at), f"{name}[{tile.corner[0] + at[0]}, {tile.corner[1] + at[1]}]"
        if not state and math.isnan(tile.values[at]):
            state = "wrong"
        canvas.cell(
            x + at[1] * _WIDTH, y + at[0] * _HEIGHT, _WIDTH, _HEIGHT, _text(tile.values.item(at)), colour=colour,
            state=state, link=element, tip=element + (" does not exist" if tile.state(at) else ""),
        )  # fmt: skip


def _matrices(a: Tile, b: Tile, acc: Tile) -> str:
    """B stands above C and A beside it, so that a tile of C lines up with the rows and columns that it needs."""
    canvas = Canvas("the tiles of A, B and C in their matrices")
    (block_m, block_k), block_n = a.values.shape, b.values.shape[1]
    reach = math.ceil(_K / block_k) * block_k
    left, top = reach * _WIDTH + 14, reach * _HEIGHT + 34
    for colour, (name, x, y, matrix, tile) in enumerate(
        [("A", 0, top, _A, a), ("B", left, 20, _B, b), ("C", left, top, np.empty((_M, _N)), acc)]
    ):
        for i, j in np.ndindex(matrix.shape):
            in_rows = 0 <= i - tile.corner[0] < tile.values.shape[0]
            in_columns = 0 <= j - tile.corner[1] < tile.values.shape[1]
            if in_rows and in_columns:
                continue
            owner = (i // block_m, j // block_n)
            is_needed = {"A": in_rows, "B": in_columns, "C": False}[name]
            canvas.cell(
                x + j * _WIDTH, y + i * _HEIGHT, _WIDTH, _HEIGHT,
                f"{owner[0]},{owner[1]}" if name == "C" else _text(matrix.item(i, j)),
                colour=colour if is_needed else None, faint=True,
                tip=f"{name}[{i}, {j}]" + (f"\nowned by program {owner}" if name == "C" else ""),
            )  # fmt: skip
        _draw_tile(canvas, x + tile.corner[1] * _WIDTH, y + tile.corner[0] * _HEIGHT, name, tile, colour)
    canvas.text(1, top - 10, f"A: M × K = {_M} × {_K}", style="bold")
    canvas.text(left + 1, 9, f"B: K × N = {_K} × {_N}", style="bold")
    canvas.text(left + 1, canvas.height + 10, f"C: M × N = {_M} × {_N}", style="bold")
    return canvas.svg()


def _sum(a: Tile, b: Tile, before: Tile, after: Tile) -> str:
    canvas = Canvas("this step's arithmetic")
    (block_m, block_k), y = a.values.shape, 18
    _draw_tile(canvas, 26, y, "C", before, 2)
    canvas.text(27, 8, "acc so far", style="soft small")
    y += block_m * _HEIGHT + 28
    canvas.text(10, y + _HEIGHT / 2, "+", anchor="middle", style="bold")
    _draw_tile(canvas, 26, y, "A", a, 0)
    canvas.text(27, y - 10, "a", style="soft small")
    x = 26 + block_k * _WIDTH
    canvas.text(x + 13, y + _HEIGHT / 2, "@", anchor="middle", style="bold")
    _draw_tile(canvas, x + 26, y, "B", b, 1)
    canvas.text(x + 27, y - 10, "b", style="soft small")
    y += max(block_m, block_k) * _HEIGHT + 28
    canvas.text(10, y + _HEIGHT / 2, "=", anchor="middle", style="bold")
    _draw_tile(canvas, 26, y, "C", after, 2)
    canvas.text(27, y - 10, "acc now", style="soft small")
    return canvas.svg()


def _step_verdict(a: Tile, b: Tile, step: int, steps: int) -> str:
    (block_m, block_k), block_n = a.values.shape, b.values.shape[1]
    rows, columns = min(block_m, _M - a.corner[0]), min(block_n, _N - b.corner[1])
    inner = min(block_k, _K - a.corner[1])
    text = f"Real lanes: {rows} of {block_m} along M, {columns} of {block_n} along N, {inner} of {block_k} along K."
    tone: markup.Tone = ""
    if b.stray.any():
        tone = "bad"
        text += " Beyond K, `a` runs on into whatever follows its row, and `b` runs off the end of B."
    elif np.isnan(b.values).any():
        tone = "bad"
        text += " The lanes beyond K are undefined, and each is a term in sums that will be stored."
    elif step == steps - 1:
        tone = "good"
        text += f" The sums are complete, and the program stores {count(rows * columns, 'element')}."
    return markup.box(markup.paragraph(text, lead=f"Step {step + 1} of {steps}."), tone)


def draw_steps(
    block_m: int, block_n: int, block_k: int, program: tuple[int, int], step: int, edge: str
) -> str:
    top, left = program[0] * block_m, program[1] * block_n
    rows, columns = np.indices((block_m, block_n))
    unstored = (top + rows >= _M) | (left + columns >= _N)
    totals = [np.zeros((block_m, block_n))]
    for start in range(0, (step + 1) * block_k, block_k):
        a = load_tile(_A, (top, start), (block_m, block_k), 1, edge)
        b = load_tile(_B, (start, left), (block_k, block_n), 0, edge)
        totals.append(totals[-1] + a.values @ b.values)
    before, after = (Tile((top, left), total, unstored, np.zeros_like(unstored)) for total in totals[-2:])
    down, across = _grid(block_m, block_n)
    shown: dict[State, bool] = {
        "masked": bool(a.masked.any() or b.masked.any()),
        "stray": bool(b.stray.any()),
        "wrong": bool(np.isnan(after.values).any()),
    }
    meanings: dict[State, str] = {"masked": "masked off", "stray": "read, but beyond K", "wrong": "spoilt"}
    caption = (
        f"{down} × {across} = {count(down * across, 'program')}. The rest of C shows each element's owner."
    )
    return (
        _step_verdict(a, b, step, math.ceil(_K / block_k))
        + markup.row(
            [
                markup.figure(caption, _matrices(a, b, after)),
                markup.figure(f"Inside program {program}", _sum(a, b, before, after)),
            ]
        )
        + legend(filter(shown.__getitem__, shown), colours=("A", "B", "accumulator"), meanings=meanings)
    )


def steps_widget() -> Explorer:
    def programs(values: dict[str, Any]) -> Slider:
        return Slider("program", list(np.ndindex(_grid(values["block_m"], values["block_n"]))))

    def steps(values: dict[str, Any]) -> Slider:
        total = math.ceil(_K / values["block_k"])
        return Slider("step", range(total), text=lambda step: f"{step + 1} of {total}")

    return Explorer(
        draw_steps,
        block_m=Slider("BLOCK_M", range(1, 6), 2),
        block_n=Slider("BLOCK_N", range(1, 6), 3),
        block_k=Slider("BLOCK_K", range(1, 6), 2),
        program=programs,
        step=steps,
        edge=Buttons("beyond K", (PADDED, NO_OTHER, NO_MASK)),
    )


@dataclass(frozen=True)
class Format:
    name: str
    exponent_bits: int
    fraction_bits: int
    #: Takes a float32 to a tensor whose leading bits are this format's.
    convert: Callable[[torch.Tensor], torch.Tensor]

    def bits(self, x: torch.Tensor) -> str:
        kept = self.convert(x)
        width = 8 * kept.element_size()
        pattern = int(kept.view(torch.int32 if width == 32 else torch.int16)) % (1 << width)
        return f"{pattern:0{width}b}"[: 1 + self.exponent_bits + self.fraction_bits]


FORMATS = (
    Format("float32", 8, 23, torch.Tensor.float),
    Format("tf32", 8, 10, tf32),
    Format("float16", 5, 10, torch.Tensor.half),
    Format("bfloat16", 8, 7, torch.Tensor.bfloat16),
)
_NUMBERS = {"1/3": 1 / 3, "1.0009": 1.0009, "2047": 2047.0, "2049": 2049.0, "1e6": 1e6, "1e-9": 1e-9}


def draw_formats(number: str) -> str:
    canvas, left, bit, pitch = Canvas("the bits of one number in four formats"), 70, 17, 30
    x = torch.tensor(_NUMBERS[number])
    point, right = left + 9 * bit, left + 32 * bit + 14
    for place, heading in [(point - 8 * bit, "exponent: the range"), (point + 2, "fraction: the digits")]:
        canvas.text(place, 8, heading, style="soft small")
    canvas.text(right, 8, "holds", style="soft small")
    canvas.text(right + 116, 8, "relative error", style="soft small")
    for row, form in enumerate(FORMATS):
        y, held = 18 + row * pitch, form.convert(x).item()
        canvas.text(left - 8, y + 12, form.name, anchor="end")
        for position, digit in enumerate(form.bits(x)):
            part = 0 if position == 0 else 1 if position <= form.exponent_bits else 2
            # Exponents are aligned on the right, so that the fractions line up.
            column = position and position + 8 - form.exponent_bits
            canvas.cell(left + column * bit, y, bit, 24, digit, colour=part)
        is_lost, error = held == 0 or math.isinf(held), held / x.item() - 1
        canvas.text(right, y + 12, f"{held:.8g}", style="mono bad" if is_lost else "mono")
        verdict = "out of range" if is_lost else f"{error:+.1e}".replace("e-0", "e-") if error else "none"
        canvas.text(right + 116, y + 12, verdict, style="bad" if is_lost else "")
    caption = f"The float32 nearest to {number}, and what the other formats make of it"
    return markup.figure(caption, canvas.svg()) + legend(colours=("sign", "exponent", "fraction"))


def formats_widget() -> Explorer:
    return Explorer(draw_formats, number=Buttons("number", tuple(_NUMBERS)))


_SIDE = 6
_INPUTS = {"random": None, "rise and fall": cancelling(1), "rise and fall, × 20": cancelling(20)}
_ROUNDINGS = ("once, at the store", "each step's product", "the running total")


def rounding_errors(dtype: torch.dtype, values: str, k: int, block_k: int) -> dict[str, torch.Tensor]:
    """For each time of rounding, how far each result is from the exact one, in gaps of `dtype` at that size."""
    rng = np.random.default_rng(0)
    a, b = (tensor.draw(rng).double() for tensor in operands(_SIDE, _SIDE, k, dtype, _INPUTS[values]))
    exact = a @ b
    gap = torch.finfo(dtype).eps * 2 ** exact.abs().log2().floor()
    results = [
        rounded_sum(a, b, dtype=torch.float32, step=block_k, partials=True, totals=True),
        rounded_sum(a, b, dtype=dtype, step=block_k, partials=True, totals=False),
        rounded_sum(a, b, dtype=dtype, step=block_k, partials=False, totals=True),
    ]
    return {
        name: (result.to(dtype) - exact).abs() / gap for name, result in zip(_ROUNDINGS, results, strict=True)
    }


def _error_map(errors: torch.Tensor) -> str:
    canvas = Canvas("the error in each element of C")
    for i, j in np.ndindex(_SIDE, _SIDE):
        error = errors[i, j].item()
        text = f"{error:.1f}" if error < 9.95 else f"{error:.0f}" if error < 9999 else markup.number(error, 4)
        canvas.cell(
            j * 42, i * _HEIGHT, 42, _HEIGHT, text, colour=2, state="" if error <= 1 else "wrong",
            link=f"{i},{j}", tip=f"C[{i}, {j}] is out by {error:.3g} gaps",
        )  # fmt: skip
    wrong = int((~(errors <= 1)).sum())
    canvas.text(
        1, canvas.height + 12, f"{wrong} of {errors.numel()} out by over a gap", style="bad" if wrong else ""
    )
    return canvas.svg()


def draw_accumulator(dtype: torch.dtype, values: str, k: int, block_k: int) -> str:
    name = dtype_name(dtype)
    intro = (
        f"One {_SIDE} × {_SIDE} product in {count(math.ceil(k / block_k), 'step')}, by three kernels. Each cell is "
        f"an element's error, counted in gaps between neighbouring {name} values. Rounding the exact sum costs "
        "up to 0.5."
    )
    maps = rounding_errors(dtype, values, k, block_k).items()
    return markup.paragraph(intro, soft=True) + markup.row(
        markup.figure(f"Rounds {when}", _error_map(errors)) for when, errors in maps
    )


def accumulator_widget() -> Explorer:
    return Explorer(
        draw_accumulator,
        dtype=Buttons("dtype", (torch.float16, torch.bfloat16), text=dtype_name),
        values=Buttons("sums", tuple(_INPUTS)),
        k=Slider("K", [2**power for power in range(4, 11)]),
        block_k=Buttons("BLOCK_K", (16, 32, 64, 128)),
    )

"""Lesson 06's widgets: tiles stepped along K, the bits of four formats, and what is rounded when."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from tritonlab.checking.wording import dtype_name
from tritonlab.exercises.common.arithmetic import tf32
from tritonlab.exercises.common.products import operands
from tritonlab.exercises.lesson_06_matmul.matmul import cancelling
from tritonlab.exercises.lesson_06_matmul.mistakes import rounded_sum
from tritonlab.exercises.lesson_06_matmul.tile_steps import EXAMPLE_A, EXAMPLE_B
from tritonlab.units import count
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import State, legend
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider, counter
from tritonlab.widgets.kit.grid import Grid

_A, _B = np.array(EXAMPLE_A), np.array(EXAMPLE_B)
(_M, _K), _N = _A.shape, _B.shape[1]
_CELL = _WIDTH, _HEIGHT = 30, 25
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


def load_tile(name: str, corner: tuple[int, int], shape: tuple[int, int], edge: str) -> Tile:
    """Of "A" or "B". `edge` says what is done about lanes beyond K. Those beyond M or N are masked, and hold 0."""
    matrix, k_axis = (_A, 1) if name == "A" else (_B, 0)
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


def _draw_tile(grid: Grid, name: str, tile: Tile, first: tuple[int, int] = (0, 0)) -> None:
    for i, j in np.ndindex(tile.values.shape):
        value, element = tile.values.item(i, j), f"{name}[{tile.corner[0] + i}, {tile.corner[1] + j}]"
        tip = element + (" does not exist" if tile.state((i, j)) else "")
        state: State = tile.state((i, j)) or ("wrong" if math.isnan(value) else "")
        row, column, colour = first[0] + i, first[1] + j, "ABC".index(name)
        grid.put(row, column, markup.known(value), colour=colour, state=state, link=element, tip=tip)


def _matrices(a: Tile, b: Tile, acc: Tile) -> Grid:
    """B stands above C and A beside it, so that a tile of C lines up with the rows and columns that it needs."""
    grid = Grid("the tiles of A, B and C in their matrices", _CELL)
    (block_m, block_k), block_n = a.values.shape, b.values.shape[1]
    reach = math.ceil(_K / block_k) * block_k
    left, top = reach * _WIDTH + 14, reach * _HEIGHT + 34
    parts = [("A", (0, top), _A, a), ("B", (left, 20), _B, b), ("C", (left, top), np.empty((_M, _N)), acc)]
    for colour, (name, corner, matrix, tile) in enumerate(parts):
        grid.corner = corner
        for i, j in np.ndindex(matrix.shape):
            in_rows = 0 <= i - tile.corner[0] < tile.values.shape[0]
            in_columns = 0 <= j - tile.corner[1] < tile.values.shape[1]
            if in_rows and in_columns:
                continue
            owner = (i // block_m, j // block_n)
            is_needed = {"A": in_rows, "B": in_columns, "C": False}[name]
            text = f"{owner[0]},{owner[1]}" if name == "C" else markup.known(matrix.item(i, j))
            tip = f"{name}[{i}, {j}]" + (f"\nowned by program {owner}" if name == "C" else "")
            grid.put(i, j, text, colour=colour if is_needed else None, faint=True, tip=tip)
        _draw_tile(grid, name, tile, tile.corner)
    grid.text(1, top - 10, f"A: M × K = {_M} × {_K}", style="bold")
    grid.text(left + 1, 9, f"B: K × N = {_K} × {_N}", style="bold")
    grid.text(left + 1, grid.height + 10, f"C: M × N = {_M} × {_N}", style="bold")
    return grid


def _sum(a: Tile, b: Tile, before: Tile, after: Tile) -> Grid:
    grid, (block_m, block_k) = Grid("this step's arithmetic", _CELL), a.values.shape
    middle = 46 + block_m * _HEIGHT
    for sign, label, name, tile, x, y in [
        ("", "acc so far", "C", before, 26, 18),
        ("+", "a", "A", a, 26, middle),
        ("@", "b", "B", b, 52 + block_k * _WIDTH, middle),
        ("=", "acc now", "C", after, 26, middle + max(block_m, block_k) * _HEIGHT + 28),
    ]:
        grid.corner = (x, y)
        grid.text(x - 14, grid.y(0), sign, anchor="middle", style="bold")
        _draw_tile(grid, name, tile)
        grid.label(x + 1, y - 10, label, "start")
    return grid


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
    return markup.note(f"Step {step + 1} of {steps}.", text, tone)


def draw_steps(
    block_m: int, block_n: int, block_k: int, program: tuple[int, int], step: int, edge: str
) -> str:
    top, left = program[0] * block_m, program[1] * block_n
    rows, columns = np.indices((block_m, block_n))
    unstored = (top + rows >= _M) | (left + columns >= _N)

    def acc(reach: int) -> Tile:
        """The part of the product that comes from the first `reach` lanes along K."""
        rows_of_a = load_tile("A", (top, 0), (block_m, reach), edge).values
        columns_of_b = load_tile("B", (0, left), (reach, block_n), edge).values
        return Tile((top, left), rows_of_a @ columns_of_b, unstored, np.zeros_like(unstored))

    start, (down, across) = step * block_k, _grid(block_m, block_n)
    a = load_tile("A", (top, start), (block_m, block_k), edge)
    b = load_tile("B", (start, left), (block_k, block_n), edge)
    after = acc(start + block_k)
    whole, inside = _matrices(a, b, after), _sum(a, b, acc(start), after)
    meanings: dict[State, str] = {"masked": "masked off", "stray": "read, but beyond K", "wrong": "spoilt"}
    caption = (
        f"{down} × {across} = {count(down * across, 'program')}. The rest of C shows each element's owner."
    )
    return (
        _step_verdict(a, b, step, math.ceil(_K / block_k))
        + markup.row([whole.figure(caption), inside.figure(f"Inside program {program}")])
        + legend(inside.states, colours=("A", "B", "accumulator"), meanings=meanings)
    )


def steps_widget() -> Explorer:
    return Explorer(
        draw_steps,
        block_m=Slider("BLOCK_M", range(1, 6), 2),
        block_n=Slider("BLOCK_N", range(1, 6), 3),
        block_k=Slider("BLOCK_K", range(1, 6), 2),
        program=lambda v: Slider("program", list(np.ndindex(_grid(v["block_m"], v["block_n"])))),
        step=lambda v: counter("step", math.ceil(_K / v["block_k"])),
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
    grid = Grid("the bits of one number in four formats", (17, 24), (70, 18), gap=(0, 6))
    x, right = torch.tensor(_NUMBERS[number]), grid.x(32.3)
    for column, heading in [(0.5, "exponent: the range"), (8.6, "fraction: the digits"), (32.3, "holds")]:
        grid.label(grid.x(column), 8, heading, "start")
    grid.label(right + 116, 8, "relative error", "start")
    grid.name_rows(form.name for form in FORMATS)
    for row, form in enumerate(FORMATS):
        for position, digit in enumerate(form.bits(x)):
            part = 0 if position == 0 else 1 if position <= form.exponent_bits else 2
            # Exponents are aligned on the right, so that the fractions line up.
            grid.put(row, position and position + 8 - form.exponent_bits, digit, colour=part)
        held = form.convert(x).item()
        is_lost, error = held == 0 or math.isinf(held), held / x.item() - 1
        grid.text(right, grid.y(row), f"{held:.8g}", style="mono bad" if is_lost else "mono")
        verdict = "out of range" if is_lost else f"{error:+.1e}".replace("e-0", "e-") if error else "none"
        grid.text(right + 116, grid.y(row), verdict, style="bad" if is_lost else "")
    caption = f"The float32 nearest to {number}, and what the other formats make of it"
    return grid.figure(caption) + legend(colours=("sign", "exponent", "fraction"))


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


def _error_map(errors: torch.Tensor) -> Grid:
    grid = Grid("the error in each element of C", (42, _HEIGHT))
    for (i, j), error in np.ndenumerate(errors.numpy()):
        text = f"{error:.1f}" if error < 9.95 else f"{error:.0f}" if error < 9999 else markup.number(error, 4)
        tip = f"C[{i}, {j}] is out by {error:.3g} gaps"
        grid.put(i, j, text, colour=2, state="" if error <= 1 else "wrong", link=f"{i},{j}", tip=tip)
    wrong = int((~(errors <= 1)).sum())
    grid.text(1, grid.height + 12, f"{wrong} of {_SIDE**2} out by over a gap", style="bad" if wrong else "")
    return grid


def draw_accumulator(dtype: torch.dtype, values: str, k: int, block_k: int) -> str:
    name = dtype_name(dtype)
    intro = (
        f"One {_SIDE} × {_SIDE} product in {count(math.ceil(k / block_k), 'step')}, by three kernels. Each cell is "
        f"an element's error, counted in gaps between neighbouring {name} values. Rounding the exact sum costs "
        "up to 0.5."
    )
    maps = rounding_errors(dtype, values, k, block_k).items()
    figures = (_error_map(errors).figure(f"Rounds {when}") for when, errors in maps)
    return markup.paragraph(intro, soft=True) + markup.row(figures)


def accumulator_widget() -> Explorer:
    return Explorer(
        draw_accumulator,
        dtype=Buttons("dtype", (torch.float16, torch.bfloat16), text=dtype_name),
        values=Buttons("sums", tuple(_INPUTS)),
        k=Slider("K", [2**power for power in range(4, 11)]),
        block_k=Buttons("BLOCK_K", (16, 32, 64, 128)),
    )

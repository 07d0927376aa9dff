"""Lesson 14's widgets: the running maximum and sum, attention's tiles, and who owns each gradient."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tritonlab.units import count
from tritonlab.widgets import recorded
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Canvas, Marks, State, legend
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider, counter
from tritonlab.widgets.kit.grid import Grid

ROWS = recorded.load("normalisers")["rows"]
RIGHT, NO_RESCALING, NO_GUARD = "right", "no rescaling", "no guard"
_LEFT, _LANE, _BAR = 112, 62, 84


def _figure(value: float) -> str:
    return markup.minus(f"{round(value, 3):g}") if math.isfinite(value) else markup.number(value)


def _draw_terms(canvas: Canvas, before: list[float], now: list[float], floor: float) -> None:
    """A bar for each term of the sum. Where one has just shrunk, a dashed line shows how tall it was."""
    canvas.text(_LEFT - 8, floor - _BAR / 2, "its term in", anchor="end")
    canvas.text(_LEFT - 8, floor - _BAR / 2 + 17, "the sum", anchor="end")
    canvas.line([(_LEFT, floor), (_LEFT + 8 * _LANE, floor)], style="faint")
    for lane, term in enumerate(now):
        x, is_old = _LEFT + lane * _LANE + 14, lane < len(before)
        if term > 0:
            height = 3 + term * _BAR
            canvas.cell(x, floor - height + 1, _LANE - 28, height, colour=int(not is_old))
        if is_old and before[lane] > term:
            was, right = floor - 1 - before[lane] * _BAR, x + _LANE - 29
            canvas.line([(x + 1, floor), (x + 1, was), (right, was), (right, floor)], style="dashed faint")
        style = "small bad" if math.isnan(term) else "small"
        canvas.text(x - 14 + _LANE / 2, floor + 11, _figure(term), anchor="middle", style=style)


def _normaliser_verdict(tops: list[float], total: float, right: float, update: str) -> str:
    old, new = [-math.inf, *tops][-2:]
    if new == -math.inf:
        text = f"Nothing is finite yet, so {'each exponent is NaN' if update == NO_GUARD else 'shift by 0'}."
    elif old == -math.inf:
        text = f"The first maximum is {_figure(new)}."
    elif new == old:
        text = f"The maximum stays at {_figure(new)}, so the old terms stay as they are."
    else:
        verb = "should shrink" if update == NO_RESCALING else "shrink"
        text = f"The maximum rises to {_figure(new)}, so the old terms {verb} by exp({_figure(old - new)})."
    agrees = math.isclose(total, right, abs_tol=1e-5)
    text += f" The sum is {_figure(total)}, " + ("which is right." if agrees else f"not {_figure(right)}.")
    return markup.note(f"Step {len(tops)}.", text, "good" if agrees else "bad")


def draw_normaliser(row: str, size: int, step: int, update: str) -> str:
    logits, runs = ROWS[row], recorded.load("normalisers")[f"{row} by {size}"]
    states = runs[update][: step + 1]
    tops = [state["top"] for state in states]
    grid = Grid("a row's logits, their terms, and the running maximum and sum", (_LANE, 25), (_LEFT, 0))
    grid.name_row(0, "logit")
    for lane, logit in enumerate(logits):
        colour = None if lane // size > step else int(lane // size == step)
        grid.put(0, lane, _figure(logit), colour=colour, faint=colour is None)
    _draw_terms(grid, states[-2]["terms"] if step else [], states[-1]["terms"], 42 + _BAR)
    grid.corner = (_LEFT, 72 + _BAR)
    grid.name_rows(("top", "total"), "mono")
    for part, name in enumerate(("top", "total")):
        for index, state in enumerate(states):
            marks: Marks = {"colour": 2} if index == step else {"faint": True}
            marks["tip"] = f"{name} after step {index + 1}"
            grid.put(part, index * size, _figure(state[name]), span=size, **marks)
    return (
        _normaliser_verdict(tops, states[-1]["total"], runs[RIGHT][step]["total"], update)
        + grid.figure("Dashes show how tall a term was before this step.")
        + legend(colours=("earlier blocks", "this block", "all that is kept"))
    )


def normaliser_widget() -> Explorer:
    return Explorer(
        draw_normaliser,
        row=Buttons("row", tuple(ROWS)),
        size=Buttons("BLOCK_SIZE", (1, 2, 4, 8), 2),
        step=lambda v: counter("step", 8 // v["size"]),
        update=Buttons("update", (RIGHT, NO_RESCALING, NO_GUARD)),
    )


N = 12
#: Scores that tend to rise towards the diagonal, and one number for each key's value.
SCORES = np.random.default_rng(3).integers(0, 4, (N, N)) + 3 - abs(np.subtract(*np.indices((N, N)))) // 3
VALUES = np.array([2, 9, 4, 7, 1, 8, 3, 6, 9, 1, 5, 7])
_SIDE = 24


@dataclass(frozen=True)
class Tiling:
    """The score matrix, cut into square tiles. A tile is named by its row and column among tiles."""

    block: int
    length: int
    causal: bool

    @property
    def tiles(self) -> int:
        return N // self.block

    @functools.cached_property
    def visible(self) -> np.ndarray:
        rows, columns = np.indices((N, N))
        return (columns < self.length) & ((columns <= rows) | (not self.causal))

    def span(self, tile: int) -> range:
        return range(tile * self.block, (tile + 1) * self.block)

    @functools.cached_property
    def needed(self) -> np.ndarray:
        """For each tile, whether any of its scores is visible."""
        return self.visible.reshape(self.tiles, self.block, self.tiles, self.block).max(axis=(1, 3))

    def steps(self, program: int) -> int:
        return int(self.needed[program].sum())

    def needed_scores(self) -> Iterator[tuple[int, int]]:
        return ((i, j) for i, j in np.ndindex(N, N) if self.needed[i // self.block, j // self.block])

    def grid(self, description: str) -> Grid:
        """With the axes labelled, and a dot for each score in a tile that is skipped."""
        grid = Grid(description, (_SIDE, _SIDE), (44, 44), blocks=(self.block, 5))
        grid.label(44, 10, "keys →", "start")
        grid.name_columns(range(N), "query")
        grid.name_rows(range(N), "soft small")
        for i, j in sorted(set(np.ndindex(N, N)) - set(self.needed_scores())):
            grid.text(grid.x(j), grid.y(i), "·", anchor="middle", style="soft")
        return grid


def running_state(tiling: Tiling, query: int, keys: int) -> tuple[float, float, float]:
    """`top`, `total` and `acc` once a query has passed this many keys."""
    scores = np.where(tiling.visible, SCORES, -np.inf)[query, :keys]
    weights = np.exp(scores - scores.max())
    return scores.max(), weights.sum(), weights @ VALUES[:keys]


def _draw_state(grid: Grid, tiling: Tiling, program: int, step: int) -> None:
    queries, headings = tiling.span(program), ["top", "total", "acc", "acc/total", "true out"]
    grid.corner, grid.size, grid.blocks = (grid.x(N), grid.y(queries[0]) - _SIDE / 2), (62, _SIDE), (1, 0)
    columns = [0, 1, 2, 3.2, 4.2]
    for column, heading in zip(columns, headings, strict=True):
        grid.label(grid.x(column), grid.corner[1] - 9, heading)
    for row, query in enumerate(queries):
        top, total, acc = running_state(tiling, query, (step + 1) * tiling.block)
        _, whole_total, whole_acc = running_state(tiling, query, N)
        texts = [
            f"{top:g}",
            *(f"{value:.2f}" for value in (total, acc, acc / total, whole_acc / whole_total)),
        ]
        for column, heading, text in zip(columns, headings, texts, strict=True):
            grid.put(row, column, text, colour=2 if column < 3 else None, tip=f"{heading} of query {query}")


def draw_tiles(causal: bool, length: int, block: int, program: int, step: int) -> str:
    tiling = Tiling(block, length, causal)
    grid, visible = tiling.grid("one program's walk through the score matrix"), tiling.visible
    for i, j in tiling.needed_scores():
        is_met = i // block == program and j // block <= step
        grid.put(
            i, j, str(SCORES[i, j]) if visible[i, j] else "", colour=int(j // block == step) if is_met else None,
            faint=not is_met, state="" if visible[i, j] else "masked", tip=f"query {i}, key {j}",
        )  # fmt: skip
    grid.name_row(N + 0.2, "value", "soft small")
    for j, value in enumerate(VALUES):
        is_loaded = j // block == step
        grid.put(N + 0.2, j, str(value), colour=1 if is_loaded else None, faint=not is_loaded, tip=f"v[{j}]")
    _draw_state(grid, tiling, program, step)
    steps, keys = tiling.steps(program), tiling.span(step)
    text = f"Program {program} loads keys {keys[0]} to {keys[-1]}. " + (
        "It has met every key that it can see, and stores `acc / total`."
        if step == steps - 1
        else "So far, `acc / total` is attention over just the keys that it has met."
    )
    needed = tiling.needed.sum()
    caption = (
        f"The scores. All programs together compute {needed} of {tiling.tiles**2} tiles; dots are skipped."
    )
    colours = ("used and dropped", "on the chip now", "kept between steps")
    return (
        markup.note(f"Step {step + 1} of {steps}.", text, "good" if step == steps - 1 else "")
        + grid.figure(caption)
        + legend(grid.states, colours=colours, meanings={"masked": "set to −inf"})
    )


def tiles_widget() -> Explorer:
    return Explorer(
        draw_tiles,
        causal=Buttons("causal", (False, True)),
        length=Slider("length", range(1, N + 1), N),
        block=Buttons("BLOCK", (2, 3, 4, 6), 3),
        program=lambda v: Slider("program", range(N // v["block"]), 1),
        step=lambda v: counter("step", Tiling(v["block"], v["length"], v["causal"]).steps(v["program"])),
    )


QUERIES, KEYS = "a tile of queries", "a tile of keys"


def contributors(tiling: Tiling, owns: str) -> tuple[list[set[int]], list[set[int]]]:
    """For each tile of `dq`, and of `dk`, the programs that compute one of its terms."""
    for_dq: list[set[int]] = [set() for _ in range(tiling.tiles)]
    for_dk: list[set[int]] = [set() for _ in range(tiling.tiles)]
    for down, across in np.argwhere(tiling.needed).tolist():
        program = down if owns == QUERIES else across
        for_dq[down].add(program)
        for_dk[across].add(program)
    return for_dq, for_dk


def draw_owners(owns: str, causal: bool) -> str:
    tiling = Tiling(3, N, causal)
    grid, visible = tiling.grid("which programs hold the terms of each gradient"), tiling.visible
    for i, j in tiling.needed_scores():
        program = (i if owns == QUERIES else j) // tiling.block
        state: State = "" if visible[i, j] else "masked"
        tip = f"ds[{i}, {j}]\nprogram {program}"
        grid.put(i, j, "" if state else str(program), colour=program, state=state, tip=tip)
    edge, side = grid.x(N), tiling.block * _SIDE
    grid.text(edge, 34, "dq: sums along rows", style="bold")
    grid.text(44, edge + 44, "dk and dv: sums down columns", style="bold")
    for tile, (for_dq, for_dk) in enumerate(zip(*contributors(tiling, owns), strict=True)):
        start = grid.x(tile * tiling.block) - _SIDE / 2
        for programs, box in [(for_dq, (edge, start, side, side)), (for_dk, (start, edge, side, 32))]:
            state = "twice" if len(programs) > 1 else ""
            text = " ".join(map(str, sorted(programs)))
            tip = f"its terms are in {count(len(programs), 'program')}"
            grid.cell(*box, text, colour=None if state else min(programs), state=state, tip=tip)
    whole, shared = ("`dq`", "`dk` and `dv`") if owns == QUERIES else ("`dk` and `dv`", "`dq`")
    text = f"Each program can finish its rows of {whole}. To store {shared} as well would be a race."
    return (
        markup.note("", text)
        + grid.figure("Each element of `ds` shows the program that computes it.")
        + legend(grid.states, meanings={"masked": "hidden, so 0", "twice": "terms in several programs"})
    )


def owners_widget() -> Explorer:
    return Explorer(
        draw_owners, owns=Buttons("a program owns", (QUERIES, KEYS)), causal=Buttons("causal", (False, True))
    )

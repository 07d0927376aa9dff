"""Lesson 14's widgets: the running maximum and sum, attention's tiles, and who owns each gradient."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tritonlab.checking.wording import count
from tritonlab.widgets import recorded
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Canvas, State, legend
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider

ROWS = recorded.load("normalisers")["rows"]
RIGHT, NO_RESCALING, NO_GUARD = "right", "no rescaling", "no guard"
_LEFT, _LANE, _BAR, _HEIGHT = 112, 62, 84, 25


def _figure(value: float) -> str:
    return f"{round(value, 3):g}".replace("-", "−") if math.isfinite(value) else markup.number(value)


def _draw_terms(canvas: Canvas, before: list[float], now: list[float], floor: float) -> None:
    """A bar for each term of the sum. Where one has just shrunk, a dashed line shows how tall it was."""
    canvas.text(_LEFT - 10, floor - _BAR / 2, "its term in", anchor="end")
    canvas.text(_LEFT - 10, floor - _BAR / 2 + 17, "the sum", anchor="end")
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
        text = "Nothing is finite yet, so " + (
            "each exponent is NaN." if update == NO_GUARD else "shift by 0."
        )
    elif old == -math.inf:
        text = f"The first maximum is {_figure(new)}."
    elif new == old:
        text = f"The maximum stays at {_figure(new)}, so the old terms stay as they are."
    else:
        verb = "should shrink" if update == NO_RESCALING else "shrink"
        text = f"The maximum rises to {_figure(new)}, so the old terms {verb} by exp({_figure(old - new)})."
    agrees = math.isclose(total, right, abs_tol=1e-5)
    text += f" The sum is {_figure(total)}, " + ("which is right." if agrees else f"not {_figure(right)}.")
    return markup.box(markup.paragraph(text, lead=f"Step {len(tops)}."), "good" if agrees else "bad")


def draw_normaliser(row: str, size: int, step: int, update: str) -> str:
    logits, runs = ROWS[row], recorded.load("normalisers")[f"{row} by {size}"]
    states = runs[update][: step + 1]
    tops = [state["top"] for state in states]
    canvas, floor = Canvas("a row's logits, their terms, and the running maximum and sum"), 42 + _BAR
    canvas.text(_LEFT - 10, _HEIGHT / 2, "logit", anchor="end")
    for lane, logit in enumerate(logits):
        colour = None if lane // size > step else int(lane // size == step)
        x = _LEFT + lane * _LANE
        canvas.cell(x, 0, _LANE, _HEIGHT, _figure(logit), colour=colour, faint=colour is None)
    _draw_terms(canvas, states[-2]["terms"] if step else [], states[-1]["terms"], floor)
    for part, name in enumerate(["top", "total"]):
        y = floor + 30 + part * _HEIGHT
        canvas.text(_LEFT - 10, y + _HEIGHT / 2, name, anchor="end", style="mono")
        for index, state in enumerate(states):
            canvas.cell(
                _LEFT + index * size * _LANE, y, size * _LANE, _HEIGHT, _figure(state[name]),
                colour=2 if index == step else None, faint=index < step, tip=f"{name} after step {index + 1}",
            )  # fmt: skip
    return (
        _normaliser_verdict(tops, states[-1]["total"], runs[RIGHT][step]["total"], update)
        + markup.figure("Dashes show how tall a term was before this step.", canvas.svg())
        + legend(colours=("earlier blocks", "this block", "all that is kept"))
    )


def _step_slider(total: int) -> Slider:
    return Slider("step", range(total), text=lambda step: f"{step + 1} of {total}")


def normaliser_widget() -> Explorer:
    return Explorer(
        draw_normaliser,
        row=Buttons("row", tuple(ROWS)),
        size=Buttons("BLOCK_SIZE", (1, 2, 4, 8), 2),
        step=lambda values: _step_slider(8 // values["size"]),
        update=Buttons("update", (RIGHT, NO_RESCALING, NO_GUARD)),
    )


N = 12
#: Scores that tend to rise towards the diagonal, and one number for each key's value.
SCORES = np.random.default_rng(3).integers(0, 4, (N, N)) + 3 - abs(np.subtract(*np.indices((N, N)))) // 3
VALUES = np.array([2, 9, 4, 7, 1, 8, 3, 6, 9, 1, 5, 7])
_SIDE, _GAP, _MARGIN = 24, 5, 44


@dataclass(frozen=True)
class Tiling:
    """The score matrix, cut into square tiles. A tile is named by its row and column among tiles."""

    block: int
    length: int
    causal: bool

    @property
    def tiles(self) -> int:
        return N // self.block

    @property
    def visible(self) -> np.ndarray:
        rows, columns = np.indices((N, N))
        return (columns < self.length) & ((columns <= rows) | (not self.causal))

    def span(self, tile: int) -> range:
        return range(tile * self.block, (tile + 1) * self.block)

    def is_needed(self, down: int, across: int) -> bool:
        return bool(self.visible[np.ix_(self.span(down), self.span(across))].any())

    def steps(self, program: int) -> int:
        return sum(self.is_needed(program, across) for across in range(self.tiles))

    def place(self, position: int) -> float:
        return _MARGIN + position * _SIDE + position // self.block * _GAP

    def needed_scores(self) -> Iterator[tuple[int, int]]:
        return ((i, j) for i, j in np.ndindex(N, N) if self.is_needed(i // self.block, j // self.block))

    def canvas(self, description: str) -> Canvas:
        """A canvas with the axes labelled, and a dot for each score in a tile that is skipped."""
        canvas = Canvas(description)
        canvas.text(_MARGIN, 10, "keys →", style="soft small")
        canvas.text(0, _MARGIN - 10, "query", style="soft small")
        for position in range(N):
            middle = self.place(position) + _SIDE / 2
            canvas.text(middle, _MARGIN - 10, str(position), anchor="middle", style="soft small")
            canvas.text(_MARGIN - 16, middle, str(position), anchor="end", style="soft small")
        for i, j in sorted(set(np.ndindex(N, N)) - set(self.needed_scores())):
            x, y = self.place(j) + _SIDE / 2, self.place(i) + _SIDE / 2
            canvas.text(x, y, "·", anchor="middle", style="soft")
        return canvas


def running_state(tiling: Tiling, query: int, keys: int) -> tuple[float, float, float]:
    """`top`, `total` and `acc` once a query has passed this many keys."""
    scores = np.where(tiling.visible, SCORES, -np.inf)[query, :keys]
    weights = np.exp(scores - scores.max())
    return scores.max(), weights.sum(), weights @ VALUES[:keys]


def _draw_state(canvas: Canvas, tiling: Tiling, program: int, step: int) -> None:
    left, width, first = tiling.place(N) + 12, 62, tiling.span(program)[0]
    for column, heading in enumerate(["top", "total", "acc", "acc/total", "true out"]):
        x = left + column * width + 10 * (column >= 3)
        canvas.text(x + width / 2, tiling.place(first) - 10, heading, anchor="middle", style="soft small")
        for query in tiling.span(program):
            top, total, acc = running_state(tiling, query, (step + 1) * tiling.block)
            _, whole_total, whole_acc = running_state(tiling, query, N)
            value = [top, total, acc, acc / total, whole_acc / whole_total][column]
            canvas.cell(
                x, tiling.place(query), width, _SIDE, f"{value:.2f}" if column else f"{value:g}",
                colour=2 if column < 3 else None, tip=f"{heading} of query {query}",
            )  # fmt: skip


def draw_tiles(causal: bool, length: int, block: int, program: int, step: int) -> str:
    tiling = Tiling(block, length, causal)
    canvas, visible = tiling.canvas("one program's walk through the score matrix"), tiling.visible
    for i, j in tiling.needed_scores():
        is_met = i // block == program and j // block <= step
        canvas.cell(
            tiling.place(j), tiling.place(i), _SIDE, _SIDE, str(SCORES[i, j]) if visible[i, j] else "",
            colour=int(j // block == step) if is_met else None, faint=not is_met,
            state="" if visible[i, j] else "masked", tip=f"query {i}, key {j}",
        )  # fmt: skip
    y = tiling.place(N) + 4
    canvas.text(0, y + _SIDE / 2, "value", style="soft small")
    for j in range(N):
        is_loaded = j // block == step
        canvas.cell(
            tiling.place(j), y, _SIDE, _SIDE, str(VALUES[j]), colour=1 if is_loaded else None,
            faint=not is_loaded, tip=f"v[{j}]",
        )  # fmt: skip
    _draw_state(canvas, tiling, program, step)
    steps, keys = tiling.steps(program), tiling.span(step)
    text = f"Program {program} loads keys {keys[0]} to {keys[-1]}. " + (
        "It has met every key that it can see, and stores `acc / total`."
        if step == steps - 1
        else "So far, `acc / total` is attention over just the keys that it has met."
    )
    needed = sum(map(tiling.steps, range(tiling.tiles)))
    caption = (
        f"The scores. All programs together compute {needed} of {tiling.tiles**2} tiles; dots are skipped."
    )
    return (
        markup.box(markup.paragraph(text, lead=f"Step {step + 1} of {steps}."), "good" if step == steps - 1 else "")
        + markup.figure(caption, canvas.svg())
        + legend(
            ["masked"], colours=("used and dropped", "on the chip now", "kept between steps"),
            meanings={"masked": "set to −inf"},
        )
    )  # fmt: skip


def _causal_buttons() -> Buttons:
    return Buttons("causal", (False, True))


def tiles_widget() -> Explorer:
    def steps(values: dict[str, Any]) -> Slider:
        return _step_slider(
            Tiling(values["block"], values["length"], values["causal"]).steps(values["program"])
        )

    return Explorer(
        draw_tiles,
        causal=_causal_buttons(),
        length=Slider("length", range(1, N + 1), N),
        block=Buttons("BLOCK", (2, 3, 4, 6), 3),
        program=lambda values: Slider("program", range(N // values["block"]), 1),
        step=steps,
    )


QUERIES, KEYS = "a tile of queries", "a tile of keys"


def contributors(tiling: Tiling, owns: str) -> tuple[list[set[int]], list[set[int]]]:
    """For each tile of `dq`, and of `dk`, the programs that compute one of its terms."""
    for_dq: list[set[int]] = [set() for _ in range(tiling.tiles)]
    for_dk: list[set[int]] = [set() for _ in range(tiling.tiles)]
    for down, across in np.ndindex(tiling.tiles, tiling.tiles):
        if tiling.is_needed(down, across):
            program = down if owns == QUERIES else across
            for_dq[down].add(program)
            for_dk[across].add(program)
    return for_dq, for_dk


def draw_owners(owns: str, causal: bool) -> str:
    tiling = Tiling(3, N, causal)
    canvas, visible = tiling.canvas("which programs hold the terms of each gradient"), tiling.visible
    for i, j in tiling.needed_scores():
        program = (i if owns == QUERIES else j) // tiling.block
        canvas.cell(
            tiling.place(j), tiling.place(i), _SIDE, _SIDE, str(program) if visible[i, j] else "",
            colour=program, state="" if visible[i, j] else "masked", tip=f"ds[{i}, {j}]\nprogram {program}",
        )  # fmt: skip
    edge, side = tiling.place(N) + 12, tiling.block * _SIDE
    canvas.text(edge, _MARGIN - 10, "dq: sums along rows", style="bold")
    canvas.text(_MARGIN, edge + 44, "dk and dv: sums down columns", style="bold")
    for_dq, for_dk = contributors(tiling, owns)
    for tile in range(tiling.tiles):
        start = tiling.place(tile * tiling.block)
        for programs, box in [
            (for_dq[tile], (edge, start, side, side)),
            (for_dk[tile], (start, edge, side, 32)),
        ]:
            state: State = "twice" if len(programs) > 1 else ""
            canvas.cell(
                *box, " ".join(map(str, sorted(programs))), colour=None if state else min(programs), state=state,
                tip=f"its terms are in {count(len(programs), 'program')}",
            )  # fmt: skip
    whole, shared = ("`dq`", "`dk` and `dv`") if owns == QUERIES else ("`dk` and `dv`", "`dq`")
    text = f"Each program can finish its rows of {whole}. To store {shared} as well would be a race."
    return (
        markup.box(markup.paragraph(text))
        + markup.figure("Each element of `ds` shows the program that computes it.", canvas.svg())
        + legend(
            ["masked", "twice"], meanings={"masked": "hidden, so 0", "twice": "terms in several programs"}
        )
    )


def owners_widget() -> Explorer:
    return Explorer(draw_owners, owns=Buttons("a program owns", (QUERIES, KEYS)), causal=_causal_buttons())

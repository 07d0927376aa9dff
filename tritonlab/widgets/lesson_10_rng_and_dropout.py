"""Lesson 10's widgets: Philox round by round, a dropout mask, and good and bad seeding."""

from collections.abc import Callable

import numpy as np

from tritonlab.runtime import philox
from tritonlab.units import count
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import State, legend
from tritonlab.widgets.kit.chart import Axis, Chart
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider
from tritonlab.widgets.kit.grid import Grid

_NEIGHBOURS, _SAMPLE = 12, 1024


def _words(rounds: int, vary: str) -> np.ndarray:
    """Philox's four words for consecutive counters under seed 42, or consecutive seeds at counter 0."""
    steps = np.arange(_SAMPLE)
    counter, seed = (steps, 42) if vary == "counter" else (0, 42 + steps)
    return philox.philox(seed, (counter, 0, 0, 0), rounds)


def share_of_bits_changed(rounds: int, vary: str) -> float:
    """Over all four words, between inputs that differ only in their lowest bit."""
    words = _words(rounds, vary)
    return float(np.unpackbits(np.ascontiguousarray(words[:, ::2] ^ words[:, 1::2]).view(np.uint8)).mean())


def draw_rounds(rounds: int, vary: str) -> str:
    words = _words(rounds, vary)[0, :_NEIGHBOURS]
    grid = Grid("the bits of the first word", (17, 18), (84, 17))
    right = grid.x(32.3)
    grid.label(grid.x(-0.5), 8, "bit 31", "start")
    grid.label(grid.x(31.5), 8, "bit 0", "end")
    grid.label(right, 8, "as a uniform", "start")
    for row, (word, u) in enumerate(zip(words.tolist(), philox.to_uniform(words), strict=True)):
        grid.name_row(row, f"counter {row}" if vary == "counter" else f"seed {42 + row}")
        for column, bit in enumerate(f"{word:032b}"):
            grid.put(row, column, bit, colour=0 if bit == "1" else None)
        grid.text(right, grid.y(row), f"{u:.4f}", style="mono")
        grid.line([(right + 56, grid.y(row)), (right + 166, grid.y(row))], style="faint")
        grid.dot(right + 56 + 110 * float(u), grid.y(row), colour=1)
    share = share_of_bits_changed(rounds, vary)
    text = (
        f"Flipping the {vary}'s lowest bit changes {128 * share:.1f} of the 128 bits that come out, "
        f"averaged over {_SAMPLE // 2} pairs. Unrelated numbers differ in 64."
    )
    verdict = markup.note(
        f"After {count(rounds, 'round')}.", text, "good" if abs(share - 0.5) < 0.01 else "warn"
    )
    fixed = "seed 42" if vary == "counter" else "counter 0"
    return verdict + grid.figure(f"The first of the four words, with {fixed}")


def rounds_widget() -> Explorer:
    return Explorer(
        draw_rounds,
        rounds=Slider("rounds", range(philox.ROUNDS + 1)),
        vary=Buttons("count up the", ("counter", "seed")),
    )


_ELEMENTS = 32


def draw_mask(seed: int, p: float, block: int, counters: str) -> str:
    offsets = np.arange(_ELEMENTS)
    used = offsets if counters == "offsets" else offsets % block
    uniforms = philox.rand(seed, used)
    keep, scale = uniforms > np.float32(p), 1 / (1 - p)

    up = Axis("", 0, 1, [level for level in (0, 1) if abs(level - p) > 0.11], "u = {}".format)
    chart = Chart("each element's uniform, against p", Axis("", 0, _ELEMENTS), up, (23 * _ELEMENTS, 130))
    chart.level(p, style="thick dashed")
    chart.text(chart.left - 8, chart.y(p), f"p = {p:g}", anchor="end", style="bold")
    for pid in range(_ELEMENTS // block):
        chart.label(chart.x((pid + 0.5) * block), 12, f"program {pid}")
        chart.upright(pid * block, "faint")
    cells = Grid("each element's counter and output", (23, 24), (chart.left, 8), gap=(0, 2))
    cells.name_rows(("counter", "output"))
    for i, u in enumerate(uniforms.tolist()):
        pid, link = i // block, str(used[i])
        fate = f"kept: 1 / (1 − {p:g}) = {scale:.4g}" if keep[i] else "dropped"
        tip = f"element {i}: program {pid}, lane {i % block}\ntl.rand({seed}, {used[i]}) = {u:.4f}\n{fate}"
        chart.dot(*chart.at(i + 0.5, u), colour=pid, radius=5 if keep[i] else 2.5, tip=tip)
        cells.put(0, i, link, tip=tip, link=link)
        state: State = "" if keep[i] else "masked"
        cells.put(1, i, f"{scale * keep[i]:.2g}", colour=pid, state=state, tip=tip, link=link)

    repeats = counters != "offsets" and block < _ELEMENTS
    text = f"On average {_ELEMENTS * (1 - p):.1f} would be. The output's mean is {keep.mean() * scale:.2f}."
    text += f" The mask repeats every {block} elements." if repeats else ""
    caption = f"Dropout on {_ELEMENTS} ones. An element is kept if its dot is above the line."
    return (
        markup.note(f"{keep.sum()} of {_ELEMENTS} kept.", text, "bad" if repeats else "")
        + markup.figure(caption, chart.svg() + cells.svg())
        + legend(cells.states, meanings={"masked": "dropped"})
    )


def mask_widget() -> Explorer:
    return Explorer(
        draw_mask,
        seed=Slider("seed", range(100), 42),
        p=Slider("p", [step / 20 for step in range(20)], 0.5),
        block=Slider("BLOCK_SIZE", (4, 8, 16, 32), 8),
        counters=Buttons("counters", ("offsets", "lane numbers")),
    )


_LAUNCHES, _BLOCK = 16, 8
#: Given the seed and the elements' offsets, returns their uniforms.
_Scheme = Callable[[int, np.ndarray], np.ndarray]


def _one_lcg_step(seed: int, offsets: np.ndarray) -> np.ndarray:
    state = (seed ^ (offsets * 0x9E3779B9)) % 2**32
    return (1664525 * state + 1013904223) % 2**32 / 2**32


#: Each scheme's code, its numbers, and what to look for.
SCHEMES: dict[str, tuple[str, _Scheme, str]] = {
    "lane as counter": (
        "`tl.rand(seed, lane)`",
        lambda seed, i: philox.rand(seed, i % _BLOCK),
        "Every program has the same counters, so each row is one block four times over.",
    ),
    "seed + pid": (
        "`tl.rand(seed + pid, lane)`",
        lambda seed, i: np.concatenate([philox.rand(seed + pid, i[:_BLOCK]) for pid in range(len(i) // _BLOCK)]),
        "Each row is the one above, moved left by a block.",
    ),
    "seed + offset": (
        "`tl.rand(0, seed + offsets)`",
        lambda seed, i: philox.rand(0, seed + i),
        "Each row is the one above, moved left by one element.",
    ),
    "an LCG each": (
        "One LCG step from `seed ^ (offsets * 0x9E3779B9)`",
        _one_lcg_step,
        "A small change of seed barely moves the number, so the same elements are dropped every time.",
    ),
}  # fmt: skip


def masks_of(scheme: _Scheme, first_seed: int) -> np.ndarray:
    """A row for each launch, with p = 0.5."""
    return np.stack([scheme(first_seed + row, np.arange(_ELEMENTS)) > 0.5 for row in range(_LAUNCHES)])


def best_guess(masks: np.ndarray) -> float:
    """How often a mask agrees with a copy of itself moved by up to a row and a block, at the best such move."""
    inner = masks[1:, _BLOCK:-_BLOCK]
    moves = [(1, across) for across in range(-_BLOCK, _BLOCK + 1)] + [(0, -a) for a in range(1, _BLOCK + 1)]
    return max(
        float((inner == np.roll(masks, (up, -across), (0, 1))[1:, _BLOCK:-_BLOCK]).mean())
        for up, across in moves
    )


def _masks_figure(code: str, masks: np.ndarray, first_seed: int) -> str:
    grid = Grid("a mask for each seed", (11, 13), (31, 17))
    grid.name_columns((), "seed")
    grid.name_rows(range(first_seed, first_seed + _LAUNCHES), "soft small")
    for pid in range(_ELEMENTS // _BLOCK):
        grid.label(grid.x((pid + 0.5) * _BLOCK - 0.5) + 4 * pid, 8, f"program {pid}")
    for (row, i), kept in np.ndenumerate(masks):
        x = grid.x(i) + 4 * (i // _BLOCK)
        grid.dot(x, grid.y(row), colour=0 if kept else None, radius=4.8 if kept else 0.8)
    score = f"{masks.mean():.0%} kept. The best shifted copy matches {best_guess(masks):.0%}."
    return markup.figure(code, grid.svg() + markup.paragraph(score))


def draw_seeding(scheme: str, first_seed: int) -> str:
    code, uniforms, symptom = SCHEMES[scheme]
    figures = [
        _masks_figure("Good: `tl.rand(seed, offsets)`", masks_of(philox.rand, first_seed), first_seed),
        _masks_figure(f"Bad: {code}", masks_of(uniforms, first_seed), first_seed),
    ]
    key = (
        "A row is one launch with p = 0.5, and a large dot is a kept element. Two unrelated masks match in about "
        "50% of places, and the best of the 25 shifts tried does a little better by luck."
    )
    return markup.note("", symptom, "bad") + markup.row(figures) + markup.paragraph(key, soft=True)


def seeding_widget() -> Explorer:
    return Explorer(
        draw_seeding,
        scheme=Buttons("bad seeding", tuple(SCHEMES)),
        first_seed=Slider("first seed", range(64)),
    )

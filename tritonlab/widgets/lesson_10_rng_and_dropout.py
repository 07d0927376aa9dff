"""Lesson 10's widgets: Philox round by round, a dropout mask, and good and bad seeding."""

from collections.abc import Callable

import numpy as np

from tritonlab.checking.wording import count
from tritonlab.runtime import philox
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Canvas, legend
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider

_NEIGHBOURS, _SAMPLE, _BIT = 12, 1024, 17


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
    canvas = Canvas("the bits of the first word")
    left, right = 84, 84 + 32 * _BIT + 14
    canvas.text(left, 8, "bit 31", style="soft small")
    canvas.text(left + 32 * _BIT, 8, "bit 0", anchor="end", style="soft small")
    canvas.text(right, 8, "as a uniform", style="soft small")
    for row, (word, u) in enumerate(zip(words.tolist(), philox.to_uniform(words), strict=True)):
        y = 16 + row * (_BIT + 1)
        name = f"counter {row}" if vary == "counter" else f"seed {42 + row}"
        canvas.text(left - 8, y + _BIT / 2, name, anchor="end")
        for column, bit in enumerate(f"{word:032b}"):
            canvas.cell(left + column * _BIT, y, _BIT, _BIT + 1, bit, colour=0 if bit == "1" else None)
        canvas.text(right, y + _BIT / 2, f"{u:.4f}", style="mono")
        canvas.line([(right + 56, y + _BIT / 2), (right + 166, y + _BIT / 2)], style="faint")
        canvas.dot(right + 56 + 110 * float(u), y + _BIT / 2, colour=1)
    share = share_of_bits_changed(rounds, vary)
    text = (
        f"Flipping the {vary}'s lowest bit changes {128 * share:.1f} of the 128 bits that come out, "
        f"averaged over {_SAMPLE // 2} pairs. Unrelated numbers differ in 64."
    )
    verdict = markup.paragraph(text, lead=f"After {count(rounds, 'round')}.")
    fixed = "seed 42" if vary == "counter" else "counter 0"
    return markup.box(verdict, "good" if abs(share - 0.5) < 0.01 else "warn") + markup.figure(
        f"The first of the four words, with {fixed}", canvas.svg()
    )


def rounds_widget() -> Explorer:
    return Explorer(
        draw_rounds,
        rounds=Slider("rounds", range(philox.ROUNDS + 1)),
        vary=Buttons("count up the", ("counter", "seed")),
    )


_ELEMENTS, _STEP, _PLOT, _LEFT = 32, 23, 130, 70


def draw_mask(seed: int, p: float, block: int, counters: str) -> str:
    offsets = np.arange(_ELEMENTS)
    used = offsets if counters == "offsets" else offsets % block
    uniforms = philox.rand(seed, used)
    keep, scale = uniforms > np.float32(p), 1 / (1 - p)

    canvas = Canvas("each element's uniform, against p")
    top, rows = 26, 26 + _PLOT + 10
    for level in (0, 1):
        y: float = top + _PLOT * (1 - level)
        canvas.line([(_LEFT, y), (_LEFT + _ELEMENTS * _STEP, y)], style="faint")
        if abs(level - p) > 0.11:
            canvas.text(_LEFT - 8, y, f"u = {level}", anchor="end", style="soft")
    y = top + _PLOT * (1 - p)
    canvas.line([(_LEFT, y), (_LEFT + _ELEMENTS * _STEP, y)], style="thick dashed")
    canvas.text(_LEFT - 8, y, f"p = {p:g}", anchor="end", style="bold")
    for row, name in enumerate(("counter", "output")):
        canvas.text(_LEFT - 8, rows + 12 + 26 * row, name, anchor="end")
    for pid in range(_ELEMENTS // block):
        name = f"program {pid}"
        canvas.text(_LEFT + (pid + 0.5) * block * _STEP, 10, name, anchor="middle", style="soft small")
        canvas.line([(_LEFT + pid * block * _STEP, 4), (_LEFT + pid * block * _STEP, rows)], style="faint")
    for i, u in enumerate(uniforms.tolist()):
        x, pid = _LEFT + i * _STEP, i // block
        fate = f"kept: 1 / (1 − {p:g}) = {scale:.4g}" if keep[i] else "dropped"
        tip = f"element {i}: program {pid}, lane {i % block}\ntl.rand({seed}, {used[i]}) = {u:.4f}\n{fate}"
        canvas.dot(x + _STEP / 2, top + _PLOT * (1 - u), colour=pid, radius=5 if keep[i] else 2.5, tip=tip)
        canvas.cell(x, rows, _STEP, 24, str(used[i]), tip=tip, link=str(used[i]))
        canvas.cell(
            x, rows + 26, _STEP, 24, f"{scale:.2g}" if keep[i] else "0", colour=pid,
            state="" if keep[i] else "masked", tip=tip, link=str(used[i]),
        )  # fmt: skip

    repeats = counters != "offsets" and block < _ELEMENTS
    text = f"On average {_ELEMENTS * (1 - p):.1f} would be. The output's mean is {keep.mean() * scale:.2f}."
    text += f" The mask repeats every {block} elements." if repeats else ""
    return (
        markup.box(markup.paragraph(text, lead=f"{keep.sum()} of {_ELEMENTS} kept."), "bad" if repeats else "")
        + markup.figure(f"Dropout on {_ELEMENTS} ones. An element is kept if its dot is above the line.", canvas.svg())
        + legend(["masked"], meanings={"masked": "dropped"})
    )  # fmt: skip


def mask_widget() -> Explorer:
    return Explorer(
        draw_mask,
        seed=Slider("seed", range(100), 42),
        p=Slider("p", [step / 20 for step in range(20)], 0.5),
        block=Slider("BLOCK_SIZE", (4, 8, 16, 32), 8),
        counters=Buttons("counters", ("offsets", "lane numbers")),
    )


_LAUNCHES, _BLOCK, _DOT = 16, 8, 11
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
    canvas, left = Canvas("a mask for each seed"), 26
    canvas.text(left - 3, 8, "seed", anchor="end", style="soft small")
    for pid in range(_ELEMENTS // _BLOCK):
        x = left + pid * (_BLOCK * _DOT + 4)
        canvas.text(x + _BLOCK * _DOT / 2, 8, f"program {pid}", anchor="middle", style="soft small")
    for (row, i), kept in np.ndenumerate(masks):
        y = 24 + row * (_DOT + 2)
        if i == 0:
            canvas.text(left - 3, y, str(first_seed + row), anchor="end", style="soft small")
        x = left + (i + 0.5) * _DOT + 4 * (i // _BLOCK)
        canvas.dot(x, y, colour=0 if kept else None, radius=4.8 if kept else 0.8)
    score = f"{masks.mean():.0%} kept. The best shifted copy matches {best_guess(masks):.0%}."
    return markup.figure(code, canvas.svg() + markup.paragraph(score))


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
    return (
        markup.box(markup.paragraph(symptom), "bad") + markup.row(figures) + markup.paragraph(key, soft=True)
    )


def seeding_widget() -> Explorer:
    return Explorer(
        draw_seeding,
        scheme=Buttons("bad seeding", tuple(SCHEMES)),
        first_seed=Slider("first seed", range(64)),
    )

"""A block's sum a tick at a time, and scratch that is used twice."""

import functools
import math

import numpy as np

from tritonlab.runtime.recording import WARP_SIZE
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import State, legend
from tritonlab.widgets.kit.explorer import Buttons, Explorer, stepper, switch
from tritonlab.widgets.kit.grid import Grid
from tritonlab.widgets.lesson_09_cuda_warps.block_model import (
    ROW,
    SLOW_WARP,
    Tick,
    row_sum,
    softmax_reductions,
)

_CORNER = (66, 18)
LOGITS = np.random.default_rng(9).uniform(0, [[2.0], [3.0], [2.5], [1.5]], (4, WARP_SIZE)).round(1)

_TIMING = switch("timing", "no delays", f"warp {SLOW_WARP} is slow")
_DOING = {
    "start": "starts from 0",
    "slow": "is held up",
    "load": "adds the next column of each lane that has one",
    "fold": "folds its lanes, in five shuffles",
    "write": "writes its partial",
    "wait": "waits at the barrier",
    "barrier": "passes the barrier",
    "read": "reads the partials",
    "store": "stores the sum",
    "done": "has returned",
}


def _number(value: float) -> str:
    return "?" if math.isnan(value) else f"{value:.3g}"


def _threads(tick: Tick, n: int) -> Grid:
    grid, threads = Grid("each thread's total", (24, 22), _CORNER, gap=(0, 3)), tick.block.values.size
    grid.name_columns(range(WARP_SIZE), "lane")
    grid.name_rows(f"warp {warp}" for warp in range(len(tick.steps)))
    for (warp, lane), total in np.ndenumerate(tick.block.values):
        thread, step = warp * WARP_SIZE + lane, tick.steps[warp]
        columns = ", ".join(map(str, range(thread, n, threads))) or "none"
        grid.put(
            warp, lane, _number(total), colour=warp, state="wrong" if math.isnan(total) else "",
            faint=step in ("slow", "wait", "done"), focus=lane == 0 and step in ("write", "store"),
            tip=f"thread {thread}\nits columns: {columns}",
        )  # fmt: skip
    return grid


def _memory(tick: Tick) -> Grid:
    grid, block = Grid("the partials in shared memory", (48, 22), _CORNER), tick.block
    grid.name_columns(f"[{slot}]" for slot in range(len(block.partials)))
    grid.name_row(0, "partials")
    for slot, value in enumerate(block.partials):
        state: State = "unwritten" if math.isnan(value) else ""
        is_written_now = tick.steps[slot : slot + 1] == ["write"]
        grid.put(0, slot, _number(value), colour=None if state else slot, state=state, focus=is_written_now)
    state = "unwritten" if block.out is None else "wrong" if math.isnan(block.out) else ""
    grid.text(grid.x(9.4), grid.y(0), "out[row]", anchor="end")
    grid.put(0, 10, "?" if block.out is None else _number(block.out), state=state)
    return grid


def _timeline(ticks: list[Tick], current: int | None = None) -> Grid:
    grid = Grid("what each warp does in each tick", (58, 22), _CORNER)
    grid.name_columns(range(1, len(ticks)), "tick")
    grid.name_rows(f"warp {warp}" for warp in range(len(ticks[0].steps)))
    for index, tick in enumerate(ticks[1:], 1):
        is_to_come = current is not None and index > current
        for warp, step in enumerate(tick.steps):
            if step != "done":
                colour = None if step in ("slow", "wait", "barrier") else warp
                grid.put(warp, index - 1, step, colour=colour, focus=index == current, faint=is_to_come)
    return grid


def _in_words(tick: Tick) -> str:
    if len(set(tick.steps)) == 1:
        return f"Every warp {_DOING[tick.steps[0]]}."
    parts = []
    for step in dict.fromkeys(tick.steps):
        warps = [str(warp) for warp, other in enumerate(tick.steps) if other == step]
        parts.append(f"{'Each of warps' if len(warps) > 1 else 'Warp'} {', '.join(warps)} {_DOING[step]}.")
    return " ".join(parts)


def _sum_verdict(ticks: list[Tick], n: int, bug: str) -> str:
    out = ticks[-1].block.out
    if out is None:
        text = (
            "Warp 0 waits for warps that never come. The emulator stops here; on a GPU anything may happen."
        )
        return markup.note("A barrier that only some reach.", text, "bad")
    if math.isnan(out):
        read = next(tick for tick in ticks if tick.steps[0] == "read")
        slots = ", ".join(f"`partials[{slot}]`" for slot in np.flatnonzero(np.isnan(read.block.values[0])))
        return markup.note("Wrong.", f"Warp 0 read {slots}, which nothing had written.", "bad")
    text = f"The block stored {out:g}, and the row's sum is {ROW[:n].sum()}."
    if bug == "none":
        return markup.note("Right.", text, "good")
    reason = (
        "Every partial happened to be there in time." if bug == "no barrier" else "This block has 8 warps."
    )
    return markup.note("Right, by luck.", f"{text} {reason}", "warn")


@functools.cache
def _ticks(threads: int, n: int, bug: str, slow: bool) -> list[Tick]:
    return row_sum(ROW[:n], threads, bug, slow)


def draw_block(threads: int, n: int, bug: str, slow: bool, tick: int) -> str:
    ticks = _ticks(threads, n, bug, slow)
    now = ticks[tick]
    headline = (
        _sum_verdict(ticks, n, bug) if now is ticks[-1] else markup.note(f"Tick {tick}.", _in_words(now))
    )
    meanings: dict[State, str] = {"unwritten": "not written", "wrong": "computed from unwritten memory"}
    return (
        headline
        + _threads(now, n).figure(f"Each thread's own `total`: {threads} threads are {len(now.steps)} warps")
        + _memory(now).figure("The block's shared memory, and its result")
        + _timeline(ticks, tick).figure("What each warp does, and when")
        + legend(meanings, meanings=meanings)
    )


def block_widget() -> Explorer:
    return Explorer(
        draw_block,
        threads=Buttons("kThreads", (128, 256), 256),
        n=Buttons("columns", (100, 300, len(ROW)), 300),
        bug=Buttons("bug", ("none", "no barrier", "barrier in warp 0", "kWarps = 8")),
        slow=_TIMING,
        tick=lambda v: stepper("tick", len(_ticks(**v)) - 1, start=1),
    )


def draw_reuse(extra_barrier: bool, slow: bool) -> str:
    ticks = softmax_reductions(LOGITS, extra_barrier, slow)
    grid, last = _timeline(ticks), ticks[-1].block
    for slot in range(len(LOGITS)):
        row, writes = len(LOGITS) + 0.6 + slot, 0
        grid.name_row(row, f"slot {slot}")
        for column, tick in enumerate(ticks[1:]):
            value, is_written_now = _number(tick.block.partials[slot]), tick.steps[slot] == "write"
            writes += is_written_now
            text, colour = ("?", f"max {value}", f"Σ {value}")[writes], slot if writes == 2 else None
            grid.put(
                row, column, text, colour=colour, state="" if writes else "unwritten", focus=is_written_now
            )
    text = f"Every warp took {_number(LOGITS.max())} for the maximum."
    if (last.tops != LOGITS.max()).any():
        total = (np.exp(LOGITS - last.tops[:, None]) / last.values).sum()
        text = (
            f"When warp {SLOW_WARP} came to read the maxima, other warps had put their sums there. It took "
            f"{_number(last.tops[SLOW_WARP])} for the maximum, while the rest took {_number(LOGITS.max())}, so its "
            f"columns get far too little. The row still adds up to {total:.4g}, so that test would miss it."
        )
        verdict = markup.note("Wrong.", text, "bad")
    elif extra_barrier:
        verdict = markup.note("Right.", text, "good")
    else:
        verdict = markup.note(
            "Right, by luck.", f"{text} All happened to read it before any wrote again.", "warn"
        )
    caption = "What each warp does, and below it what `partials` holds after each tick. Σ marks a sum."
    return verdict + grid.figure(caption)


def reuse_widget() -> Explorer:
    return Explorer(draw_reuse, extra_barrier=switch("barriers", "two", "three"), slow=_TIMING)

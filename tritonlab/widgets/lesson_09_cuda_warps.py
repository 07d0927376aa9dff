"""Lesson 09's widgets: a warp's shuffles, a block's sum a tick at a time, and scratch that is used twice."""

import math
from typing import Any

import numpy as np

from tritonlab.runtime.recording import WARP_SIZE
from tritonlab.widgets import block_model
from tritonlab.widgets.block_model import OFFSETS, SLOW_WARP, Tick
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Canvas, State, legend
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider

_LEFT, _WIDTH, _HEIGHT = 66, 24, 22
_LEVEL_PITCH, _WARP_PITCH, _TICK_WIDTH = 50, 25, 58
#: Small whole numbers, so that every total fits in a cell. In a fold, no other lane hits on the sum by chance.
ROW = np.random.default_rng(0).integers(1, 4, 420)
LOGITS = np.random.default_rng(9).uniform(0, [[2.0], [3.0], [2.5], [1.5]], (4, WARP_SIZE)).round(1)

_TIMING = Buttons(
    "timing", (False, True), text=lambda slow: f"warp {SLOW_WARP} is slow" if slow else "no delays"
)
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


def _say(lead: str, text: str, tone: markup.Tone = "") -> str:
    return markup.box(markup.paragraph(text, lead=lead), tone)


def _lane_numbers(canvas: Canvas) -> None:
    canvas.text(_LEFT - 6, 8, "lane", anchor="end", style="soft small")
    for lane in range(WARP_SIZE):
        canvas.text(_LEFT + (lane + 0.5) * _WIDTH, 8, str(lane), anchor="middle", style="soft small")


def draw_shuffles(shuffle: str, step: int, lane: int) -> str:
    levels = block_model.fold(ROW[:WARP_SIZE], shuffle)[: step + 1]
    #: For each level and lane, how often each of the first values has been added into it.
    counts = block_model.fold(np.eye(WARP_SIZE, dtype=int), shuffle)
    canvas, followed = Canvas("the lanes after each shuffle"), {lane}
    _lane_numbers(canvas)
    for level in reversed(range(step + 1)):
        y = 18 + level * _LEVEL_PITCH
        name = f"{shuffle} {OFFSETS[level - 1]}" if level else "at first"
        canvas.text(_LEFT - 6, y + _HEIGHT / 2, name, anchor="end")
        for other in range(WARP_SIZE):
            repeats = counts[level][other].max() > 1
            holds = "some counted more than once" if repeats else "each counted once"
            canvas.cell(
                _LEFT + other * _WIDTH, y, _WIDTH, _HEIGHT, str(levels[level][other]),
                colour=0 if other in followed else None, state="masked" if repeats else "",
                focus=level == step and other == lane,
                tip=f"lane {other}\nholds {np.count_nonzero(counts[level][other])} of the values, {holds}",
            )  # fmt: skip
        if level:
            sources = block_model.source_lanes(shuffle, OFFSETS[level - 1])
            links = sorted({(source, to) for to in followed for source in (to, int(sources[to]))})
            for source, to in links:
                start, end = (_LEFT + (at + 0.5) * _WIDTH for at in (source, to))
                canvas.line([(start, y - _LEVEL_PITCH + _HEIGHT), (end, y)], colour=0)
            followed = {source for source, _ in links}
    held, complete = counts[step][lane], int((counts[step] == 1).all(axis=1).sum())
    text = f"It is made of {np.count_nonzero(held)} of the 32 values"
    text += ", with some counted more than once." if held.max() > 1 else "."
    who = {0: "no lane has it yet", 1: "only lane 0 has it", WARP_SIZE: "every lane has it"}[complete]
    text += f" The warp's sum is {ROW[:WARP_SIZE].sum()}, and {who}."
    tone: markup.Tone = "warn" if held.max() > 1 else "good" if held.all() else ""
    caption = (
        "Each lane adds the value that the shuffle brings it. The lines lead to the lane that you follow."
    )
    return (
        _say(f"Lane {lane} holds {levels[-1][lane]}.", text, tone)
        + markup.figure(caption, canvas.svg())
        + legend(["masked"] * int(counts[step].max() > 1), meanings={"masked": "has counted a value twice"})
    )


def shuffle_widget() -> Explorer:
    return Explorer(
        draw_shuffles,
        shuffle=Buttons("shuffle", ("down", "xor")),
        step=Slider("shuffles", range(len(OFFSETS) + 1), 1),
        lane=Slider("follow lane", range(WARP_SIZE)),
    )


def _threads(tick: Tick, n: int) -> str:
    canvas, threads = Canvas("each thread's total"), tick.block.values.size
    _lane_numbers(canvas)
    for warp, (totals, step) in enumerate(zip(tick.block.values, tick.steps, strict=True)):
        y, is_idle = 18 + warp * _WARP_PITCH, step in ("slow", "wait", "done")
        canvas.text(_LEFT - 6, y + _HEIGHT / 2, f"warp {warp}", anchor="end")
        for lane, total in enumerate(totals):
            thread = warp * WARP_SIZE + lane
            columns = ", ".join(map(str, range(thread, n, threads))) or "none"
            canvas.cell(
                _LEFT + lane * _WIDTH, y, _WIDTH, _HEIGHT, _number(total), colour=warp, faint=is_idle,
                state="wrong" if math.isnan(total) else "", tip=f"thread {thread}\nits columns: {columns}",
                focus=lane == 0 and step in ("write", "store"),
            )  # fmt: skip
    return canvas.svg()


def _memory(tick: Tick) -> str:
    canvas, block = Canvas("the partials in shared memory"), tick.block
    for slot, value in enumerate(block.partials):
        x, is_written = _LEFT + slot * 2 * _WIDTH, not math.isnan(value)
        canvas.text(x + _WIDTH, 8, f"[{slot}]", anchor="middle", style="soft small")
        canvas.cell(
            x, 16, 2 * _WIDTH, _HEIGHT, _number(value), colour=slot if is_written else None,
            state="" if is_written else "unwritten", focus=tick.steps[slot : slot + 1] == ["write"],
        )  # fmt: skip
    canvas.text(_LEFT - 6, 16 + _HEIGHT / 2, "partials", anchor="end")
    x = _LEFT + 20 * _WIDTH
    state: State = "unwritten" if block.out is None else "wrong" if math.isnan(block.out) else ""
    canvas.text(x - 6, 16 + _HEIGHT / 2, "out[row]", anchor="end")
    canvas.cell(x, 16, 2 * _WIDTH, _HEIGHT, "?" if block.out is None else _number(block.out), state=state)
    return canvas.svg()


def _timeline(ticks: list[Tick], current: int | None = None) -> Canvas:
    canvas = Canvas("what each warp does in each tick")
    canvas.text(_LEFT - 6, 8, "tick", anchor="end", style="soft small")
    for warp in range(len(ticks[0].steps)):
        canvas.text(_LEFT - 6, 18 + (warp + 0.5) * _HEIGHT, f"warp {warp}", anchor="end")
    for index, tick in enumerate(ticks[1:], 1):
        x = _LEFT + (index - 1) * _TICK_WIDTH
        canvas.text(x + _TICK_WIDTH / 2, 8, str(index), anchor="middle", style="soft small")
        for warp, step in enumerate(tick.steps):
            if step != "done":
                canvas.cell(
                    x, 18 + warp * _HEIGHT, _TICK_WIDTH, _HEIGHT, step, focus=index == current,
                    colour=None if step in ("slow", "wait", "barrier") else warp,
                    faint=current is not None and index > current,
                )  # fmt: skip
    return canvas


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
        return _say("A barrier that only some reach.", text, "bad")
    if math.isnan(out):
        read = next(tick for tick in ticks if tick.steps[0] == "read")
        slots = ", ".join(f"`partials[{slot}]`" for slot in np.flatnonzero(np.isnan(read.block.values[0])))
        return _say("Wrong.", f"Warp 0 read {slots}, which nothing had written.", "bad")
    text = f"The block stored {out:g}, and the row's sum is {ROW[:n].sum()}."
    if bug == "none":
        return _say("Right.", text, "good")
    reason = (
        "Every partial happened to be there in time." if bug == "no barrier" else "This block has 8 warps."
    )
    return _say("Right, by luck.", f"{text} {reason}", "warn")


def draw_block(threads: int, n: int, bug: str, slow: bool, tick: int) -> str:
    ticks = block_model.row_sum(ROW[:n], threads, bug, slow)
    now = ticks[tick]
    headline = _sum_verdict(ticks, n, bug) if now is ticks[-1] else _say(f"Tick {tick}.", _in_words(now))
    meanings: dict[State, str] = {"unwritten": "not written", "wrong": "computed from unwritten memory"}
    return (
        headline
        + markup.figure(
            f"Each thread's own `total`: {threads} threads are {len(now.steps)} warps", _threads(now, n)
        )
        + markup.figure("The block's shared memory, and its result", _memory(now))
        + markup.figure("What each warp does, and when", _timeline(ticks, tick).svg())
        + legend(meanings, meanings=meanings)
    )


def block_widget() -> Explorer:
    def ticks(values: dict[str, Any]) -> Slider:
        run = block_model.row_sum(ROW[: values["n"]], values["threads"], values["bug"], values["slow"])
        return Slider("tick", range(len(run)), 1, text=lambda tick: f"{tick} of {len(run) - 1}")

    return Explorer(
        draw_block,
        threads=Buttons("kThreads", (128, 256), 256),
        n=Buttons("columns", (100, 300, len(ROW)), 300),
        bug=Buttons("bug", ("none", "no barrier", "barrier in warp 0", "kWarps = 8")),
        slow=_TIMING,
        tick=ticks,
    )


def draw_reuse(extra_barrier: bool, slow: bool) -> str:
    ticks = block_model.softmax_reductions(LOGITS, extra_barrier, slow)
    canvas, last = _timeline(ticks), ticks[-1].block
    top = canvas.height + 14
    for slot in range(len(LOGITS)):
        y, writes = top + slot * _HEIGHT, 0
        canvas.text(_LEFT - 6, y + _HEIGHT / 2, f"slot {slot}", anchor="end")
        for index, tick in enumerate(ticks[1:]):
            writes += tick.steps[slot] == "write"
            value = _number(tick.block.partials[slot])
            canvas.cell(
                _LEFT + index * _TICK_WIDTH, y, _TICK_WIDTH, _HEIGHT, ("?", f"max {value}", f"Σ {value}")[writes],
                colour=slot if writes == 2 else None, state="" if writes else "unwritten",
                focus=tick.steps[slot] == "write",
            )  # fmt: skip
    total = (np.exp(LOGITS - last.tops[:, None]) / last.values).sum()
    if (last.tops != LOGITS.max()).any():
        text = (
            f"When warp {SLOW_WARP} came to read the maxima, other warps had put their sums there. It took "
            f"{_number(last.tops[SLOW_WARP])} for the maximum, while the rest took {_number(LOGITS.max())}, so its "
            "columns get far too little."
        )
        verdict = _say(
            "Wrong.", f"{text} The row still adds up to {total:.4g}, so that test would miss it.", "bad"
        )
    else:
        text = f"Every warp took {_number(LOGITS.max())} for the maximum."
        luck = f"{text} All happened to read it before any wrote again."
        verdict = _say("Right.", text, "good") if extra_barrier else _say("Right, by luck.", luck, "warn")
    caption = "What each warp does, and below it what `partials` holds after each tick. Σ marks a sum."
    return verdict + markup.figure(caption, canvas.svg())


def reuse_widget() -> Explorer:
    return Explorer(
        draw_reuse,
        extra_barrier=Buttons("barriers", (False, True), text=lambda extra: "three" if extra else "two"),
        slow=_TIMING,
    )

"""A model of one CUDA block: in each tick every warp takes one step, or waits."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tritonlab.runtime.recording import WARP_SIZE
from tritonlab.widgets import recorded

OFFSETS = (16, 8, 4, 2, 1)
#: Small whole numbers, so that every total fits in a cell. In a fold, no other lane hits on the sum by chance.
ROW = np.random.default_rng(0).integers(1, 4, 420)
#: The warp that is held up, and for how many ticks.
SLOW_WARP, _DELAY = 1, 3


def source_lanes(shuffle: str, offset: int) -> np.ndarray:
    """The lane that each lane reads in a shuffle, which is "down" or "xor"."""
    return (
        np.arange(WARP_SIZE) ^ offset
        if shuffle == "xor"
        else np.array(recorded.load("shuffles")[str(offset)])
    )


def fold(values: np.ndarray, shuffle: str) -> list[np.ndarray]:
    """The lanes before a sum by shuffles, and after each of its steps."""
    levels = [values]
    for offset in OFFSETS:
        levels.append(levels[-1] + levels[-1][source_lanes(shuffle, offset)])
    return levels


@dataclass
class Block:
    """NaN stands for memory that nothing has written, and for whatever was computed from it."""

    #: A row for each warp, with one variable of each of its threads.
    values: np.ndarray
    partials: np.ndarray
    #: The maximum that each warp took from `partials`.
    tops: np.ndarray
    out: float | None = None

    @classmethod
    def fresh(cls, warps: int, slots: int) -> "Block":
        return cls(np.zeros((warps, WARP_SIZE)), np.full(slots, math.nan), np.full(warps, math.nan))


@dataclass(frozen=True)
class Step:
    name: str
    act: Callable[[Block, int], None] = lambda block, warp: None


@dataclass(frozen=True)
class Tick:
    """The name of the step that each warp took, and the block afterwards. A warp may also "wait", or be "done"."""

    steps: list[str]
    block: Block


BARRIER = Step("barrier")
_HELD_UP = [Step("slow")] * _DELAY


def run(block: Block, programs: Sequence[Sequence[Step]]) -> list[Tick]:
    """Ends when no warp can move. If one still waits then, its barrier can never be complete."""
    remaining = [list(program) for program in programs]
    ticks = [Tick(["start"] * len(programs), copy.deepcopy(block))]
    while any(remaining):
        all_arrived = all(steps and steps[0] is BARRIER for steps in remaining)
        names = []
        for warp, steps in enumerate(remaining):
            if not steps or (steps[0] is BARRIER and not all_arrived):
                names.append("wait" if steps else "done")
            else:
                names.append(steps[0].name)
                steps.pop(0).act(block, warp)
        ticks.append(Tick(names, copy.deepcopy(block)))
        if set(names) <= {"wait", "done"}:
            break
    return ticks


def _write_partial(block: Block, warp: int) -> None:
    block.partials[warp] = block.values[warp, 0]


def row_sum(row: np.ndarray, threads: int, bug: str, slow: bool) -> list[Tick]:
    """`bug` is "none", "no barrier", "barrier in warp 0" or "kWarps = 8"."""
    warps = threads // WARP_SIZE

    def load(start: int, block: Block, warp: int) -> None:
        columns = row[start : start + WARP_SIZE]
        block.values[warp, : len(columns)] += columns

    def fold_warp(block: Block, warp: int) -> None:
        block.values[warp] = fold(block.values[warp], "down")[-1]

    def read(block: Block, warp: int) -> None:
        block.values[warp] = np.pad(block.partials, (0, WARP_SIZE - len(block.partials)))

    def store(block: Block, warp: int) -> None:
        block.out = float(block.values[warp, 0])

    def program(warp: int) -> list[Step]:
        steps = _HELD_UP * (slow and warp == SLOW_WARP)
        steps += [Step("load", partial(load, start)) for start in range(warp * WARP_SIZE, len(row), threads)]
        steps += [Step("fold", fold_warp), Step("write", _write_partial)]
        if bug != "no barrier" and (warp == 0 or bug != "barrier in warp 0"):
            steps.append(BARRIER)
        return steps + [Step("read", read), Step("fold", fold_warp), Step("store", store)] * (warp == 0)

    block = Block.fresh(warps, 8 if bug == "kWarps = 8" else warps)
    return run(block, [program(warp) for warp in range(warps)])


def softmax_reductions(logits: np.ndarray, extra_barrier: bool, slow: bool) -> list[Tick]:
    """A maximum and then a sum, through one array. `logits` has a row for each warp."""

    def warp_max(block: Block, warp: int) -> None:
        block.values[warp] = logits[warp].max()

    def read_max(block: Block, warp: int) -> None:
        block.tops[warp] = block.partials.max()

    def warp_sum(block: Block, warp: int) -> None:
        block.values[warp] = np.exp(logits[warp] - block.tops[warp]).sum()

    def read_sum(block: Block, warp: int) -> None:
        block.values[warp] = block.partials.sum()

    def program(warp: int) -> list[Step]:
        write = Step("write", _write_partial)
        return [
            Step("max", warp_max), write, BARRIER, *_HELD_UP * (slow and warp == SLOW_WARP),
            Step("read", read_max), *[BARRIER] * extra_barrier,
            Step("sum", warp_sum), write, BARRIER, Step("read", read_sum),
        ]  # fmt: skip

    warps = len(logits)
    return run(Block.fresh(warps, warps), [program(warp) for warp in range(warps)])

"""A warp's sum, a shuffle at a time."""

import numpy as np

from tritonlab.runtime.recording import WARP_SIZE
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import legend
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider
from tritonlab.widgets.kit.grid import Grid
from tritonlab.widgets.lesson_09_cuda_warps.block_model import OFFSETS, ROW, fold, source_lanes


def draw_shuffles(shuffle: str, step: int, lane: int) -> str:
    levels = fold(ROW[:WARP_SIZE], shuffle)[: step + 1]
    #: For each level and lane, how often each of the first values has been added into it.
    counts = fold(np.eye(WARP_SIZE, dtype=int), shuffle)
    grid, followed = Grid("the lanes after each shuffle", (24, 22), (66, 18), gap=(0, 28)), {lane}
    grid.name_columns(range(WARP_SIZE), "lane")
    grid.name_rows(["at first", *(f"{shuffle} {offset}" for offset in OFFSETS[:step])])
    for level in reversed(range(step + 1)):
        for other, held in enumerate(counts[level]):
            repeats = "some counted more than once" if held.max() > 1 else "each counted once"
            grid.put(
                level, other, str(levels[level][other]), colour=0 if other in followed else None,
                state="masked" if held.max() > 1 else "", focus=level == step and other == lane,
                tip=f"lane {other}\nholds {np.count_nonzero(held)} of the values, {repeats}",
            )  # fmt: skip
        if level:
            sources = source_lanes(shuffle, OFFSETS[level - 1])
            links = sorted({(source, to) for to in followed for source in (to, int(sources[to]))})
            for source, to in links:
                grid.join(level, source, to, colour=0)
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
        markup.note(f"Lane {lane} holds {levels[-1][lane]}.", text, tone)
        + grid.figure(caption)
        + legend(grid.states, meanings={"masked": "has counted a value twice"})
    )


def shuffle_widget() -> Explorer:
    return Explorer(
        draw_shuffles,
        shuffle=Buttons("shuffle", ("down", "xor")),
        step=Slider("shuffles", range(len(OFFSETS) + 1), 1),
        lane=Slider("follow lane", range(WARP_SIZE)),
    )

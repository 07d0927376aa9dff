"""Lesson 01's widgets: blocks over a vector, and tiles over a matrix."""

from collections import Counter

import numpy as np

from tritonlab.units import count
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import State, legend
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider
from tritonlab.widgets.kit.grid import Grid

_CELL = (34, 24)


def draw_blocks(n: int, block: int, rounding: str, mask: str) -> str:
    programs = (n + block - 1) // block if rounding == "up" else n // block
    covered = programs * block
    lanes = Grid("each program's offsets", _CELL, (84, 17))
    lanes.name_columns(range(block if programs else 0), "lane" if programs else "no programs")
    lanes.name_rows(f"program {pid}" for pid in range(programs))
    for offset in range(covered):
        pid, lane = divmod(offset, block)
        state: State = "" if offset < n else "masked" if mask == "on" else "stray"
        tip = f"program {pid}, lane {lane}\noffset {pid} × {block} + {lane} = {offset}\n{offset} < {n} is {offset < n}"
        lanes.put(pid, lane, str(offset), colour=pid, state=state, tip=tip, link=str(offset))

    output = Grid("the output's owners", (26, 24))
    for index in range(n):
        (pid, lane), place = divmod(index, block), divmod(index, 32)
        if index < covered:
            tip = f"out[{index}]\nprogram {pid}, lane {lane}"
            output.put(*place, str(pid), colour=pid, link=str(index), tip=tip)
        else:
            output.put(*place, "?", state="unwritten", link=str(index), tip=f"out[{index}]\nno owner")

    formula = f"({n} + {block} − 1) // {block}" if rounding == "up" else f"{n} // {block}"
    tone: markup.Tone = "good"
    if covered < n:
        verdict, tone = f"Left with no owner: {count(n - covered, 'element')}.", "bad"
    elif covered > n and mask == "off":
        verdict, tone = f"Past the end of the vector: {count(covered - n, 'lane')}.", "bad"
    elif covered > n:
        verdict = f"Every element has one owner, with {count(covered - n, 'lane')} masked off."
    else:
        verdict = "The blocks fit exactly, so neither the mask nor the rounding makes a difference."
    return (
        markup.note(f"{formula} = {count(programs, 'program')}.", verdict, tone)
        + output.figure(f"The output's {count(n, 'element')}, each marked with its owner")
        + lanes.figure("Each program's offsets")
        + legend(lanes.states | output.states)
    )


def blocks_widget() -> Explorer:
    return Explorer(
        draw_blocks,
        n=Slider("N", range(49), 17),
        block=Slider("BLOCK_SIZE", (4, 8, 16), 8),
        rounding=Buttons("round the grid", ("up", "down")),
        mask=Buttons("mask", ("on", "off")),
    )


def _grid(m: int, n: int, block: int) -> tuple[int, int]:
    return -(-m // block), -(-n // block)


def draw_tiles(m: int, n: int, block: int, program: tuple[int, int], mask: str) -> str:
    down, across = _grid(m, n, block)

    def active(i: int, j: int) -> bool:
        return (i < m or mask == "columns only") and (j < n or mask == "rows only")

    def owner(i: int, j: int) -> tuple[int, int]:
        return i // block, j // block

    lanes = [(i, j) for i in range(down * block) for j in range(across * block)]
    stores = Counter(i * n + j for i, j in lanes if active(i, j))
    mine = {i * n + j for i, j in lanes if active(i, j) and owner(i, j) == program}

    tiles = Grid("every program's lanes", _CELL, blocks=(block, 5))
    for i, j in lanes:
        (pid_m, pid_n), offset = owner(i, j), i * n + j
        state: State = (
            "masked" if not active(i, j) else "stray" if offset >= m * n else "twice" if j >= n else ""
        )
        tiles.put(
            i, j, str(offset), colour=pid_m * across + pid_n, state=state, link=str(offset) if active(i, j) else "",
            faint=owner(i, j) != program and state in ("", "masked"),
            tip=f"program {owner(i, j)}, lane {(i % block, j % block)}\nrow {i}, column {j}\n"
            f"offset {i} × {n} + {j} = {offset}",
        )  # fmt: skip

    matrix = Grid("the matrix", _CELL)
    for offset in range(m * n):
        i, j = divmod(offset, n)
        state = "twice" if stores[offset] > 1 else ""
        matrix.put(
            i, j, str(offset), colour=owner(i, j)[0] * across + owner(i, j)[1],
            state=state, faint=offset not in mine and not state, link=str(offset),
            tip=f"out[{i}, {j}]\nstored by {count(stores[offset], 'lane')}",
        )  # fmt: skip

    twice = sum(times > 1 for offset, times in stores.items() if offset < m * n)
    stray = sum(times for offset, times in stores.items() if offset >= m * n)
    faults = [f"Written twice: {count(twice, 'element')}."] * (twice > 0)
    faults += [f"Past the end: {count(stray, 'lane')}."] * (stray > 0)
    verdict = " ".join(faults) or "Every element has one owner."
    return (
        markup.note(f"Grid ({down}, {across}).", verdict, "bad" if faults else "good")
        + markup.row([
            tiles.figure(f"The lanes' offsets, `row * {n} + column`"),
            matrix.figure(f"The {m} × {n} matrix, by offset"),
        ])
        + legend(tiles.states | matrix.states)
    )  # fmt: skip


def tiles_widget() -> Explorer:
    return Explorer(
        draw_tiles,
        m=Slider("M", range(1, 11), 5),
        n=Slider("N", range(1, 13), 6),
        block=Slider("tile", (2, 4), 4, text=lambda block: f"{block}×{block}"),
        program=lambda v: Slider("program", list(np.ndindex(_grid(v["m"], v["n"], v["block"])))),
        mask=Buttons("mask", ("rows and columns", "rows only", "columns only")),
    )

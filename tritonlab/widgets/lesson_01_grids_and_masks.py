"""Lesson 01's widgets: blocks over a vector, and tiles over a matrix."""

from collections import Counter
from typing import Any

from tritonlab.checking.wording import count
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Canvas, State, legend
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider

_WIDTH, _HEIGHT = 34, 24


def draw_blocks(n: int, block: int, rounding: str, mask: str) -> str:
    programs = (n + block - 1) // block if rounding == "up" else n // block
    covered = programs * block
    lanes = Canvas("each program's offsets")
    for lane in range(block if programs else 0):
        lanes.text(84 + (lane + 0.5) * _WIDTH, 8, str(lane), anchor="middle", style="soft small")
    lanes.text(76, 8, "lane" if programs else "no programs", anchor="end", style="soft small")
    for offset in range(covered):
        pid, lane = divmod(offset, block)
        y = 16 + pid * _HEIGHT
        if lane == 0:
            lanes.text(76, y + _HEIGHT / 2, f"program {pid}", anchor="end")
        state: State = "" if offset < n else "masked" if mask == "on" else "stray"
        tip = f"program {pid}, lane {lane}\noffset {pid} × {block} + {lane} = {offset}\n{offset} < {n} is {offset < n}"
        lanes.cell(
            84 + lane * _WIDTH,
            y,
            _WIDTH,
            _HEIGHT,
            str(offset),
            colour=pid,
            state=state,
            tip=tip,
            link=str(offset),
        )

    output = Canvas("the output's owners")
    for index in range(n):
        row, column = divmod(index, 32)
        owned = index < covered
        output.cell(
            column * 26, row * _HEIGHT, 26, _HEIGHT, str(index // block) if owned else "?",
            colour=index // block if owned else None, state="" if owned else "unwritten", link=str(index),
            tip=f"out[{index}]\n" + (f"program {index // block}, lane {index % block}" if owned else "no owner"),
        )  # fmt: skip

    formula = f"({n} + {block} − 1) // {block}" if rounding == "up" else f"{n} // {block}"
    tone: markup.Tone = "bad"
    states: list[State] = []
    if covered < n:
        verdict, states = f"Left with no owner: {count(n - covered, 'element')}.", ["unwritten"]
    elif covered > n and mask == "off":
        verdict, states = f"Past the end of the vector: {count(covered - n, 'lane')}.", ["stray"]
    elif covered > n:
        verdict, states, tone = (
            f"Every element has one owner, with {count(covered - n, 'lane')} masked off.",
            ["masked"],
            "good",
        )
    else:
        verdict, tone = (
            "The blocks fit exactly, so neither the mask nor the rounding makes a difference.",
            "good",
        )
    return (
        markup.box(markup.paragraph(verdict, lead=f"{formula} = {count(programs, 'program')}."), tone)
        + markup.figure(f"The output's {count(n, 'element')}, each marked with its owner", output.svg())
        + markup.figure("Each program's offsets", lanes.svg())
        + legend(states)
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

    tiles, states = Canvas("every program's lanes"), set()
    for i, j in lanes:
        (pid_m, pid_n), offset = owner(i, j), i * n + j
        state: State = (
            "masked" if not active(i, j) else "stray" if offset >= m * n else "twice" if j >= n else ""
        )
        states.add(state)
        tiles.cell(
            j * _WIDTH + 5 * pid_n, i * _HEIGHT + 5 * pid_m, _WIDTH, _HEIGHT, str(offset),
            colour=pid_m * across + pid_n, state=state, faint=owner(i, j) != program and state in ("", "masked"),
            link=str(offset) if active(i, j) else "",
            tip=f"program {owner(i, j)}, lane {(i % block, j % block)}\nrow {i}, column {j}\n"
            f"offset {i} × {n} + {j} = {offset}",
        )  # fmt: skip

    matrix = Canvas("the matrix")
    for offset in range(m * n):
        i, j = divmod(offset, n)
        state = "twice" if stores[offset] > 1 else ""
        states.add(state)
        matrix.cell(
            j * _WIDTH, i * _HEIGHT, _WIDTH, _HEIGHT, str(offset), colour=owner(i, j)[0] * across + owner(i, j)[1],
            state=state, faint=offset not in mine and not state, link=str(offset),
            tip=f"out[{i}, {j}]\nstored by {count(stores[offset], 'lane')}",
        )  # fmt: skip

    twice = sum(times > 1 for offset, times in stores.items() if offset < m * n)
    stray = sum(times for offset, times in stores.items() if offset >= m * n)
    faults = [f"Written twice: {count(twice, 'element')}."] * (twice > 0)
    faults += [f"Past the end: {count(stray, 'lane')}."] * (stray > 0)
    verdict = markup.paragraph(
        " ".join(faults) or "Every element has one owner.", lead=f"Grid ({down}, {across})."
    )
    return (
        markup.box(verdict, "bad" if faults else "good")
        + markup.row([
            markup.figure(f"The lanes' offsets, `row * {n} + column`", tiles.svg()),
            markup.figure(f"The {m} × {n} matrix, by offset", matrix.svg()),
        ])
        + legend(state for state in ("masked", "stray", "twice") if state in states)
    )  # fmt: skip


def tiles_widget() -> Explorer:
    def programs(values: dict[str, Any]) -> Slider:
        down, across = _grid(values["m"], values["n"], values["block"])
        return Slider("program", [(i, j) for i in range(down) for j in range(across)])

    return Explorer(
        draw_tiles,
        m=Slider("M", range(1, 11), 5),
        n=Slider("N", range(1, 13), 6),
        block=Slider("tile", (2, 4), 4, text=lambda block: f"{block}×{block}"),
        program=programs,
        mask=Buttons("mask", ("rows and columns", "rows only", "columns only")),
    )

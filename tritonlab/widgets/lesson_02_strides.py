"""Lesson 02's widgets: a matrix linked to its storage, and the sectors that a warp fetches."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from tritonlab.units import count
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import State, legend
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider
from tritonlab.widgets.kit.grid import Grid

Pair = tuple[int, int]

STORAGE = 24
WARP, SECTOR_BYTES = 32, 32
ITEM_BYTES = {"float32": 4, "float16": 2}
RIGHT_FORMULA, CONTIGUOUS_FORMULA, BASE_AGAIN = "the strides", "`i * n + j`", "the strides plus the base"

_CELL, _MARGIN = (31, 26), 66
_MEANINGS: dict[State, str] = {"wrong": "not the element that belongs there", "stray": "outside the storage"}


@dataclass(frozen=True)
class Layout:
    shape: Pair
    strides: Pair
    base: int

    @property
    def elements(self) -> list[Pair]:
        return [(i, j) for i in range(self.shape[0]) for j in range(self.shape[1])]

    def hops(self, i: int, j: int) -> list[int]:
        """The walk from the base to an element: a hop for each row, then one for each column."""
        return [self.strides[0]] * i + [self.strides[1]] * j

    def working(self, i: int, j: int) -> str:
        return f"{self.base} + {i} × {self.strides[0]} + {j} × {self.strides[1]} = {_landing(self, (i, j))}"


#: Views of `a = torch.arange(24).view(4, 6)`.
VIEWS = {
    "a": Layout((4, 6), (6, 1), 0),
    "a.T": Layout((6, 4), (1, 6), 0),
    "a[2:]": Layout((2, 6), (6, 1), 12),
    "a[:, :3]": Layout((4, 3), (6, 1), 0),
    "a[:3, 1:4:2]": Layout((3, 2), (6, 2), 1),
    "a[1].expand(4, 6)": Layout((4, 6), (0, 1), 6),
}


def _landing(layout: Layout, element: Pair) -> int:
    return sum(layout.hops(*element), layout.base)


def _matrix(read: Layout, meant: Layout, focus: Pair | None = None) -> Grid:
    """The positions that `read` gives, marked where they are not those of `meant`."""
    grid = Grid("the matrix", _CELL, (_MARGIN, 17))
    grid.name_columns(f"j={j}" for j in range(read.shape[1]))
    grid.name_rows((f"i={i}" for i in range(read.shape[0])), "soft small")
    for i, j in read.elements:
        at, tip = _landing(read, (i, j)), f"[{i}, {j}]\nposition {read.working(i, j)}"
        state: State = "stray" if at >= STORAGE else "wrong" if at != _landing(meant, (i, j)) else ""
        grid.put(i, j, str(at), colour=i, state=state, link=str(at), focus=(i, j) == focus, tip=tip)
    return grid


def _storage(layout: Layout, focus: Pair | None = None, *, offsets: bool = False) -> str:
    users: dict[int, list[Pair]] = defaultdict(list)
    for element in layout.elements:
        users[_landing(layout, element)].append(element)

    grid = Grid("the storage", _CELL, (_MARGIN, 0 if focus is None else 36))

    def note(column: float, line: int, text: str) -> None:
        grid.text(grid.x(column), grid.y(0) + 22 + 15 * line, text, anchor="middle", style="small")

    grid.name_row(0, "position", "small")
    for line, name in enumerate(["i,j", "x_ptr +"][: 1 + offsets]):
        note(-1.4, line, name)
    for at in range(STORAGE):
        here = users[at]
        names = ", ".join(f"x[{i}, {j}]" for i, j in here[:6]) + (" and more" if len(here) > 6 else "")
        tip = f"position {at}\n{names or 'not part of x'}"
        grid.put(
            0, at, str(at), colour=here[0][0] if here else None, link=str(at), focus=focus in here, tip=tip
        )
        if here:
            note(at, 0, f"{here[0][0]},{here[0][1]}" if len(here) == 1 else f"×{len(here)}")
        if here and offsets:
            note(at, 1, str(at - layout.base))
    if focus is not None:
        _draw_hops(grid, layout, focus)
    caption = "The storage, with the element of `x` at each position"
    if any(len(here) > 1 for here in users.values()):
        caption += ", or the number that share it"
    return grid.figure(caption)


def _draw_hops(grid: Grid, layout: Layout, element: Pair) -> None:
    """Those for rows are the taller."""
    at, top = layout.base, grid.corner[1]
    for index, stride in enumerate(layout.hops(*element)):
        if stride and at + stride < STORAGE:
            start, end, peak = grid.x(at), grid.x(at + stride), top - (18 if index < element[0] else 10)
            grid.line([(start + 3, top), (start + 6, peak), (end - 6, peak), (end - 3, top)], arrow=True)
            grid.text((start + end) / 2, peak - 8, f"+{stride}", anchor="middle", style="small")
        at += stride


def draw_view(view: str, formula: str) -> str:
    meant = VIEWS[view]
    read = {
        RIGHT_FORMULA: meant,
        CONTIGUOUS_FORMULA: Layout(meant.shape, (meant.shape[1], 1), meant.base),
        BASE_AGAIN: Layout(meant.shape, meant.strides, 2 * meant.base),
    }[formula]
    wrong = sum(_landing(read, element) != _landing(meant, element) for element in meant.elements)
    if wrong:
        verdict = f"The kernel gets {wrong} of {len(meant.elements)} elements wrong."
    elif formula == RIGHT_FORMULA:
        verdict = "The kernel reads every element from the right place."
    else:
        verdict = "This view hides the mistake: every element comes out right."
    lead = f"Shape {meant.shape}, strides {meant.strides}, base {meant.base}."
    tone: markup.Tone = "bad" if wrong else "good" if formula == RIGHT_FORMULA else "warn"
    views, reads = _matrix(meant, meant), _matrix(read, meant)
    return (
        markup.note(lead, verdict, tone)
        + markup.row([views.figure(f"`x = {view}`, coloured by row"), reads.figure("What the kernel reads")])
        + _storage(meant, offsets=True)
        + legend(reads.states, meanings=_MEANINGS)
    )


def views_widget() -> Explorer:
    return Explorer(
        draw_view,
        view=Buttons("x =", tuple(VIEWS), "a[:3, 1:4:2]", text=lambda view: f"`{view}`"),
        formula=Buttons("the kernel's offsets use", (RIGHT_FORMULA, CONTIGUOUS_FORMULA, BASE_AGAIN)),
    )


def draw_layout(m: int, n: int, stride_m: int, stride_n: int, base: int, element: Pair) -> str:
    layout = Layout((m, n), (stride_m, stride_n), base)
    positions = [_landing(layout, each) for each in layout.elements]
    outside = sum(at >= STORAGE for at in positions)
    if outside:
        verdict = f"PyTorch would refuse this view: it puts {count(outside, 'element')} outside the storage."
    elif positions == list(range(base, base + m * n)):
        verdict = "This view is contiguous."
    elif len(set(positions)) < m * n:
        verdict = f"Its {m * n} elements share {count(len(set(positions)), 'position')}."
    else:
        verdict = "This view is not contiguous."
    lead, matrix = f"x{list(element)} is at {layout.working(*element)}.", _matrix(layout, layout, element)
    return (
        markup.note(lead, verdict, "bad" if outside else "")
        + matrix.figure("The position of each element of `x`, coloured by row")
        + _storage(layout, element)
        + legend(matrix.states, meanings=_MEANINGS)
    )


def layout_widget() -> Explorer:
    def elements(values: dict[str, Any]) -> Slider:
        every = Layout((values["m"], values["n"]), (0, 0), 0).elements
        return Slider("element", every, every[-1], text=lambda element: str(list(element)))

    return Explorer(
        draw_layout,
        m=Slider("M", range(1, 7), 3),
        n=Slider("N", range(1, 7), 2),
        stride_m=Slider("stride_m", range(13), 6),
        stride_n=Slider("stride_n", range(7), 2),
        base=Slider("base", range(13), 1),
        element=elements,
    )


def draw_sectors(stride: int, start: int, dtype: str) -> str:
    size = ITEM_BYTES[dtype]
    per_sector = SECTOR_BYTES // size
    positions = [start + thread * stride for thread in range(WARP)]
    sectors = sorted({at // per_sector for at in positions})

    warp = Grid("the warp's threads", (24, 26))
    for thread, at in enumerate(positions):
        tip = f"thread {thread}\nposition {at}, byte {at * size}\nsector {at // per_sector}"
        warp.put(0, thread, str(thread), colour=sectors.index(at // per_sector), link=str(at), tip=tip)

    memory = Grid("the sectors fetched", (24, 22))
    for index, sector in enumerate(sectors):
        row, column = divmod(index, WARP // per_sector)
        x, y = memory.corner = column * (per_sector * 24 + 12), row * 40 + 15
        first_byte = sector * SECTOR_BYTES
        memory.label(
            x + 1, y - 7, f"sector {sector}: bytes {first_byte} to {first_byte + SECTOR_BYTES - 1}", "start"
        )
        for slot, at in enumerate(range(sector * per_sector, (sector + 1) * per_sector)):
            text = "" if at not in positions else str(positions.index(at)) if stride else "all"
            use = {"": "not asked for", "all": "every thread"}.get(text, f"thread {text}")
            memory.put(
                0, slot, text, colour=index if text else None, link=str(at), tip=f"position {at}\n{use}"
            )

    used, fetched = len(set(positions)) * size, len(sectors) * SECTOR_BYTES
    verdict = f"{fetched:,} bytes are fetched and {used} are used: {100 * used / fetched:.3g}%."
    if stride == 0:
        verdict += " One fetch serves all 32 threads, so this is cheap."
    tone: markup.Tone = "good" if used == fetched or stride == 0 else "warn" if 2 * used >= fetched else "bad"
    return (
        markup.note(f"{count(len(sectors), 'sector')}.", verdict, tone)
        + warp.figure(f"The warp. Thread `t` loads position `{start} + t * {stride}`.")
        + memory.figure(
            "The sectors fetched. Each element shows the thread that wants it; a blank one is wasted."
        )
    )


def sectors_widget() -> Explorer:
    return Explorer(
        draw_sectors,
        stride=Slider("stride", (0, 1, 2, 3, 4, 8, 16, 1024), 1),
        start=Slider("start", range(17)),
        dtype=Buttons("dtype", tuple(ITEM_BYTES)),
    )

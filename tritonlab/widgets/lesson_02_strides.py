"""Lesson 02's widgets: a matrix linked to its storage, and the sectors that a warp fetches."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from tritonlab.checking.wording import count
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Canvas, State, legend
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider

Pair = tuple[int, int]

STORAGE = 24
WARP, SECTOR_BYTES = 32, 32
ITEM_BYTES = {"float32": 4, "float16": 2}
RIGHT_FORMULA, CONTIGUOUS_FORMULA, BASE_AGAIN = "the strides", "`i * n + j`", "the strides plus the base"

_WIDTH, _HEIGHT, _MARGIN = 31, 26, 66
_MEANINGS: dict[State, str] = {"wrong": "not the element that belongs there", "stray": "outside the storage"}


@dataclass(frozen=True)
class Layout:
    shape: Pair
    strides: Pair
    base: int

    @property
    def elements(self) -> list[Pair]:
        return [(i, j) for i in range(self.shape[0]) for j in range(self.shape[1])]

    def position(self, i: int, j: int) -> int:
        return self.base + i * self.strides[0] + j * self.strides[1]

    def working(self, i: int, j: int) -> str:
        return f"{self.base} + {i} × {self.strides[0]} + {j} × {self.strides[1]} = {self.position(i, j)}"


#: Views of `a = torch.arange(24).view(4, 6)`.
VIEWS = {
    "a": Layout((4, 6), (6, 1), 0),
    "a.T": Layout((6, 4), (1, 6), 0),
    "a[2:]": Layout((2, 6), (6, 1), 12),
    "a[:, :3]": Layout((4, 3), (6, 1), 0),
    "a[:3, 1:4:2]": Layout((3, 2), (6, 2), 1),
    "a[1].expand(4, 6)": Layout((4, 6), (0, 1), 6),
}


def _matrix(read: Layout, meant: Layout, focus: Pair | None = None) -> str:
    """The positions that `read` gives, marked where they are not those of `meant`."""
    canvas = Canvas("the matrix")
    for j in range(read.shape[1]):
        canvas.text(_MARGIN + (j + 0.5) * _WIDTH, 8, f"j={j}", anchor="middle", style="soft small")
    for i, j in read.elements:
        at, y = read.position(i, j), 16 + i * _HEIGHT
        if j == 0:
            canvas.text(_MARGIN - 6, y + _HEIGHT / 2, f"i={i}", anchor="end", style="soft small")
        state: State = "stray" if at >= STORAGE else "wrong" if at != meant.position(i, j) else ""
        canvas.cell(
            _MARGIN + j * _WIDTH, y, _WIDTH, _HEIGHT, str(at), colour=i, state=state, link=str(at),
            focus=(i, j) == focus, tip=f"[{i}, {j}]\nposition {read.working(i, j)}",
        )  # fmt: skip
    return canvas.svg()


def _storage(layout: Layout, focus: Pair | None = None, *, offsets: bool = False) -> str:
    users: dict[int, list[Pair]] = defaultdict(list)
    for element in layout.elements:
        users[layout.position(*element)].append(element)

    canvas, top = Canvas("the storage"), 0 if focus is None else 36

    def note(x: float, line: int, text: str) -> None:
        canvas.text(x, top + _HEIGHT + 9 + 15 * line, text, anchor="middle", style="small")

    canvas.text(_MARGIN / 2, top + _HEIGHT / 2, "position", anchor="middle", style="small")
    note(_MARGIN / 2, 0, "i,j")
    if offsets:
        note(_MARGIN / 2, 1, "x_ptr +")
    for at in range(STORAGE):
        x, here = _MARGIN + at * _WIDTH, users[at]
        names = ", ".join(f"x[{i}, {j}]" for i, j in here[:6]) + (" and more" if len(here) > 6 else "")
        canvas.cell(
            x, top, _WIDTH, _HEIGHT, str(at), colour=here[0][0] if here else None, link=str(at),
            focus=focus in here, tip=f"position {at}\n{names or 'not part of x'}",
        )  # fmt: skip
        if here:
            note(x + _WIDTH / 2, 0, f"{here[0][0]},{here[0][1]}" if len(here) == 1 else f"×{len(here)}")
        if here and offsets:
            note(x + _WIDTH / 2, 1, str(at - layout.base))
    if focus is not None:
        _draw_steps(canvas, layout, focus, top)
    caption = "The storage, with the element of `x` at each position"
    if any(len(here) > 1 for here in users.values()):
        caption += ", or the number that share it"
    return markup.figure(caption, canvas.svg())


def _draw_steps(canvas: Canvas, layout: Layout, element: Pair, top: float) -> None:
    """The walk from the base to an element: a tall hop for each row, then a low one for each column."""
    at = layout.base
    for stride, height in [(layout.strides[0], 18)] * element[0] + [(layout.strides[1], 10)] * element[1]:
        if at + stride >= STORAGE:
            return
        if stride:
            start, end = (_MARGIN + (position + 0.5) * _WIDTH for position in (at, at + stride))
            hop = [(start + 3, top), (start + 6, top - height), (end - 6, top - height), (end - 3, top)]
            canvas.line(hop, arrow=True)
            canvas.text((start + end) / 2, top - height - 8, f"+{stride}", anchor="middle", style="small")
        at += stride


def draw_view(view: str, formula: str) -> str:
    meant = VIEWS[view]
    read = {
        RIGHT_FORMULA: meant,
        CONTIGUOUS_FORMULA: Layout(meant.shape, (meant.shape[1], 1), meant.base),
        BASE_AGAIN: Layout(meant.shape, meant.strides, 2 * meant.base),
    }[formula]
    wrong = [read.position(*e) for e in meant.elements if read.position(*e) != meant.position(*e)]
    states: list[State] = ["stray" if at >= STORAGE else "wrong" for at in wrong]
    if wrong:
        verdict = f"The kernel gets {len(wrong)} of {len(meant.elements)} elements wrong."
    elif formula == RIGHT_FORMULA:
        verdict = "The kernel reads every element from the right place."
    else:
        verdict = "This view hides the mistake: every element comes out right."
    lead = f"Shape {meant.shape}, strides {meant.strides}, base {meant.base}."
    tone: markup.Tone = "bad" if wrong else "good" if formula == RIGHT_FORMULA else "warn"
    return (
        markup.box(markup.paragraph(verdict, lead=lead), tone)
        + markup.row([
            markup.figure(f"`x = {view}`, coloured by row", _matrix(meant, meant)),
            markup.figure("What the kernel reads", _matrix(read, meant)),
        ])
        + _storage(meant, offsets=True)
        + legend((state for state in _MEANINGS if state in states), meanings=_MEANINGS)
    )  # fmt: skip


def views_widget() -> Explorer:
    return Explorer(
        draw_view,
        view=Buttons("x =", tuple(VIEWS), "a[:3, 1:4:2]", text=lambda view: f"`{view}`"),
        formula=Buttons("the kernel's offsets use", (RIGHT_FORMULA, CONTIGUOUS_FORMULA, BASE_AGAIN)),
    )


def draw_layout(m: int, n: int, stride_m: int, stride_n: int, base: int, element: Pair) -> str:
    layout = Layout((m, n), (stride_m, stride_n), base)
    positions = [layout.position(*each) for each in layout.elements]
    outside = sum(at >= STORAGE for at in positions)
    if outside:
        verdict = f"PyTorch would refuse this view: it puts {count(outside, 'element')} outside the storage."
    elif positions == list(range(base, base + m * n)):
        verdict = "This view is contiguous."
    elif len(set(positions)) < m * n:
        verdict = f"Its {m * n} elements share {count(len(set(positions)), 'position')}."
    else:
        verdict = "This view is not contiguous."
    lead = f"x[{element[0]}, {element[1]}] is at {layout.working(*element)}."
    return (
        markup.box(markup.paragraph(verdict, lead=lead), "bad" if outside else "")
        + markup.figure(
            "The position of each element of `x`, coloured by row", _matrix(layout, layout, element)
        )
        + _storage(layout, element)
        + legend(["stray"] if outside else [], meanings=_MEANINGS)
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
    per_sector, width = SECTOR_BYTES // size, 24
    positions = [start + thread * stride for thread in range(WARP)]
    sectors = sorted({at // per_sector for at in positions})

    warp = Canvas("the warp's threads")
    for thread, at in enumerate(positions):
        warp.cell(
            thread * width, 0, width, _HEIGHT, str(thread), colour=sectors.index(at // per_sector), link=str(at),
            tip=f"thread {thread}\nposition {at}, byte {at * size}\nsector {at // per_sector}",
        )  # fmt: skip

    memory = Canvas("the sectors fetched")
    for index, sector in enumerate(sectors):
        row, column = divmod(index, WARP // per_sector)
        x, y = column * (per_sector * width + 12), row * 40
        first_byte = sector * SECTOR_BYTES
        label = f"sector {sector}: bytes {first_byte} to {first_byte + SECTOR_BYTES - 1}"
        memory.text(x + 1, y + 8, label, style="soft small")
        for slot in range(per_sector):
            at = sector * per_sector + slot
            threads = [thread for thread, wanted in enumerate(positions) if wanted == at]
            text = "" if not threads else str(threads[0]) if len(threads) == 1 else "all"
            use = (
                "not asked for" if not threads else f"thread {text}" if len(threads) == 1 else "every thread"
            )
            memory.cell(
                x + slot * width, y + 15, width, 22, text, colour=index if threads else None, link=str(at),
                tip=f"position {at}\n{use}",
            )  # fmt: skip

    used, fetched = len(set(positions)) * size, len(sectors) * SECTOR_BYTES
    verdict = f"{fetched:,} bytes are fetched and {used} are used: {100 * used / fetched:.3g}%."
    if stride == 0:
        verdict += " One fetch serves all 32 threads, so this is cheap."
    tone: markup.Tone = "good" if used == fetched or stride == 0 else "warn" if 2 * used >= fetched else "bad"
    return (
        markup.box(markup.paragraph(verdict, lead=f"{count(len(sectors), 'sector')}."), tone)
        + markup.figure(f"The warp. Thread `t` loads position `{start} + t * {stride}`.", warp.svg())
        + markup.figure(
            "The sectors fetched. Each element shows the thread that wants it; a blank one is wasted.",
            memory.svg(),
        )
    )


def sectors_widget() -> Explorer:
    return Explorer(
        draw_sectors,
        stride=Slider("stride", (0, 1, 2, 3, 4, 8, 16, 1024), 1),
        start=Slider("start", range(17)),
        dtype=Buttons("dtype", tuple(ITEM_BYTES)),
    )

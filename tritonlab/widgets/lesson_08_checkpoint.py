"""Lesson 08's widget: a write audit of five launches of `out = max(x, 0)`, four of them faulty."""

import math
from collections import defaultdict
from dataclasses import dataclass

from tritonlab.units import count
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import State, legend
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider
from tritonlab.widgets.kit.grid import Grid

ROWS, BLOCK = 3, 4
#: How much wider than `x` the matrix is that it was sliced from.
_GAPS = {"contiguous": 0, "a slice": 2}
#: What `out` holds before the launch. None is each element's right value.
_FILLINGS = {"zeros": 0.0, "an old result": None, "NaN": math.nan}


@dataclass(frozen=True)
class _Kernel:
    rounds_up: bool = True
    masks_store: bool = True
    uses_input_stride: bool = False
    skips_zeros: bool = False


LAUNCHES = {
    "A": _Kernel(rounds_up=False),
    "B": _Kernel(),
    "C": _Kernel(masks_store=False),
    "D": _Kernel(uses_input_stride=True),
    "E": _Kernel(skips_zeros=True),
}


@dataclass(frozen=True)
class Store:
    program: tuple[int, int]
    lane: int
    value: float


@dataclass(frozen=True)
class Audit:
    """The lists have an item for each element of `out`, in order."""

    n: int
    #: The stores to each offset that got any, the earliest first.
    stores: dict[int, list[Store]]
    expected: list[float]
    values: list[float]

    def state(self, offset: int) -> State:
        stores = len(self.stores.get(offset, ()))
        if offset >= len(self.expected):
            return "stray"
        return "unwritten" if stores == 0 else "twice" if stores > 1 else ""

    def offsets(self, state: State) -> list[int]:
        known = sorted({*range(len(self.expected)), *self.stores})
        return [offset for offset in known if self.state(offset) == state]

    @property
    def wrong(self) -> list[bool]:
        return [value != wanted for value, wanted in zip(self.values, self.expected, strict=True)]


def _relu_of_x(row: int, column: int) -> float:
    """Every third element of `x` is negative."""
    return 0 if (row + column) % 3 == 2 else 10 * (row + 1) + column


def audit(launch: str, n: int, layout: str, memory: str, order: str) -> Audit:
    kernel = LAUNCHES[launch]
    blocks = -(-n // BLOCK) if kernel.rounds_up else n // BLOCK
    row_stride = n + _GAPS[layout] if kernel.uses_input_stride else n
    programs = [(row, block) for row in range(ROWS) for block in range(blocks)]
    stores = defaultdict(list)
    for row, block in programs if order == "forwards" else programs[::-1]:
        for lane in range(BLOCK):
            column = block * BLOCK + lane
            value = _relu_of_x(row, column) if column < n else 0
            if (column < n or not kernel.masks_store) and (value > 0 or not kernel.skips_zeros):
                stores[row * row_stride + column].append(Store((row, block), lane, value))

    expected = [_relu_of_x(row, column) for row in range(ROWS) for column in range(n)]
    filling = _FILLINGS[memory]
    before = expected if filling is None else [filling] * len(expected)
    values = [stores[offset][-1].value if offset in stores else old for offset, old in enumerate(before)]
    return Audit(n, dict(stores), expected, values)


def _matrix(description: str, n: int) -> Grid:
    grid = Grid(description, (32, 26), (52, 16))
    grid.name_columns(range(n))
    grid.name_rows((f"row {row}" for row in range(ROWS)), "soft small")
    return grid


def _stores_picture(run: Audit) -> Grid:
    grid, size = _matrix("the number of stores to each address", run.n), len(run.expected)
    # Offsets past the end carry on in a line of their own.
    beyond, strays = ROWS + 0.25, run.offsets("stray")
    if strays:
        grid.name_row(beyond, "beyond", "soft small")
    for offset in [*range(size), *strays]:
        stores = run.stores.get(offset, [])
        lines = [f"program {store.program}, lane {store.lane}, stores {store.value:g}" for store in stores]
        row, column = divmod(offset, run.n) if offset < size else (beyond, offset - size)
        grid.put(
            row, column, str(len(stores)), state=run.state(offset), colour=stores[-1].program[0] if stores else None,
            link=str(offset), tip="\n".join([f"offset {offset}", *(lines or ["no store"])]),
        )  # fmt: skip
    return grid


def _values_picture(run: Audit) -> Grid:
    grid = _matrix("the values in the result", run.n)
    for offset, (value, wanted, wrong) in enumerate(zip(run.values, run.expected, run.wrong, strict=True)):
        text, source = markup.number(value), "stored" if offset in run.stores else "there before the launch"
        tip = f"{text}, {source}\nPyTorch has {wanted:g}"
        grid.put(*divmod(offset, run.n), text, state="wrong" if wrong else "", link=str(offset), tip=tip)
    return grid


def _verdict(test: str, faults: list[str], otherwise: str) -> str:
    lead = f"{test} {'fails' if faults else 'passes'}."
    return markup.note(lead, " ".join(faults) or otherwise, "bad" if faults else "good")


def draw_audit(launch: str, n: int, layout: str, memory: str, order: str) -> str:
    run = audit(launch, n, layout, memory, order)
    labels: dict[State, str] = {
        "unwritten": "Never written",
        "twice": "Written more than once",
        "stray": "Written beyond the end",
    }
    found = {state: len(run.offsets(state)) for state in labels if run.offsets(state)}
    faults = [f"{labels[state]}: {count(number, 'element')}." for state, number in found.items()]
    differences = [f"Different from PyTorch's: {count(sum(run.wrong), 'value')}."] if any(run.wrong) else []
    stores, values = _stores_picture(run), _values_picture(run)
    colours = [f"last stored by a program of row {row}" for row in range(ROWS)]
    return (
        _verdict("The comparison", differences, "Every value equals PyTorch's.")
        + _verdict("The audit", faults, "Every element gets one store, and nothing else gets any.")
        + markup.paragraph(f"`x` has strides ({n + _GAPS[layout]}, 1), and `out` has ({n}, 1).", soft=True)
        + markup.row([
            stores.figure("How many stores each element of `out` gets"),
            values.figure("What `out` holds afterwards"),
        ])
        + legend(stores.states | values.states, colours=colours)
    )  # fmt: skip


def audit_widget() -> Explorer:
    return Explorer(
        draw_audit,
        launch=Buttons("launch", tuple(LAUNCHES)),
        n=Slider("width", range(4, 11), 8),
        layout=Buttons("x is", tuple(_GAPS)),
        memory=Buttons("out starts as", tuple(_FILLINGS)),
        order=Buttons("programs run", ("forwards", "backwards")),
    )

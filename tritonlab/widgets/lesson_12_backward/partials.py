"""A sum over rows in two launches."""

import math

import numpy as np

from tritonlab.units import count
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.explorer import Explorer, Slider
from tritonlab.widgets.kit.grid import Grid

#: Each row's `dy * normalised`.
TERMS = np.array([
    [2, -1, 3], [1, 4, 0], [-3, 2, 1], [5, 0, -2], [1, 1, 4],
    [0, -2, 2], [4, 3, -1], [-1, 1, 5], [2, 0, 1], [3, -4, 2],
])  # fmt: skip
REAL_M, REAL_N = 8192, 4096
#: The column at which the partials begin, and the one at which their sum does.
_PARTIALS, _SUM = 5.75, 11.1


def scratch_traffic(rows: int) -> float:
    """The real layer's float32 partials, written and read, over its four float16 matrices."""
    return 2 * math.ceil(REAL_M / rows) * REAL_N * 4 / (4 * REAL_M * REAL_N * 2)


def draw_partials(rows: int, m: int) -> str:
    grid = Grid("rows summed into partials, and partials into the weight's gradient", (54, 26), (60, 30))
    for column, heading in ((0, "dy * normalised"), (_PARTIALS, "partials"), (_SUM, "dweight")):
        grid.text(grid.x(column + 1), 16, heading, anchor="middle", style="bold")
    for column, launch in ((_PARTIALS / 2, "launch 1"), ((_PARTIALS + _SUM) / 2, "launch 2")):
        grid.text(grid.x(column + 1), 16, launch, anchor="middle", style="soft")
    grid.name_rows((f"row {row}" for row in range(m)), "soft small")

    def put(row: float, first: float, name: str, values: np.ndarray, colour: int | None) -> None:
        for j, value in enumerate(values):
            tip = f"{name}, column {j}"
            grid.put(row, first + j, markup.number(value), colour=colour, link=f"column {j}", tip=tip)

    firsts, middle, join, bus = range(0, m, rows), (m - 1) / 2, grid.x(3.25), grid.x(_SUM - 1.8)
    for program, first in enumerate(firsts):
        own = range(first, min(first + rows, m))
        centre = (own[0] + own[-1]) / 2
        y = grid.y(centre)
        for row in own:
            put(row, 0, f"row {row}", TERMS[row], program)
            grid.line([(grid.x(2.54), grid.y(row)), (join, y)], colour=program)
        grid.line([(join, y), (grid.x(_PARTIALS - 0.54), y)], colour=program, arrow=True)
        grid.label(join + 54, y - 9, f"program {program}")
        put(centre, _PARTIALS, f"program {program}'s partial", TERMS[own].sum(0), program)
        grid.line([(grid.x(_PARTIALS + 2.54), y), (bus, y), (bus, grid.y(middle))])
    grid.line([(bus, grid.y(middle)), (grid.x(_SUM - 0.54), grid.y(middle))], arrow=True)
    put(middle, _SUM, "dweight", TERMS[:m].sum(0), None)

    lead = f"{count(len(firsts), 'program')}, and {count(len(firsts), 'row')} of scratch."
    last = f"Program {len(firsts) - 1} takes {count(m - firsts[-1], 'row')} of the matrix."
    real = (
        f"At full size, {REAL_M:,} × {REAL_N:,} in float16, this `ROWS` gives "
        f"{count(math.ceil(REAL_M / rows), 'program')} in launch 1, and launch 2 has a partial from each to add up. "
        "Writing the partials and reading them back adds "
        f"{100 * scratch_traffic(rows):.3g}% to the bytes of `x`, `residual`, `dy` and `ds`."
    )
    caption = "The terms on the left never go to memory. Rows have the colour of their program"
    return markup.note(lead, last) + grid.figure(caption) + markup.paragraph(real)


def partials_widget() -> Explorer:
    return Explorer(
        draw_partials,
        rows=Slider("ROWS", (1, 2, 4, 8, 16, 64, 512, REAL_M), 4),
        m=Slider("M", range(1, len(TERMS) + 1), len(TERMS)),
    )

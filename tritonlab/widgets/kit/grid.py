"""Cells in rows and columns, with names beside and above them."""

from collections.abc import Iterable
from typing import Unpack

from tritonlab.widgets.kit.canvas import Canvas, Marks

Pair = tuple[float, float]


class Grid(Canvas):
    """Cells of `size` start at `corner`, with `gap` across and down. Set them again to draw another table.

    With `blocks=(4, 5)`, there are 5 more pixels after every 4 rows or columns.
    """

    def __init__(
        self,
        description: str,
        size: Pair,
        corner: Pair = (0, 0),
        *,
        gap: Pair = (0, 0),
        blocks: Pair = (1, 0),
    ) -> None:
        super().__init__(description)
        self.size, self.corner, self.gap, self.blocks = size, corner, gap, blocks

    def _middle(self, axis: int, index: float) -> float:
        between_blocks = index // self.blocks[0] * self.blocks[1]
        return self.corner[axis] + (index + 0.5) * self.size[axis] + index * self.gap[axis] + between_blocks

    def x(self, column: float) -> float:
        """The middle of a column. Column 0.5 is halfway between the first two."""
        return self._middle(0, column)

    def y(self, row: float) -> float:
        return self._middle(1, row)

    def put(
        self, row: float, column: float, text: str = "", *, span: int = 1, **marks: Unpack[Marks]
    ) -> None:
        """A cell that covers `span` columns."""
        (width, height), x = self.size, self.x(column)
        reach = self.x(column + span - 1) - x
        self.cell(x - width / 2, self.y(row) - height / 2, width + reach, height, text, **marks)

    def name_row(self, row: float, name: str, style: str = "") -> None:
        self.text(self.corner[0] - 8, self.y(row), name, anchor="end", style=style)

    def name_rows(self, names: Iterable[object], style: str = "", *, current: int | None = None) -> None:
        for row, name in enumerate(names):
            self.name_row(row, str(name), "bold" if row == current else style)

    def name_columns(self, names: Iterable[object], title: str = "") -> None:
        if title:
            self.label(self.corner[0] - 8, self.corner[1] - 9, title, "end")
        for column, name in enumerate(names):
            self.label(self.x(column), self.corner[1] - 9, str(name))

    def join(
        self, row: int, source: float, column: float, *, colour: int | None = None, style: str = ""
    ) -> None:
        """A line to a cell, from the one in column `source` of the row above."""
        half = self.size[1] / 2
        ends = [(self.x(source), self.y(row - 1) + half), (self.x(column), self.y(row) - half)]
        self.line(ends, colour=colour, style=style)

from kernels_ref.grouped_order import grouped_order
from tritonlab.exercises.lesson_15_fast_matmul.grouped_matmul import (
    ONE_GROUP,
    PAIR_SWAPPED,
    ROW_MAJOR,
    SHORT_GROUP_TURNED,
)
from tritonlab.exercises.model import Mistake

Tile = tuple[int, int]


def _every_group_full(tiles_m: int, tiles_n: int, group_m: int) -> list[Tile]:
    return grouped_order(tiles_m + -tiles_m % group_m, tiles_n, group_m)[: tiles_m * tiles_n]


def _rows_turned(tiles_m: int, tiles_n: int, group_m: int) -> list[Tile]:
    top = tiles_m - tiles_m % group_m
    return [
        (row if row < top else top + (row - top + top * tiles_n) % (tiles_m - top), column)
        for row, column in grouped_order(tiles_m, tiles_n, group_m)
    ]


MISTAKES = (
    Mistake(
        "The last group is treated as if it were full, so some programs get a row of tiles that does not "
        "exist. Its height is the number of rows that are left.",
        _every_group_full,
    ),
    Mistake(SHORT_GROUP_TURNED, _rows_turned),
    Mistake(ROW_MAJOR, lambda tiles_m, tiles_n, group_m: grouped_order(tiles_m, tiles_n, 1)),
    Mistake(ONE_GROUP, lambda tiles_m, tiles_n, group_m: grouped_order(tiles_m, tiles_n, tiles_m)),
    Mistake(
        "Every group lands on the first one's rows. Add the row at which the group begins.",
        lambda *grid: [(row % grid[2], column) for row, column in grouped_order(*grid)],
    ),
    Mistake(PAIR_SWAPPED, lambda *grid: [(column, row) for row, column in grouped_order(*grid)]),
)

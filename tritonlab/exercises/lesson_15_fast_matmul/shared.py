"""What this lesson's exercises share."""

import itertools
from collections.abc import Iterator

import numpy as np
import torch

from tritonlab.exercises.model import FaultError, Mistake
from tritonlab.runtime.recording import Access, Launch, Recording

Tile = tuple[int, int]


def tiles_in_groups(tiles_m: int, tiles_n: int, group_m: int) -> list[Tile]:
    tiles = itertools.product(range(tiles_m), range(tiles_n))
    return sorted(tiles, key=lambda tile: (tile[0] // group_m, tile[1], tile[0]))


def _every_group_full(tiles_m: int, tiles_n: int, group_m: int) -> list[Tile]:
    return tiles_in_groups(tiles_m + -tiles_m % group_m, tiles_n, group_m)[: tiles_m * tiles_n]


def _rows_turned(tiles_m: int, tiles_n: int, group_m: int) -> list[Tile]:
    top = tiles_m - tiles_m % group_m
    return [
        (row if row < top else top + (row - top + top * tiles_n) % (tiles_m - top), column)
        for row, column in tiles_in_groups(tiles_m, tiles_n, group_m)
    ]


ORDER_MISTAKES = (
    Mistake(
        "The last group is treated as if it were full, so some programs get a row of tiles that does not "
        "exist. Its height is the number of rows that are left.",
        _every_group_full,
    ),
    Mistake(
        "Every tile has an owner, but the short group does not start at its top. Take the remainder of the "
        "program's place within its group, and not of `pid`.",
        _rows_turned,
    ),
    Mistake(
        "That is row-major order. Within a group, go down a column before you move across.",
        lambda tiles_m, tiles_n, group_m: tiles_in_groups(tiles_m, tiles_n, 1),
    ),
    Mistake(
        "That goes down whole columns, as if there were one group. Move across after `group_m` rows.",
        lambda tiles_m, tiles_n, group_m: tiles_in_groups(tiles_m, tiles_n, tiles_m),
    ),
    Mistake(
        "Every group lands on the first one's rows. Add the row at which the group begins.",
        lambda *grid: [(row % grid[2], column) for row, column in tiles_in_groups(*grid)],
    ),
    Mistake(
        "The pair is the wrong way round. The row of tiles comes first.",
        lambda *grid: [(column, row) for row, column in tiles_in_groups(*grid)],
    ),
)


def rounded(x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return x.to(dtype).double()


def writes_of(recording: Recording, *, to_result: bool) -> Iterator[tuple[Launch, Access]]:
    for launch in recording.launches:
        for access in launch.accesses:
            is_result = recording.is_output(launch.views[access.pointer])
            if access.writes and is_result == to_result and access.active.any():
                yield launch, access


def limit_scratch(recording: Recording, allowed: int, title: str, advice: str) -> None:
    writes = list(writes_of(recording, to_result=False))
    written = sum(np.unique(access.touched()).size for _, access in writes)
    if written > allowed:
        launch, access = writes[0]
        explanation = (
            f"The values are right, but this stores to `{recording.name_of(launch, access.pointer)}`, which is not "
            f"the result. Scratch values written: {written:,}, where the contract allows {allowed or 'none'}. {advice}"
        )
        raise FaultError("extra-work", title, explanation, access.site)


Sizes = tuple[int, int, int]

from collections import defaultdict

import numpy as np
import torch

from tritonlab.exercises.common.products import Pair, operands, viewed
from tritonlab.exercises.limits import MATRICES, PRODUCTS
from tritonlab.exercises.model import Bounds, Case, Exercise, FaultError, Tier
from tritonlab.exercises.tolerances import dot_error
from tritonlab.runtime.recording import Access, Recording

from .shared import ORDER_MISTAKES, Sizes, Tile, tiles_in_groups, writes_of


def _tiles_as_launched(recording: Recording, width: int) -> list[tuple[Tile, Access]]:
    """Each program's tile, counted in tiles, and its first store. A GPU steps the grid's first axis fastest."""
    positions = {id(launch): position for position, launch in enumerate(recording.launches)}
    stores: dict[tuple[int, ...], Access] = {}
    offsets: dict[tuple[int, ...], list[np.ndarray]] = defaultdict(list)
    for launch, access in writes_of(recording, to_result=True):
        turn = (positions[id(launch)], *reversed(launch.program_id(access.program)))
        stores.setdefault(turn, access)
        offsets[turn].append(
            launch.views[access.pointer].start - recording.outputs[0].start + access.touched()
        )
    elements = {turn: np.divmod(np.concatenate(offsets[turn]), width) for turn in sorted(stores)}
    tops, lefts = (np.unique([indices[axis].min() for indices in elements.values()]) for axis in (0, 1))
    launched = []
    for turn, (rows, columns) in elements.items():
        down, across = tops.searchsorted(rows, "right") - 1, lefts.searchsorted(columns, "right") - 1
        if np.ptp(down) or np.ptp(across):
            explanation = (
                "The values are right, but one program stores to several tiles of the result. "
                "Launch a program for each tile."
            )
            raise FaultError("extra-work", "A program has more than one tile", explanation, stores[turn].site)
        launched.append(((int(down[0]), int(across[0])), stores[turn]))
    return launched


def _why_misordered(tiles: list[Tile], tiles_m: int, tiles_n: int, group_m: int) -> str:
    for mistake in ORDER_MISTAKES:
        if mistake.result and mistake.result(tiles_m, tiles_n, group_m) == tiles:
            return mistake.explanation
    return "Use the arithmetic of `grouped_tile`, with the `group_m` that you are given."


def require_grouped_order(recording: Recording, a: torch.Tensor, b: torch.Tensor, group_m: int) -> None:
    launched = _tiles_as_launched(recording, b.shape[1])
    tiles = [tile for tile, _ in launched]
    tiles_m, tiles_n = (1 + max(axis) for axis in zip(*tiles, strict=True))
    wanted = tiles_in_groups(tiles_m, tiles_n, group_m)
    for pid, ((tile, store), right) in enumerate(zip(launched, wanted, strict=False)):
        if tile == right:
            continue
        cause = _why_misordered(tiles, tiles_m, tiles_n, group_m)
        raise FaultError(
            "extra-work",
            "The tiles are not in grouped order",
            f"The values are right, but with {tiles_m} × {tiles_n} tiles and `group_m` = {group_m}, program "
            f"{pid} computes tile {tile}, and should compute {right}. {cause}",
            store.site,
        )


def grouped(
    group: str, sizes: Sizes, group_m: int, dtype: torch.dtype = torch.float16, *, tier: Tier = "always"
) -> Case:
    return Case(group, *operands(*sizes, dtype), group_m, tier=tier)


def grouped_views(sizes: Sizes, a_strides: Pair, b_strides: Pair) -> Case:
    a, b = operands(*sizes)
    return Case("strided inputs", viewed(a, a_strides), viewed(b, b_strides), 2)


# An order shows only where there are several tiles each way. Each group has larger cases for larger tiles.
grouped_matmul = Exercise(
    id="grouped_matmul",
    parameters=("a", "b", "group_m"),
    title="Grouped and tuned",
    spec=lambda a, b, group_m: a @ b,
    tolerance=lambda expected, a, b, group_m: dot_error(len(b)) * (a.abs() @ b.abs()),
    requirement=require_grouped_order,
    cases=(
        grouped("tall grids", (71, 37, 3), 2),
        grouped("tall grids", (139, 67, 3), 3),
        grouped("tall grids", (263, 131, 3), 2, tier="stretch"),
        grouped("tall grids", (523, 259, 3), 2, tier="stretch"),
        grouped("tall grids", (2001, 777, 517), 7, tier="gpu"),
        grouped("wide grids", (37, 133, 3), 5),
        grouped("wide grids", (133, 263, 3), 5, tier="stretch"),
        grouped("wide grids", (1024, 2048, 512), 8, torch.bfloat16, tier="gpu"),
        grouped("one tile", (5, 7, 133), 2),
        grouped("one tile", (1, 1, 1), 1, torch.bfloat16),
        grouped_views((5, 7, 37), (79, 2), (3, 115)),
    ),
    bounds=Bounds(MATRICES, *(grouped("tall grids", sizes, 7) for sizes in PRODUCTS)),
    hints=(
        "The kernel's part is `grouped_tile`, with `pid = tl.program_id(0)`, `tiles_m = tl.cdiv(m, BLOCK_M)` "
        "and `tiles_n = tl.cdiv(n, BLOCK_N)`. Write `//` and `%` for `divmod`, and `tl.minimum` for `min`.",
        "The wrapper cannot know the block sizes, so its grid is a function of `meta`, which returns a tuple "
        "with one item: the number of tiles.",
        'That number is `triton.cdiv(m, meta["BLOCK_M"]) * triton.cdiv(n, meta["BLOCK_N"])`. Launch with '
        "`(a, *a.stride(), b, *b.stride(), c, m, n, k, group_m)`, and leave the block sizes to the tuner.",
    ),
)

"""Lesson 01: grids, blocks and masks."""

import torch

from tritonlab.exercises.inputs import (
    FLOATS,
    Tensor,
    Values,
    distinct_integers,
    normal,
    uniform,
    wide_ranging,
)
from tritonlab.exercises.limits import HUGE, LONG, MATRICES, TALL_AND_WIDE, VECTORS
from tritonlab.exercises.model import Bounds, Case, Choice, Exercise, Lesson, Mistake, Question, Tier


def _ranges(n: int, block_size: int) -> list[tuple[int, int]]:
    return [(start, min(start + block_size, n)) for start in range(0, n, block_size)]


block_ranges = Exercise(
    id="block_ranges",
    parameters=("n", "block_size"),
    title="Share out the elements",
    contract="For each program, in order, the pair `(start, stop)`: it owns `start` up to `stop - 1`.",
    is_kernel=False,
    spec=_ranges,
    cases=(
        *(Case("a ragged tail", n, block) for n, block in [(17, 8), (10, 4), (1000, 256)]),
        *(Case("an exact fit", n, block) for n, block in [(16, 8), (8, 8), (20, 1)]),
        *(Case("less than one block", n, block) for n, block in [(3, 16), (1, 32), (0, 64)]),
        Case("sizes that floats cannot hold", 2**60 + 1, 2**59),
    ),
    hints=(
        "First work out how many programs there are. `n // block_size` is one short when there is a tail.",
        "`(n + block_size - 1) // block_size` rounds up using integers alone, and gives 0 for `n = 0`.",
        "Program `pid` starts at `pid * block_size`. It stops a block later, or at `n` if that comes first.",
    ),
    mistakes=(
        Mistake(
            "That is what dividing and rounding down gives: no program is left for the tail.",
            lambda n, size: _ranges(n, size)[: n // size],
        ),
        Mistake(
            "That is what `n // block_size + 1` programs give: one too many whenever the blocks fit exactly.",
            lambda n, size: [(pid * size, min((pid + 1) * size, n)) for pid in range(n // size + 1)],
        ),
        Mistake(
            "The last program claims a whole block, though the data ends at `n`.",
            lambda n, size: [(start, start + size) for start in range(0, n, size)],
        ),
        Mistake(
            "Those are last indices. `stop` is one past the last, as in `range`.",
            lambda n, size: [(start, stop - 1) for start, stop in _ranges(n, size)],
        ),
        Mistake(
            "That is what `n / block_size` gives: a float keeps 53 bits, so the tail was rounded away.",
            lambda n, size: _ranges(int(float(n)), size),
        ),
    ),
)


def vector_pair(
    group: str,
    n: int,
    dtype: torch.dtype = torch.float32,
    values: Values | None = None,
    tier: Tier = "always",
) -> Case:
    values = values or (distinct_integers if n < 100 else normal())
    return Case(group, Tensor((n,), dtype, values), Tensor((n,), dtype, values), tier=tier)


vector_add = Exercise(
    id="vector_add",
    parameters=("x", "y"),
    title="Add two vectors of any length",
    contract="`x` and `y` are 1-D, contiguous, of one float dtype and any length from 0. Return `x + y`.",
    spec=lambda x, y: x + y,
    cases=(
        *(vector_pair("ragged tails", n) for n in (17, 127, 1025)),
        *(vector_pair("exact multiples", n) for n in (64, 2048)),
        *(vector_pair("one element and none", n) for n in (1, 0)),
        vector_pair("many programs", 5003),
        vector_pair("many programs", 70_001, tier="stretch"),
        vector_pair("many programs", 2**20 + 3, tier="stretch"),
        vector_pair("many programs", 2**23 + 5, tier="gpu"),
        *(vector_pair("every dtype", 131, dtype) for dtype in FLOATS[1:]),
        vector_pair("extreme values", 131, values=wide_ranging(1e18)),
        vector_pair("extreme values", 131, torch.bfloat16, wide_ranging(1e18)),
        vector_pair("extreme values", 131, torch.float16, uniform(-30_000, -10_000)),
        Case("ragged tails", Tensor((133,), offset=3), Tensor((133,), offset=1)),
    ),
    bounds=Bounds(VECTORS, *(vector_pair("many programs", n) for n in (LONG + 3, HUGE))),
    hints=(
        "Kernel: find this program's offsets, make a mask from them, load twice, store once.",
        "The offsets are `pid * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)`, and a lane is real if `offsets < n`.",
        "Wrapper: `torch.empty_like(x)`, a grid of `(triton.cdiv(n, BLOCK_SIZE),)`, the launch, the `return`.",
    ),
    mistakes=(
        Mistake("The result equals `x + x`: both loads read `x`.", lambda x, y: x + x),
        Mistake("The result equals `y + y`: both loads read `y`.", lambda x, y: y + y),
        Mistake("The result equals `x`: `y` is never added.", lambda x, y: x),
        Mistake("The result equals `x - y`.", lambda x, y: x - y),
        Mistake("The result equals `x * y`.", lambda x, y: x * y),
        Mistake(
            "Every program added the first block: the loads' offsets lack `pid * BLOCK_SIZE`.",
            lambda x, y, block: (x + y)[torch.arange(len(x)) % block],
        ),
        Mistake(
            "The values were rounded to float16 on the way. Keep them in the input's dtype, or in float32.",
            lambda x, y: (x.half() + y.half()).double(),
        ),
    ),
)


def outer_pair(
    group: str,
    m: int,
    n: int,
    dtype: torch.dtype = torch.float32,
    values: Values | None = None,
    tier: Tier = "always",
) -> Case:
    values = values or (distinct_integers if m * n < 100 else normal())
    return Case(group, Tensor((m,), dtype, values), Tensor((n,), dtype, values), tier=tier)


outer_sum = Exercise(
    id="outer_sum",
    parameters=("x", "y"),
    title="An outer sum on a 2-D grid",
    contract=(
        "`x` is `[M]` and `y` is `[N]`, contiguous and of one float dtype, with M, N >= 1. "
        "Return the `[M, N]` matrix whose element `[i, j]` is `x[i] + y[j]`."
    ),
    spec=lambda x, y: x[:, None] + y[None, :],
    cases=(
        *(outer_pair("ragged edges", m, n) for m, n in [(3, 5), (5, 5), (19, 35)]),
        *(outer_pair("exact multiples", m, n) for m, n in [(16, 32), (64, 64)]),
        *(outer_pair("one row or column", m, n) for m, n in [(1, 9), (9, 1)]),
        *(outer_pair("many programs", m, n) for m, n in [(3, 301), (301, 3), (67, 70)]),
        outer_pair("many programs", 261, 270, tier="stretch"),
        outer_pair("many programs", 2051, 3001, tier="gpu"),
        *(outer_pair("every dtype", 19, 35, dtype) for dtype in FLOATS[1:]),
        outer_pair("extreme values", 19, 35, values=wide_ranging(1e18)),
        outer_pair("extreme values", 19, 35, torch.float16, uniform(-30_000, -10_000)),
    ),
    bounds=Bounds(MATRICES, *(outer_pair("many programs", m, n) for m, n in TALL_AND_WIDE)),
    hints=(
        "Make `rows` from `tl.program_id(0)` and `columns` from `tl.program_id(1)`, each as in `vector_add`.",
        "Load a 1-D block of `x` at `rows` and one of `y` at `columns`. `x[:, None] + y[None, :]` is the tile.",
        "Element `[i, j]` is at `i * n + j`, so the tile's offsets are `rows[:, None] * n + columns[None, :]`. "
        "Its mask is the row test `&` the column test, broadcast in the same way.",
    ),
    mistakes=(
        Mistake(
            "The result is transposed: `x` must run down the rows and `y` along the columns.",
            lambda x, y: (y[:, None] + x[None, :]).reshape(len(x), len(y)),
        ),
        Mistake("That is the outer product, `x[i] * y[j]`.", lambda x, y: x[:, None] * y[None, :]),
        Mistake(
            "Every row is the same, `x[j] + y[j]`: `x` needs `[:, None]` to run down the rows.",
            lambda x, y: (torch.cat([x, y * 0])[: len(y)] + y).expand(len(x), len(y)),
        ),
    ),
)


def signal(
    group: str,
    n: int,
    dtype: torch.dtype = torch.float32,
    values: Values | None = None,
    tier: Tier = "always",
) -> Case:
    return Case(group, Tensor((n,), dtype, values or (distinct_integers if n < 100 else normal())), tier=tier)


differences = Exercise(
    id="differences",
    parameters=("x",),
    title="Find the bugs",
    contract=(
        "`x` is 1-D, contiguous and float, with N >= 1 elements. "
        "Return the N - 1 differences between neighbours: element `i` is `x[i + 1] - x[i]`."
    ),
    spec=lambda x: x[1:] - x[:-1],
    cases=(
        *(signal("ragged tails", n) for n in (6, 20, 1027)),
        *(signal("exact multiples", n) for n in (9, 64, 1025)),
        *(signal("the shortest inputs", n) for n in (2, 3)),
        signal("many programs", 5003),
        signal("many programs", 70_001, tier="stretch"),
        signal("many programs", 2**20 + 3, tier="stretch"),
        signal("many programs", 2**23 + 5, tier="gpu"),
        *(signal("every dtype", 131, dtype) for dtype in FLOATS[1:]),
        signal("extreme values", 131, values=wide_ranging(1e18)),
        signal("extreme values", 131, torch.float16, uniform(-30_000, -10_000)),
        Case("the shortest inputs", Tensor((1,), values=distinct_integers)),
    ),
    bounds=Bounds(VECTORS, *(signal("many programs", n) for n in (LONG + 3, HUGE))),
    hints=(
        "There are three bugs. Mend the one that the check names, then run it again.",
        "Decide what a lane stands for: one element of the output. There are `n - 1` of those.",
        "The grid must round up, each program must start a whole block after the one before, "
        "and the mask must count outputs, not inputs.",
    ),
    mistakes=(Mistake("The signs are reversed: that is `x[i] - x[i + 1]`.", lambda x: x[:-1] - x[1:]),),
)

QUESTIONS = (
    Question(
        "01-programs",
        "A vector has 17 elements, and each program handles a block of 8. How many programs are needed?",
        (
            Choice("2", "Two programs cover elements 0 to 15. Element 16 would have no owner."),
            Choice(
                "2.125", "That is 17 / 8, but programs come in whole numbers. Which way must it be rounded?"
            ),
            Choice(
                "3", "They take 0 to 7, 8 to 15 and 16 to 23. Only one lane of the last is real.", right=True
            ),
            Choice("17", "That would be one program an element. Here each program takes eight at once."),
        ),
    ),
    Question(
        "01-load-mask",
        "The store has a mask, but the loads have none. The extra lanes are never stored. Is the kernel right?",
        (
            Choice(
                "Yes: what they load is thrown away",
                "The values are thrown away, but the reads still happen, at addresses that are not yours.",
            ),
            Choice(
                "No: the result is wrong",
                "The stored values are all right. That is what makes this bug so easy to miss.",
            ),
            Choice(
                "No: it reads memory that it does not own",
                "Usually your process has more memory there, and nothing shows. One day the tensor ends where "
                "that memory does, and the launch dies with an illegal memory access.",
                right=True,
            ),
        ),
    ),
    Question(
        "01-column-mask",
        "A tile of 4 × 4 lanes covers a corner of a 5 × 6 matrix: rows 0 to 3 and columns 4 to 7. "
        "With no mask on the columns, where does the lane for row 0, column 6 store?",
        (
            Choice(
                "Past the end of the matrix", "Its offset is 0 × 6 + 6 = 6, and the matrix has 30 elements."
            ),
            Choice(
                "In row 1, column 0",
                "Offset 6 is the start of the next row, which another program owns. That is inside the matrix, "
                "so nothing crashes: both programs store there, and the later one wins.",
                right=True,
            ),
            Choice(
                "Nowhere: there is no column 6", "The kernel knows only offsets, and 0 × 6 + 6 is a good one."
            ),
        ),
    ),
)

LESSON = Lesson(
    id="01-grids-and-masks",
    title="Grids and masks",
    summary="Split work of any size among programs, so that every output has exactly one owner.",
    exercises=(block_ranges, vector_add, outer_sum, differences),
    questions=QUESTIONS,
)

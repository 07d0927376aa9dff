"""Lesson 02: strides, views and broadcasting."""

import torch

from tritonlab.exercises.inputs import Tensor, Values, distinct_integers, normal, uniform, wide_ranging
from tritonlab.exercises.limits import MATRICES, TALL_AND_WIDE
from tritonlab.exercises.model import Bounds, Case, Choice, Exercise, Lesson, Mistake, Question

Pair = tuple[int, int]


def _positions(shape: Pair, strides: Pair, base: int) -> list[list[int]]:
    return [[base + i * strides[0] + j * strides[1] for j in range(shape[1])] for i in range(shape[0])]


storage_positions = Exercise(
    id="storage_positions",
    parameters=("shape", "strides", "base"),
    title="Find the elements",
    contract="A list of rows, in which item `[i][j]` is the position of element `[i, j]` in the storage.",
    is_kernel=False,
    spec=_positions,
    cases=(
        Case("contiguous", (2, 3), (3, 1), 0),
        Case("transposed", (3, 2), (1, 3), 0),
        Case("sliced", (3, 2), (6, 2), 1),
        Case("sliced", (2, 5), (40, 3), 22),
        Case("broadcast", (3, 4), (0, 1), 6),
        Case("broadcast", (3, 4), (6, 0), 2),
        Case("broadcast", (2, 3), (0, 0), 9),
        Case("one row or column", (1, 4), (9, 2), 5),
        Case("one row or column", (4, 1), (9, 2), 5),
    ),
    hints=(
        "Start at `base`. Each step down adds `strides[0]`, and each step to the right adds `strides[1]`.",
        "The shape says only how far `i` and `j` run. It has no part in the position.",
        "Use two comprehensions, one inside the other: the outer over `i`, the inner over `j`.",
    ),
    mistakes=(
        Mistake(
            "Those positions start from 0. Element `[0, 0]` is at `base`.",
            lambda shape, strides, base: _positions(shape, strides, 0),
        ),
        Mistake(
            "That is `base + i * n + j`, which holds only for a contiguous matrix. Use the strides.",
            lambda shape, strides, base: _positions(shape, (shape[1], 1), base),
        ),
        Mistake(
            "The strides are swapped: `strides[0]` goes with the row `i`, and `strides[1]` with the column `j`.",
            lambda shape, strides, base: _positions(shape, strides[::-1], base),
        ),
        Mistake(
            "Each step to the right adds 1 there. It should add `strides[1]`.",
            lambda shape, strides, base: _positions(shape, (strides[0], 1), base),
        ),
        Mistake(
            "The positions are right, but they are in one flat list. Return a list for each row.",
            lambda shape, strides, base: [at for row in _positions(shape, strides, base) for at in row],
        ),
    ),
)


def matrix(
    m: int,
    n: int,
    strides: Pair | None = None,
    *,
    offset: int = 0,
    dtype: torch.dtype = torch.float32,
    values: Values | None = None,
) -> Tensor:
    return Tensor((m, n), dtype, values or (distinct_integers if m * n < 100 else normal()), strides, offset)


def transposed(
    m: int, n: int, *, offset: int = 0, dtype: torch.dtype = torch.float32, values: Values | None = None
) -> Tensor:
    return matrix(m, n, (1, m), offset=offset, dtype=dtype, values=values)


def sliced(m: int, n: int, step: int = 2, *, offset: int = 0, dtype: torch.dtype = torch.float32) -> Tensor:
    """Every other row and every `step`th column of a wider matrix."""
    return matrix(m, n, (2 * (n * step + 1), step), offset=offset, dtype=dtype)


def _restrided(x: torch.Tensor, *strides: int) -> torch.Tensor:
    """What a kernel reads from `x`'s pointer if it believes in these strides."""
    return x.as_strided(x.shape, strides, x.storage_offset())


# Most groups start with a transposed input. A wrong formula stays in bounds there, so its result can be named.
_LAYOUT_CASES = (
    Case("transposed", transposed(2, 3)),
    Case("transposed", transposed(32, 32)),
    Case("sliced", matrix(3, 2, (6, 2), offset=1)),
    Case("sliced", sliced(19, 35, 3)),
    Case("sliced", matrix(19, 35, (2, 45))),
    *(Case("broadcast", matrix(5, 11, strides)) for strides in [(0, 1), (3, 0), (0, 0)]),
    Case("storage offsets", matrix(3, 5, offset=10)),
    Case("storage offsets", transposed(5, 11, offset=7)),
    Case("one row or column", matrix(1, 1, (6, 2), offset=3)),
    Case("one row or column", matrix(301, 1, (3, 1))),
    Case("one row or column", matrix(1, 301, (1, 3))),
    Case("one row or column", matrix(1, 4099, (1, 3)), tier="stretch"),
    Case("many programs", transposed(67, 70)),
    Case("many programs", transposed(131, 133), tier="stretch"),
    Case("many programs", sliced(261, 270, offset=5), tier="stretch"),
    Case("many programs", transposed(2051, 3001, offset=5), tier="gpu"),
    Case("dtypes and extreme values", transposed(11, 19, dtype=torch.float16, values=uniform(-60_000, -1))),
    Case("dtypes and extreme values", transposed(11, 19, dtype=torch.bfloat16, values=wide_ranging(1e18))),
    Case("dtypes and extreme values", transposed(11, 19, values=wide_ranging(1e18))),
)

_LAYOUT_BOUNDS = Bounds(MATRICES, *(Case("many programs", transposed(m, n)) for m, n in TALL_AND_WIDE))

strided_copy = Exercise(
    id="strided_copy",
    parameters=("x",),
    title="Copy any view",
    contract=(
        "`x` is a 2-D float tensor, not empty, with any strides (0 too) and any storage offset. "
        "Return a new contiguous tensor with exactly the same values."
    ),
    spec=lambda x: x.clone(memory_format=torch.contiguous_format),
    exact=True,
    cases=_LAYOUT_CASES,
    bounds=_LAYOUT_BOUNDS,
    hints=(
        "The kernel needs two tiles of offsets: one into `x`, from its strides, and one into the result, "
        "which is contiguous. One mask, made from `rows` and `columns`, serves both.",
        "Load from `x_ptr + rows * stride_m + columns * stride_n`, with nothing added for the storage offset. "
        "Store at `out_ptr + rows * n + columns`.",
        "Wrapper: `torch.empty((m, n), dtype=x.dtype, device=x.device)`, a grid with a `triton.cdiv` for each "
        "axis, and `x.stride(0), x.stride(1)` among the arguments.",
    ),
    mistakes=(
        Mistake(
            "The elements came out in the order in which they lie in the storage, as they do when the load and "
            "the store share their offsets. The load needs the strides of `x`, and the store those of the result.",
            lambda x: _restrided(x, x.shape[1], 1),
        ),
        Mistake(
            "That is what a column stride of 1 gives. Multiply the columns by `x.stride(1)`.",
            lambda x: _restrided(x, x.stride(0), 1),
        ),
        Mistake(
            "The strides are swapped: `x.stride(0)` goes with the rows, and `x.stride(1)` with the columns.",
            lambda x: _restrided(x, x.stride(1), x.stride(0)),
        ),
        Mistake(
            "The values were rounded to float16 on the way. A copy needs no conversion.",
            lambda x: x.half().double(),
        ),
    ),
)

_HUGE, _NEGATIVE = wide_ranging(1e18), uniform(-30_000, -10_000)

broadcast_add = Exercise(
    id="broadcast_add",
    parameters=("x", "y"),
    title="Add with broadcasting",
    contract=(
        "`x` and `y` are 2-D, not empty and of one float dtype, each with any strides and storage offset. "
        "Along each axis their sizes are equal, or one of them is 1. Return `x + y`, new and contiguous."
    ),
    spec=lambda x, y: x + y,
    cases=(
        Case("different layouts", matrix(2, 3), transposed(2, 3)),
        Case("different layouts", transposed(16, 32), matrix(16, 32)),
        Case("different layouts", sliced(11, 19, offset=3), sliced(11, 19, 3, offset=8)),
        Case("different layouts", matrix(5, 11, (0, 2)), matrix(5, 11, (3, 0))),
        Case("y is broadcast", matrix(3, 5), matrix(1, 5)),
        Case("y is broadcast", transposed(5, 11), matrix(5, 1, (7, 1), offset=2)),
        Case("y is broadcast", matrix(3, 301), matrix(1, 1)),
        Case("x is broadcast", matrix(1, 5, (10, 2), offset=1), matrix(3, 5)),
        Case("x is broadcast", matrix(301, 1), transposed(301, 3)),
        Case("both are broadcast", matrix(1, 1), matrix(1, 1, offset=4)),
        Case("both are broadcast", matrix(5, 1), matrix(1, 11)),
        Case("both are broadcast", matrix(1, 11, (1, 3)), matrix(5, 1, (2, 1))),
        Case("many programs", matrix(67, 70), transposed(67, 70)),
        Case("many programs", transposed(261, 270), sliced(261, 270), tier="stretch"),
        Case("many programs", transposed(2051, 3001), sliced(1, 3001, offset=5), tier="gpu"),
        Case(
            "every dtype",
            matrix(11, 19, dtype=torch.float16, values=_NEGATIVE),
            transposed(11, 19, dtype=torch.float16, values=_NEGATIVE),
        ),
        Case("every dtype", transposed(19, 35, dtype=torch.bfloat16), matrix(1, 35, dtype=torch.bfloat16)),
        Case("extreme values", matrix(11, 19, values=_HUGE), transposed(11, 19, values=_HUGE)),
    ),
    bounds=Bounds(
        MATRICES, *(Case("many programs", transposed(m, n), sliced(1, n)) for m, n in TALL_AND_WIDE)
    ),
    hints=(
        "Do the broadcasting in the wrapper, with views. Then the kernel adds two matrices of one shape, "
        "and is `strided_copy` with a second load.",
        "Each side of the result is the larger of the two inputs' sides. `x.expand(m, n)` gives a view of that "
        "shape, with stride 0 along any axis that it stretched.",
        "Pass four strides, two for each input, and read them after expanding: "
        "an axis of size 1 does not have stride 0 until then.",
    ),
    mistakes=(
        Mistake(
            "That is what reading `y` with the strides of `x` gives. Each input needs its own.",
            lambda x, y: x + _restrided(y, *x.stride()),
        ),
        Mistake("The result equals `x - y`.", lambda x, y: x - y),
        Mistake("The result equals `x * y`.", lambda x, y: x * y),
        Mistake("The result holds only `x`: `y` is never added.", lambda x, y: x + 0 * y),
        Mistake("The result equals `x + x`: both loads read `x`.", lambda x, y: 2 * x + 0 * y),
    ),
)

mirror = Exercise(
    id="mirror",
    parameters=("x",),
    title="Find the bugs",
    contract=(
        "`x` is an `[M, N]` float tensor, not empty, with any strides (0 too) and any storage offset. "
        "Return a new contiguous tensor whose element `[i, j]` is exactly `x[i, N - 1 - j]`."
    ),
    spec=lambda x: x.flip(1),
    exact=True,
    cases=_LAYOUT_CASES,
    bounds=_LAYOUT_BOUNDS,
    hints=(
        "There are three bugs: two in the load's address, and one in the wrapper. Try `a.T`, `a[1:]` and "
        "`a[:, ::2]` in the picture below.",
        "What does `x_ptr` point to? How far apart are two neighbours in a row? "
        "And which strides does the store take for granted?",
        "The pointer already includes the storage offset. All of `n - 1 - columns` must be multiplied by the "
        "column stride. And `empty_like` copies a transposed layout, so allocate with `torch.empty`.",
    ),
    mistakes=(
        Mistake(
            "That is what a column stride of 1 gives. Multiply the mirrored column by `x.stride(1)`.",
            lambda x: _restrided(x, x.stride(0), 1).flip(1),
        ),
        Mistake(
            "That is what `i * n + j` reads, which holds only for a contiguous `x`. Use its strides.",
            lambda x: _restrided(x, x.shape[1], 1).flip(1),
        ),
        Mistake("That is a plain copy. Column `j` must come from column `n - 1 - j`.", lambda x: x),
        Mistake("That is upside down. Reverse the columns, not the rows.", lambda x: x.flip(0)),
    ),
)

QUESTIONS = (
    Question(
        "02-slice",
        "`a` is a contiguous 4 × 6 matrix, so its strides are (6, 1). `a[:, :3]` keeps its left half, "
        "and has shape (4, 3). What are the strides of that?",
        (
            Choice(
                "(3, 1)",
                "A new 4 × 3 matrix would have those. But slicing moves nothing, so the right half of each row "
                "is still there to be stepped over.",
            ),
            Choice(
                "(6, 2)", "That takes every other column, as `a[:, ::2]` does. These columns are neighbours."
            ),
            Choice(
                "(6, 1)",
                "The rows are shorter, but they start where they always did, 6 apart. "
                "The width of a row and the distance between rows are different numbers.",
                right=True,
            ),
        ),
    ),
    Question(
        "02-pointer",
        "`x` has strides (6, 2) and storage offset 1, so `x[1, 0]` is at position 7 of the storage. "
        "You pass `x` to a kernel as `x_ptr`. Which load reads `x[1, 0]`?",
        (
            Choice("`tl.load(x_ptr + 2)`", "That is one step to the right, `x[0, 1]`."),
            Choice(
                "`tl.load(x_ptr + 6)`",
                "`x_ptr` points to `x[0, 0]`, wherever that is, and one step down is 6 elements further on.",
                right=True,
            ),
            Choice(
                "`tl.load(x_ptr + 7)`",
                "That counts the storage offset twice. `x_ptr` points to position 1 already, "
                "so this reads position 8, which is not part of `x`.",
            ),
            Choice(
                "`tl.load(x_ptr + 24)`",
                "Six float32 elements are 24 bytes, but a pointer knows its type and counts in elements.",
            ),
        ),
    ),
    Question(
        "02-size-one",
        "`row = torch.zeros(1, 6)`, and you want to add it to each row of a 4 × 6 matrix. Your kernel reads it at "
        "`i * row.stride(0) + j * row.stride(1)`, for `i` from 0 to 3. What happens?",
        (
            Choice(
                "It reads past the end of `row`",
                "The strides are (6, 1), so `i = 1` reads offsets 6 to 11 of a tensor with 6 elements. "
                "Take the strides from `row.expand(4, 6)`, which has (0, 1).",
                right=True,
            ),
            Choice(
                "It works: an axis of size 1 has stride 0",
                "Its strides are (6, 1). PyTorch never steps along an axis of size 1, so that stride could be "
                "anything. It becomes 0 when you expand the axis.",
            ),
            Choice(
                "Triton raises an error, because the shapes differ",
                "Triton never sees a tensor's shape. It gets an address and whichever integers you pass.",
            ),
        ),
    ),
    Question(
        "02-sectors",
        "A warp's 32 threads load 32 neighbours in one column of a contiguous 1024 × 1024 float32 matrix. "
        "They want 128 bytes. Memory comes in sectors of 32 bytes. How many bytes are fetched?",
        (
            Choice("128", "That would be so along a row, where eight neighbours share each sector."),
            Choice(
                "1,024",
                "The elements are 4,096 bytes apart, so each lies in a sector of its own: 32 sectors of 32 bytes. "
                "Seven eighths of that was not asked for.",
                right=True,
            ),
            Choice(
                "131,072",
                "That is all 32 rows. The sectors between the wanted elements are skipped, not fetched.",
            ),
        ),
    ),
)

LESSON = Lesson(
    id="02-strides",
    title="Strides",
    summary="Read transposed, sliced and broadcast views where they lie, and see what each layout costs.",
    exercises=(storage_positions, strided_copy, broadcast_add, mirror),
    questions=QUESTIONS,
)

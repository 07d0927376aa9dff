"""Lesson 06: matrix multiplication, a tile at a time."""

from dataclasses import replace

import numpy as np
import torch

from tritonlab.exercises._mistakes_06 import GRAM_MISTAKES, MATMUL_MISTAKES, ONE_TILE_MISTAKES
from tritonlab.exercises._questions_06 import QUESTIONS
from tritonlab.exercises.inputs import Tensor, Values, distinct_integers, exactly, normal
from tritonlab.exercises.limits import LONG, MATRICES, PRODUCTS
from tritonlab.exercises.model import Bounds, Case, Exercise, Lesson, Mistake, Tier
from tritonlab.exercises.tolerances import EPS32, dot_error, summation_error

Matrix = list[list[int]]
Pair = tuple[int, int]
Triple = tuple[int, int, int]

#: The worked example: M = 5, K = 5, N = 7.
EXAMPLE_A = [[1, 2, 0, 1, 3], [2, 1, 1, 0, 2], [0, 3, 2, 1, 1], [1, 0, 3, 2, 2], [3, 1, 2, 1, 2]]
EXAMPLE_B = [
    [1, 0, 2, 1, 3, 0, 2],
    [2, 1, 0, 3, 1, 2, 1],
    [0, 2, 1, 1, 0, 3, 3],
    [3, 1, 2, 0, 2, 1, 1],
    [1, 3, 1, 2, 1, 2, 3],
]


def _step_products(a: Matrix, b: Matrix, program: Pair, blocks: Triple, padding: int = 0) -> np.ndarray:
    """What each step along K adds to one program's tile."""
    block_m, block_n, block_k = blocks
    top, left, margin = program[0] * block_m, program[1] * block_n, (0, max(blocks))
    rows = np.pad(a, margin, constant_values=padding)[top : top + block_m]
    columns = np.pad(b, margin, constant_values=padding)[:, left : left + block_n]
    return np.array([rows[:, i : i + block_k] @ columns[i : i + block_k] for i in range(0, len(b), block_k)])


def _tile_steps(a: Matrix, b: Matrix, program: Pair, blocks: Triple) -> list[Matrix]:
    return _step_products(a, b, program, blocks).cumsum(0).tolist()


def _last_step_repeated(a: Matrix, b: Matrix, program: Pair, blocks: Triple) -> list[Matrix]:
    steps = _tile_steps(a, b, program, blocks)
    return steps[-1:] * len(steps)


def _rows_shared(a: Matrix, b: Matrix, program: Pair, blocks: Triple) -> list[Matrix]:
    return _step_products(a, b, program, blocks).cumsum(0).sum(1, keepdims=True).repeat(blocks[0], 1).tolist()


tile_steps = Exercise(
    id="tile_steps",
    parameters=("a", "b", "program", "blocks"),
    title="One program, by hand",
    contract=(
        "`a` and `b` are lists of rows of integers, `program` is `(pid_m, pid_n)` and `blocks` is "
        "`(block_m, block_n, block_k)`. Return that program's `block_m` × `block_n` accumulator after each "
        "step along K. Whatever lies outside a matrix counts as 0."
    ),
    is_kernel=False,
    spec=_tile_steps,
    cases=(
        Case("whole tiles", [[1, 2]], [[3], [4]], (0, 0), (1, 1, 1)),
        Case("whole tiles", EXAMPLE_A, EXAMPLE_B, (1, 0), (2, 3, 5)),
        Case("a short last step", [[1, 2, 3]], [[4, 1], [5, 1], [6, 1]], (0, 0), (1, 2, 2)),
        Case("a short last step", EXAMPLE_A, EXAMPLE_B, (0, 1), (2, 3, 2)),
        *(
            Case("tiles over the edge", EXAMPLE_A, EXAMPLE_B, program, (2, 3, 2))
            for program in [(2, 0), (0, 2), (2, 2)]
        ),
        Case("tiles over the edge", [[2, -1], [0, 3], [5, 4]], [[7], [-2]], (0, 0), (4, 2, 8)),
    ),
    hints=(
        "The program's rows start at `pid_m * block_m` and its columns at `pid_n * block_n`. "
        "The steps start at `range(0, k, block_k)`, where `k` is `len(b)`.",
        "In each step, element `[i][j]` of the accumulator gains "
        "`load(a, top + i, d) * load(b, d, left + j)` for each of the step's `block_k` values of `d`.",
        "Append a copy of the accumulator after each step: `[row[:] for row in acc]`. "
        "`[[0] * block_n] * block_m` is one row many times over, so build the rows with a comprehension.",
    ),
    mistakes=(
        Mistake(
            "Each item holds only its own step's products. The accumulator keeps the earlier steps' too.",
            lambda *args: _step_products(*args).tolist(),
        ),
        Mistake(
            "Every item is the final accumulator, because they are all one list that went on changing. "
            "Append a copy, rows included.",
            _last_step_repeated,
        ),
        Mistake(
            "Every row holds the total of all the rows, because `[row] * block_m` is one list many times over. "
            "Build the rows with a comprehension.",
            _rows_shared,
        ),
        Mistake(
            "The short last step is missing. Round the number of steps up.",
            lambda a, b, program, blocks: _tile_steps(a, b, program, blocks)[: len(b) // blocks[2]],
        ),
        Mistake(
            "That is program (0, 0)'s tile. Rows start at `pid_m * block_m`, and columns at `pid_n * block_n`.",
            lambda a, b, program, blocks: _tile_steps(a, b, (0, 0), blocks),
        ),
        Mistake(
            "An index ran off a matrix. A tile can overhang along M, N and K: read both inputs with `load`.",
            raises=IndexError,
        ),
    ),
)


def _dot_tolerance(expected: torch.Tensor, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return dot_error(a.shape[1]) * (a.abs() @ b.abs())


def one_tile(group: str, m: int, n: int, k: int, values: Values = distinct_integers) -> Case:
    return Case(group, Tensor((m, k), values=values), Tensor((k, n), values=values))


tile_product = Exercise(
    id="tile_product",
    parameters=("a", "b"),
    title="A product that fits in one tile",
    contract=(
        "`a` is `[M, K]` and `b` is `[K, N]`, both contiguous float32, with M, N and K from 1 to 16. "
        "Return `a @ b` as a new contiguous float32 tensor, with float32's accuracy and not tf32's."
    ),
    spec=torch.matmul,
    # The margin admits "tf32x3", which rebuilds each product from three tf32 ones: 4 EPS32 on an H100.
    tolerance=lambda expected, a, b: (summation_error(a.shape[1]) + 16 * EPS32) * (a.abs() @ b.abs()),
    cases=(
        one_tile("ragged sizes", 2, 2, 2),
        one_tile("ragged sizes", 5, 7, 3),
        one_tile("ragged sizes", 9, 2, 13),
        one_tile("smallest and largest", 1, 1, 1),
        one_tile("smallest and largest", 16, 16, 16),
        one_tile("every digit", 2, 3, 2, normal()),
        one_tile("every digit", 11, 6, 15, normal(0, 1e10)),
    ),
    hints=(
        "Each matrix is contiguous, so its row stride is its own width: `k` for `a`, and `n` for `b` and "
        "the result. `a`'s offsets are `rows[:, None] * k + inner[None, :]`.",
        "`inner` runs along the columns of `a` and down the rows of `b`. Each mask tests the two indices "
        "that its offsets use, and both loads need `other=0.0`.",
        'These tiles are float32, so ask for all their digits: `tl.dot(a, b, input_precision="ieee")`.',
    ),
    mistakes=ONE_TILE_MISTAKES,
)


def operands(
    m: int, n: int, k: int, dtype: torch.dtype = torch.float16, values: tuple[Values, Values] | None = None
) -> tuple[Tensor, Tensor]:
    left, right = values or (normal(), normal())
    return Tensor((m, k), dtype, left), Tensor((k, n), dtype, right)


def transposed(x: Tensor) -> Tensor:
    return replace(x, strides=(1, x.shape[0]))


def viewed(x: Tensor, strides: Pair, offset: int = 3) -> Tensor:
    return replace(x, strides=strides, offset=offset)


def cancelling(scale: float) -> tuple[Values, Values]:
    """Sums that climb for half of K and then fall, so that each total is far below its running total."""

    def positive(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        return scale * rng.uniform(1, 2, shape)

    def turning(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        return positive(rng, shape) * np.sign(np.linspace(1, -1, shape[0]))[:, None]

    return positive, turning


def product(
    group: str,
    m: int,
    n: int,
    k: int,
    dtype: torch.dtype = torch.float16,
    values: tuple[Values, Values] | None = None,
    *,
    tier: Tier = "always",
) -> Case:
    return Case(group, *operands(m, n, k, dtype, values), tier=tier)


def linear_layer(group: str, m: int, n: int, k: int, *, tier: Tier = "always") -> Case:
    """`x @ weight.T`, in bfloat16."""
    a, b = operands(m, n, k, torch.bfloat16)
    return Case(group, a, transposed(b), tier=tier)


def views(group: str, m: int, n: int, k: int, a_strides: Pair, b_strides: Pair, offset: int = 3) -> Case:
    a, b = operands(m, n, k)
    return Case(group, viewed(a, a_strides, offset), viewed(b, b_strides, offset + 2))


_HALVES = "float16 or bfloat16, with any strides and storage offset"

# Each dtype, and each pattern of sizes and strides that are 1 or a multiple of 16, costs a compile, so the
# cases share a few. The smallest are square and dense: wrong strides stay in bounds there, and can be named.
matmul = Exercise(
    id="matmul",
    parameters=("a", "b"),
    title="Matrix multiplication",
    contract=(
        f"`a` is `[M, K]` and `b` is `[K, N]`, with M, N, K >= 1, both {_HALVES}. "
        "Return `a @ b`, accumulated in float32, as a new contiguous tensor of their dtype."
    ),
    spec=torch.matmul,
    tolerance=_dot_tolerance,
    cases=(
        product("ragged and exact sizes", 3, 3, 3, values=(exactly(range(1, 10)), exactly(range(-4, 5)))),
        product("ragged and exact sizes", 5, 7, 37),
        product("ragged and exact sizes", 1, 1, 1),
        product("ragged and exact sizes", 19, 7, 1),
        linear_layer("ragged and exact sizes", 32, 16, 128),
        linear_layer("ragged and exact sizes", 1024, 512, 4096, tier="gpu"),
        product("many programs", 133, 19, 5),
        product("many programs", 19, 133, 5),
        product("many programs", 133, 261, 35, tier="stretch"),
        product("many programs", 1001, 777, 1031, tier="gpu"),
        Case("transposed", *map(transposed, operands(4, 4, 4))),
        Case("transposed", *map(transposed, operands(19, 7, 133))),
        views("sliced and broadcast", 5, 7, 37, (79, 2), (3, 115)),
        views("sliced and broadcast", 19, 5, 21, (0, 3), (2, 0)),
        product("long sums", 5, 7, 261, values=cancelling(1)),
        product("long sums", 7, 5, 261, torch.bfloat16, cancelling(1)),
        product("long sums", 3, 2, 2053),
        product("the range of each dtype", 3, 5, 7, torch.bfloat16, (normal(0, 1e6), normal())),
        product("the range of each dtype", 5, 3, 7, torch.bfloat16, (normal(), normal(0, 1e-12))),
        product("the range of each dtype", 5, 9, 261, values=cancelling(20)),
    ),
    bounds=Bounds(MATRICES, *(product("many programs", *sizes) for sizes in PRODUCTS)),
    hints=(
        "Start from `tile_product`. `rows` and `columns` now begin where this program's tile does, as in "
        "`strided_copy`. The two loads and the `tl.dot` go inside `for start in range(0, k, BLOCK_K)`.",
        "Before the loop, `acc = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)`. Inside it, "
        "`inner = start + tl.arange(0, BLOCK_K)`, and after the loads `acc += tl.dot(a, b)`. Store once, after it.",
        "`a`'s offsets are `rows[:, None] * a_stride_m + inner[None, :] * a_stride_k`, and `b`'s are "
        "`inner[:, None] * b_stride_k + columns[None, :] * b_stride_n`. The masks are those of `tile_product`.",
        "Wrapper: `torch.empty((m, n), dtype=a.dtype, device=a.device)`, a grid of "
        "`(triton.cdiv(m, BLOCK_M), triton.cdiv(n, BLOCK_N))`, and `*a.stride()` and `*b.stride()` for the strides.",
    ),
    mistakes=MATMUL_MISTAKES,
)


def vectors(m: int, k: int, dtype: torch.dtype = torch.float16, values: Values | None = None) -> Tensor:
    return Tensor((m, k), dtype, values or normal())


gram_matrix = Exercise(
    id="gram_matrix",
    parameters=("x",),
    title="Find the bugs",
    contract=(
        f"`x` is `[M, K]` with M, K >= 1, {_HALVES}. "
        "Return `x @ x.T`, accumulated in float32, as a new contiguous float32 tensor."
    ),
    spec=lambda x: x @ x.T,
    result_dtype=torch.float32,
    tolerance=lambda expected, x: _dot_tolerance(expected, x, x.T),
    cases=(
        Case("sizes", vectors(1, 1)),
        Case("sizes", vectors(3, 21)),
        Case("sizes", vectors(37, 5)),
        Case("sizes", vectors(61, 69)),
        Case("sizes", vectors(133, 19), tier="stretch"),
        Case("sizes", vectors(1001, 1031), tier="gpu"),
        Case("views", transposed(vectors(3, 37))),
        Case("views", viewed(vectors(19, 133), (271, 2))),
        Case("long sums", vectors(3, 261, values=normal(30, 5))),
        Case("long sums", vectors(2, 2053, torch.bfloat16)),
        Case("the range of bfloat16", vectors(3, 23, torch.bfloat16, normal(0, 1e6))),
        Case("the range of bfloat16", vectors(5, 23, torch.bfloat16, normal(0, 1e-12))),
    ),
    bounds=Bounds(MATRICES, *(Case("sizes", vectors(m, k)) for m, k in [(2**15, 3), (3, LONG)])),
    hints=(
        "There are three bugs. The test's K is a multiple of `BLOCK_K`, its matrix is contiguous, and its "
        "dtype is float16. Each of those facts hides one.",
        "The pointers move at every step. Does the mask? How far in memory is one element along K? "
        "And what becomes of a bfloat16 million on its way into `tl.dot`?",
        "Mask with `start + inner < k`, advance by `BLOCK_K * stride_k`, and do not convert the tiles.",
    ),
    mistakes=GRAM_MISTAKES,
)

LESSON = Lesson(
    id="06-matmul",
    title="Matrix multiplication",
    summary="Multiply matrices a tile at a time on tensor cores, and know what is rounded when.",
    exercises=(tile_steps, tile_product, matmul, gram_matrix),
    questions=QUESTIONS,
)

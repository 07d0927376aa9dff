import numpy as np

from tritonlab.exercises.common.products import Pair
from tritonlab.exercises.model import Case, Exercise, Mistake

Matrix = list[list[int]]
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

import numpy as np

from kernels_ref.tile_steps import tile_steps
from tritonlab.exercises.model import Mistake

Matrix = list[list[int]]
Pair = tuple[int, int]
Triple = tuple[int, int, int]


def _step_products(a: Matrix, b: Matrix, program: Pair, blocks: Triple, padding: int = 0) -> np.ndarray:
    """What each step along K adds to one program's tile."""
    block_m, block_n, block_k = blocks
    top, left, margin = program[0] * block_m, program[1] * block_n, (0, max(blocks))
    rows = np.pad(a, margin, constant_values=padding)[top : top + block_m]
    columns = np.pad(b, margin, constant_values=padding)[:, left : left + block_n]
    return np.array([rows[:, i : i + block_k] @ columns[i : i + block_k] for i in range(0, len(b), block_k)])


def _last_step_repeated(a: Matrix, b: Matrix, program: Pair, blocks: Triple) -> list[Matrix]:
    steps = tile_steps(a, b, program, blocks)
    return steps[-1:] * len(steps)


def _rows_shared(a: Matrix, b: Matrix, program: Pair, blocks: Triple) -> list[Matrix]:
    return _step_products(a, b, program, blocks).cumsum(0).sum(1, keepdims=True).repeat(blocks[0], 1).tolist()


MISTAKES = (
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
        lambda a, b, program, blocks: tile_steps(a, b, program, blocks)[: len(b) // blocks[2]],
    ),
    Mistake(
        "That is program (0, 0)'s tile. Rows start at `pid_m * block_m`, and columns at `pid_n * block_n`.",
        lambda a, b, program, blocks: tile_steps(a, b, (0, 0), blocks),
    ),
    Mistake(
        "An index ran off a matrix. A tile can overhang along M, N and K: read both inputs with `load`.",
        raises=IndexError,
    ),
)

from tritonlab.exercises.model import Case, Exercise

#: The worked example: M = 5, K = 5, N = 7.
EXAMPLE_A = [[1, 2, 0, 1, 3], [2, 1, 1, 0, 2], [0, 3, 2, 1, 1], [1, 0, 3, 2, 2], [3, 1, 2, 1, 2]]
EXAMPLE_B = [
    [1, 0, 2, 1, 3, 0, 2],
    [2, 1, 0, 3, 1, 2, 1],
    [0, 2, 1, 1, 0, 3, 3],
    [3, 1, 2, 0, 2, 1, 1],
    [1, 3, 1, 2, 1, 2, 3],
]


tile_steps = Exercise(
    id="tile_steps",
    parameters=("a", "b", "program", "blocks"),
    title="One program, by hand",
    is_kernel=False,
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
)

from tritonlab.exercises.model import Case, Exercise, Mistake


def _ranges(n: int, block_size: int) -> list[tuple[int, int]]:
    return [(start, min(start + block_size, n)) for start in range(0, n, block_size)]


block_ranges = Exercise(
    id="block_ranges",
    parameters=("n", "block_size"),
    title="Share out the elements",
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

from kernels_ref.block_ranges import block_ranges
from tritonlab.exercises.model import Mistake

MISTAKES = (
    Mistake(
        "That is what dividing and rounding down gives: no program is left for the tail.",
        lambda n, size: block_ranges(n, size)[: n // size],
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
        lambda n, size: [(start, stop - 1) for start, stop in block_ranges(n, size)],
    ),
    Mistake(
        "That is what `n / block_size` gives: a float keeps 53 bits, so the tail was rounded away.",
        lambda n, size: block_ranges(int(float(n)), size),
    ),
)

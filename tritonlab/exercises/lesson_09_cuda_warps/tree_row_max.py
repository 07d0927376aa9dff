from tritonlab.exercises.model import Exercise, Mistake

from .cases import BLOCK_BOUNDS, LOWEST, NEGATIVE_PEAKS, block_cases, cuda_rows
from .cooperation import block_shares_each_row
from .mistakes import MAX_MISTAKES, ONE_TURN

tree_row_max = Exercise(
    id="tree_row_max",
    parameters=("x", "threads"),
    title="Find the bugs",
    language="cuda",
    spec=lambda x, threads: x.amax(1),
    exact=True,
    requirement=block_shares_each_row,
    cases=(*block_cases(NEGATIVE_PEAKS), cuda_rows("fewer columns than threads", 2, 67, LOWEST, 256)),
    bounds=BLOCK_BOUNDS,
    hints=(
        "There are three bugs. For each read of `scratch`, ask who wrote that slot and which barrier lies between. "
        "For each barrier, ask who gets there.",
        "On the loop's first turn, thread 0 reads what thread `kThreads / 2` wrote before the loop. And if the row "
        "has 5 columns, what did that thread write?",
        "Let every thread write its slot, follow that with a barrier, and move the loop's barrier out of the `if`.",
    ),
    mistakes=(*MAX_MISTAKES, Mistake(ONE_TURN, lambda x, threads: x[:, :threads].amax(1))),
)

"""The mistakes that more than one of the CUDA reductions can have."""

from tritonlab.exercises.common.arithmetic import max_with
from tritonlab.exercises.inputs import FINITE_FLOORS
from tritonlab.exercises.model import Mistake

NEVER_SET = (
    "NaN is what the emulator leaves in a variable that was never given a value. Does each running result start "
    "from one, and is the array of partials `__shared__`?"
)
ONE_TURN = "Only the first `kThreads` columns were read. Each thread must loop on to the end of the row."

MAX_MISTAKES = (
    Mistake(
        "That is what padding with 0 gives: it beats every negative value. A thread with no column must hold "
        "`-INFINITY`.",
        max_with(0),
    ),
    *(
        Mistake("A finite padding has won. Only `-INFINITY` is below every row.", max_with(floor))
        for floor in FINITE_FLOORS
    ),
)

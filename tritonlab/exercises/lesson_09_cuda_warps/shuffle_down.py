from collections.abc import Callable

from tritonlab.exercises.model import Case, Exercise, Mistake
from tritonlab.runtime.recording import WARP_SIZE


def _shuffled(values: list[float], offset: int, beyond: Callable[[int], float]) -> list[float]:
    lanes = range(len(values))
    return [values[lane + offset] if lane + offset in lanes else beyond(lane) for lane in lanes]


shuffle_down = Exercise(
    id="shuffle_down",
    parameters=("values", "offset"),
    title="A shuffle, in Python",
    is_kernel=False,
    spec=lambda values, offset: _shuffled(values, offset, values.__getitem__),
    cases=(
        Case("small warps", [10, 20, 30, 40], 1),
        Case("small warps", [3, 1, 4, 15, 9, 2, 6, 5], 3),
        *(Case("a whole warp", [lane * lane for lane in range(WARP_SIZE)], offset) for offset in (1, 16, 31)),
        Case("nothing moves", [5, 6, 7, 8, 9], 0),
        Case("nothing moves", [5, 6, 7, 8, 9], 5),
        Case("nothing moves", [5, 6, 7, 8, 9], 8),
    ),
    hints=(
        "Build the result lane by lane. Lane `lane` asks lane `lane + offset`.",
        "That lane exists if `lane + offset < len(values)`. Otherwise the answer is `values[lane]`.",
    ),
    mistakes=(
        Mistake("The last lanes ask for a lane that does not exist. They keep their own value.", raises=IndexError),
        Mistake(
            "The last lanes wrapped round to the first. A shuffle down is not a rotation: they keep their own value.",
            lambda values, offset: _shuffled(values, offset, lambda lane: values[(lane + offset) % len(values)]),
        ),
        Mistake(
            "The last lanes got 0. A shuffle knows nothing of sums: they keep their own value.",
            lambda values, offset: _shuffled(values, offset, lambda lane: 0),
        ),
        Mistake(
            "That is a shuffle up. Values move down, so each lane reads from a higher one.",
            lambda values, offset: _shuffled(values, -offset, values.__getitem__),
        ),
    ),
)  # fmt: skip

from collections.abc import Callable

from tritonlab.exercises.model import Mistake


def _shuffled(values: list[float], offset: int, beyond: Callable[[int], float]) -> list[float]:
    lanes = range(len(values))
    return [values[lane + offset] if lane + offset in lanes else beyond(lane) for lane in lanes]


MISTAKES = (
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
)  # fmt: skip

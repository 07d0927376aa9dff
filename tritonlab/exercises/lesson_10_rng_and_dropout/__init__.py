"""Lesson 10: counter-based random numbers, and dropout."""

from tritonlab.exercises.catalogue import Lesson

LESSON = Lesson(
    __name__,
    title="Random numbers and dropout",
    summary="Compute random numbers from a seed and a counter, and write a dropout that stores no mask.",
    exercise_ids=("philox_round", "dropout", "dither", "dropout_fast"),
)

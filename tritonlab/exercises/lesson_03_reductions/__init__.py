"""Lesson 03: reductions, padding and rounding."""

from tritonlab.exercises.catalogue import Lesson

LESSON = Lesson(
    __name__,
    title="Reductions",
    summary="Turn a row into one number, with padding that changes nothing and rounding that you can explain.",
    exercise_ids=("fold_levels", "row_sum", "row_max", "row_variance"),
)

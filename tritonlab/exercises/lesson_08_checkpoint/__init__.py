"""Lesson 08: the exam. There are no hints, and a mistake is named without its cure."""

from tritonlab.exercises.catalogue import Lesson

LESSON = Lesson(
    __name__,
    title="Checkpoint",
    summary="The exam: three kernels and a guard under new contracts, from blank cells and with no hints.",
    exercise_ids=("uneven_add", "sequence_sum", "column_softmax", "checked_gate"),
)

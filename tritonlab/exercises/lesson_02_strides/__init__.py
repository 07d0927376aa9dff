"""Lesson 02: strides, views and broadcasting."""

from tritonlab.exercises.catalogue import Lesson

LESSON = Lesson(
    __name__,
    title="Strides",
    summary="Read transposed, sliced and broadcast views where they lie, and see what each layout costs.",
    exercise_ids=("storage_positions", "strided_copy", "broadcast_add", "mirror"),
)

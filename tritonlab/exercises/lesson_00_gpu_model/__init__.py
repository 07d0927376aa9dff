"""Lesson 00: host and device, pointers, and kernels that fit in one block."""

from tritonlab.exercises.catalogue import Lesson

LESSON = Lesson(
    __name__,
    title="The GPU model",
    summary="Host and device, pointers, a first kernel, and when a GPU is worth the trouble.",
    exercise_ids=("lane_addresses", "scale_add", "reverse_vector", "checked_multiply"),
)

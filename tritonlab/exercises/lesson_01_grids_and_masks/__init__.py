"""Lesson 01: grids, blocks and masks."""

from tritonlab.exercises.catalogue import Lesson

LESSON = Lesson(
    __name__,
    title="Grids and masks",
    summary="Split work of any size among programs, so that every output has exactly one owner.",
    exercise_ids=("block_ranges", "vector_add", "outer_sum", "differences"),
)

"""Lesson 06: matrix multiplication, a tile at a time."""

from tritonlab.exercises.catalogue import Lesson

LESSON = Lesson(
    __name__,
    title="Matrix multiplication",
    summary="Multiply matrices a tile at a time on tensor cores, and know what is rounded when.",
    exercise_ids=("tile_steps", "tile_product", "matmul", "gram_matrix"),
)

"""Lesson 15: the order and size of a matmul's tiles, and three jobs that fit inside its loop."""

from tritonlab.exercises.catalogue import Lesson

LESSON = Lesson(
    __name__,
    title="Fast matmul",
    summary="Order and tune a matmul's tiles, then fold a bias, 4-bit weights and a convolution into its loop.",
    exercise_ids=("grouped_order", "grouped_matmul", "fused_linear", "int4_matmul", "conv2d"),
)

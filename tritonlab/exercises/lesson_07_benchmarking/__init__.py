"""Lesson 07: timing a kernel, and judging the time."""

from tritonlab.exercises.catalogue import Lesson

LESSON = Lesson(
    __name__,
    title="Benchmarking",
    summary="Time a kernel so that the figure means something, and find out how far it is from the limit.",
    exercise_ids=("time_kernel", "measure_speedup", "roofline", "swiglu"),
)

"""Lesson 14: the online normaliser, and the kernels that are built on it."""

from tritonlab.exercises.catalogue import Lesson

LESSON = Lesson(
    __name__,
    title="Attention",
    summary="Take a softmax a block at a time, and build cross-entropy and flash attention on it.",
    exercise_ids=("online_normaliser", "softmax_wide", "cross_entropy", "attention", "attention_backward"),
)

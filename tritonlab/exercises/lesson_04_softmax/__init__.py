"""Lesson 04: softmax, and its logarithms."""

from tritonlab.exercises.catalogue import Lesson

LESSON = Lesson(
    __name__,
    title="Softmax",
    summary="Fuse two reductions into one kernel, and keep it right for values of any size.",
    exercise_ids=("stable_softmax", "softmax", "logsumexp", "log_softmax"),
)

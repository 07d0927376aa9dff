"""Lesson 13: results that many programs contribute to, by atomics and by several launches."""

from tritonlab.exercises.catalogue import Lesson

LESSON = Lesson(
    __name__,
    title="Atomics and scans",
    summary="Let many programs build one result: safely with atomics, and in order with several launches.",
    exercise_ids=(
        "replay_turns",
        "histogram",
        "sum_of_squares",
        "embedding_backward",
        "pack_rows",
        "prefix_sum",
    ),
)

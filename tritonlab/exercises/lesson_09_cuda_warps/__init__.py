"""Lesson 09: reductions in CUDA C++, by a warp and by a block."""

from tritonlab.exercises.catalogue import Lesson

LESSON = Lesson(
    __name__,
    title="Warps and blocks in CUDA C++",
    summary="Write what `tl.sum` hides: threads, shuffles, shared memory and barriers.",
    exercise_ids=("shuffle_down", "warp_max", "block_row_sum", "tree_row_max", "cuda_softmax"),
)

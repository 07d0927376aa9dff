"""Lesson 12: backward kernels, and joining them to autograd."""

from tritonlab.exercises.catalogue import Lesson

LESSON = Lesson(
    __name__,
    title="Backward kernels",
    summary="Write the gradients of softmax, dropout and RMSNorm, and let autograd and the compiler use your kernels.",
    exercise_ids=(
        "scaling_backward",
        "softmax_backward",
        "dropout_backward",
        "rmsnorm_backward",
        "trainable_swiglu",
    ),
)

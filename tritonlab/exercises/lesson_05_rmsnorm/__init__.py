"""Lesson 05: RMSNorm, fused with the residual add under two contracts for rounding."""

from tritonlab.exercises.catalogue import Lesson

LESSON = Lesson(
    __name__,
    title="RMSNorm",
    summary="Fuse a transformer's residual add with its norm, and decide what is rounded when.",
    exercise_ids=("rmsnorm_row", "inverse_rms", "residual_rmsnorm", "add_and_rmsnorm"),
)

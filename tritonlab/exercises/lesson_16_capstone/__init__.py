"""Lesson 16: the parts that a transformer still lacks."""

from tritonlab.exercises.catalogue import Lesson

LESSON = Lesson(
    __name__,
    title="Train a transformer",
    summary="Put your own kernels together into a language model, and show that it learns as PyTorch's does.",
    exercise_ids=("training_windows", "embed_tokens", "swap_heads", "adamw_step"),
)

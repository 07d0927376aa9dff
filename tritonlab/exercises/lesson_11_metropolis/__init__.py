"""Lesson 11: Metropolis sampling."""

from tritonlab.exercises.catalogue import Lesson

LESSON = Lesson(
    __name__,
    title="Metropolis sampling",
    summary="Run thousands of Markov chains at once, each on random numbers of its own.",
    exercise_ids=(
        "box_muller",
        "inverse_cdf_normal",
        "accept_or_reject",
        "metropolis_step",
        "metropolis_chain",
        "cuda_metropolis_step",
    ),
)

import numpy as np

from kernels_ref.hidden import dropout
from tritonlab.exercises.lesson_10_rng_and_dropout.dropout_fast import four_words
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    return dropout.cases(rng, four_words)

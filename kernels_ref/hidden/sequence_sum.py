import numpy as np

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.inputs import FLOATS, wide_ranging
from tritonlab.exercises.lesson_08_checkpoint.sequence_sum import NOT_FINITE, sequences
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    n = odd(rng, 33, 62)
    lengths = rng.integers(1, n, between(rng, 4, 7)).tolist()
    return [
        sequences("different lengths", n, lengths, values=wide_ranging(1e18)),
        sequences("empty and full sequences", n, [0, *lengths, n, 0]),
        sequences("rubbish after the end", n, lengths, rubbish=NOT_FINITE),
        sequences("row strides", n, lengths, row_stride=n + 2 * between(rng, 1, 9), offset=odd(rng, 1, 9)),
        sequences("row strides", n, lengths, row_stride=between(rng, 2, 15), offset=odd(rng, 1, 9)),
        sequences("many rows, and long ones", 3, rng.integers(0, 4, odd(rng, 257, 290)).tolist()),
        sequences("many rows, and long ones", 8192, [odd(rng, 4097, 4400), between(rng, 1, 99)]),
        *(sequences("float16 and bfloat16", n, [n, *lengths], dtype) for dtype in FLOATS[1:]),
    ]

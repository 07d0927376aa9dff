from kernels_ref.storage_positions import storage_positions
from tritonlab.exercises.model import Mistake

MISTAKES = (
    Mistake(
        "Those positions start from 0. Element `[0, 0]` is at `base`.",
        lambda shape, strides, base: storage_positions(shape, strides, 0),
    ),
    Mistake(
        "That is `base + i * n + j`, which holds only for a contiguous matrix. Use the strides.",
        lambda shape, strides, base: storage_positions(shape, (shape[1], 1), base),
    ),
    Mistake(
        "The strides are swapped: `strides[0]` goes with the row `i`, and `strides[1]` with the column `j`.",
        lambda shape, strides, base: storage_positions(shape, strides[::-1], base),
    ),
    Mistake(
        "Each step to the right adds 1 there. It should add `strides[1]`.",
        lambda shape, strides, base: storage_positions(shape, (strides[0], 1), base),
    ),
    Mistake(
        "The positions are right, but they are in one flat list. Return a list for each row.",
        lambda shape, strides, base: [at for row in storage_positions(shape, strides, base) for at in row],
    ),
)

from tritonlab.exercises.common.strides import as_contiguous, with_unit_column_stride
from tritonlab.exercises.model import Exercise, Mistake

from .layouts import LAYOUT_BOUNDS, LAYOUT_CASES

mirror = Exercise(
    id="mirror",
    parameters=("x",),
    title="Find the bugs",
    spec=lambda x: x.flip(1),
    exact=True,
    cases=LAYOUT_CASES,
    bounds=LAYOUT_BOUNDS,
    hints=(
        "There are three bugs: two in the load's address, and one in the wrapper. Try `a.T`, `a[1:]` and "
        "`a[:, ::2]` in the picture below.",
        "What does `x_ptr` point to? How far apart are two neighbours in a row? "
        "And which strides does the store take for granted?",
        "The pointer already includes the storage offset. All of `n - 1 - columns` must be multiplied by the "
        "column stride. And `empty_like` copies a transposed layout, so allocate with `torch.empty`.",
    ),
    mistakes=(
        Mistake(
            "That is what a column stride of 1 gives. Multiply the mirrored column by `x.stride(1)`.",
            lambda x: with_unit_column_stride(x).flip(1),
        ),
        Mistake(
            "That is what `i * n + j` reads, which holds only for a contiguous `x`. Use its strides.",
            lambda x: as_contiguous(x).flip(1),
        ),
        Mistake("That is a plain copy. Column `j` must come from column `n - 1 - j`.", lambda x: x),
        Mistake("That is upside down. Reverse the columns, not the rows.", lambda x: x.flip(0)),
    ),
)

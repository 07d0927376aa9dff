from tritonlab.exercises.model import Case, Exercise

storage_positions = Exercise(
    id="storage_positions",
    parameters=("shape", "strides", "base"),
    title="Find the elements",
    is_kernel=False,
    cases=(
        Case("contiguous", (2, 3), (3, 1), 0),
        Case("transposed", (3, 2), (1, 3), 0),
        Case("sliced", (3, 2), (6, 2), 1),
        Case("sliced", (2, 5), (40, 3), 22),
        Case("broadcast", (3, 4), (0, 1), 6),
        Case("broadcast", (3, 4), (6, 0), 2),
        Case("broadcast", (2, 3), (0, 0), 9),
        Case("one row or column", (1, 4), (9, 2), 5),
        Case("one row or column", (4, 1), (9, 2), 5),
    ),
    hints=(
        "Start at `base`. Each step down adds `strides[0]`, and each step to the right adds `strides[1]`.",
        "The shape says only how far `i` and `j` run. It has no part in the position.",
        "Use two comprehensions, one inside the other: the outer over `i`, the inner over `j`.",
    ),
)

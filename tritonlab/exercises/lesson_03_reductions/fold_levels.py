from tritonlab.exercises.model import Case, Exercise

fold_levels = Exercise(
    id="fold_levels",
    parameters=("values", "op"),
    title="Fold a block by hand",
    is_kernel=False,
    cases=(
        Case("sums", [2.0, -1.0, 4.0], "sum"),
        Case("sums", [3.0, 1.0, 4.0, 1.0, 5.0, 9.0, 2.0, 6.0, 5.5], "sum"),
        Case("products", [2.0, -1.0, 4.0], "product"),
        Case("products", [0.5, 3.0, -2.0, 5.0, 7.0, 2.0], "product"),
        Case("maxima", [-3.0, -1.0, -7.0], "max"),
        Case("maxima", [2.0, 8.0, -4.0, 1.0, 6.0], "max"),
        Case("minima", [3.0, 1.0, 7.0], "min"),
        Case("minima", [2.0, 8.0, -4.0, 1.0, 6.0], "min"),
        Case("nothing to pad", [5.0, -2.0, 7.0, 1.0], "sum"),
        Case("nothing to pad", [5.0, -2.0, 7.0, 1.0, 0.0, 9.0, 3.0, 4.0], "max"),
        Case("nothing to pad", [6.0], "min"),
    ),
    hints=(
        "For each operation, ask which `p` makes `combine(a, p) == a` for every `a`. Infinity is `math.inf`.",
        "To find the width, start at 1 and double it while it is less than `len(values)`.",
        "The next level is `[combine(level[i], level[i + 1]) for i in range(0, len(level), 2)]`. "
        "Keep making levels while the last has more than one value.",
    ),
)

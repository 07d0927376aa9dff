from tritonlab.exercises.model import Case, Exercise

scaling_backward = Exercise(
    id="scaling_backward",
    parameters=("x", "scale", "weight", "dy"),
    title="Three gradients",
    is_kernel=False,
    # A sum may cancel to nearly nothing, and then its order shows.
    tolerance=lambda expected, *args: 1e-9,
    cases=(
        Case("one element", [[3.0]], [5.0], [7.0], [[2.0]]),
        Case("one row or column", [[1.0, -5.0, 7.0]], [0.2], [1.0, 2.0, 0.5], [[1.0, -1.0, 2.0]]),
        Case("one row or column", [[2.0], [-3.0], [0.5]], [4.0, 0.5, -2.0], [3.0], [[1.5], [2.0], [-1.0]]),
        Case("matrices", [[1.0, 2.0], [3.0, 4.0]], [10.0, 1.0], [2.0, -1.0], [[1.0, 0.0], [1.0, 2.0]]),
        Case(
            "matrices", [[1.5, -2.0, 4.0], [3.0, 0.5, -1.0]], [2.0, -3.0], [0.5, 4.0, -1.5],
            [[2.0, 1.0, -3.0], [-1.0, 5.0, 0.25]],
        ),
        Case("zeros", [[0.0, 2.0], [3.0, 4.0]], [5.0, 0.0], [2.0, 0.0], [[1.0, 3.0], [-2.0, 7.0]]),
    ),
    hints=(
        "In a product of three, the slope with one factor is the product of the other two.",
        "Start `dscale` and `dweight` as zeros, and visit every `i` and `j`. Each `y[i][j]` sends `dy[i][j]` times "
        "a slope back to each of its three factors.",
        "`x[i][j]` is used once, so its gradient is one term. `scale[i]` is used along a row and `weight[j]` down "
        "a column, so theirs collect terms with `+=`.",
    ),
)  # fmt: skip

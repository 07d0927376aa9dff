from tritonlab.exercises.model import Case, Exercise

rmsnorm_row = Exercise(
    id="rmsnorm_row",
    parameters=("row", "weight", "eps"),
    title="Normalise one row",
    is_kernel=False,
    cases=(
        Case("ordinary rows", [1.0, -5.0, 7.0], [1.0, 2.0, 0.5], 1e-12),
        Case("ordinary rows", [0.5, 250.0, -31.0, 0.0, 4.0], [1.5, -1.0, 0.25, 3.0, 0.0], 1e-6),
        Case("one value, and equal values", [-4.0], [3.0], 1e-12),
        Case("one value, and equal values", [6.0] * 4, [1.0, 2.0, 3.0, 4.0], 1e-6),
        Case("eps, and rows near zero", [0.001, -0.005, 0.007], [1.0, 2.0, 0.5], 1e-4),
        Case("eps, and rows near zero", [1.0, -1.0, 2.0, 0.5], [1.0, 1.0, 1.0, 1.0], 1.0),
        Case("a row of zeros", [0.0] * 4, [1.0, 2.0, 3.0, 4.0], 1e-6),
    ),
    hints=(
        "First reduce the row to one number, the mean of its squares. Then go through the row again.",
        "`eps` is added to that mean, and the square root is taken of the two together.",
        "`zip(row, weight)` pairs each value with its weight.",
    ),
)

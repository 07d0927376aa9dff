from tritonlab.exercises.model import Case, Exercise

stable_softmax = Exercise(
    id="stable_softmax",
    parameters=("logits",),
    title="A softmax that cannot overflow",
    is_kernel=False,
    # Below this a float has too few digits left for a relative comparison.
    tolerance=lambda expected, logits: 1e-300,
    cases=(
        Case("ordinary logits", [1.0, 2.0, 3.0]),
        Case("ordinary logits", [0.5, -1.25, 4.0, 0.0, 2.5]),
        Case("one logit, and ties", [7.0]),
        Case("one logit, and ties", [2.0, 5.0, 5.0, 2.0]),
        Case("large logits", [1001.0, 1003.0, 1002.0]),
        Case("large logits", [1e300, 1e300, 1e299, 1e300]),
        Case("negative logits", [-1003.0, -1001.0, -1002.0]),
        Case("negative logits", [-1e300, -1e301, -1e300, -1e302]),
        Case("logits far apart", [-2000.0, 0.0, 2000.0, 1999.0]),
        Case("logits far apart", [-1.7e308, 1.7e308, 0.0, 1.7e308, 1.0]),
    ),
    hints=(
        "There are four steps: the maximum, the exponentials, their sum, the division.",
        "Subtract `max(logits)` from each logit before it goes into `math.exp`.",
        "Keep the exponentials in a list, so that the sum and the division use the very same numbers.",
    ),
)

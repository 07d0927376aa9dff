from tritonlab.exercises.model import Case, Exercise

training_windows = Exercise(
    id="training_windows",
    parameters=("tokens", "starts", "context"),
    title="Inputs and targets",
    is_kernel=False,
    cases=(
        Case("inside the text", [7, 4, 9, 2, 5, 8], [1], 2),
        Case("inside the text", [3, 1, 4, 1, 5, 9, 2, 6, 5, 3], [4, 0, 4], 3),
        Case("inside the text", [3, 1, 4, 1, 5, 9, 2, 6, 5, 3], [0, 7], 1),
        Case("over the end", [7, 4, 9, 2, 5, 8, 6], [4], 3),
        Case("over the end", [7, 4, 9, 2, 5, 8, 6], [1, 6], 4),
        Case("longer than the text", [3, 1, 4, 5, 9, 2, 6, 8], [7, 0, 2], 19),
    ),
    hints=(
        "The token at place `i` of a window is `tokens[(start + i) % len(tokens)]`.",
        "Take `context + 1` tokens from each start. All but the last are inputs, and all but the first are targets.",
    ),
)

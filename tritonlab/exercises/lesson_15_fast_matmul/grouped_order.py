from tritonlab.exercises.model import Case, Exercise

grouped_order = Exercise(
    id="grouped_order",
    parameters=("tiles_m", "tiles_n", "group_m"),
    title="Which tile is mine?",
    is_kernel=False,
    cases=(
        Case("whole groups", 2, 3, 2),
        Case("whole groups", 4, 3, 2),
        Case("whole groups", 9, 4, 3),
        Case("a short last group", 3, 2, 2),
        Case("a short last group", 5, 3, 3),
        Case("a short last group", 11, 5, 4),
        Case("extreme sizes", 1, 1, 1),
        Case("extreme sizes", 3, 4, 1),
        Case("extreme sizes", 2, 3, 8),
        Case("extreme sizes", 7, 1, 4),
    ),
    hints=(
        "A full group has `group_m * tiles_n` programs. Divide `pid` by that: the quotient is the group, and "
        "the remainder is the program's place within it.",
        "The group's first row is its number times `group_m`. Its height is `group_m`, or the rows that are "
        "left if those are fewer.",
        "Places count down a column first. So `place % height` is the row within the group, and "
        "`place // height` is the column.",
    ),
)

from tritonlab.exercises.model import Case, Exercise
from tritonlab.runtime.recording import WARP_SIZE

shuffle_down = Exercise(
    id="shuffle_down",
    parameters=("values", "offset"),
    title="A shuffle, in Python",
    is_kernel=False,
    cases=(
        Case("small warps", [10, 20, 30, 40], 1),
        Case("small warps", [3, 1, 4, 15, 9, 2, 6, 5], 3),
        *(Case("a whole warp", [lane * lane for lane in range(WARP_SIZE)], offset) for offset in (1, 16, 31)),
        Case("nothing moves", [5, 6, 7, 8, 9], 0),
        Case("nothing moves", [5, 6, 7, 8, 9], 5),
        Case("nothing moves", [5, 6, 7, 8, 9], 8),
    ),
    hints=(
        "Build the result lane by lane. Lane `lane` asks lane `lane + offset`.",
        "That lane exists if `lane + offset < len(values)`. Otherwise the answer is `values[lane]`.",
    ),
)  # fmt: skip

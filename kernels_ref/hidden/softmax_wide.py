import numpy as np

from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.common.logits import around, climbing, logits_case
from tritonlab.exercises.inputs import FLOATS
from tritonlab.exercises.lesson_14_attention.wide_rows import forbidding
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    n, wide, centre = odd(rng, 17, 30), odd(rng, 4099, 4400), between(rng, 200, 5000)
    half = FLOATS[between(rng, 1, 2)]
    return [
        logits_case("narrow rows", odd(rng, 9, 21), n),
        logits_case("wide rows", 2, wide, values=climbing(between(rng, 8, 20))),
        logits_case("wide rows", 1, odd(rng, 140_000, 150_000), values=climbing(30), tier="stretch"),
        logits_case(
            "strided rows", 2, wide, half, row_stride=wide + 2 * between(rng, 1, 40), offset=odd(rng, 1, 9)
        ),
        logits_case("strided rows", 5, n, row_stride=odd(rng, 3, 15), offset=odd(rng, 1, 9)),
        *(logits_case("every dtype", 5, n, dtype, around(0, 30, -30)) for dtype in FLOATS[1:]),
        logits_case("large and negative values", 5, n, values=around(-centre, centre, 0, -1e5, 1e5)),
        logits_case("-inf", 2, wide, half, forbidding((0, wide - 1), (1, wide), centre=-centre)),
    ]

import torch

from tritonlab.exercises.inputs import FLOATS, HALF_FLOATS, uniform, wide_ranging
from tritonlab.exercises.model import Bounds, Case, Exercise, Mistake

from .vectors import LONGEST, vector

reverse_vector = Exercise(
    id="reverse_vector",
    parameters=("x",),
    title="Reverse a vector",
    spec=lambda x: x.flip(0),
    exact=True,
    cases=(
        *(Case("short vectors", vector(n)) for n in (4, 8)),
        *(Case("one element", vector(1, values=values)) for values in (uniform(1, 9), uniform(-9, -1))),
        *(Case("long vectors", vector(n)) for n in (128, 2048)),
        Case("long vectors", vector(LONGEST), tier="gpu"),
        *(Case("every dtype", vector(128, dtype)) for dtype in HALF_FLOATS),
        *(Case("extreme values", vector(128, dtype, wide_ranging(1e18))) for dtype in FLOATS[::2]),
        Case("extreme values", vector(128, torch.float16, uniform(-60_000, -10_000))),
        Case("slices of longer vectors", vector(8, offset=3)),
    ),
    bounds=Bounds("", Case("long vectors", vector(LONGEST))),
    hints=(
        "No value changes. The load and the store simply use different offsets.",
        "With N = 4, lanes 0, 1, 2, 3 must load elements 3, 2, 1, 0. What do a lane and its element add up to?",
        "Load at `x_ptr + (BLOCK_SIZE - 1 - offsets)` and store at `out_ptr + offsets`. "
        "The wrapper is that of `add`, with one input fewer.",
    ),
    mistakes=(
        Mistake(
            "The result equals `x`. Reverse the load's offsets or the store's: reversing both undoes it.",
            lambda x: x,
        ),
        Mistake(
            "The order is right, but the values were rounded to float16 on the way.",
            lambda x: x.flip(0).half().double(),
        ),
    ),
)

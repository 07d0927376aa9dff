from tritonlab.exercises.common.dropout import dropped, scaling_error
from tritonlab.exercises.model import Exercise, Mistake
from tritonlab.runtime import philox

from .cases import dropout_bounds, dropout_cases
from .mistakes import dropout_mistakes, with_seeds

dropout = Exercise(
    id="dropout",
    parameters=("x", "p", "seed"),
    title="Seeded dropout",
    spec=dropped,
    tolerance=scaling_error,
    seed="seed",
    cases=dropout_cases(philox.rand),
    bounds=dropout_bounds(philox.rand),
    hints=(
        "Start from `vector_add`. A contiguous tensor of any shape is `x.numel()` elements in a row.",
        "The offsets that you load from are also the counters: `tl.rand(seed, offsets)` is a uniform for each lane.",
        "Store `tl.where(u > p, x / (1 - p), 0.0)`, under the mask `offsets < n`. A dropped element is still "
        "written: it gets a zero.",
    ),
    mistakes=(
        *dropout_mistakes(philox.rand),
        Mistake(
            "That is `tl.rand(seed + pid, lane)`. The mask then depends on the block size, and the next seed "
            "gives the same mask moved along by a block.",
            lambda x, p, seed, block: dropped(x, p, seed, lambda s, i: with_seeds(s, i // block, i % block)),
        ),
        Mistake(
            "That is `tl.rand(seed + pid, offsets)`, whose mask depends on the block size. The offsets already "
            "tell the programs apart, so leave the seed alone.",
            lambda x, p, seed, block: dropped(x, p, seed, lambda s, i: with_seeds(s, i // block, i)),
        ),
        Mistake(
            "The seed was added to the counters. It belongs in the first argument of `tl.rand` only.",
            lambda x, p, seed: dropped(x, p, seed, lambda s, i: philox.rand(s, i + s)),
        ),
        Mistake(
            "Each program drew one number for its whole block. Give `tl.rand` the block of offsets.",
            lambda x, p, seed, block: dropped(x, p, seed, lambda s, i: philox.rand(s, i // block)),
        ),
    ),
)  # fmt: skip

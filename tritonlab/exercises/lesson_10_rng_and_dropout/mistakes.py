"""Wrong uses of a seed, and the mistakes that either dropout can have."""

from collections.abc import Callable

import numpy as np

from tritonlab.exercises.common.dropout import Stream, dropped, scaled_where
from tritonlab.exercises.model import Mistake
from tritonlab.exercises.workload import Function
from tritonlab.runtime import philox


def with_seeds(seed: int, steps: np.ndarray, counters: np.ndarray) -> np.ndarray:
    """`tl.rand(seed + steps, counters)`."""
    seeds = np.uint64(seed) + steps.astype(np.uint64)
    return philox.to_uniform(philox.philox(seeds, (counters, 0, 0, 0))[0])


def dropout_mistakes(stream: Stream) -> tuple[Mistake, ...]:
    """The mistakes that can be made whichever stream is used."""

    def rule(
        keep: Callable[..., np.ndarray], scale: Callable[[float], float] = lambda p: 1 / (1 - p)
    ) -> Function:
        return lambda x, p, seed: scaled_where(
            x, keep(stream(seed, np.arange(x.numel())), np.float32(p)), scale(p)
        )

    return (
        Mistake(
            "The mask is right, but the survivors are not scaled. Divide them by `1 - p` to keep the mean.",
            rule(np.greater, lambda p: 1),
        ),
        Mistake("The survivors are multiplied by `1 - p`. Divide by it.", rule(np.greater, lambda p: 1 - p)),
        Mistake(
            "The survivors are divided by `p`. The share that survives is `1 - p`.",
            rule(np.greater, lambda p: 1 / p),
        ),
        Mistake(
            "The mask is inverted. `p` is the chance of being dropped, so keep an element where `u > p`.",
            rule(np.less_equal),
        ),
        Mistake(
            "That is `u < 1 - p`. It keeps the right share, but not the elements that the contract names.",
            rule(lambda u, p: u < 1 - p),
        ),
        Mistake(
            "That is `u > 1 - p`, which keeps a share `p`. `p` is the share to drop.",
            rule(lambda u, p: u > 1 - p),
        ),
        Mistake(
            "An element whose uniform equals `p` was kept. The test is `u > p`, not `u >= p`.",
            rule(np.greater_equal),
        ),
        Mistake(
            "Only the seed's low 32 bits were used, so seeds that differ above them give one mask. "
            "Pass the seed on as it is.",
            lambda x, p, seed: dropped(x, p, seed % 2**32, stream),
        ),
        Mistake(
            "Only the seed's low 31 bits were used. Philox takes all 64, so pass the seed on as it is.",
            lambda x, p, seed: dropped(x, p, seed % 2**31, stream),
        ),
        Mistake(
            "Every block has the same mask: the counters restart in each program. They must count from the "
            "start of the tensor.",
            lambda x, p, seed, block: dropped(x, p, seed, lambda seed, i: stream(seed, i % block)),
        ),
        Mistake(
            "The uniforms were rounded to float16 before the comparison. Compare them in float32.",
            rule(lambda u, p: u.astype(np.float16) > p),
        ),
    )

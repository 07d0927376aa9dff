"""What this lesson's exercises share."""

import functools
from collections.abc import Callable

import numpy as np
import torch

from tritonlab.exercises.common.masks import ZERO_SEED, Stream, dropout_at, dropped, scaled_where
from tritonlab.exercises.inputs import (
    FLOATS,
    Tensor,
    Values,
    distinct_integers,
    normal,
    uniform,
    wide_ranging,
)
from tritonlab.exercises.limits import HUGE, LONG, VECTORS
from tritonlab.exercises.model import Bounds, Case, Mistake, Tier
from tritonlab.runtime import philox

WORD = 2**32


def with_seeds(seed: int, steps: np.ndarray, counters: np.ndarray) -> np.ndarray:
    """`tl.rand(seed + steps, counters)`."""
    seeds = np.uint64(seed) + steps.astype(np.uint64)
    return philox.to_uniform(philox.philox(seeds, (counters, 0, 0, 0))[0])


def dropout_mistakes(stream: Stream) -> tuple[Mistake, ...]:
    """The mistakes that can be made whichever stream is used."""

    def rule(keep: Callable[..., np.ndarray], scale: Callable[[float], float]) -> Callable[..., torch.Tensor]:
        return lambda x, p, seed: scaled_where(
            x, keep(stream(seed, np.arange(x.numel())), np.float32(p)), scale(p)
        )

    def inverse(p: float) -> float:
        return 1 / (1 - p)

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
            rule(np.less_equal, inverse),
        ),
        Mistake(
            "That is `u < 1 - p`. It keeps the right share, but not the elements that the contract names.",
            rule(lambda u, p: u < 1 - p, inverse),
        ),
        Mistake(
            "That is `u > 1 - p`, which keeps a share `p`. `p` is the share to drop.",
            rule(lambda u, p: u > 1 - p, inverse),
        ),
        Mistake(
            "An element whose uniform equals `p` was kept. The test is `u > p`, not `u >= p`.",
            rule(np.greater_equal, inverse),
        ),
        Mistake(
            "Only the seed's low 32 bits were used, so seeds that differ above them give one mask. "
            "Pass the seed on as it is.",
            lambda x, p, seed: dropped(x, p, seed % WORD, stream),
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
            rule(lambda u, p: u.astype(np.float16) > p, inverse),
        ),
    )


def dropout_case(
    group: str, shape: tuple[int, ...], p: float, seed: int, dtype: torch.dtype = torch.float32,
    values: Values | None = None, tier: Tier = "always",
) -> Case:  # fmt: skip
    values = values or (distinct_integers if np.prod(shape) < 100 else normal())
    return Case(group, Tensor(shape, dtype, values), p, seed, tier=tier)


def tie_cases(stream: Stream, n: int, seed: int) -> list[Case]:
    """`p` equal to an element's uniform, equal to it only once rounded to float32, and just below it."""
    u = np.sort(stream(seed, np.arange(n)))[n // 2]
    edges = (float(u), float(u) * (1 - 2.0**-30), float(np.nextafter(u, np.float32(0))))
    return [dropout_case("the edges of p", (n,), p, seed) for p in edges]


def dropout_cases(stream: Stream) -> tuple[Case, ...]:
    case = dropout_case
    return (
        case("ragged tails", (13,), 0.3, 42),
        Case("ragged tails", Tensor((134,), offset=3), 0.25, 7),
        case("many programs", (1101,), 0.4, 123),
        *(case("many programs", (n,), 0.4, 123, tier="stretch") for n in (4096, 20_011, 2**18 + 3)),
        case("many programs", (2**23 + 5,), 0.1, 123, tier="gpu"),
        case("any shape", (3, 5, 7), 0.6, 1),
        case("any shape", (), 0.2, 42),
        case("any shape", (0, 3), 0.5, 42),
        case("every dtype", (131,), 0.1, 5, FLOATS[1], uniform(-3e-5, -1e-6)),
        case("every dtype", (131,), 0.9, 6, FLOATS[1], wide_ranging(1e3)),
        case("every dtype", (131,), 0.3, 9, FLOATS[2], wide_ranging(1e30)),
        case("large seeds", (67,), 0.3, 2**32 + 2**31 + 42),
        case("large seeds", (67,), 0.7, 2**63 - 1),
        case("the edges of p", (27,), 0.0, ZERO_SEED),
        *tie_cases(stream, 29, 42),
        case("the edges of p", (203,), 0.98, 3),
    )


def dropout_bounds(stream: Stream) -> Bounds:
    cases = (dropout_case("many programs", (n,), 0.4, 123) for n in (LONG + 3, HUGE))
    return Bounds(VECTORS, *cases, spec_at=functools.partial(dropout_at, stream=stream))

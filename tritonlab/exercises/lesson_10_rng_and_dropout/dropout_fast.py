import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

from tritonlab.exercises.common.dropout import dropped, scaling_error
from tritonlab.exercises.common.workloads import SIGMAS, VECTOR_SWEEP
from tritonlab.exercises.model import Exercise, Mistake
from tritonlab.exercises.workload import Workload
from tritonlab.runtime import philox

from .cases import dropout_bounds, dropout_cases
from .mistakes import dropout_mistakes


def _word_of(seed: int, counters: np.ndarray, words: np.ndarray) -> np.ndarray:
    return philox.to_uniform(philox.randint4x(seed, counters)[words, np.arange(len(counters))])


def four_words(seed: int, i: np.ndarray) -> np.ndarray:
    return _word_of(seed, i // 4, i % 4)


def _in_jax(jax: Any, x: Any, p: float, seed: int) -> Any:
    return jax.numpy.where(jax.random.bernoulli(jax.random.key(seed), 1 - p, x.shape), x / (1 - p), 0)


def _faults(
    result: torch.Tensor, theirs: torch.Tensor, x: torch.Tensor, p: float, seed: int
) -> Iterator[str]:
    """Any mask will do, since each library has its own stream."""
    scaled = torch.isclose(result.float(), x.float() / (1 - p), rtol=2 * torch.finfo(x.dtype).eps, atol=0)
    if not (scaled | (result == 0)).all():
        yield "has elements that are neither 0 nor x / (1 - p)"
    n = int(x.count_nonzero())
    zeroed = n - int(result.count_nonzero())
    # The constant covers the binomial's long tail at small sizes.
    if abs(zeroed - p * n) > SIGMAS * math.sqrt(n * p * (1 - p)) + 3:
        yield f"drops {zeroed:,} of {n:,} elements, with p = {p}"


dropout_fast = Exercise(
    id="dropout_fast",
    parameters=("x", "p", "seed"),
    title="Four elements a call",
    spec=partial(dropped, stream=four_words),
    tolerance=scaling_error,
    seed="seed",
    cases=dropout_cases(four_words),
    bounds=dropout_bounds(four_words),
    hints=(
        "A program with `BLOCK_SIZE` elements needs `BLOCK_SIZE // 4` counters. Program `pid`'s first one is "
        "`pid * (BLOCK_SIZE // 4)`.",
        "`u0, u1, u2, u3 = tl.rand4x(seed, counters)` gives four short blocks. Weave them into one long block, "
        "and the rest is `dropout_kernel`.",
        "The last `tl.interleave` takes the even elements from its first argument and the odd ones from its "
        "second. The even elements use words 0 and 2, so the first argument is `tl.interleave(u0, u2)`.",
    ),
    mistakes=(
        *dropout_mistakes(four_words),
        Mistake(
            "That is the mask of `dropout`: a counter for each element, and only its first word.", dropped
        ),
        Mistake(
            "The words are in the order 0, 2, 1, 3. Interleave 0 with 2 and 1 with 3, then the two results.",
            partial(dropped, stream=lambda seed, i: _word_of(seed, i // 4, np.array([0, 2, 1, 3])[i % 4])),
        ),
        Mistake(
            "All four elements of a group use word 0, so they are kept or dropped together.",
            partial(dropped, stream=lambda seed, i: philox.rand(seed, i // 4)),
        ),
        Mistake(
            "Each word serves a quarter of the program's elements, so the mask depends on the block size. "
            "A counter's four words go to four neighbours.",
            lambda x, p, seed, block: dropped(
                x, p, seed, lambda s, i: _word_of(s, i // (4 * block) * block + i % block, i // block % 4)
            ),
        ),
        Mistake(
            "The counters go up in fours. Elements 4 to 7 use counter 1, not counter 4.",
            partial(dropped, stream=lambda seed, i: _word_of(seed, i // 4 * 4, i % 4)),
        ),
        Mistake(
            "Each program's counters start at its first element's offset. They should start at a quarter of it.",
            lambda x, p, seed, block: dropped(
                x, p, seed, lambda s, i: _word_of(s, i // block * block + i % block // 4, i % 4)
            ),
        ),
    ),
    workload=Workload(
        lambda random, n: (random(n), 0.1, 2024),
        lambda x, p, seed: torch.nn.functional.dropout(x, p),
        headline=((2**27,),),
        sweep=VECTOR_SWEEP,
        smaller=(2**26,),
        flops_each=1,
        target=1.45,
        in_jax=_in_jax,
        random_faults=_faults,
    ),
)

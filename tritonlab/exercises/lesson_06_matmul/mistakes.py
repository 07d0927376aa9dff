"""The wrong products that this lesson's exercises share, each written as the result that it gives."""

from collections.abc import Iterator
from functools import partial, reduce

import torch

from tritonlab.exercises.common.arithmetic import blocks, rounded
from tritonlab.exercises.model import Mistake

_MOST_TERMS = 2_000_000


def from_narrowed_inputs(narrow: torch.dtype, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return rounded(a, narrow) @ rounded(b, narrow)


def _partials(a: torch.Tensor, b: torch.Tensor, step: int) -> torch.Tensor:
    """The product of each step along K, stacked."""
    (m, k), n = a.shape, b.shape[1]
    if m * n * k > _MOST_TERMS:
        raise ValueError("too large to work out every mistake for")
    left, right = (blocks(x, step).numpy() for x in (a, b.T))
    return torch.from_numpy(left.transpose(1, 0, 2) @ right.transpose(1, 2, 0))


def rounded_sum(
    a: torch.Tensor, b: torch.Tensor, *, dtype: torch.dtype,
    step: int, narrow: torch.dtype | None = None, partials: bool, totals: bool,
) -> torch.Tensor:  # fmt: skip
    """The product with each step's partial, each running total or both rounded, by default to `dtype`."""
    narrow, parts = narrow or dtype, _partials(a, b, step)
    parts = rounded(parts, narrow) if partials else parts
    if not totals:
        return parts.sum(0)
    return reduce(lambda total, part: rounded(total + part, narrow), parts, torch.zeros(()))


def _first_tiles_again(a: torch.Tensor, b: torch.Tensor, *, step: int) -> torch.Tensor:
    inner = torch.arange(a.shape[1]) % step
    return a[:, inner] @ b[inner]


def _wrapped_along_k(a: torch.Tensor, b: torch.Tensor, *, step: int) -> torch.Tensor:
    inner = torch.arange(len(b) + -len(b) % step) % len(b)
    return a[:, inner] @ b[inner]


def _advanced_without_strides(a: torch.Tensor, b: torch.Tensor, *, step: int) -> torch.Tensor:
    def read(x: torch.Tensor) -> torch.Tensor:
        tiles = enumerate(x.split(step, 1))
        return torch.cat(
            [t.as_strided(t.shape, x.stride(), x.storage_offset() + i * step) for i, t in tiles], 1
        )

    return read(a) @ read(b.T).T


def _loop_mistakes(step: int) -> Iterator[Mistake]:
    """The mistakes whose result depends on `BLOCK_K`."""
    yield Mistake(
        "Only the last step along K is in the result. Add each step's product to the accumulator.",
        lambda a, b: _partials(a, b, step)[-1],
    )
    yield Mistake(
        f"Only the first {step} terms of each sum are in the result. Loop over the whole of K.",
        lambda a, b: _partials(a, b, step)[0],
    )
    yield Mistake(
        "The short last step along K is missing. Round the number of steps up, and mask what overhangs.",
        lambda a, b: a[:, : len(b) // step * step] @ b[: len(b) // step * step],
    )
    stands_still = "Every step loads the first tiles again. The offsets must move along K with the loop."
    yield Mistake(stands_still, partial(_first_tiles_again, step=step))
    yield Mistake(stands_still, lambda a, b: (parts := _partials(a, b, step))[0] * len(parts))
    yield Mistake(
        "Lanes beyond K wrap round to real elements, which are then added twice. Mask them, and pad with 0.",
        partial(_wrapped_along_k, step=step),
    )
    yield Mistake(
        "The pointers move on by `BLOCK_K` places in memory. A step along K is `BLOCK_K` times K's stride.",
        partial(_advanced_without_strides, step=step),
    )
    for narrow in (None, torch.float16, torch.bfloat16):
        summed = partial(rounded_sum, step=step, narrow=narrow)
        yield Mistake(
            "Each step's product is rounded to 16 bits before it is added. `tl.dot` returns float32: "
            "add that as it is, and round once, at the store.",
            partial(summed, partials=True, totals=False),
        )
        for partials in (True, False):
            yield Mistake(
                "The accumulator has 16 bits, so the running total is rounded at every step along K. "
                "Keep it in `tl.float32`, and round once, at the store.",
                partial(summed, partials=partials, totals=True),
            )


ARITHMETIC_MISTAKES = (
    Mistake(
        "The tiles were converted to float16, which ends at 65,504 and has nothing below 6e-8. bfloat16 "
        "reaches much further both ways. Give `tl.dot` the tiles as they were loaded.",
        partial(from_narrowed_inputs, torch.float16),
    ),
    Mistake(
        "The tiles were converted to bfloat16, which keeps 8 of float16's 11 bits. "
        "Give `tl.dot` the tiles as they were loaded.",
        partial(from_narrowed_inputs, torch.bfloat16),
    ),
    *(
        Mistake(
            f"The finished sum passes through {name} on its way to a result of another dtype. "
            "Store the accumulator as it is: the store converts it.",
            lambda a, b, narrow=narrow: rounded(a @ b, narrow),
        )
        for name, narrow in (("float16", torch.float16), ("bfloat16", torch.bfloat16))
    ),
    *(mistake for step in (16, 32, 64, 128) for mistake in _loop_mistakes(step)),
    Mistake(
        "Each product is rounded to 16 bits before it is added. `*` works in its operands' dtype, "
        "so convert them to float32 first.",
        partial(rounded_sum, step=1, partials=True, totals=False),
    ),
)

"""Philox4x32, the generator behind `tl.rand`, in NumPy. The bits are the same as on a GPU."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

ROUNDS = 10
_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
_LOW = 0xFFFFFFFF


def philox(
    seed: Any, counter: Iterable[Any], rounds: int = ROUNDS, key_steps: Sequence[int] = KEY_STEPS
) -> np.ndarray:
    """A 64-bit seed and four counter words, which broadcast, give four random words on a new first axis."""
    seed, *words = np.broadcast_arrays(*(np.asarray(value, np.uint64) for value in (seed, *counter)))
    # The state is two pairs of words, each in 64 bits, so a product is never split.
    left, right = words[0] << 32 | words[1], words[2] << 32 | words[3]
    low, high = seed & _LOW, seed >> 32
    for step in range(rounds):
        left, right = (
            ((right >> 32) * _MULTIPLIERS[1]) ^ ((left ^ (low + step * key_steps[0])) << 32),
            ((left >> 32) * _MULTIPLIERS[0]) ^ ((right ^ (high + step * key_steps[1])) << 32),
        )
    return np.stack([left >> 32, left, right >> 32, right]).astype(np.uint32)


def randint4x(seed: int, offsets: Any) -> np.ndarray:
    """`tl.randint4x`, for offsets that are not negative."""
    offsets = np.asarray(offsets, np.uint64)
    return philox(int(seed) % 2**64, (offsets & _LOW, offsets >> 32, 0, 0))


def to_uniform(words: np.ndarray) -> np.ndarray:
    """Random words as float32 in [0, 1), as Triton converts them."""
    signed = words.view(np.int32)
    return np.where(signed < 0, ~signed, signed).astype(np.float32) * np.float32(4.6566127342e-10)


def rand(seed: int, offsets: Any) -> np.ndarray:
    """`tl.rand`."""
    return to_uniform(randint4x(seed, offsets)[0])

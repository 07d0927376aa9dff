"""Philox4x32, the generator behind `tl.rand`, in NumPy. The bits are the same as on a GPU."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

ROUNDS = 10
_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
_LOW = 0xFFFFFFFF


def philox(
    counter: Iterable[Any], key: Sequence[Any], rounds: int = ROUNDS, key_steps: Sequence[int] = KEY_STEPS
) -> np.ndarray:
    """Four counter words and two key words, which broadcast, give four random words on a new first axis."""
    c0, c1, c2, c3, k0, k1 = np.broadcast_arrays(*(np.asarray(word, np.uint64) for word in (*counter, *key)))
    for step in range(rounds):
        a, b = c0 * _MULTIPLIERS[0], c2 * _MULTIPLIERS[1]
        c0 = ((b >> 32) ^ c1 ^ (k0 + step * key_steps[0])) & _LOW
        c2 = ((a >> 32) ^ c3 ^ (k1 + step * key_steps[1])) & _LOW
        c1, c3 = b & _LOW, a & _LOW
    return np.stack([c0, c1, c2, c3]).astype(np.uint32)


def randint4x(seed: int, offsets: Any) -> np.ndarray:
    """`tl.randint4x`, for offsets that are not negative."""
    offsets = np.asarray(offsets, np.uint64)
    return philox((offsets & _LOW, offsets >> 32, 0, 0), (seed & _LOW, (seed >> 32) & _LOW))


def to_uniform(words: np.ndarray) -> np.ndarray:
    """Random words as float32 in [0, 1), as Triton converts them."""
    signed = words.view(np.int32)
    return np.where(signed < 0, ~signed, signed).astype(np.float32) * np.float32(4.6566127342e-10)


def rand(seed: int, offsets: Any) -> np.ndarray:
    """`tl.rand`."""
    return to_uniform(randint4x(seed, offsets)[0])

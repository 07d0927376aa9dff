from collections.abc import Callable, Sequence

from kernels_ref.philox_round import philox_round
from tritonlab.exercises.model import Mistake

Words = Sequence[int]


def _reordered(order: Words) -> Callable[[Words, Words], tuple[int, ...]]:
    return lambda counter, key: tuple(philox_round(counter, key)[place] for place in order)


def _with_whole_products(counter: Words, key: Words) -> tuple[int, ...]:
    c0, _, c2, _ = philox_round(counter, key)
    return c0, 0xCD9E8D57 * counter[2], c2, 0xD2511F53 * counter[0]


def _with_halves_exchanged(counter: Words, key: Words) -> tuple[int, ...]:
    high0, low1, high2, low3 = philox_round((counter[0], 0, counter[2], 0), (0, 0))
    return low1 ^ counter[1] ^ key[0], high0, low3 ^ counter[3] ^ key[1], high2


MISTAKES = (
    Mistake("The products are not cut to their low 32 bits. Use `& 0xFFFFFFFF`.", _with_whole_products),
    Mistake("The halves are exchanged: it is the high half that meets the key.", _with_halves_exchanged),
    Mistake("The pairs are exchanged: the product of `c2` gives the first two words.", _reordered((2, 3, 0, 1))),
    Mistake("The low halves are exchanged: the second word comes from `c2`.", _reordered((0, 3, 2, 1))),
    Mistake("The key is never mixed in, so the seed would do nothing.", lambda c, key: philox_round(c, (0, 0))),
    Mistake("The two words of the key are exchanged.", lambda c, key: philox_round(c, key[::-1])),
)  # fmt: skip

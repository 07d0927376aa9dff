from collections.abc import Callable, Sequence

from tritonlab.exercises.model import Case, Exercise, Mistake
from tritonlab.runtime import philox

from .shared import WORD

Words = Sequence[int]


def _round(counter: Words, key: Words) -> tuple[int, ...]:
    return tuple(philox.philox(counter, key, rounds=1).tolist())


def _reordered(order: Words) -> Callable[[Words, Words], tuple[int, ...]]:
    return lambda counter, key: tuple(_round(counter, key)[place] for place in order)


def _with_whole_products(counter: Words, key: Words) -> tuple[int, ...]:
    c0, _, c2, _ = _round(counter, key)
    return c0, 0xCD9E8D57 * counter[2], c2, 0xD2511F53 * counter[0]


def _with_halves_exchanged(counter: Words, key: Words) -> tuple[int, ...]:
    high0, low1, high2, low3 = _round((counter[0], 0, counter[2], 0), (0, 0))
    return low1 ^ counter[1] ^ key[0], high0, low3 ^ counter[3] ^ key[1], high2


def rounds_of_rand(seed: int, offset: int) -> list[Case]:
    """The counter and key that go into each round of `tl.rand(seed, offset)`."""
    counter, key = (offset % WORD, offset // WORD, 0, 0), (seed % WORD, seed // WORD)
    return [
        Case(
            "the ten rounds of `tl.rand`",
            tuple(philox.philox(counter, key, done).tolist()),
            ((key[0] + done * 0x9E3779B9) % WORD, (key[1] + done * 0xBB67AE85) % WORD),
        )
        for done in range(philox.ROUNDS)
    ]


philox_round = Exercise(
    id="philox_round",
    parameters=("counter", "key"),
    title="One round of Philox",
    is_kernel=False,
    spec=_round,
    exact=True,
    cases=(
        Case("small words", (2, 0, 0, 0), (42, 0)),
        Case("small words", (2, 3, 5, 7), (11, 13)),
        Case("the key", (0, 0, 0, 0), (123, 456)),
        Case("the key", (9, 8, 7, 6), (2**31, 2**31 + 1)),
        Case("the largest words", (WORD - 1,) * 4, (WORD - 1, 5)),
        Case("the largest words", (WORD - 1, 1, 2**31, 2), (3, WORD - 1)),
        *rounds_of_rand(42, 1),
    ),
    hints=(
        "Unpack the six words, then form the two products. Python's integers keep all 64 bits of them.",
        "`product >> 32` is the high half and `product & 0xFFFFFFFF` the low. Exclusive or is `^`.",
        "The products cross over: that of `c2` gives the first two words, and that of `c0` the last two.",
    ),
    mistakes=(
        Mistake("The products are not cut to their low 32 bits. Use `& 0xFFFFFFFF`.", _with_whole_products),
        Mistake("The halves are exchanged: it is the high half that meets the key.", _with_halves_exchanged),
        Mistake("The pairs are exchanged: the product of `c2` gives the first two words.", _reordered((2, 3, 0, 1))),
        Mistake("The low halves are exchanged: the second word comes from `c2`.", _reordered((0, 3, 2, 1))),
        Mistake("The key is never mixed in, so the seed would do nothing.", lambda c, key: _round(c, (0, 0))),
        Mistake("The two words of the key are exchanged.", lambda c, key: _round(c, key[::-1])),
    ),
)  # fmt: skip

"""Lesson 10: counter-based random numbers, and dropout."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import torch

from tritonlab.exercises.inputs import (
    FLOATS,
    Tensor,
    Values,
    distinct_integers,
    normal,
    uniform,
    wide_ranging,
)
from tritonlab.exercises.limits import HUGE, LONG, MATRICES, VECTORS, WIDE
from tritonlab.exercises.model import Bounds, Case, Choice, Exercise, Lesson, Mistake, Question, Tier
from tritonlab.exercises.tolerances import EPS32
from tritonlab.runtime import philox

#: `tl.rand(ZERO_SEED, 6)` is exactly 0.
ZERO_SEED = 155_288_883
_WORD = 2**32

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
    counter, key = (offset % _WORD, offset // _WORD, 0, 0), (seed % _WORD, seed // _WORD)
    return [
        Case(
            "the ten rounds of `tl.rand`",
            tuple(philox.philox(counter, key, done).tolist()),
            ((key[0] + done * 0x9E3779B9) % _WORD, (key[1] + done * 0xBB67AE85) % _WORD),
        )
        for done in range(philox.ROUNDS)
    ]


philox_round = Exercise(
    id="philox_round",
    parameters=("counter", "key"),
    title="One round of Philox",
    contract="`counter` holds four 32-bit words and `key` two. Return the four words after one round.",
    is_kernel=False,
    spec=_round,
    exact=True,
    cases=(
        Case("small words", (2, 0, 0, 0), (42, 0)),
        Case("small words", (2, 3, 5, 7), (11, 13)),
        Case("the key", (0, 0, 0, 0), (123, 456)),
        Case("the key", (9, 8, 7, 6), (2**31, 2**31 + 1)),
        Case("the largest words", (_WORD - 1,) * 4, (_WORD - 1, 5)),
        Case("the largest words", (_WORD - 1, 1, 2**31, 2), (3, _WORD - 1)),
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

#: Given a seed and the elements' flat indices, returns their uniforms.
Stream = Callable[[int, np.ndarray], np.ndarray]


def _word_of(seed: int, counters: np.ndarray, words: np.ndarray) -> np.ndarray:
    return philox.to_uniform(philox.randint4x(seed, counters)[words, np.arange(len(counters))])


def four_words(seed: int, i: np.ndarray) -> np.ndarray:
    return _word_of(seed, i // 4, i % 4)


def _with_seeds(seed: int, steps: np.ndarray, counters: np.ndarray) -> np.ndarray:
    """`tl.rand(seed + steps, counters)`."""
    seeds = np.uint64(seed) + steps.astype(np.uint64)
    return philox.to_uniform(philox.philox((counters, 0, 0, 0), (seeds % _WORD, seeds // _WORD))[0])


def _kept(x: torch.Tensor, keep: np.ndarray, scale: float) -> torch.Tensor:
    return torch.where(torch.from_numpy(keep).reshape(x.shape), x * scale, 0.0)


def _dropout(x: torch.Tensor, p: float, seed: int, stream: Stream = philox.rand) -> torch.Tensor:
    # A Python float reaches a kernel as float32.
    return _kept(x, stream(seed, np.arange(x.numel())) > np.float32(p), 1 / (1 - p))


def _scaling_error(expected: torch.Tensor, x: torch.Tensor, p: float, seed: int) -> torch.Tensor:
    """A few roundings, and that of `p` itself, which `1 - p` magnifies. A dropped element gets none."""
    rounded = float(np.float32(p))
    return expected.abs() * (4 * EPS32 + abs(rounded - p) / (1 - max(p, rounded)))


def _dropout_mistakes(stream: Stream) -> tuple[Mistake, ...]:
    """The mistakes that can be made whichever stream is used."""

    def rule(keep: Callable[..., np.ndarray], scale: Callable[[float], float]) -> Callable[..., torch.Tensor]:
        return lambda x, p, seed: _kept(x, keep(stream(seed, np.arange(x.numel())), np.float32(p)), scale(p))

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
            lambda x, p, seed: _dropout(x, p, seed % _WORD, stream),
        ),
        Mistake(
            "Only the seed's low 31 bits were used. Philox takes all 64, so pass the seed on as it is.",
            lambda x, p, seed: _dropout(x, p, seed % 2**31, stream),
        ),
        Mistake(
            "Every block has the same mask: the counters restart in each program. They must count from the "
            "start of the tensor.",
            lambda x, p, seed, block: _dropout(x, p, seed, lambda seed, i: stream(seed, i % block)),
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


def _dropout_cases(stream: Stream) -> tuple[Case, ...]:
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


def dropout_at(
    i: np.ndarray, x: torch.Tensor, p: float, seed: int, stream: Stream = philox.rand
) -> torch.Tensor:
    """`x` holds the elements whose flat indices are `i`."""
    return _dropout(x, p, seed, lambda seed, _: stream(seed, i))


def dropout_bounds(stream: Stream) -> Bounds:
    cases = (dropout_case("many programs", (n,), 0.4, 123) for n in (LONG + 3, HUGE))
    return Bounds(VECTORS, *cases, spec_at=functools.partial(dropout_at, stream=stream))


dropout = Exercise(
    id="dropout",
    parameters=("x", "p", "seed"),
    title="Seeded dropout",
    contract=(
        "`x` is contiguous and float, of any shape; 0 <= p < 1 and 0 <= seed < 2^63. "
        "Element `i` (flat) of the result is `x / (1 - p)` where `tl.rand(seed, i) > p`, and otherwise 0."
    ),
    spec=_dropout,
    tolerance=_scaling_error,
    seed="seed",
    cases=_dropout_cases(philox.rand),
    bounds=dropout_bounds(philox.rand),
    hints=(
        "Start from `vector_add`. A contiguous tensor of any shape is `x.numel()` elements in a row.",
        "The offsets that you load from are also the counters: `tl.rand(seed, offsets)` is a uniform for each lane.",
        "Store `tl.where(u > p, x / (1 - p), 0.0)`, under the mask `offsets < n`. A dropped element is still "
        "written: it gets a zero.",
    ),
    mistakes=(
        *_dropout_mistakes(philox.rand),
        Mistake(
            "That is `tl.rand(seed + pid, lane)`. The mask then depends on the block size, and the next seed "
            "gives the same mask moved along by a block.",
            lambda x, p, seed, block: _dropout(x, p, seed, lambda s, i: _with_seeds(s, i // block, i % block)),
        ),
        Mistake(
            "That is `tl.rand(seed + pid, offsets)`, whose mask depends on the block size. The offsets already "
            "tell the programs apart, so leave the seed alone.",
            lambda x, p, seed, block: _dropout(x, p, seed, lambda s, i: _with_seeds(s, i // block, i)),
        ),
        Mistake(
            "The seed was added to the counters. It belongs in the first argument of `tl.rand` only.",
            lambda x, p, seed: _dropout(x, p, seed, lambda s, i: philox.rand(s, i + s)),
        ),
        Mistake(
            "Each program drew one number for its whole block. Give `tl.rand` the block of offsets.",
            lambda x, p, seed, block: _dropout(x, p, seed, lambda s, i: philox.rand(s, i // block)),
        ),
    ),
)  # fmt: skip


def _dithered(x: torch.Tensor, draws: Callable[..., tuple[np.ndarray, np.ndarray]]) -> torch.Tensor:
    """`draws(flat index, row, column)` gives the two uniforms."""
    i = np.arange(x.numel())
    first, second = draws(i, *np.divmod(i, x.shape[1]))
    return x + torch.from_numpy(first.astype(np.float64) - second).reshape(x.shape)


def _dither_from(counters: Callable[..., tuple[np.ndarray, np.ndarray]]) -> Callable[..., torch.Tensor]:
    def result(x: torch.Tensor, seed: int) -> torch.Tensor:
        def draws(*place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            first, second = counters(*place)
            return philox.rand(seed, first), philox.rand(seed, second)

        return _dithered(x, draws)

    return result


def dither_case(group: str, m: int, n: int, seed: int, tier: Tier = "always") -> Case:
    return Case(group, Tensor((m, n), values=distinct_integers if m * n < 100 else normal()), seed, tier=tier)


def _dither_at(i: np.ndarray, x: torch.Tensor, seed: int) -> torch.Tensor:
    return x + torch.from_numpy(philox.rand(seed, 2 * i).astype(np.float64) - philox.rand(seed, 2 * i + 1))


dither = Exercise(
    id="dither",
    parameters=("x", "seed"),
    title="Find the seeding bugs",
    contract=(
        "`x` is a contiguous float32 `[M, N]`, with M >= 1 and 1 <= N <= 8192; 0 <= seed < 2^63. "
        "Element `i` (flat) of the result is `x + tl.rand(seed, 2 * i) - tl.rand(seed, 2 * i + 1)`."
    ),
    spec=_dither_from(lambda i, row, column: (2 * i, 2 * i + 1)),
    # Two roundings in either order, each of a number no larger than this.
    tolerance=lambda expected, x, seed: 2 * EPS32 * (x.abs() + 1),
    seed="seed",
    cases=(
        *(dither_case("ragged rows", m, n, 42) for m, n in [(3, 5), (7, 100)]),
        *(dither_case("exact widths", m, n, 7) for m, n in [(4, 16), (2, 1024)]),
        *(dither_case("one row or column", m, n, 0) for m, n in [(1, 1), (1, 7), (9, 1)]),
        dither_case("many programs", 67, 7, 123),
        dither_case("many programs", 2, 8191, 123, "stretch"),
        dither_case("many programs", 2051, 3001, 123, "gpu"),
        Case("large seeds", Tensor((3, 7), offset=3), 2**32 + 42),
        dither_case("large seeds", 5, 7, 2**63 - 1),
    ),
    bounds=Bounds(
        MATRICES, *(dither_case("many programs", LONG, n, 123) for n in (5, WIDE)), spec_at=_dither_at
    ),
    hints=(
        "There are three bugs, and all are in how the seed is used. In the picture, show the seeds.",
        "`seed + row + 1` in one row is `seed + row` in the next. Nothing should ever be added to the seed: "
        "whatever tells two draws apart goes in the counter.",
        "The counters are `2 * offsets` and `2 * offsets + 1`. Then look at how `seed` is declared.",
    ),
    mistakes=(
        Mistake(
            "The row and the choice of draw are still added to the seed, so one row's second number is the next "
            "row's first.",
            lambda x, seed: _dithered(x, lambda i, r, c: (_with_seeds(seed, r, c), _with_seeds(seed, r + 1, c))),
        ),
        Mistake(
            "The second number comes from `seed + 1`, where the next call will get its first.",
            lambda x, seed: _dithered(x, lambda i, r, c: (philox.rand(seed, i), philox.rand(seed + 1, i))),
        ),
        Mistake(
            "The row is still added to the seed. The flat index already tells the rows apart.",
            lambda x, seed: _dithered(
                x, lambda i, r, c: (_with_seeds(seed, r, 2 * i), _with_seeds(seed, r, 2 * i + 1))
            ),
        ),
        Mistake(
            "Every row has the same noise: the counters come from the column, not from the flat index.",
            _dither_from(lambda i, row, column: (2 * column, 2 * column + 1)),
        ),
        Mistake(
            "Counters `i` and `i + 1` overlap: one element's second number is its neighbour's first.",
            _dither_from(lambda i, row, column: (i, i + 1)),
        ),
        Mistake(
            "There is no noise at all: both draws have one seed and one counter, so they cancel.",
            lambda x, seed: x,
        ),
        Mistake(
            "The two draws are exchanged: add the even counter's number and subtract the odd one's.",
            _dither_from(lambda i, row, column: (2 * i + 1, 2 * i)),
        ),
    ),
)  # fmt: skip


def _fast_with(stream: Stream) -> Callable[..., torch.Tensor]:
    return lambda x, p, seed: _dropout(x, p, seed, stream)


dropout_fast = Exercise(
    id="dropout_fast",
    parameters=("x", "p", "seed"),
    title="Four elements a call",
    contract="As `dropout`, but the uniform of element `i` is word `i % 4` of `tl.rand4x(seed, i // 4)`.",
    spec=_fast_with(four_words),
    tolerance=_scaling_error,
    seed="seed",
    cases=_dropout_cases(four_words),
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
        *_dropout_mistakes(four_words),
        Mistake(
            "That is the mask of `dropout`: a counter for each element, and only its first word.", _dropout
        ),
        Mistake(
            "The words are in the order 0, 2, 1, 3. Interleave 0 with 2 and 1 with 3, then the two results.",
            _fast_with(lambda seed, i: _word_of(seed, i // 4, np.array([0, 2, 1, 3])[i % 4])),
        ),
        Mistake(
            "All four elements of a group use word 0, so they are kept or dropped together.",
            _fast_with(lambda seed, i: philox.rand(seed, i // 4)),
        ),
        Mistake(
            "Each word serves a quarter of the program's elements, so the mask depends on the block size. "
            "A counter's four words go to four neighbours.",
            lambda x, p, seed, block: _dropout(
                x, p, seed, lambda s, i: _word_of(s, i // (4 * block) * block + i % block, i // block % 4)
            ),
        ),
        Mistake(
            "The counters go up in fours. Elements 4 to 7 use counter 1, not counter 4.",
            _fast_with(lambda seed, i: _word_of(seed, i // 4 * 4, i % 4)),
        ),
        Mistake(
            "Each program's counters start at its first element's offset. They should start at a quarter of it.",
            lambda x, p, seed, block: _dropout(
                x, p, seed, lambda s, i: _word_of(s, i // block * block + i % block // 4, i % 4)
            ),
        ),
    ),
)

QUESTIONS = (
    Question(
        "10-twice",
        "A kernel has the line `a = tl.rand(seed, offsets)`, and straight after it `b = tl.rand(seed, offsets)`. "
        "What is `a - b`?",
        (
            Choice(
                "Noise between −1 and 1",
                "Two calls of `torch.rand` would give that, because the first moves a hidden state on. "
                "What is there here for the first call to move?",
            ),
            Choice(
                "Zero in every lane",
                "`tl.rand` is a function of its arguments, like `tl.exp`. For a second number, ask with a second "
                "counter.",
                right=True,
            ),
            Choice(
                "It depends on which program runs first",
                "That would be so if the programs shared a state. They share nothing.",
            ),
        ),
    ),
    Question(
        "10-scale",
        "Dropout with `p = 0.2` is applied to a long vector of ones. What must each survivor become, for the "
        "mean to stay at 1?",
        (
            Choice("0.8", "That is the mean with no scaling at all. Shrinking the survivors takes it to 0.64."),
            Choice("1.2", "Close, but 0.8 × 1.2 is 0.96. Adding a fifth does not undo losing a fifth."),
            Choice("1.25", "Four in five survive, and 0.8 × 1.25 = 1. That is `1 / (1 - p)`.", right=True),
            Choice("5", "That is `1 / p`. The two agree only at `p = 0.5`, which makes 0.5 a poor test."),
        ),
    ),
    Question(
        "10-seed-plus-pid",
        "A kernel draws `tl.rand(seed + pid, tl.arange(0, BLOCK_SIZE))`. A training loop calls it with seed 0, "
        "then 1, then 2. What goes wrong?",
        (
            Choice(
                "Nothing: every program has its own seed",
                "Within one launch, yes. Now write down the seed of program 1 in the first launch, and of "
                "program 0 in the second.",
            ),
            Choice(
                "Neighbouring seeds give similar numbers",
                "With a weak generator they do. Philox's numbers for seeds 0 and 1 look unrelated.",
            ),
            Choice(
                "Each mask is the last one, moved along by a block",
                "0 + 1 and 1 + 0 are the same seed. Each launch looks perfect alone, and only one block of it "
                "is new.",
                right=True,
            ),
        ),
    ),
    Question(
        "10-classic-test",
        "A test checks that two launches with one seed agree, and that every element that is not zero equals "
        "`x / (1 - p)`. Which of these kernels does it catch?",
        (
            Choice("One that ignores the seed", "Its two launches agree, and its survivors are scaled. It passes."),
            Choice(
                "One that drops everything",
                "Zeros agree with zeros, and with no survivors there is none to be wrong. It passes.",
            ),
            Choice(
                "One that gives every block the same mask",
                "It does so in both launches, and the test never compares one block with another. It passes.",
            ),
            Choice(
                "None of them",
                "The test never asks which elements were dropped, or even how many.",
                right=True,
            ),
        ),
    ),
)  # fmt: skip

LESSON = Lesson(
    id="10-rng-and-dropout",
    title="Random numbers and dropout",
    summary="Compute random numbers from a seed and a counter, and write a dropout that stores no mask.",
    exercises=(philox_round, dropout, dither, dropout_fast),
    questions=QUESTIONS,
)

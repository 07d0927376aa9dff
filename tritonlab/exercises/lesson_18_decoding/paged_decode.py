import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch

from tritonlab.exercises.common.arithmetic import narrowed
from tritonlab.exercises.inputs import Tensor, Values, exactly, normal, whole_numbers
from tritonlab.exercises.limits import LONG
from tritonlab.exercises.model import Bounds, Case, Exercise, Mistake, Tier
from tritonlab.exercises.tolerances import EPS32, dot_error, summation_error

from .cache import PAGES_ARE_APART, VAST, apart, back_to_back, spaced
from .workloads import DECODE_WORKLOAD

Results = tuple[torch.Tensor, torch.Tensor]


@dataclass
class _Sequence:
    """Queries of shape [G, H / G, D], and the keys and values of its tokens in order: [G, length, D]."""

    q: torch.Tensor
    k: torch.Tensor
    v: torch.Tensor

    @property
    def length(self) -> int:
        return self.k.shape[1]

    @property
    def scale(self) -> float:
        return 1 / math.sqrt(self.q.shape[2])

    @cached_property
    def scores(self) -> torch.Tensor:
        return self.q @ self.k.mT * self.scale


def _sequences(
    q: torch.Tensor, k_cache: torch.Tensor, v_cache: torch.Tensor, block_table: torch.Tensor, lengths: torch.Tensor
) -> Iterator[_Sequence]:  # fmt: skip
    _, page_size, g, _ = k_cache.shape
    for queries, pages, length in zip(q, block_table, lengths.tolist(), strict=True):
        positions = torch.arange(length, device=q.device)
        places = pages[positions // page_size], positions % page_size
        yield _Sequence(
            queries.unflatten(0, (g, -1)), *(x[places].transpose(0, 1) for x in (k_cache, v_cache))
        )


def _each(function: Callable[[_Sequence], Results], *args: torch.Tensor) -> Results:
    outs, lses = zip(*map(function, _sequences(*args)), strict=True)
    return torch.stack(outs).flatten(1, 2), torch.stack(lses).flatten(1, 2)


def _attend(one: _Sequence) -> Results:
    return one.scores.softmax(2) @ one.v, one.scores.logsumexp(2)


_spec = partial(_each, _attend)


def _errors(dtype: torch.dtype, one: _Sequence) -> Results:
    """As in lesson 14: float32 scores, and weights that are each rounded to `dtype` on their way into a product."""
    if not one.length:
        return torch.zeros_like(one.q), torch.zeros_like(one.q[..., 0])
    sizes, limits = (one.q.abs() @ one.k.abs().mT).amax(2) * one.scale, torch.finfo(dtype)
    of_scores = (dot_error(one.q.shape[2]) + 8 * EPS32) * sizes
    of_lse = of_scores + 2 * summation_error(one.length) + EPS32 * (8 + 4 * math.log(one.length))
    weights = one.scores.softmax(2).clamp(min=limits.tiny)
    of_rounding = 4 * limits.eps * (weights**2 @ one.v**2).sqrt()
    return of_rounding + (dot_error(one.length) + 2 * of_lse[..., None]) * (weights @ one.v.abs()), of_lse


def _tolerance(output: int, expected: torch.Tensor, q: torch.Tensor, *rest: torch.Tensor) -> torch.Tensor:
    return _each(partial(_errors, narrowed(q).dtype), q, *rest)[output]


def _heads_in_turn(
    q: torch.Tensor, k_cache: torch.Tensor, v_cache: torch.Tensor, *rest: torch.Tensor
) -> Results:
    kv_heads = torch.arange(q.shape[1]) % k_cache.shape[2]
    return _spec(q, k_cache[:, :, kv_heads], v_cache[:, :, kv_heads], *rest)


def _pages_in_order(
    q: torch.Tensor, k_cache: torch.Tensor, v_cache: torch.Tensor, block_table: torch.Tensor, lengths: torch.Tensor
) -> Results:  # fmt: skip
    return _spec(q, k_cache, v_cache, block_table[:, :1] + torch.arange(block_table.shape[1]), lengths)


def _zeros_take_weight(tile: int, one: _Sequence) -> Results:
    k, v = (torch.nn.functional.pad(x, (0, 0, 0, -one.length % tile)) for x in (one.k, one.v))
    return _attend(replace(one, k=k, v=v))


def _nan_where(is_spoilt: Callable[..., torch.Tensor], *args: torch.Tensor) -> Results:
    """`is_spoilt(lengths, page_size)` says which sequences have NaN in `out`."""
    out, lse = _spec(*args)
    return out.masked_fill(is_spoilt(args[4], args[1].shape[1])[:, None, None], math.nan), lse


def _not_rescaled(tile: int, one: _Sequence) -> Results:
    out, lse = _attend(one)
    if not one.length:
        return out, lse
    tops = torch.stack([part.amax(2) for part in one.scores.split(tile, 2)], 2).cummax(2).values
    weights = (one.scores - tops.repeat_interleave(tile, 2)[..., : one.length]).exp()
    return weights @ one.v / (lse - tops[..., -1]).exp()[..., None], lse


def _for_each_tile(explanation: str, function: Callable[[int, _Sequence], Results]) -> Iterator[Mistake]:
    return (Mistake(explanation, partial(_each, partial(function, tile))) for tile in (16, 32, 64, 128))


#: Scores in the thousands: of both signs, and all negative.
SHARP = (normal(0, 25), normal(0, 25), normal())
OPPOSED = (normal(32, 0.05), normal(-32, 0.05), normal())
#: Values that only bfloat16 can hold, with ordinary scores.
BEYOND_FLOAT16 = (normal(0, 1e-6), normal(0, 1e6), normal(0, 1e6))


def sequences(
    group: str, lengths: Sequence[int], h: int = 2, g: int = 2, d: int = 16, page_size: int = 4,
    dtype: torch.dtype = torch.float16, values: tuple[Values, Values, Values] | None = None, *,
    shared: int = 0, gap: int = 0, seed: int = 0, tier: Tier = "always",
) -> Case:  # fmt: skip
    """They have their first `shared` pages in common. Unused slots hold NaN, and unused entries point nowhere."""
    rng, needed = np.random.default_rng([seed, *lengths]), -(-np.array(lengths) // page_size)
    is_needed = np.arange(needed.max()) < needed[:, None]
    table, pages = rng.choice([-1, 2**30], is_needed.shape), needed.sum() + 1
    table[is_needed] = rng.permutation(pages)[1:]
    table[:, :shared] = table[0, :shared]
    is_used = np.zeros((pages, page_size, 1, 1), bool)
    for row, length in zip(table, lengths, strict=True):
        is_used[row[np.arange(length) // page_size], np.arange(length) % page_size] = True

    def cache(used: Values) -> Tensor:
        filled = Tensor((pages, page_size, g, d), dtype, lambda *how: np.where(is_used, used(*how), np.nan))
        return apart(filled, gap)

    q, k, v = values or (normal(),) * 3
    indices = (Tensor(np.shape(x), torch.int32, exactly(x)) for x in (table, lengths))
    return Case(group, Tensor((len(lengths), h, d), dtype, q), cache(k), cache(v), *indices, tier=tier)


def _from_nine_pages(group: str, q: Tensor, cache: Tensor, width: int, shortest: int) -> Case:
    """Every slot is in use, and the table names the same few pages again and again."""
    table = Tensor((q.shape[0], width), torch.int32, whole_numbers(0, 8))
    lengths = Tensor(q.shape[:1], torch.int32, whole_numbers(shortest, width * cache.shape[1]))
    return Case(group, q, cache, cache, table, lengths)


_SIZES, _LONG = "dtypes, sizes and strides", "long sequences and large caches"
_SMALL_CACHE = Tensor((9, 4, 2, 16), torch.float16)

paged_decode = Exercise(
    id="paged_decode",
    parameters=("q", "k_cache", "v_cache", "block_table", "lengths"),
    title="Attention over a paged cache",
    spec=_spec,
    result_dtype=(None, torch.float32),
    tolerance=(partial(_tolerance, 0), partial(_tolerance, 1)),
    cases=(
        sequences("shuffled and shared pages", [8]),
        sequences("shuffled and shared pages", [12, 16, 12], shared=2),
        sequences("ragged lengths", [6, 1]),
        sequences("ragged lengths", [1]),
        sequences("ragged lengths", [3, 0, 5]),
        sequences("ragged lengths", [65, 2, 64, 17]),
        sequences("grouped queries", [7], 6),
        sequences("grouped queries", [9, 21, 5], 6, shared=1),
        sequences("large scores", [7], values=OPPOSED),
        sequences("large scores", [139, 5], values=SHARP),
        sequences(_SIZES, [37, 16], 32, 8, 128, 16, torch.bfloat16, BEYOND_FLOAT16),
        sequences(_SIZES, [3, 70], 20, 1, 32, 64, gap=7),
        sequences(_LONG, [523]),
        *(sequences(_LONG, [length], tier="stretch") for length in (1031, 4099)),
        sequences(_LONG, [4099, 1, 0, 1500], 32, 8, 128, 16, torch.bfloat16, tier="gpu"),
    ),
    bounds=Bounds(
        "B is at most 65,535, and W × S at most 2^17. Each cache may span up to 2^33 elements of storage, and "
        "each other tensor up to 2^30.",
        _from_nine_pages(
            _LONG, Tensor((2, 2, 16), torch.float16), spaced(_SMALL_CACHE, VAST), 9, 33
        ).drawn_whole(),
        _from_nine_pages(
            _LONG, Tensor((1, 2, 16), torch.float16), _SMALL_CACHE, LONG // 4, LONG - 2
        ).drawn_whole(),
        _from_nine_pages(
            _SIZES, Tensor((65_535, 32, 128), torch.bfloat16), Tensor((9, 16, 8, 128), torch.bfloat16), 3, 1
        ),
        touches_everything=True,
    ),
    hints=(
        "The grid gives you `b` and `kv_head`, and `kv_heads` is `tl.num_programs(1)`. See `q`, `out` and `lse` as "
        "having B × H rows. With `members = tl.arange(0, BLOCK_GROUP)`, this program's rows are "
        "`(b * kv_heads + kv_head) * GROUP + members`, where `members < GROUP`.",
        "In the loop, `positions = start + tl.arange(0, BLOCK)`. Load a page for each of them, from "
        "`table_ptr + b * table_width + positions // PAGE_SIZE`. Mask that load, and those of the keys and the "
        "values, with `positions < length`, and give each `other=0`.",
        "A position's key begins at `pages.to(tl.int64) * page_stride + (positions % PAGE_SIZE * kv_heads + "
        "kv_head) * D`. Make that a column, and add a row of `tl.arange(0, D)`. The rest is lesson 14's loop, and "
        "a `tl.where` at the end for a length of 0.",
    ),
    mistakes=(
        Mistake(
            "The scores were not multiplied by `1 / sqrt(D)`.",
            lambda q, *rest: _spec(q * math.sqrt(q.shape[2]), *rest),
        ),
        Mistake(
            "Query head `h` was given KV head `h % G`. A group's heads are neighbours: use `h // (H // G)`.",
            _heads_in_turn,
        ),
        Mistake(
            "A sequence's pages were taken to follow its first one. Each must be looked up in the table.",
            _pages_in_order,
        ),
        Mistake(
            "Every sequence was given the first one's pages. Row `b` of the table begins at `b * W`.",
            lambda q, k, v, table, lengths: _spec(q, k, v, table[:1].expand_as(table), lengths),
        ),
        Mistake(PAGES_ARE_APART, lambda q, k, v, *rest: _spec(q, back_to_back(k), back_to_back(v), *rest)),
        Mistake(
            "Values were loaded from unused slots, which hold NaN. A weight of 0 does not hide them, since "
            "0 × NaN is NaN. Mask the load with `positions < length`, and give it `other=0.0`.",
            partial(_nan_where, lambda lengths, page_size: lengths % page_size > 0),
        ),
        Mistake(
            "A sequence of length 0 ends with a total of 0, and 0 / 0 is NaN. Its `out` must be 0.",
            partial(_nan_where, lambda lengths, page_size: lengths == 0),
        ),
        *_for_each_tile(
            "Keys that were loaded as zeros score 0, and took a share of the weight. "
            "Set the scores to -inf from `length` on.",
            _zeros_take_weight,
        ),
        *_for_each_tile(
            "The sum was rescaled when the maximum rose, and the accumulator was not. Both need the factor.",
            _not_rescaled,
        ),
    ),
    workload=DECODE_WORKLOAD,
)

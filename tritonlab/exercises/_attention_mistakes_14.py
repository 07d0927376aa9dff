"""Known wrong answers to lesson 14's attention, forward and backward."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from tritonlab.exercises._attention_14 import Head, Tensors, by_head, forward
from tritonlab.exercises._row_mistakes_14 import NEVER_UPDATED, NOT_RESCALED, STARTS_AT_ZERO, STARTS_FINITE
from tritonlab.exercises.model import Mistake

#: The cases' lowest scores are so far below any finite stand-in for -inf that this one speaks for all.
_FLOOR = -1e4


def _of_heads(explanation: str, function: Callable[[Head], Tensors]) -> Mistake:
    return Mistake(explanation, lambda *args: by_head(function, *args))


def _from_scores(head: Head, scores: torch.Tensor) -> Tensors:
    top = scores.amax(1)
    # Not `logsumexp`, which gives -inf for a row with nothing visible, where a kernel gets NaN.
    return scores.softmax(1) @ head.v, top + (scores - top[:, None]).exp().sum(1).log()


def _stale(in_sum: bool, tile: int, head: Head) -> Tensors:
    """The accumulator, or else the sum, keeps the maximum that each tile had when it was added."""
    tops = torch.stack([part.amax(1) for part in head.scores.split(tile, 1)], 1).cummax(1).values
    stale = (head.scores - tops.repeat_interleave(tile, 1)[:, : len(head.k)]).exp()
    fresh = (head.scores - tops[:, -1:]).exp()
    total = (stale if in_sum else fresh).sum(1)
    return (fresh if in_sum else stale) @ head.v / total[:, None], tops[:, -1] + total.log()


def _hidden_at_zero(tile: int, head: Head) -> Tensors:
    return _from_scores(head, head.scores.masked_fill(~head.visible, 0))


def _loaded_as_zeros(tile: int, head: Head) -> Tensors:
    """Keys from `length` to the end of its tile are zeros, and only the causal test hides any."""
    beyond = torch.arange(len(head.k))[:, None] >= head.length
    k, v = (x.masked_fill(beyond, 0) for x in (head.k, head.v))
    return forward(replace(head, k=k, v=v, length=head.length + -head.length % tile))


def _in_whole_tiles(function: Callable[[int, Head], Tensors], tile: int, head: Head) -> Tensors:
    """Pads the head with zeros, for a mistake that brings the lanes past N into the result."""
    n = len(head.k)
    padded: dict[str, Any] = {
        name: torch.cat([x, x.new_zeros(-n % tile, *x.shape[1:])])
        for name in ("q", "k", "v", "out", "lse", "dout")
        if (x := getattr(head, name)) is not None
    }
    return tuple(result[:n] for result in function(tile, replace(head, **padded)))


def _along_keys(per_query: torch.Tensor, tile: int) -> torch.Tensor:
    """What each query meets in a tile of keys, if `[:, None]` is left out."""
    return per_query.view(-1, tile).repeat_interleave(tile, 0)


def _confused_walk(tile: int, head: Head, *, max_of_columns: bool = False) -> Tensors:
    """The maximum is of a tile's columns, or else it is subtracted along them."""
    # In float32, so that a wrong shift overflows where the kernel's does.
    top, total = torch.full((len(head.q),), -math.inf), torch.zeros(len(head.q))
    acc = torch.zeros(head.v.shape)
    for scores, v in zip(head.scores.float().split(tile, 1), head.v.float().split(tile), strict=True):
        new_top = top.maximum(scores.view(-1, tile, tile).amax(1 if max_of_columns else 2).flatten())
        weights = (scores - (new_top[:, None] if max_of_columns else _along_keys(new_top, tile))).exp()
        rescale = (top - new_top).exp()
        top, total, acc = new_top, total * rescale + weights.sum(1), acc * rescale[:, None] + weights @ v
    return acc / total[:, None], top + total.log()


def _without_diagonal(tile: int, head: Head) -> Tensors:
    tiles = torch.arange(len(head.k)) // tile
    scores = head.scores.masked_fill((tiles >= tiles[:, None]) & head.causal, -math.inf)
    return scores.softmax(1) @ head.v, scores.logsumexp(1)


def _undivided(head: Head) -> Tensors:
    return (head.scores - head.scores.amax(1, keepdim=True)).exp() @ head.v, forward(head)[1]


def _starting_at(start: float, head: Head) -> Tensors:
    # In float32, so that the weights underflow where the kernel's do.
    top = head.scores.amax(1).clamp(min=start).float()
    weights = (head.scores.float() - top[:, None]).exp()
    return weights @ head.v.float() / weights.sum(1, keepdim=True), top + weights.sum(1).log()


def _scaled_first(q: torch.Tensor, *rest: Any, dtype: torch.dtype) -> Tensors:
    scale = q.shape[-1] ** -0.5
    return by_head(forward, (q.float() * scale).to(dtype).double() / scale, *rest)


def _first_length(function: Callable[[Head], Tensors], *args: Any) -> Tensors:
    q, k, v, lengths, *rest = args
    return by_head(function, q, k, v, lengths[:1].expand(len(lengths)), *rest)


def _visibility_mistakes(function: Callable[[Head], Tensors]) -> tuple[Mistake, ...]:
    return (
        _of_heads(
            "Keys from the sequence's length on were given weight. Hide them too, and not only those past N.",
            lambda head: function(replace(head, length=torch.tensor(len(head.k)))),
        ),
        _of_heads(
            "One key too many was visible. Key `j` counts if `j < length`.",
            lambda head: function(replace(head, length=head.length + 1)),
        ),
        _of_heads(
            "Queries saw later keys although `causal` is true. Key `j` then counts only if `j <= i`.",
            lambda head: function(replace(head, causal=False)),
        ),
        _of_heads(
            "Later keys were hidden although `causal` is false.",
            lambda head: function(replace(head, causal=True)),
        ),
        Mistake("Every sequence was given the first one's length.", partial(_first_length, function)),
    )


def _for_each_tile(explanation: str, function: Callable[[int, Head], Tensors]) -> tuple[Mistake, ...]:
    return tuple(_of_heads(explanation, partial(function, tile)) for tile in (16, 32, 64, 128))


def _finite_masks(function: Callable[[Head, torch.Tensor], Tensors]) -> tuple[Mistake, ...]:
    """`function(head, scores)`, with a finite score from both masks, the causal one, or that of the length."""

    def masked(part: Callable[[torch.Tensor], torch.Tensor], tile: int, head: Head) -> Tensors:
        return function(head, head.scores.masked_fill(part(~head.visible), _FLOOR))

    return tuple(
        _of_heads(
            "Hidden keys were given a very low score, and the visible ones are lower still. Only -inf hides a key.",
            partial(_in_whole_tiles, partial(masked, part), 16),
        )
        for part in (torch.clone, partial(torch.triu, diagonal=1), torch.tril)
    )


def _across(name: str) -> str:
    return (
        f"`{name}` has an entry for each query, but it was spread along the keys, which a square tile allows. "
        f"Subtract `{name}[:, None]`."
    )


ATTENTION_MISTAKES = (
    *_visibility_mistakes(forward),
    _of_heads(
        "The scores were not multiplied by `1 / sqrt(D)`.",
        lambda head: _from_scores(head, head.scores / head.scale),
    ),
    *_for_each_tile(
        "Hidden keys were given a score of 0, whose weight is not 0. Give them -inf.",
        partial(_in_whole_tiles, _hidden_at_zero),
    ),
    *_finite_masks(_from_scores),
    *_for_each_tile(
        "Keys that were loaded as zeros score 0, and took a share of the weight. "
        "Set the scores to -inf from `length` on.",
        partial(_in_whole_tiles, _loaded_as_zeros),
    ),
    *_for_each_tile(
        "The causal loop stopped short of the tile on the diagonal. The last query of a tile sees the keys "
        "below `first + BLOCK`.",
        _without_diagonal,
    ),
    *_for_each_tile(_across("new_top"), partial(_in_whole_tiles, _confused_walk)),
    *_for_each_tile(
        "The maximum was taken over the queries. Each query needs the maximum of its own row: `axis=1`.",
        partial(_in_whole_tiles, partial(_confused_walk, max_of_columns=True)),
    ),
    _of_heads(NEVER_UPDATED, lambda head: (forward(head)[0], torch.full_like(head.q[:, 0], -math.inf))),
    _of_heads(
        "A query must see its own key, so the causal test is `j <= i`. With `<`, query 0 sees nothing.",
        lambda head: _from_scores(
            head, head.scores.clone().fill_diagonal_(-math.inf) if head.causal else head.scores
        ),
    ),
    _of_heads("The accumulator was never divided by the sum of the weights.", _undivided),
    _of_heads(
        "`lse` lacks the maximum: it is `maximum + log(sum)`.",
        lambda head: (forward(head)[0], forward(head)[1] - head.scores.amax(1)),
    ),
    _of_heads(
        "`lse` is a logarithm to base 2. Multiply it by log(2).",
        lambda head: (forward(head)[0], forward(head)[1] / math.log(2)),
    ),
    *_for_each_tile(
        "The sum was rescaled when the maximum rose, and the accumulator was not. Both need the factor.",
        partial(_stale, False),
    ),
    *_for_each_tile(NOT_RESCALED, partial(_stale, True)),
    _of_heads(STARTS_AT_ZERO, partial(_starting_at, 0)),
    _of_heads(STARTS_FINITE, partial(_starting_at, _FLOOR)),
    Mistake("`q` was scaled and then rounded to 16 bits again. Scale the float32 product.", _scaled_first),
)


@dataclass(frozen=True)
class _Backward:
    """The lesson's formulas, from the saved `lse`. Each default is right, and any other value is a mistake."""

    scores: Callable[[Head], torch.Tensor] = lambda head: head.scores
    delta: Callable[[Head], torch.Tensor] = lambda head: _delta(head)[:, None]
    scales_dq: bool = True
    scales_dk: bool = True

    def __call__(self, head: Head) -> Tensors:
        p = (self.scores(head) - head.lse[:, None]).exp()
        ds = p * (head.dout @ head.v.T - self.delta(head))
        return (
            ds @ head.k * (head.scale if self.scales_dq else 1),
            ds.T @ head.q * (head.scale if self.scales_dk else 1),
            p.T @ head.dout,
        )


def _delta(head: Head) -> torch.Tensor:
    return (head.dout * head.out).sum(1)


def _gradients_from_scores(head: Head, scores: torch.Tensor) -> Tensors:
    return _Backward(scores=lambda head: scores)(head)


_gradients = _Backward()
_WRONG_FORMULAS = {
    "`delta` is missing: `ds` is `p * (dp - delta)`.": _Backward(delta=lambda head: torch.zeros(())),
    "`delta` was added. `ds` is `p * (dp - delta)`.": _Backward(delta=lambda head: -_delta(head)[:, None]),
    "The scores were computed again without `scale`, so they no longer fit `lse`.": _Backward(
        scores=lambda head: head.scores / head.scale
    ),
    "The scores were multiplied by `scale`, so `dq` must be too.": _Backward(scales_dq=False),
    "The scores were multiplied by `scale`, so `dk` must be too.": _Backward(scales_dk=False),
    "The scores were multiplied by `scale`, so `dq` and `dk` must be too.": _Backward(
        scales_dq=False, scales_dk=False
    ),
}


def _confused_axes(names: set[str], tile: int, head: Head) -> Tensors:
    """Of `names`, `lse` and `delta` lack their `[:, None]`, and `p` and `ds` their `tl.trans`."""
    tiles = len(head.k) // tile

    def spread(name: str, x: torch.Tensor) -> torch.Tensor:
        return _along_keys(x, tile).repeat(1, tiles) if name in names else x[:, None]

    def turned(name: str, x: torch.Tensor) -> torch.Tensor:
        return x.view(tiles, tile, tiles, tile).transpose(0, 2).reshape(x.shape) if name in names else x.T

    p = (head.scores - spread("lse", head.lse)).exp()
    ds = p * (head.dout @ head.v.T - spread("delta", _delta(head))) * head.scale
    return ds @ head.k, turned("ds", ds) @ head.q, turned("p", p) @ head.dout


_CONFUSED_AXES = {
    _across("delta"): {"delta"},
    _across("lse"): {"lse"},
    "`dv` sums over the queries, so `p` needs `tl.trans`.": {"p"},
    "`dk` sums over the queries, so `ds` needs `tl.trans`.": {"ds"},
    "`dk` and `dv` sum over the queries, so `ds` and `p` need `tl.trans`.": {"ds", "p"},
}


def _coarse_delta(sum_too: bool, *args: Any, dtype: torch.dtype) -> Tensors:
    def delta(head: Head) -> torch.Tensor:
        products = (head.dout * head.out).to(dtype)
        return (products if sum_too else products.double()).sum(1, keepdim=True).double()

    return by_head(_Backward(delta=delta), *args)


def _short_walk(keeps: Callable[[Head, int, torch.Tensor], torch.Tensor], tile: int, head: Head) -> Tensors:
    """`dk` and `dv` have only the terms that `keeps`, a mask on the scores, lets through."""
    scores = head.scores.where(keeps(head, tile, torch.arange(len(head.k)) // tile), -math.inf)
    return _gradients(head)[0], *_gradients_from_scores(head, scores)[1:]


def _last_tile_only(tile: int, head: Head) -> Tensors:
    """`dq` has only the terms of the last tile in which each query sees a key."""
    tiles = torch.arange(len(head.k)) // tile
    scores = head.scores.where(tiles == (tiles * head.visible).amax(1, keepdim=True), -math.inf)
    return _gradients_from_scores(head, scores)[0], *_gradients(head)[1:]


def _spoilt_dk(head: Head) -> Tensors:
    dq, dk, dv = _gradients(head)
    return dq, torch.full_like(dk, math.nan), dv


def _dense_dout(*args: Any) -> Tensors:
    *rest, dout = args
    return by_head(_gradients, *rest, dout.as_strided(dout.shape, rest[0].stride()))


def _dense_in_second_loop(*args: Any) -> Tensors:
    def gradients(head: Head) -> Tensors:
        dense = replace(head, dout=head.dout.as_strided(head.q.shape, head.q.stride()))
        return _gradients(head)[0], *_Backward(delta=lambda _: _delta(head)[:, None])(dense)[1:]

    return by_head(gradients, *args)


BACKWARD_MISTAKES = (
    *_visibility_mistakes(_gradients),
    *(_of_heads(text, formulas) for text, formulas in _WRONG_FORMULAS.items()),
    *(
        mistake
        for text, names in _CONFUSED_AXES.items()
        for mistake in _for_each_tile(text, partial(_in_whole_tiles, partial(_confused_axes, names)))
    ),
    *(
        Mistake(
            "`delta` was computed in 16 bits. Convert `out` and `dout` to float32 before you multiply them.",
            partial(_coarse_delta, sum_too),
        )
        for sum_too in (True, False)
    ),
    *_for_each_tile(
        "The walk down the queries stopped at `length`. Queries in the padding have outputs too: go on to `n`.",
        partial(_short_walk, lambda head, tile, tiles: tiles[:, None] * tile < head.length),
    ),
    *_for_each_tile(
        "The walk down the queries began at this tile of keys. Earlier queries can be skipped only if `causal`.",
        partial(_short_walk, lambda head, tile, tiles: tiles[:, None] >= tiles),
    ),
    *_for_each_tile(
        "`dq` holds only the last tile's terms. Add each step to it, with `+=`.", _last_tile_only
    ),
    _of_heads(
        "`dv` is right and `dk` is NaN, so look at `q` and `delta`. Queries past N are terms in `dk`'s sums: "
        "are both loaded with `other=0.0`?",
        _spoilt_dk,
    ),
    *_finite_masks(_gradients_from_scores),
    Mistake("`dout` was read as if it were contiguous. Use all four of its strides.", _dense_dout),
    Mistake(
        "The walk down the queries read `dout` as if it were contiguous. Load it with `load_strided`.",
        _dense_in_second_loop,
    ),
)

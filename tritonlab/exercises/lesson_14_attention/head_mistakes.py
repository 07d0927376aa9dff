"""The mistakes that attention's forward and backward passes share."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from tritonlab.exercises.model import Mistake

from .definition import Head, Tensors, by_head

#: The cases' lowest scores are so far below any finite stand-in for -inf that this one speaks for all.
FLOOR = -1e4


def of_heads(explanation: str, function: Callable[[Head], Tensors]) -> Mistake:
    return Mistake(explanation, lambda *args: by_head(function, *args))


def in_whole_tiles(function: Callable[[int, Head], Tensors], tile: int, head: Head) -> Tensors:
    """Pads the head with zeros, for a mistake that brings the lanes past N into the result."""
    n = len(head.k)
    padded: dict[str, Any] = {
        name: torch.cat([x, x.new_zeros(-n % tile, *x.shape[1:])])
        for name in ("q", "k", "v", "out", "lse", "dout")
        if (x := getattr(head, name)) is not None
    }
    return tuple(result[:n] for result in function(tile, replace(head, **padded)))


def along_keys(per_query: torch.Tensor, tile: int) -> torch.Tensor:
    """What each query meets in a tile of keys, if `[:, None]` is left out."""
    return per_query.view(-1, tile).repeat_interleave(tile, 0)


def _first_length(function: Callable[[Head], Tensors], *args: Any) -> Tensors:
    q, k, v, lengths, *rest = args
    return by_head(function, q, k, v, lengths[:1].expand(len(lengths)), *rest)


def visibility_mistakes(function: Callable[[Head], Tensors]) -> tuple[Mistake, ...]:
    return (
        of_heads(
            "Keys from the sequence's length on were given weight. Hide them too, and not only those past N.",
            lambda head: function(replace(head, length=torch.tensor(len(head.k)))),
        ),
        of_heads(
            "One key too many was visible. Key `j` counts if `j < length`.",
            lambda head: function(replace(head, length=head.length + 1)),
        ),
        of_heads(
            "Queries saw later keys although `causal` is true. Key `j` then counts only if `j <= i`.",
            lambda head: function(replace(head, causal=False)),
        ),
        of_heads(
            "Later keys were hidden although `causal` is false.",
            lambda head: function(replace(head, causal=True)),
        ),
        Mistake("Every sequence was given the first one's length.", partial(_first_length, function)),
    )


def for_each_tile(explanation: str, function: Callable[[int, Head], Tensors]) -> tuple[Mistake, ...]:
    return tuple(of_heads(explanation, partial(function, tile)) for tile in (16, 32, 64, 128))


def finite_masks(function: Callable[[Head, torch.Tensor], Tensors]) -> tuple[Mistake, ...]:
    """`function(head, scores)`, with a finite score from both masks, the causal one, or that of the length."""

    def masked(part: Callable[[torch.Tensor], torch.Tensor], tile: int, head: Head) -> Tensors:
        return function(head, head.scores.masked_fill(part(~head.visible), FLOOR))

    return tuple(
        of_heads(
            "Hidden keys were given a very low score, and the visible ones are lower still. Only -inf hides a key.",
            partial(in_whole_tiles, partial(masked, part), 16),
        )
        for part in (torch.clone, partial(torch.triu, diagonal=1), torch.tril)
    )


def spread_along_keys(name: str) -> str:
    return (
        f"`{name}` has an entry for each query, but it was spread along the keys, which a square tile allows. "
        f"Subtract `{name}[:, None]`."
    )

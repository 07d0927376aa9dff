import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from tritonlab.exercises.common.cases import extended
from tritonlab.exercises.common.strides import restrided
from tritonlab.exercises.inputs import Derived, normal
from tritonlab.exercises.model import Bounds, Case, Exercise, Mistake
from tritonlab.exercises.tolerances import dot_error
from tritonlab.exercises.workload import Action, Function

from .attention import attention
from .definition import Head, Tensors, by_head, forward, head_tolerances, product_error, weight_error
from .footprint import require_no_score_matrix
from .head_mistakes import (
    along_keys,
    finite_masks,
    for_each_tile,
    in_whole_tiles,
    of_heads,
    spread_along_keys,
    visibility_mistakes,
)
from .heads import BFLOAT16_CASE, HEAD_CASES, HEAD_LIMITS, LARGEST_HEADS, heads, very_low_scores
from .workloads import heads_workload, whole_heads


def _backward(head: Head) -> Tensors:
    with torch.enable_grad():
        q, k, v = (x.detach().requires_grad_() for x in (head.q, head.k, head.v))
        return torch.autograd.grad(Head(q, k, v, head.length, head.causal).p @ v, (q, k, v), head.dout)


def _score_gradient(head: Head) -> Tensors:
    """The gradient of the scores, and the error that it may have before it is rounded to 16 bits."""
    dp, exact = head.dout @ head.v.T, head.p @ head.v
    ds = head.p * (dp - (head.dout * exact).sum(1, keepdim=True))
    # `out` was rounded, and a kernel that takes the row sums of p * dp from it inherits that error.
    inherited = 4 * (head.dout * (head.out - exact)).sum(1, keepdim=True).abs()
    sizes = head.dout.abs() @ head.v.abs().T
    mean_size = (head.p * sizes).sum(1, keepdim=True)
    in_float32 = (dot_error(head.q.shape[1]) + weight_error(head)) * (sizes + mean_size)
    return ds, head.p * (inherited + in_float32)


def _dq_error(head: Head) -> torch.Tensor:
    ds, error = _score_gradient(head)
    return head.scale * (product_error(head, ds, head.k) + error @ head.k.abs())


def _dk_error(head: Head) -> torch.Tensor:
    ds, error = _score_gradient(head)
    return head.scale * (product_error(head, ds.T, head.q) + error.T @ head.q.abs())


def _dv_error(head: Head) -> torch.Tensor:
    return product_error(head, head.p.T, head.dout) + (head.p * weight_error(head)).T @ head.dout.abs()


def _delta(head: Head) -> torch.Tensor:
    return (head.dout * head.out).sum(1)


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
        return along_keys(x, tile).repeat(1, tiles) if name in names else x[:, None]

    def turned(name: str, x: torch.Tensor) -> torch.Tensor:
        return x.view(tiles, tile, tiles, tile).transpose(0, 2).reshape(x.shape) if name in names else x.T

    p = (head.scores - spread("lse", head.lse)).exp()
    ds = p * (head.dout @ head.v.T - spread("delta", _delta(head))) * head.scale
    return ds @ head.k, turned("ds", ds) @ head.q, turned("p", p) @ head.dout


_CONFUSED_AXES = {
    spread_along_keys("delta"): {"delta"},
    spread_along_keys("lse"): {"lse"},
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


def _dense_in_second_loop(*args: Any) -> Tensors:
    def gradients(head: Head) -> Tensors:
        dense = replace(head, dout=restrided(head.dout, *head.q.stride()))
        return _gradients(head)[0], *_Backward(delta=lambda _: _delta(head)[:, None])(dense)[1:]

    return by_head(gradients, *args)


def _saved(index: int, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, *rest: Any) -> torch.Tensor:
    result = by_head(forward, q.double(), k.double(), v.double(), *rest[:2])[index]
    return result.to(attention.dtype_of(index) or q.dtype)


def with_upstream(case: Case, strides: tuple[int, ...] | None = None, offset: int = 0) -> Case:
    """Adds what the forward pass saved, and a random `dout` with this layout."""
    dout = replace(case.args[0], values=normal(), strides=strides, offset=offset)
    saved = (Derived(partial(_saved, index)) for index in range(2))
    return extended(case, *saved, dout)


#: Strides and an offset with nothing in common with a contiguous tensor's.
_SCATTERED = ((6501, 3201, 2, 99), 3)


def _heads_after_forward(random: Function, *shape: int) -> tuple[Any, ...]:
    q, k, v, lengths, causal = whole_heads(random, *shape)
    out, lse = by_head(forward, q.float(), k.float(), v.float(), lengths, causal)
    return q, k, v, lengths, causal, out.to(q.dtype), lse, random(*shape)


def _bind_backward(attend: Function, *args: Any) -> Action:
    *inputs, lengths, causal, _, _, dout = args
    leaves = [x.detach().requires_grad_() for x in inputs]
    return partial(torch.autograd.grad, attend(*leaves, lengths, causal), leaves, dout, retain_graph=True)


attention_backward = Exercise(
    id="attention_backward",
    parameters=("q", "k", "v", "lengths", "causal", "out", "lse", "dout"),
    title="Back through attention",
    spec=partial(by_head, _backward),
    tolerance=head_tolerances(_dq_error, _dk_error, _dv_error),
    requirement=require_no_score_matrix,
    cases=(
        *map(with_upstream, HEAD_CASES),
        # Heads side by side in each token, as the next layer leaves them; then one row for all.
        with_upstream(heads("a strided dout", [5, 4], 2, 5, True), (160, 16, 32, 1)),
        with_upstream(heads("a strided dout", [7, 5], 2, 7, False), (0, 0, 0, 1)),
        # These two share a compile.
        with_upstream(BFLOAT16_CASE, *_SCATTERED),
        with_upstream(heads("a strided dout", [48, 35], 1, 48, True, 32, torch.bfloat16), *_SCATTERED),
        # No lower: `lse` is one float32 number, and the weights cannot be recovered from a coarser one.
        with_upstream(very_low_scores(20, torch.float16)),
    ),
    bounds=Bounds(f"{HEAD_LIMITS} No score is below -2^22.", *map(with_upstream, LARGEST_HEADS)),
    hints=(
        "Both loops start alike: the masked scores as in `attention`, then `p = tl.exp(scores - lse[:, None])`, "
        "`dp = tl.dot(dout, tl.trans(v))` and `ds = p * (dp - delta[:, None])`.",
        "In `dq_kernel`, `delta` is `tl.sum(out * dout, axis=1)` in float32, and each step adds "
        "`tl.dot(ds.to(k.dtype), k)`. Multiply by `scale` once, at the end.",
        "In `dk_dv_kernel`, each step loads `q`, `dout`, `lse` and `delta` for its rows, all with `other=0.0`. "
        "`dv` gains `tl.dot(tl.trans(p.to(q.dtype)), dout)`, and `dk` gains `tl.dot(tl.trans(ds.to(q.dtype)), q)`.",
        "The loop over queries runs to `n` and not to `length`, since every query has an output. If causal it "
        "can start at `first`: no earlier query sees these keys.",
    ),
    mistakes=(
        *visibility_mistakes(_gradients),
        *(of_heads(text, formulas) for text, formulas in _WRONG_FORMULAS.items()),
        *(
            mistake
            for text, names in _CONFUSED_AXES.items()
            for mistake in for_each_tile(text, partial(in_whole_tiles, partial(_confused_axes, names)))
        ),
        *(
            Mistake(
                "`delta` was computed in 16 bits. Convert `out` and `dout` to float32 before you multiply them.",
                partial(_coarse_delta, sum_too),
            )
            for sum_too in (True, False)
        ),
        *for_each_tile(
            "The walk down the queries stopped at `length`. Queries in the padding have outputs too: go on to `n`.",
            partial(_short_walk, lambda head, tile, tiles: tiles[:, None] * tile < head.length),
        ),
        *for_each_tile(
            "The walk down the queries began at this tile of keys. Earlier queries can be skipped only if `causal`.",
            partial(_short_walk, lambda head, tile, tiles: tiles[:, None] >= tiles),
        ),
        *for_each_tile(
            "`dq` holds only the last tile's terms. Add each step to it, with `+=`.", _last_tile_only
        ),
        of_heads(
            "`dv` is right and `dk` is NaN, so look at `q` and `delta`. Queries past N are terms in `dk`'s sums: "
            "are both loaded with `other=0.0`?",
            _spoilt_dk,
        ),
        *finite_masks(_gradients_from_scores),
        Mistake(
            "`dout` was read as if it were contiguous. Use all four of its strides.",
            lambda *args: by_head(_gradients, *args[:-1], restrided(args[-1], *args[0].stride())),
        ),
        Mistake(
            "The walk down the queries read `dout` as if it were contiguous. Load it with `load_strided`.",
            _dense_in_second_loop,
        ),
    ),
    workload=heads_workload(_heads_after_forward, _bind_backward, flops_each=10, target=0.95),
)

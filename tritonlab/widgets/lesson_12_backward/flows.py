"""Softmax, dropout and RMSNorm on a row of three, as small steps forward and small steps back."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tritonlab.runtime import philox

Values = dict[str, np.ndarray]
_P = 0.25
_NUDGE = 1e-6


@dataclass(frozen=True)
class Node:
    """A value, and where it is drawn: lane 0 is the main path, and levels count down from the input."""

    name: str
    lane: int
    level: int
    #: Its parameters name the nodes that it is made from.
    compute: Callable[..., Any]
    formula: str = ""
    why: str = ""
    #: The fused kernel keeps it for the backward pass.
    saved: bool = False
    #: A step of the backward pass that makes a forward value again, and no gradient.
    recomputed: bool = False

    @property
    def sources(self) -> list[str]:
        return list(inspect.signature(self.compute).parameters)


@dataclass(frozen=True)
class Flow:
    #: It starts with the input, and ends with `y`.
    forward: tuple[Node, ...]
    dy: tuple[float, ...]
    #: What follows from `dy`. It ends with the input's gradient.
    backward: tuple[Node, ...]
    #: The classic mistake, which takes the place of the backward node of its name.
    mistake: Node
    moral: str

    def nodes(self, dy: tuple[float, ...], mistaken: bool) -> list[Node]:
        """Both passes, in the order in which they run."""
        why = "It comes from whatever used `y`, and says how fast the loss changes with each element."
        upstream = Node("dy", 0, self.forward[-1].level, lambda: dy, why=why)
        swaps = {self.mistake.name: self.mistake} if mistaken else {}
        return [*self.forward, upstream, *(swaps.get(node.name, node) for node in self.backward)]

    def by_nudging(self, dy: tuple[float, ...]) -> np.ndarray:
        """The input's gradient, from forward passes alone."""
        first, *rest = self.forward
        start = np.array(first.compute(), dtype=float)

        def loss(moved: np.ndarray) -> float:
            return float(evaluate(rest, {first.name: moved})["y"] @ dy)

        nudges = _NUDGE * np.eye(len(start))
        return np.array([loss(start + nudge) - loss(start - nudge) for nudge in nudges]) / (2 * _NUDGE)


def evaluate(nodes: list[Node], given: Values | None = None) -> Values:
    values = dict(given or {})
    for node in nodes:
        values[node.name] = np.array(node.compute(*(values[name] for name in node.sources)), float, ndmin=1)
    return values


def _keep(seed: np.ndarray) -> np.ndarray:
    return philox.rand(int(seed[0]), np.arange(3)) > _P


_BOTH_PATHS = "was used twice, so the gradients of its two uses add up."

# fmt: off
FLOWS = {
    "softmax": Flow(
        forward=(
            Node("x", 0, 0, lambda: np.log([5, 3, 2]), why="The logits."),
            Node("e", 0, 1, lambda x: np.exp(x), "exp(x)", "We leave out the shift, which changes no result."),
            Node("total", 1, 3, lambda e: e.sum(), "sum(e)", "A reduction: three values become one."),
            Node("y", 0, 4, lambda e, total: e / total, "e / total", "A broadcast: one total serves all three.",
                 saved=True),
        ),
        dy=(4, 0, -5),
        backward=(
            Node("direct", 0, 2, lambda dy, total: dy / total, "dy / total", "The path through each numerator."),
            Node("dtotal", 1, 3, lambda dy, y, total: -(dy * y).sum() / total, "-sum(dy * y) / total",
                 "The broadcast comes back as a sum. A larger total makes every result smaller, hence the minus."),
            Node("via_total", 1, 2, lambda dtotal: dtotal.repeat(3), "dtotal",
                 "The sum comes back as a broadcast: each term counted once towards it."),
            Node("de", 0, 1, lambda direct, via_total: direct + via_total, "direct + via_total", f"`e` {_BOTH_PATHS}"),
            Node("dx", 0, 0, lambda de, e: de * e, "de * e", "The exponential is its own slope."),
        ),
        mistake=Node("dtotal", 1, 3, lambda: 0, "0", "The mistake: `total` is treated as a constant."),
        moral="Multiplied out, `e` and `total` appear only as their ratio, so `y` is all that must be saved.",
    ),
    "dropout": Flow(
        forward=(
            Node("x", 0, 0, lambda: (3, 6, 0), why="The input. Its last element happens to be 0."),
            Node("seed", 1, 0, lambda: 42, why="One integer, however large `x` is.", saved=True),
            Node("keep", 1, 1, _keep, "rand(seed, index) > p", f"Here `p` is {_P}. The mask never goes to memory."),
            Node("y", 0, 2, lambda x, keep: x * keep / (1 - _P), "x * keep / (1 - p)",
                 "Two results are 0, and only one of them was dropped."),
        ),
        dy=(3, -6, 9),
        backward=(
            Node("keep_again", 1, 1, _keep, "rand(seed, index) > p", "The same seed and counters give the same mask.",
                 recomputed=True),
            Node("dx", 0, 0, lambda dy, keep_again: dy * keep_again / (1 - _P), "dy * keep_again / (1 - p)",
                 "The forward formula, with `dy` in the place of `x`."),
        ),
        mistake=Node("keep_again", 1, 1, lambda seed: _keep(seed + 1), "rand(seed + 1, index) > p",
                     "The mistake: the seed has moved on since the forward pass.", recomputed=True),
        moral="No step back read `x` or `y`, so the seed is all that must be saved.",
    ),
    "RMSNorm": Flow(
        forward=(
            Node("s", 0, 0, lambda: (1, -5, 7), why="The sum of `x` and `residual`.", saved=True),
            Node("scale", 1, 2, lambda s: (s * s).mean() ** -0.5, "rsqrt(mean(s * s) + eps)",
                 "A reduction. Here `eps` is too small to see."),
            Node("normalised", 0, 3, lambda s, scale: s * scale, "s * scale", "A broadcast along the row."),
            Node("weight", 1, 4, lambda: (1, 2, 0.5), why="The same for every row.", saved=True),
            Node("y", 0, 5, lambda normalised, weight: normalised * weight, "normalised * weight", "The result."),
        ),
        dy=(1, -1, 2),
        backward=(
            Node("dweight", 1, 4, lambda dy, normalised: dy * normalised, "dy * normalised",
                 "This row's share of it. Every other row has a share to add."),
            Node("dnormalised", 0, 3, lambda dy, weight: dy * weight, "dy * weight",
                 "The slope of a product with one factor is the other factor."),
            Node("direct", 0, 1, lambda dnormalised, scale: dnormalised * scale, "dnormalised * scale",
                 "The path on which `scale` holds still."),
            Node("dscale", 1, 2, lambda dnormalised, s: (dnormalised * s).sum(), "sum(dnormalised * s)",
                 "The broadcast comes back as a sum."),
            Node("via_scale", 1, 1, lambda dscale, scale, s: -dscale * scale**3 * s / 3, "-dscale * scale**3 * s / N",
                 "An element that moves away from 0 makes `scale` smaller."),
            Node("ds", 0, 0, lambda direct, via_scale: direct + via_scale, "direct + via_scale", f"`s` {_BOTH_PATHS}"),
        ),
        mistake=Node("dscale", 1, 2, lambda: 0, "0", "The mistake: `scale` is treated as a constant."),
        moral="`scale` and `normalised` were read too, but they can be worked out again from `s`.",
    ),
}
# fmt: on

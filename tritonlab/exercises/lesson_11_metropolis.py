"""Lesson 11: Metropolis sampling."""

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from tritonlab.exercises._questions_11 import QUESTIONS
from tritonlab.exercises.inputs import FLOATS, Tensor, Values, exactly, normal, uniform
from tritonlab.exercises.limits import HUGE, LONG, VECTORS
from tritonlab.exercises.model import Bounds, Case, Exercise, Lesson, Mistake, Tier
from tritonlab.exercises.sampling import experiments
from tritonlab.exercises.sampling.streams import require_wide_counters
from tritonlab.exercises.sampling.walks import log_density
from tritonlab.exercises.tolerances import EPS32


def _box_muller(u1: float, u2: float) -> tuple[float, float]:
    radius, angle = math.sqrt(-2 * math.log(max(u1, 1e-7))), 2 * math.pi * u2
    return radius * math.cos(angle), radius * math.sin(angle)


box_muller = Exercise(
    id="box_muller",
    parameters=("u1", "u2"),
    title="Two normals from two uniforms",
    contract=(
        "`u1` and `u2` are floats in [0, 1). Return `(r * cos(2π u2), r * sin(2π u2))`, where "
        "`r = sqrt(-2 log(max(u1, 1e-7)))`."
    ),
    is_kernel=False,
    spec=_box_muller,
    tolerance=lambda expected, u1, u2: 1e-12,
    cases=(
        *(Case("ordinary values", u1, u2) for u1, u2 in [(0.5, 0.125), (0.1, 0.3)]),
        *(Case("every quadrant", 0.3, u2) for u2 in (0.0, 0.25, 0.4, 0.6, 0.9)),
        *(Case("the far tail", u1, 0.2) for u1 in (1e-3, 2e-7)),
        *(Case("close to the centre", u1, 0.7) for u1 in (0.99, 0.9999)),
        *(Case("zero and nearly zero", u1, 0.1) for u1 in (0.0, 1e-9)),
    ),
    hints=(
        "`u1` sets the distance from the origin and `u2` the direction. Work out each, then the two coordinates.",
        "`math.log` is the natural logarithm, and raises at 0. Apply `max` to `u1` before you take it.",
        "The angle is `2 * math.pi * u2`. Return the cosine's value first.",
    ),
    mistakes=(
        Mistake(
            "A uniform can be exactly 0, which has no logarithm: use `max(u1, 1e-7)`.", raises=ValueError
        ),
        Mistake("The two are swapped: the cosine comes first.", lambda u1, u2: _box_muller(u1, u2)[::-1]),
        Mistake("`u1` gives the radius and `u2` the angle, not the reverse.", lambda a, b: _box_muller(b, a)),
        Mistake("The angle covers half a turn only: it is `2π u2`.", lambda a, b: _box_muller(a, b / 2)),
        Mistake(
            "The radius lacks the 2 in `-2 log(u1)`, so the variance would be a half.",
            lambda u1, u2: tuple(z / math.sqrt(2) for z in _box_muller(u1, u2)),
        ),
    ),
)

_EDGE = 2.0**-24


def _inverse_cdf(u: torch.Tensor) -> torch.Tensor:
    return torch.special.ndtri(u.clamp(_EDGE, 1 - _EDGE))


def _inverse_cdf_error(expected: torch.Tensor, u: torch.Tensor) -> torch.Tensor:
    """A few ulp from the library, and the rounding of `2u - 1` divided by the density."""
    density = torch.exp(-(expected**2) / 2) / math.sqrt(2 * math.pi)
    return 16 * EPS32 * expected.abs() + (u > _EDGE) * (_EDGE / 2) / density + EPS32


def probabilities(group: str, n: int, values: Values | None = None, tier: Tier = "always") -> Case:
    return Case(group, Tensor((n,), values=values or uniform(0.001, 0.999)), tier=tier)


def tails(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    small = 2.0 ** rng.uniform(-22, -8, shape)
    return np.where(rng.random(shape) < 0.5, small, 1 - small)


inverse_cdf_normal = Exercise(
    id="inverse_cdf_normal",
    parameters=("u",),
    title="A normal from one uniform",
    contract=(
        "`u` is 1-D, contiguous and float32, with at least one element, each in [0, 1). Clamp it to "
        "[2^-24, 1 - 2^-24] and return the standard normal's inverse CDF of each element."
    ),
    spec=_inverse_cdf,
    tolerance=_inverse_cdf_error,
    cases=(
        probabilities("ragged tails", 5, exactly([0.025, 0.16, 0.5, 0.84, 0.975])),
        probabilities("ragged tails", 1025),
        Case("ragged tails", Tensor((133,), values=uniform(0.001, 0.999), offset=3)),
        probabilities("one element and exact multiples", 1, exactly([0.9])),
        probabilities("one element and exact multiples", 1024),
        probabilities("many programs", 3001),
        probabilities("many programs", 2**22 + 5, tier="gpu"),
        probabilities("far into the tails", 67, tails),
        probabilities("zero and nearly one", 6, exactly([0, 1e-30, 1e-9, _EDGE, 0.3, 1 - _EDGE])),
    ),
    bounds=Bounds(VECTORS, *(probabilities("many programs", n) for n in (LONG + 3, HUGE))),
    hints=(
        "The frame is `vector_add`'s with one input: offsets, mask, load, store.",
        "Clamp with `tl.maximum` and `tl.minimum`, or `tl.clamp`. The edge is `2.0**-24`.",
        "Store `libdevice.normcdfinv(u)` of the clamped `u`, or `tl.sqrt(2.0) * libdevice.erfinv(2 * u - 1)`.",
    ),
    mistakes=(
        Mistake(
            "Nothing clamps `u`, and the inverse CDF of 0 is minus infinity.",
            lambda u: torch.special.ndtri(u),
        ),
        Mistake(
            "Nothing clamps `u`. For a tiny `u`, `2 * u - 1` rounds to -1, whose `erfinv` is minus infinity.",
            lambda u: 2**0.5 * torch.erfinv((2 * u.float() - 1).double()),
        ),
        Mistake(
            "`erfinv` alone has variance 1/2: multiply by `tl.sqrt(2.0)`.", lambda u: _inverse_cdf(u) / 2**0.5
        ),
        Mistake(
            "Only positive values come out: `erfinv` takes `2 * u - 1`, which runs from -1 to 1.",
            lambda u: 2**0.5 * torch.erfinv(u.clamp(_EDGE, 1 - _EDGE)),
        ),
        Mistake("The signs are reversed: a small `u` gives a negative value.", lambda u: -_inverse_cdf(u)),
    ),
)


def _decide(
    rule: Callable[..., torch.Tensor],
) -> Callable[..., tuple[torch.Tensor, torch.Tensor]]:
    """A step that accepts where `rule(u, proposal, x, mu, sigma)`."""

    def step(
        x: torch.Tensor, noise: torch.Tensor, u: torch.Tensor, mu: Any, sigma: Any, step_size: float
    ) -> tuple[torch.Tensor, torch.Tensor]:
        proposal = x + step_size * noise
        accepted = rule(u, proposal, x, mu, sigma)
        return torch.where(accepted[:, None], proposal, x), accepted

    return step


def _log_ratio(proposal: Any, x: Any, mu: Any, sigma: Any) -> Any:
    return log_density(proposal, mu, sigma) - log_density(x, mu, sigma)


_accept_or_reject = _decide(lambda u, *rest: u.log() < _log_ratio(*rest))


def _move_error(expected: torch.Tensor, x: torch.Tensor, noise: torch.Tensor, *rest: Any) -> torch.Tensor:
    return 2 * EPS32 * (x.abs() + rest[-1] * noise.abs()) * (expected != x)


def _target(dimensions: int) -> tuple[Tensor, Tensor]:
    """Widths on both sides of 1, and none near it, so that a misplaced `sigma` shows."""

    def widths(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        return rng.uniform(0.9, 1.1, shape) * np.resize([0.5, 2.0, 0.6], shape)

    return Tensor((dimensions,), values=uniform(0.5, 1.5)), Tensor((dimensions,), values=widths)


def _step_size(dimensions: int) -> float:
    """Leaves many decisions open."""
    return round(0.9 / math.sqrt(dimensions), 2)


class GivenDraws(Case):
    """Places each uniform near its chain's threshold, so that a wrong ratio shows, but clear of a tie."""

    def __init__(
        self,
        group: str,
        chains: int,
        dimensions: int,
        dtype: torch.dtype = torch.float32,
        *,
        start: float = 1.0,
        offset: int = 0,
        zero_uniforms: bool = False,
        tier: Tier = "always",
    ) -> None:
        shape = (chains, dimensions)
        x, u = (
            Tensor(shape, dtype, normal(start, 0.5), offset=offset),
            Tensor((chains,), values=uniform(0, 1)),
        )
        super().__init__(group, x, Tensor(shape), u, *_target(dimensions), _step_size(dimensions), tier=tier)
        self.zero_uniforms = zero_uniforms

    def draw(self, rng: np.random.Generator) -> list[Any]:
        x, noise, u, mu, sigma, step_size = super().draw(rng)
        old, target = x.double(), (mu.double(), sigma.double())
        margin = 1e-3 - 64 * EPS32 * log_density(old.abs() + noise.abs(), -target[0], target[1])
        # A proposal too near level, or so poor that a guard on log(0) would matter, is drawn again.
        while True:
            log_ratio = _log_ratio(old + step_size * noise, old, *target)
            unclear = (log_ratio.abs() < 3 * margin) | ((log_ratio < -12) & (log_ratio > -100))
            if not (unclear := unclear | ((log_ratio <= -100) & self.zero_uniforms)).any():
                break
            noise[unclear] = torch.from_numpy(rng.normal(size=noise[unclear].shape)).float()
        gap = margin + log_ratio.abs().clamp(max=1) * u * 0.5
        side = torch.from_numpy(rng.permutation(len(u)) % 2 * 2 - 1)
        u = torch.where((log_ratio < 0) & (log_ratio > -12), (log_ratio + side * gap).exp(), 0.01 + 0.98 * u)
        if self.zero_uniforms:
            u[::2] = 0
        return [x, noise, u.float(), mu, sigma, step_size]


_DOMAIN = (
    "`x` is `[B, D]`, contiguous and float, with B >= 1 and 1 <= D <= 64: a row for each chain. `mu` and `sigma` "
    "are float32 `[D]`, the means and standard deviations of a Gaussian target. "
)
#: A wrapper may check that `sigma` is positive.
_VALIDATION = ("min", "gt", "le", "all", "any", "item", "bool")
_STREAMS = (
    "Any sound layout of counters and any normal transform is right. The draws depend only on the seed "
    "(0 <= seed < 2^63) and the shape, and no two chains, dimensions, purposes or seeds share one."
)

_CHAINS, _MOST_CHAINS = 2**20, "Assume that B is at most 2^20."

accept_or_reject = Exercise(
    id="accept_or_reject",
    parameters=("x", "noise", "u", "mu", "sigma", "step_size"),
    title="Accept or reject",
    contract=(
        f"{_DOMAIN}`noise` is float32 `[B, D]`, and `u` is float32 `[B]`, in [0, 1). In float32, propose "
        "`x + step_size * noise` and accept where `log(u) < log p(proposal) - log p(x)`. Return "
        "`(x_new, accepted)`, the second bool `[B]`. A rejected chain keeps its row."
    ),
    spec=_accept_or_reject,
    tolerance=_move_error,
    host_operations=_VALIDATION,
    cases=(
        GivenDraws("whole blocks of dimensions", 12, 2),
        GivenDraws("whole blocks of dimensions", 16, 64),
        GivenDraws("padding lanes", 13, 3),
        GivenDraws("padding lanes", 13, 33, offset=3),
        GivenDraws("one chain or dimension", 1, 33),
        GivenDraws("one chain or dimension", 29, 1),
        GivenDraws("many chains", 261, 3),
        GivenDraws("many chains", 100_003, 6, tier="gpu"),
        *(GivenDraws("every dtype", 21, 3, dtype) for dtype in FLOATS[1:]),
        GivenDraws("far from the mean, and u = 0", 21, 3, start=-12),
        GivenDraws("far from the mean, and u = 0", 21, 3, zero_uniforms=True),
    ),
    bounds=Bounds(_MOST_CHAINS, *(GivenDraws("many chains", _CHAINS, d) for d in (3, 64))),
    hints=(
        "A row is a chain and a column is a dimension. `mu` and `sigma` go by column; `u` and `accepted` by row.",
        "Up to a constant, `log p(x)` is `-0.5 * sum(((x - mu) / sigma) ** 2)` along the row. Padding lanes must "
        "add 0 to that sum, so think about each load's `other`, and `sigma`'s above all.",
        "One decision covers the whole row: `tl.where(accept[:, None], proposal, x)`.",
    ),
    mistakes=(
        Mistake(
            "The ratio is upside down: it is the proposal's log density minus the current one's.",
            _decide(lambda u, *rest: u.log() < -_log_ratio(*rest)),
        ),
        Mistake("The comparison is reversed.", _decide(lambda u, *rest: u.log() > _log_ratio(*rest))),
        Mistake(
            "`u` is compared with a log ratio: take its logarithm first.",
            _decide(lambda u, *rest: u < _log_ratio(*rest)),
        ),
        Mistake(
            "The log density lacks its factor of 0.5.",
            _decide(lambda u, *rest: u.log() < 2 * _log_ratio(*rest)),
        ),
        Mistake(
            "`sigma` is used as the variance: it must be squared too.",
            _decide(lambda u, new, x, mu, sigma: u.log() < _log_ratio(new, x, mu, sigma.sqrt())),
        ),
        Mistake(
            "A rejected move is kept: those chains must keep their old row.",
            lambda x, noise, *rest: (x + rest[-1] * noise, _accept_or_reject(x, noise, *rest)[1]),
        ),
        Mistake(
            "Every move is rejected, as when the ratio is NaN: do padding lanes divide 0 by 0?",
            _decide(lambda u, *rest: u < 0),
        ),
    ),
)


def sampler_case(
    group: str,
    experiment: Callable[..., None],
    shape: tuple[int, int],
    *rest: int,
    dtype: torch.dtype = torch.float32,
    start: float = 1.0,
    offset: int = 0,
    tier: Tier = "always",
) -> Case:
    """`rest` is the seed and, for a chain, the number of steps."""
    x, dimensions = Tensor(shape, dtype, normal(start, 0.4), offset=offset), shape[1]
    return Case(
        group, x, *_target(dimensions), _step_size(dimensions), *rest, experiment=experiment, tier=tier
    )


def sample(budget: int | None) -> Callable[..., None]:
    return functools.partial(experiments.distribution, budget=budget)


def _sampler_cases(*steps: int) -> tuple[Case, ...]:
    """For a chain, `steps` holds the number of steps in a small case."""
    moves, streams, two = experiments.moves, experiments.streams, (2,) * len(steps)
    return (
        sampler_case("move or stay", moves, (19, 4), 7, *steps),
        sampler_case("move or stay", moves, (19, 4), 2**40 + 9, *two, start=-12),
        sampler_case("every shape", moves, (27, 3), 5, *two, offset=3),
        sampler_case("every shape", moves, (1, 64), 2**63 - 1, *two),
        *(sampler_case("every dtype", moves, (21, 4), 11, *steps, dtype=dtype) for dtype in FLOATS[1:]),
        sampler_case("separate streams", streams, (331, 3), 21, *(4,) * len(steps)),
        sampler_case("separate streams", experiments.streams_of_one_seed, (3, 64), 23, *two),
        sampler_case("the acceptance rule", experiments.thresholds, (9, 3), 27, *two),
        sampler_case("the right distribution", sample(4_000), (2047, 1), 33, *two),
        sampler_case("the right distribution", sample(4_000), (2047, 3), 41, *two),
        sampler_case("the right distribution", sample(None), (2**16, 3), 51, *two, tier="gpu"),
    )


metropolis_step = Exercise(
    id="metropolis_step",
    parameters=("x", "mu", "sigma", "step_size", "seed"),
    title="A step that draws its own numbers",
    contract=(
        f"{_DOMAIN}Take one Metropolis step in float32, with the proposal `x + step_size * noise` for standard "
        f"normal noise. Return `(x_new, accepted)`, the second bool `[B]`. {_STREAMS}"
    ),
    spec=lambda x, *rest: (x, torch.zeros(len(x), dtype=torch.bool)),
    seed="seed",
    host_operations=_VALIDATION,
    cases=_sampler_cases(),
    bounds=Bounds(
        _MOST_CHAINS, *(sampler_case("every shape", experiments.moves, (_CHAINS, d), 5) for d in (3, 64))
    ),
    hints=(
        "Start from `accept_or_reject`, and replace the loads of `noise` and `u` with draws.",
        "A masked load gave padding lanes a noise of 0. `tl.randn` does not, so keep them out of the sum yourself.",
        "Element `[b, d]` can take counter `b * (D + 1) + d`, which leaves `b * (D + 1) + D` for the chain's "
        "uniform. Use the same seed for both: `seed + 1` belongs to the next step.",
    ),
)

metropolis_chain = Exercise(
    id="metropolis_chain",
    parameters=("x", "mu", "sigma", "step_size", "seed", "n_steps"),
    title="Many steps in one launch",
    contract=(
        f"{_DOMAIN}Take `n_steps` Metropolis steps, 1 <= n_steps <= 1000, in one launch, with the state in "
        f"float32 throughout. Return `(x_new, n_accepted)`, the second int32 `[B]`. {_STREAMS} Nor do two steps, "
        "and the first k steps draw the same numbers whatever `n_steps` is."
    ),
    spec=lambda x, *rest: (x, torch.zeros(len(x), dtype=torch.int32)),
    seed="seed",
    host_operations=_VALIDATION,
    cases=(
        *_sampler_cases(3),
        sampler_case("a long run", experiments.long_run, (5, 64), 61, 25),
        sampler_case("a long run", experiments.long_run, (1001, 3), 63, 1000, tier="gpu"),
    ),
    bounds=Bounds(
        _MOST_CHAINS,
        sampler_case("a long run", experiments.moves, (_CHAINS, 64), 5, 1000),
        requirement=require_wide_counters,
    ),
    hints=(
        "Load once, loop with `for step in range(n_steps)`, and store once. The state and the count are carried "
        "from one turn of the loop to the next.",
        "If you carry the current log density too, update it with the same `tl.where` as the state.",
        "One step uses `B * (D + 1)` counters, so add `step` times that, in 64 bits. Adding `step` to the seed "
        "would replay the next seed's numbers.",
    ),
)


def in_float32(cases: Iterable[Case]) -> list[Case]:
    return [case for case in cases if case.args[0].dtype == torch.float32]


cuda_metropolis_step = replace(
    metropolis_step,
    id="cuda_metropolis_step",
    title="A thread for each chain",
    contract=f"In CUDA C++, and for float32 alone. {metropolis_step.contract}",
    language="cuda",
    cases=(
        *in_float32(metropolis_step.cases),
        # With no trace of the draws, only a large sample shows a uniform that is shared.
        sampler_case("the right distribution", sample(22_000), (8191, 1), 43),
    ),
    hints=(
        "Build each round's four words in one `make_uint4(...)`, so that all of them see the old counter.",
        "Return at once if `chain >= n_chains`. Then loop over the dimensions: draw, propose, keep the proposal in "
        "a local array and add that dimension's share to the log ratio. Decide, and loop again to store.",
        "Use the counters of exercise 4: `chain * (n_dims + 1) + d` for the noise, and the next one for "
        "`uniform(philox(seed, counter).x)`.",
    ),
)

LESSON = Lesson(
    id="11-metropolis",
    title="Metropolis sampling",
    summary="Run thousands of Markov chains at once, each on random numbers of its own.",
    exercises=(
        box_muller,
        inverse_cdf_normal,
        accept_or_reject,
        metropolis_step,
        metropolis_chain,
        cuda_metropolis_step,
    ),
    questions=QUESTIONS,
)

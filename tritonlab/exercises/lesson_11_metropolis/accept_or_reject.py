from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from tritonlab.exercises.inputs import HALF_FLOATS, Tensor, normal, uniform
from tritonlab.exercises.model import Bounds, Case, Exercise, Mistake, Tier
from tritonlab.exercises.tolerances import EPS32

from .cases import CHAIN_LIMITS, MOST_CHAINS, VALIDATION, step_size_for, target_of
from .sampling.walks import log_density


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
        super().__init__(
            group, x, Tensor(shape), u, *target_of(dimensions), step_size_for(dimensions), tier=tier
        )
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


accept_or_reject = Exercise(
    id="accept_or_reject",
    parameters=("x", "noise", "u", "mu", "sigma", "step_size"),
    title="Accept or reject",
    spec=_accept_or_reject,
    tolerance=_move_error,
    host_operations=VALIDATION,
    cases=(
        GivenDraws("whole blocks of dimensions", 12, 2),
        GivenDraws("whole blocks of dimensions", 16, 64),
        GivenDraws("padding lanes", 13, 3),
        GivenDraws("padding lanes", 13, 33, offset=3),
        GivenDraws("one chain or dimension", 1, 33),
        GivenDraws("one chain or dimension", 29, 1),
        GivenDraws("many chains", 261, 3),
        GivenDraws("many chains", 100_003, 6, tier="gpu"),
        *(GivenDraws("every dtype", 21, 3, dtype) for dtype in HALF_FLOATS),
        GivenDraws("far from the mean, and u = 0", 21, 3, start=-12),
        GivenDraws("far from the mean, and u = 0", 21, 3, zero_uniforms=True),
    ),
    bounds=Bounds(CHAIN_LIMITS, *(GivenDraws("many chains", MOST_CHAINS, d) for d in (3, 64))),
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

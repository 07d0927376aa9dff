"""A step and a chain as jobs to time. Each library draws from its own generator, as its users would."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from tritonlab.exercises.common.workloads import SIGMAS
from tritonlab.exercises.workload import Function, Workload, compiled

Moved = tuple[Tensor, Tensor]


def _chains(random: Function, n_chains: int, n_dims: int) -> tuple[Any, ...]:
    """Chains that start in their target, with a step that is accepted about half the time."""
    mu, sigma = random(n_dims), (0.25 * random(n_dims)).exp()
    return mu + sigma * random(n_chains, n_dims), mu, sigma, 1.5 / math.sqrt(n_dims), 2024


def _step(x: Tensor, mu: Tensor, sigma: Tensor, step_size: float, seed: int) -> Moved:
    proposal = x + step_size * torch.randn_like(x)
    log_ratio = 0.5 * (((x - mu) / sigma).square() - ((proposal - mu) / sigma).square()).sum(1)
    accepted = torch.rand_like(log_ratio).log() < log_ratio
    return torch.where(accepted[:, None], proposal, x), accepted


def _chain(
    step: Function, x: Tensor, mu: Tensor, sigma: Tensor, step_size: float, seed: int, n_steps: int
) -> Moved:
    n_accepted = torch.zeros(len(x), dtype=torch.int32, device=x.device)
    for _ in range(n_steps):
        x, accepted = step(x, mu, sigma, step_size, seed)
        n_accepted += accepted
    return x, n_accepted


def _step_in_jax(jax: Any, x: Any, mu: Any, sigma: Any, step_size: float, key: Any) -> Any:
    jnp, (noise_key, decision_key) = jax.numpy, jax.random.split(key)
    proposal = x + step_size * jax.random.normal(noise_key, x.shape)
    log_ratio = 0.5 * (jnp.square((x - mu) / sigma) - jnp.square((proposal - mu) / sigma)).sum(1)
    accepted = jnp.log(jax.random.uniform(decision_key, log_ratio.shape)) < log_ratio
    return jnp.where(accepted[:, None], proposal, x), accepted


def _chain_in_jax(jax: Any, x: Any, mu: Any, sigma: Any, step_size: float, seed: int, n_steps: int) -> Any:
    def advance(state: Any, key: Any) -> Any:
        moved, accepted = _step_in_jax(jax, state[0], mu, sigma, step_size, key)
        return (moved, state[1] + accepted), None

    keys = jax.random.split(jax.random.key(seed), n_steps)
    return jax.lax.scan(advance, (x, jax.numpy.zeros(len(x), "int32")), keys)[0]


def _faults(result: Moved, theirs: Moved, x: Tensor, mu: Tensor, sigma: Tensor, *_: object) -> Iterator[str]:
    """Compares three means over the chains with those of PyTorch's own run from the same start."""
    if not ((result[0] == x).all(1) | (result[1] != 0)).all():
        yield "moves chains that it rejected"

    def by_chain(x_new: Tensor, accepted: Tensor) -> dict[str, Tensor]:
        return {
            "acceptance": accepted,
            "squared jump": (x_new - x).square().sum(1),
            "squared distance from mu": ((x_new - mu) / sigma).square().sum(1),
        }

    expected = by_chain(*theirs)
    for what, ours in by_chain(*result).items():
        difference = ours.double() - expected[what].double()
        allowed = SIGMAS * difference.std() / math.sqrt(len(x))
        if not difference.mean().abs() <= allowed:  # NaN is a fault too.
            yield f"differs from PyTorch's sampler in its mean {what}"


STEP_WORKLOAD = Workload(
    _chains,
    _step,
    headline=((2**20, 32),),
    sweep=((256, 1), (1000, 7), (100_003, 33), (2**22, 2), (2**18, 64)),
    dtype=torch.float32,
    target=2.0,
    in_jax=lambda jax, x, mu, sigma, step_size, seed: _step_in_jax(
        jax, x, mu, sigma, step_size, jax.random.key(seed)
    ),
    random_faults=_faults,
    note="The tuned sampler does not check that sigma is positive and finite, since that would wait for the "
    "device. Nor does any peer. The plain reference does, and the wait is in its time.",
)
CHAIN_WORKLOAD = replace(
    STEP_WORKLOAD,
    arguments=lambda random, *shape: (*_chains(random, *shape), 100),
    pytorch=partial(_chain, _step),
    target=5.0,
    # Unrolled, its steps would take minutes to compile.
    peers={"compile": lambda *args: partial(_chain, compiled(_step), *args)},
    in_jax=_chain_in_jax,
)

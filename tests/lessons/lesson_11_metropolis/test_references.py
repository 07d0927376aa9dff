"""What the Metropolis references promise beyond their exercises, and the experiments in a worker."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch

from kernels_ref.accept_or_reject import accept_or_reject
from kernels_ref.metropolis_chain import metropolis_chain
from kernels_ref.metropolis_sampler import MetropolisSampler
from kernels_ref.metropolis_step import metropolis_step
from tests.answers import ROOT
from tritonlab.exercises.inputs import FLOATS
from tritonlab.runtime import machine, philox, routing


@pytest.fixture
def good():
    routing.install()
    x, mu = torch.zeros(5, 3, device=machine.device()), torch.zeros(3, device=machine.device())
    return {"x": x, "mu": mu, "sigma": mu + 1, "step_size": 0.5}


REFUSALS = [
    ("sigma", lambda sigma: 0 * sigma, "sigma must be positive"),
    ("sigma", lambda sigma: -sigma, "sigma must be positive"),
    ("sigma", lambda sigma: sigma * torch.nan, "sigma must be positive"),
    ("sigma", lambda sigma: sigma[:2], "sigma must have shape"),
    ("mu", lambda mu: mu[:2], "mu must have shape"),
    ("mu", lambda mu: mu.half(), "mu must be float32"),
    ("x", lambda x: x[0], "x must be 2-D"),
    ("x", lambda x: x[:0], "at least one chain"),
    ("x", lambda x: x[::2], "x must be contiguous"),
    ("x", lambda x: x.long(), "x must be float32"),
    ("step_size", lambda size: 0, "step_size must be a positive"),
]


@pytest.mark.parametrize(("name", "spoil", "message"), REFUSALS)
def test_bad_arguments_are_refused(good, name, spoil, message):
    bad = good | {name: spoil(good[name])}
    for call in (
        lambda: accept_or_reject(**bad, noise=good["x"], u=good["x"].sum(1)),
        lambda: metropolis_step(**bad, seed=5),
        lambda: metropolis_chain(**bad, seed=5, n_steps=2),
    ):
        with pytest.raises(ValueError, match=message):
            call()


def test_bad_seeds_steps_and_draws_are_refused(good):
    for seed, n_steps in [(-1, 2), (2**63, 2), (5, 0), (5, 1001), (5, 2.0)]:
        with pytest.raises(ValueError, match="must be an int"):
            metropolis_chain(**good, seed=seed, n_steps=n_steps)
    with pytest.raises(ValueError, match="u must have shape"):
        accept_or_reject(**good, noise=good["x"], u=good["mu"])
    with pytest.raises(ValueError, match="sigma must be positive"):
        MetropolisSampler(good["mu"], good["mu"], 0.5)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_the_module_follows_torchs_seed(good, dtype):
    x = good.pop("x").to(dtype)
    sampler = MetropolisSampler(**good | {"sigma": good["sigma"] * 100}).to(dtype)
    torch.manual_seed(3)
    (first, accepted), (second, _) = sampler(x), sampler(x)
    torch.manual_seed(3)
    assert torch.equal(sampler(x)[0], first)
    assert not torch.equal(second, first)
    assert (first.dtype, accepted.dtype, accepted.shape) == (dtype, torch.bool, (5,))
    assert set(sampler.state_dict()) == {"mu", "sigma"}


def test_a_sampler_is_judged_in_a_worker():
    command = [sys.executable, "-m", "tritonlab", "check", "metropolis_step", "--solution", "--json"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert json.loads(result.stdout)["status"] == "passed", result.stdout


@pytest.mark.skipif(not machine.has_gpu(), reason="needs a GPU")
@pytest.mark.parametrize("n_steps", [None, 3])
def test_past_two_to_the_31_elements(n_steps):
    """The third step's counters pass 2^32 as well."""
    if torch.cuda.mem_get_info()[0] < 10 << 30:
        pytest.skip("needs 10 GB of GPU memory")
    chains, dimensions, seed = 2**25 + 3, 64, 2**40 + 1
    x = torch.zeros(chains, dimensions, dtype=torch.float16, device="cuda")
    mu = torch.zeros(dimensions, device="cuda")
    args = (x, mu, mu + 2.0**30, 1.0, seed)
    out, accepted = metropolis_chain(*args, n_steps) if n_steps else metropolis_step(*args)
    rows, steps = np.array([0, 2**24, 2**25 - 1, 2**25, chains - 1]), np.arange(n_steps or 1)
    first = (steps[:, None] * chains + rows) * (dimensions + 1)
    u1, u2 = philox.to_uniform(philox.randint4x(seed, first[..., None] + np.arange(dimensions))[:2])
    noise = np.sqrt(-2 * np.log(np.maximum(u1, 1e-7))) * np.cos(2 * np.pi * u2)
    np.testing.assert_allclose(out[rows.tolist()].float().cpu(), noise.sum(0), rtol=2e-3, atol=1e-3)
    assert (accepted == len(steps)).all()

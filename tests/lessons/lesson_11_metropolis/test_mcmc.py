import math

import numpy as np
import pytest
from scipy.signal import lfilter

from tritonlab.mcmc import effective_sample_size, r_hat


def ar1(phi, steps=20_000, chains=8):
    """x[t] = phi * x[t - 1] + noise, whose correlation at lag k is phi ** k."""
    noise = np.random.default_rng(0).normal(size=(steps + 1000, chains))
    return lfilter([1], [1, -phi], noise, axis=0)[1000:]


@pytest.mark.parametrize("phi", [-0.3, 0, 0.5, 0.9])
def test_an_ar1_series_has_the_effective_size_that_theory_gives(phi):
    draws = ar1(phi)
    assert effective_sample_size(draws) == pytest.approx(draws.size * (1 - phi) / (1 + phi), rel=0.08)
    assert r_hat(draws) == pytest.approx(1, abs=0.002)


def test_effective_size_predicts_the_scatter_of_chain_means():
    draws = ar1(0.8, steps=1000, chains=1000)
    a_chain = effective_sample_size(draws) / 1000
    assert draws.mean(axis=0).var() == pytest.approx(draws.var() / a_chain, rel=0.15)


def test_r_hat_by_hand():
    # The halves [0, 2] and [4, 6] have variance 2, and their means have variance 8.
    assert r_hat([[0], [2], [4], [6]]) == pytest.approx(math.sqrt((2 / 2 + 8) / 2))
    assert r_hat([[0], [2], [99], [4], [6]]) == r_hat([[0], [2], [4], [6]])


def test_chains_in_different_modes_are_worth_about_a_draw_each():
    draws = ar1(0, steps=1000) + np.repeat([-4, 4], 4)
    assert r_hat(draws) == pytest.approx(math.sqrt(1 + 16 * 16 / 15), rel=0.03)
    assert effective_sample_size(draws) == pytest.approx(8, rel=0.1)


def test_a_drift_that_all_chains_share_is_noticed():
    assert r_hat(ar1(0, steps=1000) + np.linspace(0, 4, 1000)[:, None]) > 1.2


@pytest.mark.parametrize("diagnostic", [r_hat, effective_sample_size])
def test_units_do_not_matter(diagnostic):
    draws = ar1(0.5, steps=501)
    assert diagnostic(1e6 - 3 * draws) == pytest.approx(diagnostic(draws))


@pytest.mark.parametrize("draws", [np.full((30, 3), 0.1), np.tile([0.1, 0.7], (30, 1))])
def test_chains_that_never_move(draws):
    assert (r_hat(draws), effective_sample_size(draws)) == (math.inf, 0)


def test_a_chain_that_alternates_has_a_finite_size():
    assert 0 < effective_sample_size(np.tile([[-1.0], [1.0]], (50, 1))) <= 200


@pytest.mark.parametrize("diagnostic", [r_hat, effective_sample_size])
@pytest.mark.parametrize("draws", [np.ones(9), np.ones((3, 2)), np.ones((9, 0)), np.full((9, 2), np.nan)])
def test_bad_draws_are_refused(diagnostic, draws):
    with pytest.raises(ValueError, match="draws must be"):
        diagnostic(draws)

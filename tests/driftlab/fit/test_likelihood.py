"""The inference alone, on statistics whose likelihood is known."""

import numpy as np
import pytest
from scipy import stats

from driftlab.fit import checks
from driftlab.fit.likelihood import Likelihood, spread_over


def test_more_simulations_start_with_the_same_keys():
    assert (spread_over(2, 300, 5)[:100] == spread_over(2, 100, 5)).all()


def test_the_posterior_is_the_exact_one_where_the_noise_varies_and_the_prior_cuts_it():
    rng, shares = np.random.default_rng(0), spread_over(1, 2000, 0)
    mean, spread = np.square, lambda share: 0.02 + 0.05 * share
    likelihood = Likelihood(shares, rng.normal(mean(shares), spread(shares)), [0])
    grid = np.linspace(0, 1, 2001)
    for census in 0.0, 0.3, 1.02:
        weights = stats.norm.pdf(census, mean(grid), spread(grid)).cumsum()
        exact = np.interp([0.05, 0.5, 0.95], weights / weights[-1], grid)
        draws = likelihood.draws(np.array([[census]]), 2000, 10, rng)[0, :, 0]
        assert checks.interval(draws) == pytest.approx(exact, abs=0.15 * (exact[2] - exact[0]))


def test_a_curved_ridge_stays_thin_and_whole_and_its_intervals_cover():
    rng, shares = np.random.default_rng(0), spread_over(2, 1000, 0)
    radius = rng.normal(np.hypot(*(shares - 0.5).T), 0.01)[:, None]
    ring = Likelihood(shares, radius, [0]).draws(np.array([[0.35]]), 1000, 10, rng)[0] - 0.5
    assert np.hypot(*ring.T).std() < 0.015 and abs(np.hypot(*ring.T).mean() - 0.35) < 0.005
    assert np.histogram(np.arctan2(*ring.T), 4)[0].min() > 180
    ranks, _ = checks.held_out(shares, radius, [0], 200, rng)
    assert checks.coverage(ranks) == pytest.approx(0.9, abs=0.06)


def test_a_block_that_the_model_cannot_make_does_not_drag_the_fit_from_the_others():
    rng, shares = np.random.default_rng(0), spread_over(1, 1000, 0)
    statistics = rng.normal(shares, 0.02, (1000, 2))
    draws = Likelihood(shares, statistics, [0, 1]).draws(np.array([[0.5, 3.0]]), 500, 10, rng)
    assert np.median(draws) == pytest.approx(0.5, abs=0.04)

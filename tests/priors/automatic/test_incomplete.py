"""The automatic prior under likelihoods that are not counts in bins."""

import numpy as np
import pytest
from observed import between, cdf_draws, exact
from scipy import stats

from stepdensity.models.observations import Windows

LIFE, POSITIVE, N = stats.weibull_min(1.5), (0, np.inf), 1000
AT = np.array([0.3, 0.8, 1.5])


def right_censored(t, c):
    return between(np.minimum(t, c), np.where(t < c, t, np.inf), support=POSITIVE)


def inspected(t, visits):
    edges = np.column_stack([0 * t, visits, np.full(t.size, np.inf)])
    rows, after = np.arange(t.size), np.sum(edges < t[:, None], axis=1)
    return between(edges[rows, after - 1], edges[rows, after], support=POSITIVE)


def entered_late(t, entry):
    seen = t > entry
    windows = Windows(entry[seen], np.full(seen.sum(), np.inf), np.ones(seen.sum()))
    return exact(t[seen], support=POSITIVE, rows=(windows,))


@pytest.mark.parametrize(
    "hide",
    [
        lambda t, rng: right_censored(t, rng.exponential(1.5, N).clip(max=2)),
        lambda t, rng: inspected(t, rng.uniform(0, 2.5, N)),
        lambda t, rng: inspected(t, rng.exponential(0.5, (N, 5)).cumsum(axis=1)),
        lambda t, rng: entered_late(t, rng.random(N)),
    ],
)
def test_hidden_values_give_the_true_distribution_within_the_posterior_error(hide):
    rng = np.random.default_rng(1)
    draws = cdf_draws(hide(LIFE.rvs(N, random_state=rng), rng), AT)
    assert (np.abs(draws.mean(axis=0) - LIFE.cdf(AT)) < 3 * draws.std(axis=0)).all()
    assert draws.std(axis=0).max() < 0.04


def test_survivors_on_a_plateau_keep_their_share():
    rng = np.random.default_rng(2)
    t = np.where(rng.random(N) < 0.4, np.inf, LIFE.rvs(N, random_state=rng))
    survivors = 1 - cdf_draws(right_censored(t, rng.uniform(0, 8, N)), np.array([7.5]))
    assert abs(survivors.mean() - 0.4) < 3 * survivors.std() < 0.08

import numpy as np
import pytest
from poisson_checks import LEVEL, follows_posterior
from ratio_families import ratio_family
from scipy import stats

from stepdensity.improper import Bernoulli, Gaussian


@pytest.mark.parametrize(
    ("family", "y"),
    [
        (Gaussian(3, 0.5), [[0, 1, 3], [1e-9, 0, 0]]),
        (Bernoulli(4), [[1, 0, 0, 0], [1, 1, 0, 1]]),
        (ratio_family(0), [[1, 1.39], [3, 1e-4]]),
        (ratio_family(2, "1/(1+theta)^2"), [[1, 2.7], [1e-3, 50]]),
    ],
)
def test_draws_for_each_event_follow_its_own_marginals(family, y):
    draws = family.posterior(y).rvs(20_000, seed=0)
    for event, point in enumerate(y):
        own = {name: values[:, event] for name, values in draws.items()}
        assert follows_posterior(family, np.array([point]), own)
        assert not follows_posterior(family, np.array([y[1 - event]]), own)
    assert stats.spearmanr(*draws["theta"].T).pvalue > LEVEL


def test_the_ratio_posterior_is_a_full_distribution():
    # With this prior and z = 1, the posterior is ∝ θ/(1 + θ)⁵: a beta prime law.
    theta, expected = (
        ratio_family(0, "1/(1+theta)^2").posterior([2, 2]).theta,
        stats.betaprime(2, 3),
    )
    points = [-1, 0, 0.01, 1, 30]
    assert theta.pdf(points) == pytest.approx(expected.pdf(points))
    assert theta.cdf(points) == pytest.approx(expected.cdf(points))
    assert theta.interval(0.99) == pytest.approx(expected.interval(0.99))
    assert theta.stats() == pytest.approx(expected.stats())


def test_the_bernoulli_predictive_is_a_ratio_of_masses():
    y = [1, 0, 0, 1, 0]
    expected = Bernoulli(7).intensity([*y, 1, 1]) / Bernoulli(5).intensity(y)
    assert Bernoulli(5).predictive(y, k=2).pmf(2) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("family", "y", "message"),
    [
        (Gaussian(3), [0.1, 0.1, 0.1], "two distinct values"),
        (Gaussian(2, 0), [0, 1], r"n \+ p > 2"),
        (Gaussian(1), [0], "two distinct values"),
        (Bernoulli(3), [1, 1, 1], "more than 0 zeros"),
        (ratio_family(0), [1, -1], "both positive"),
        (Gaussian(2), [0, np.nan], "finite"),
    ],
)
def test_there_is_no_posterior_without_a_finite_positive_intensity(family, y, message):
    with pytest.raises(ValueError, match=message):
        family.posterior(y)

"""With an explicit prior, each kind of row gives the posterior that quadrature does."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from hyperplane import integrate
from reference_cases import MAX_ERRORS
from scipy import stats

import stepdensity as sd
from stepdensity.models import SimpleRandomDensity

EDGES, COV = np.array([0, 0.3, 0.5, 1]), 0.6 * np.eye(3) + 0.2
X = np.array([0.05, 0.1, 0.2, 0.25, 0.35, 0.4, 0.42, 0.45, 0.6, 0.8])
FLAGS = np.arange(10) % 3 > 0
THETA = (np.arange(2000) + 0.5) / 2000
K, SIZES = np.array([0, 1, 1, 2, 3, 9, 4, 0, 2, 5]), np.array([4, 9, 3, 12, 8, 10, 11, 7, 5, 14])


def between(lower, upper):
    return (np.c_[lower] < THETA) & (np.c_[upper] >= THETA)


AT = between(X, X + 1 / 2000)
# The call, then what each row could have come from, and where it could have been seen.
KINDS = {
    "right": (
        lambda **options: sd.fit(X, right_censored=FLAGS, **options),
        np.where(FLAGS[:, None], between(X, 1), AT),
        None,
    ),
    "left": (
        lambda **options: sd.fit(X, left_censored=FLAGS, **options),
        np.where(FLAGS[:, None], between(0, X), AT),
        None,
    ),
    "interval": (
        lambda **options: sd.fit_intervals(X, X + 0.2, **options),
        between(X, X + 0.2),
        None,
    ),
    "truncated": (
        lambda **options: sd.fit(X, truncation=(X / 2, X + 0.1), **options),
        AT,
        between(X / 2, X + 0.1),
    ),
    "late entry": (
        lambda **options: sd.fit(X, right_censored=FLAGS, truncation=(X - 0.05, None), **options),
        np.where(FLAGS[:, None], between(X, 1), AT),
        between(X - 0.05, 1),
    ),
    "normal": (
        lambda **options: sd.fit(X, error=X / 2 + 0.1, **options),
        stats.norm.pdf(np.c_[X], THETA, np.c_[X / 2 + 0.1]),
        None,
    ),
    "binomial": (
        lambda **options: sd.fit_rates(K, trials=SIZES, **options),
        stats.binom.pmf(np.c_[K], np.c_[SIZES], THETA),
        None,
    ),
    "Poisson": (
        lambda **options: sd.fit_rates(K, exposure=SIZES / 2, **options),
        stats.poisson.pmf(np.c_[K], np.c_[SIZES] / 2 * THETA),
        None,
    ),
}


def moments(seen, possible):
    """Return the mean and the standard deviation of each height."""
    in_bin = between(EDGES[:-1], EDGES[1:]).T / THETA.size

    def likelihood(h):
        return np.prod(
            h @ (seen @ in_bin).T / (1 if possible is None else h @ (possible @ in_bin).T), axis=1
        )

    mean = integrate(EDGES, 0.5, COV, likelihood)[1]
    squares = [
        mean[i] * integrate(EDGES, 0.5, COV, lambda h, i=i: likelihood(h) * h[:, i])[1][i]
        for i in range(3)
    ]
    return mean, np.sqrt(squares - mean**2)


@pytest.mark.parametrize("kind", KINDS)
def test_posterior_moments(kind):
    call, seen, possible = KINDS[kind]
    fit = call(prior=SimpleRandomDensity(EDGES, 0.5, COV), seed=1)
    heights = np.moveaxis(fit.idata["posterior/heights"].values, -1, 0)
    errors = [array_stats.mcse(heights, method=method) for method in ("mean", "sd")]
    found = heights.mean(axis=(1, 2)), heights.std(axis=(1, 2))
    assert np.max(np.abs(np.subtract(found, moments(seen, possible))) / errors) < MAX_ERRORS
    assert np.max(np.abs(np.subtract(found, moments(AT, None))) / errors) > MAX_ERRORS

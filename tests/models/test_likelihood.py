"""The likelihood against dense matrices, finite differences and quadrature."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from hyperplane import integrate
from reference_cases import MAX_ERRORS

from stepdensity.errors import SamplingError
from stepdensity.inference.sampling import sample_posterior
from stepdensity.models import Likelihood, Observations, Partition, SimpleRandomDensity, Windows
from stepdensity.models.mode import find_mode
from stepdensity.priors.choice import choose_prior


def shares(edges, lower, upper):
    return np.diff(np.clip(edges, np.c_[lower], np.c_[upper])) / np.diff(edges)


@pytest.fixture
def mixed():
    """Return rows of every kind, and the same as one dense matrix with its counts."""
    rng = np.random.default_rng(0)
    edges = np.sort(rng.random(9))
    lower, upper = np.sort(rng.uniform(edges[0], edges[-1], (2, 40)), axis=0)
    upper[:5], lower[5:8] = np.inf, edges[[1, 2, 3]].clip(max=lower[5:8])
    counts = rng.integers(1, 5, 40) * np.where(np.arange(40) % 4, 1.0, -1.0)
    kernels, seen = rng.random((3, 8)), np.array([2.0, 1, -1])
    likelihood = Likelihood.of_intervals(Partition(edges), lower, upper, counts)
    likelihood += Likelihood.of_kernels(kernels, seen)
    return likelihood, np.vstack([shares(edges, lower, upper), kernels]), np.r_[counts, seen]


def test_the_log_likelihood_is_that_of_dense_rows(mixed):
    likelihood, matrix, counts = mixed
    masses = np.random.default_rng(1).dirichlet(np.ones(8), 5)
    gaps = likelihood.log(np.log(masses), masses) - np.log(masses @ matrix.T) @ counts
    assert np.ptp(gaps) < 1e-9
    assert (likelihood.n, likelihood.degree) == (counts.clip(0).sum(), counts.sum())
    assert likelihood.expected(masses[0]).sum() == pytest.approx(likelihood.n)


def test_score_and_information_are_its_derivatives(mixed):
    likelihood, matrix, counts = mixed
    masses = np.random.default_rng(1).dirichlet(np.full(8, 5))
    basis = np.eye(8) - masses

    def at(shift):
        moved = masses * np.exp(shift)
        return np.log(matrix @ moved / moved.sum()) @ counts

    steps = 1e-4 * np.eye(8)
    slope = [(at(a) - at(-a)) / 2e-4 for a in steps]
    curve = [
        [(at(a - b) + at(b - a) - at(a + b) - at(-a - b)) / 4e-8 for a in steps] for b in steps
    ]
    assert likelihood.score(masses) - likelihood.degree * masses == pytest.approx(slope, abs=1e-5)
    information = likelihood.information(masses, basis, likelihood.degree, safe=False)
    np.testing.assert_allclose(information, curve, atol=1e-4)


def test_a_million_intervals_on_thousands_of_bins_need_no_matrix():
    lower = np.random.default_rng(0).uniform(0, 0.5, 10**6)
    partition = Partition(np.linspace(0, 1, 5001))
    likelihood = Likelihood.of_intervals(partition, lower, lower + 0.5, np.ones(lower.size))
    assert likelihood.log(np.zeros(5000), partition.widths) == pytest.approx(1e6 * np.log(0.5))


EDGES, COV = np.array([0, 0.3, 0.5, 1]), 0.6 * np.eye(3) + 0.2
DIED, ALIVE, ENTERED = [0.1, 0.2, 0.35, 0.4, 0.45, 0.7], [0.25, 0.4, 0.6, 0.8], [0.15, 0.3, 0.32]


@pytest.mark.parametrize("method", ["nuts", "laplace"])
def test_censored_and_truncated_rows_match_quadrature(method):
    lower = np.r_[DIED, ALIVE]
    upper = np.r_[DIED, np.full(4, np.inf)]
    windows = Windows(np.array(ENTERED), np.full(3, np.inf), np.full(3, 4.0))
    observations = Observations(lower, upper, np.full(10, 2.0), rows=(windows,))
    prior = choose_prior(SimpleRandomDensity(EDGES, 0.5, COV), observations)
    idata = sample_posterior(prior, method=method, draws=2000, seed=1)
    heights = np.moveaxis(idata["posterior/heights"].values, -1, 0)

    def worst_error(censored, truncated):
        def likelihood(h):
            def survival(x):
                return np.prod(h * np.diff(EDGES) @ shares(EDGES, x, np.inf).T, axis=1)

            seen = np.prod(h[:, np.searchsorted(EDGES, DIED) - 1], axis=1)
            return (
                seen**2 * survival(ALIVE) ** (2 * censored) / survival(ENTERED) ** (4 * truncated)
            )

        expected = integrate(EDGES, 0.5, COV, likelihood)[1]
        return np.max(np.abs(heights.mean(axis=(1, 2)) - expected) / array_stats.mcse(heights))

    assert worst_error(censored=True, truncated=True) < MAX_ERRORS
    assert worst_error(censored=True, truncated=False) > 3 * MAX_ERRORS
    assert worst_error(censored=False, truncated=True) > 3 * MAX_ERRORS


def seesaw(tilt):
    """Return a prior that trades the first bin for the last, and data in one or the other."""
    factor = np.array([[1.0], [0], [-1]])
    prior = SimpleRandomDensity([0, 1, 2, 3], [tilt, 0, -tilt], factor=factor, level_variance=1e8)
    return prior, Likelihood.of_kernels(np.array([[1.0, 0, 1]]), np.array([300.0]))


def test_the_search_leaves_a_lesser_mode_for_the_highest():
    prior, likelihood = seesaw(2.0)
    mode = find_mode(prior, likelihood, guess=np.array([-4.0, 0, 4]))
    assert np.exp(mode.log_masses[0]) > 0.9


def test_rival_modes_across_a_deep_valley_are_refused():
    with pytest.raises(SamplingError, match="multimodal"):
        find_mode(*seesaw(0.0))

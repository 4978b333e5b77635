from dataclasses import replace

import numpy as np
import pytest
from arviz_stats.base import array_stats
from hyperplane import integrate, of_counts
from reference_cases import MAX_ERRORS
from scipy import stats

import stepdensity as sd
from stepdensity.inference import RandomPartition, RandomScale, sample_prior
from stepdensity.inference.sampling import sample_posterior
from stepdensity.models import Observations, Partition, Prior, gaussian_covariance
from stepdensity.priors.quadrature import gauss_rule, thin

SIXTHS = np.linspace(0, 1, 7)
THIRDS = np.linspace(0, 1, 4)


def worst_error(candidates, observations, expected):
    """Return the largest miss of a mean height at the sixths, in Monte Carlo standard errors."""
    edges = candidates[0].density.edges
    prior = Prior(Partition(edges), candidates, observations.on(Partition(edges)))
    idata = sample_posterior(prior, draws=5000, seed=1)
    bins = np.searchsorted(edges, SIXTHS[:-1] + 1 / 12) - 1
    heights = np.moveaxis(idata["posterior"]["heights"].values[..., bins], -1, 0)
    return np.max(np.abs(heights.mean(axis=(1, 2)) - expected) / array_stats.mcse(heights))


def averaged(components):
    """Return the mean heights at the sixths: right, and with each normaliser left out."""
    joint, normaliser, means = [], [], []
    for probability, edges, cov, likelihood in components:
        integral, mean = integrate(edges, 1.0, cov, likelihood)
        joint.append(probability * integral)
        normaliser.append(integrate(edges, 1.0, cov)[0])
        means.append(np.repeat(mean, 6 // mean.size))
    return (np.average(means, 0, weights) for weights in (np.divide(joint, normaliser), joint))


@pytest.mark.parametrize(
    ("cuts", "theta"),
    [(SIXTHS, 1e6), (np.array([0, 5 / 12, 1]), 1e6), (SIXTHS, 4.0)],
    ids=["fine", "straddling", "correlated"],
)
def test_random_partition_matches_quadrature(cuts, theta):
    counts = np.array([6, 4, 2, 2, 1, 1.0] if cuts.size == 7 else [12, 4.0])
    observations = Observations(cuts[:-1], cuts[1:], counts, (0, 1))
    scores, components = np.linspace(-3.5, 3.5, 15), []
    for k, k_weight in [(1, 3), (2, 1), (3, 2)]:
        edges = np.linspace(0, 1, k + 1)
        overlaps = np.diff(np.clip(cuts, edges[:-1, None], edges[1:, None]))
        for score in scores:
            components.append(
                (
                    k_weight * stats.norm.pdf(score),
                    edges,
                    gaussian_covariance(edges, 0.7 * np.exp(0.8 * score), theta),
                    lambda heights, overlaps=overlaps: of_counts(counts)(heights @ overlaps),
                )
            )
    right, unnormalised = averaged(components)
    prior = RandomPartition(
        [1, 2, 3], k_weights=[3, 1, 2], rho_median=0.7, rho_log_sd=0.8, theta=theta
    )
    candidates = prior.candidates(observations)
    assert worst_error(candidates, observations, right) < MAX_ERRORS
    assert worst_error(candidates, observations, unnormalised) > MAX_ERRORS


def test_random_scale_matches_quadrature():
    counts = np.array([12, 1, 9.0])
    observations = Observations(THIRDS[:-1], THIRDS[1:], counts)
    excesses = stats.gamma(1, scale=10).ppf((np.arange(100) + 0.5) / 100)
    right, unnormalised = averaged(
        (1, THIRDS, gaussian_covariance(THIRDS, 0.3, 3 + excess), of_counts(counts))
        for excess in excesses
    )
    candidates = RandomScale(THIRDS, rho=0.3, offset=3, shape=1, rate=0.1).candidates(observations)
    assert worst_error(candidates, observations, right) < MAX_ERRORS
    assert worst_error(candidates, observations, unnormalised) > MAX_ERRORS


def test_example_4_1_gives_back_the_prior_of_its_scale():
    """log f_S(1) varies by tens of nats over Θ, so this holds only if it is divided out."""
    idata = sample_prior(RandomScale(np.linspace(0, 1, 101)), seed=1)
    thetas = np.array([float(label.split()[-1]) for label in idata["candidates"]["label"].values])
    logs = np.log(thetas - 20_000)[idata["sample_stats"]["candidate"].values]
    expected = stats.gamma(2, scale=1000).expect(np.log)
    assert abs(logs.mean() - expected) < MAX_ERRORS * array_stats.mcse(logs)


def test_random_partition_is_the_same_in_any_units():
    x = stats.beta(4, 2).rvs(300, random_state=1)
    plain, moved = (
        RandomPartition(range(2, 15)).candidates(Observations(y, y, np.ones(300)))
        for y in (x, 1e6 * x + 5)
    )
    assert [one.label for one in moved] == [one.label for one in plain]
    np.testing.assert_allclose([c.log_weight for c in moved], [c.log_weight for c in plain])


@pytest.mark.parametrize(
    "prior",
    [RandomPartition(range(2, 9), bounds=(0, 1), theta=50), RandomScale(np.linspace(0, 1, 21))],
)
def test_a_saved_fit_with_a_hierarchy_can_be_updated(prior, tmp_path):
    x = stats.beta(4, 2).rvs(400, random_state=1)
    fit = sd.fit(x[:200], prior=prior, method="laplace", seed=1)
    fit.save(tmp_path / "fit.nc")
    loaded = sd.load(tmp_path / "fit.nc").update(x[200:], seed=2)
    assert loaded.n == 400
    np.testing.assert_allclose(loaded.pdf(x), fit.update(x[200:], seed=2).pdf(x))


def test_gauss_rule_keeps_five_moments():
    grid = np.linspace(-1, 2, 41)
    probabilities = stats.skewnorm(3, scale=0.4).pdf(grid)
    probabilities /= probabilities.sum()
    nodes, weights = gauss_rule(grid, probabilities)
    np.testing.assert_allclose(weights @ np.vander(nodes, 6), probabilities @ np.vander(grid, 6))


def test_thinning_keeps_heavy_weights_and_the_spread_of_light_ones():
    weights = np.append(0.5, np.full(100, 0.005))
    thinned = thin(weights, 11)
    assert np.count_nonzero(thinned) == 11
    assert np.abs(np.cumsum(thinned - weights)).max() <= 0.0251


@pytest.mark.parametrize(
    ("prior", "changes", "message"),
    [
        (RandomPartition(), {"k": [0, 1]}, "whole numbers"),
        (RandomPartition(), {"k": [3, 2]}, "increasing"),
        (RandomPartition(), {"k_weights": [1, 2]}, "one for each k"),
        (RandomPartition(), {"rho_median": 0}, "rho_median"),
        (RandomPartition(), {"bounds": (1, 0)}, "bounds"),
        (RandomScale(THIRDS), {"rate": 0}, "rate"),
        (RandomScale(THIRDS), {"rho": -1}, "rho"),
    ],
)
def test_bad_input_is_refused(prior, changes, message):
    with pytest.raises(ValueError, match=message):
        replace(prior, **changes)


def test_a_prior_without_data_needs_its_bounds():
    with pytest.raises(ValueError, match="give bounds"):
        sample_prior(RandomPartition())

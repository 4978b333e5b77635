"""Explicit priors at the extremes sample cleanly, and bad ones get clear errors."""

import numpy as np
import pytest

from stepdensity.inference import sample
from stepdensity.models import SimpleRandomDensity, gaussian_covariance, matern_covariance

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
EDGES = np.linspace(0, 1, 21)
PRIOR = SimpleRandomDensity(EDGES, 1.0, matern_covariance(EDGES, 1.0, 0.2))
METHODS = ["nuts", "laplace"]


def clean_heights(prior, counts, **options):
    idata = sample(prior, counts, seed=1, **options)
    heights = idata.posterior["heights"].values.reshape(-1, prior.k)
    assert idata.attrs.get("divergences", 0) == 0
    assert (heights > 0).all()
    np.testing.assert_allclose(heights @ prior.widths, 1)
    return heights


@pytest.mark.parametrize("method", METHODS)
def test_a_billion_counts_give_the_multinomial_limit(method):
    shares = np.arange(1, 21) / 210
    masses = clean_heights(PRIOR, np.round(1e9 * shares), method=method) / 20
    sd = np.sqrt(shares * (1 - shares) / 1e9)
    assert np.all(np.abs(masses.mean(axis=0) - shares) < 0.2 * sd)
    np.testing.assert_allclose(masses.std(axis=0), sd, rtol=0.1)


@pytest.mark.parametrize("method", [*METHODS, pytest.param("metropolis", marks=pytest.mark.slow)])
def test_one_bin(method):
    heights = clean_heights(SimpleRandomDensity([2, 6], 1.0, [[0.5]]), [9], method=method)
    np.testing.assert_allclose(heights, 0.25)


@pytest.mark.slow
@pytest.mark.parametrize("theta", [2e6, 50])
def test_a_thousand_bins(theta):
    edges = np.linspace(0, 1, 1001)
    prior = SimpleRandomDensity(edges, 1.0, gaussian_covariance(edges, 0.5, theta))
    counts = np.histogram(np.random.default_rng(1).beta(4, 2, 50_000), edges)[0]
    heights = clean_heights(prior, counts, draws=300)
    assert heights[:, :800].sum(axis=1).mean() / 1000 == pytest.approx(0.737, abs=0.02)


def test_a_thousand_bins_and_a_low_rank_factor():
    edges = np.linspace(0, 1, 1001)
    x = edges[1:] - 0.0005
    factor = 5 * np.log([x, 1 - x]).T  # spans the beta densities
    prior = SimpleRandomDensity(edges, 0.0, factor=factor, level_variance=100.0)
    counts = np.histogram(np.random.default_rng(1).beta(4, 2, 50_000), edges)[0]
    heights = clean_heights(prior, counts, draws=300)
    assert np.all(np.abs(heights.mean(axis=0) - 20 * x**3 * (1 - x)) < 4 * heights.std(axis=0))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n", [100, 1e9])
def test_empty_bins(method, n):
    counts = np.where(np.arange(20) < 5, n / 5, 0)
    masses = clean_heights(PRIOR, counts, method=method) / 20
    assert masses[:, :5].sum(axis=1).mean() > 0.8


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SimpleRandomDensity(EDGES, np.ones(19), np.eye(20)), r"mu must .* shape \(20,\)"),
        (lambda: SimpleRandomDensity(EDGES, 1.0, np.eye(21)), r"cov must have shape \(20, 20\)"),
        (
            lambda: SimpleRandomDensity(EDGES, factor=np.ones((3, 2)), level_variance=1),
            "factor must have shape",
        ),
        (lambda: SimpleRandomDensity([0, 2, 1], 1.0, np.eye(2)), "sorted"),
        (lambda: SimpleRandomDensity([0, 1, 1], 1.0, np.eye(2)), "strictly increasing"),
        (lambda: SimpleRandomDensity([0, 1, 2], 1.0, [[1, 2], [2, 1]]), "indefinite"),
        (lambda: SimpleRandomDensity([0, 1, 2], 1.0, [[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: SimpleRandomDensity([0, 1, 2], 1.0, [[1, -1], [-1, 1]]), "singular"),
        (lambda: SimpleRandomDensity([0, 1, 2], np.nan, np.eye(2)), "finite"),
        (lambda: sample(PRIOR, np.ones(19)), r"counts must have shape \(20,\)"),
        (lambda: sample(PRIOR, -np.ones(20)), "negative"),
        (lambda: PRIOR.update(-np.ones(20)), "negative"),
        (lambda: PRIOR.to_pymc(np.ones(3)), "counts must have shape"),
        (lambda: sample(PRIOR, method="gibbs"), "method must be"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("route", ["nuts", "laplace", "metropolis", "transform", "potential"])
def test_a_many_moded_prior_is_refused(route):
    edges = np.linspace(0, 0.01, 101)
    prior = SimpleRandomDensity(edges, 1.0, gaussian_covariance(100 * edges, 0.05, 22_000))
    call = prior.to_pymc if route in ("transform", "potential") else None
    with pytest.raises(ValueError, match="many modes"):
        call(form=route) if call else sample(prior, method=route, seed=1)


def test_a_low_mean_with_one_mode_is_not_refused():
    # θ left in its old units correlates the whole interval, so no single bin can take the mass.
    edges = np.linspace(0, 0.01, 101)
    prior = SimpleRandomDensity(edges, 1.0, gaussian_covariance(edges, 0.05, 22_000))
    assert (clean_heights(prior, None) * prior.widths).max() < 0.03

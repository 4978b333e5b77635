"""Every route to the posterior against the reference values, with negative controls."""

import numpy as np
import pytest
from reference_cases import CASES, MAX_ERRORS, prior_of, worst_error
from scipy.special import softmax

from stepdensity.inference import SamplingError, check_conjugacy, sample
from stepdensity.inference.samplers import metropolis
from stepdensity.models import SimpleRandomDensity, gaussian_covariance, matern_covariance

EDGES = np.linspace(0, 1, 101)
SHAPE = softmax(3 * np.log(EDGES[1:] - 0.005) + np.log(1.005 - EDGES[1:]))
COVARIANCES = {
    "example 4.1": gaussian_covariance(EDGES, 0.05, 22_000),
    "matern": matern_covariance(EDGES, 1.0, 0.2),
    "singular": gaussian_covariance(EDGES, 1.0, 20),
}


def slow_unless(quick, values):
    return [pytest.param(v, marks=[] if v in quick else pytest.mark.slow) for v in values]


@pytest.mark.parametrize("method", ["nuts", "laplace"])
@pytest.mark.parametrize("name", CASES)
def test_sample(name, method):
    case = CASES[name]
    idata = sample(prior_of(case), case["counts"], method=method, seed=1)
    assert worst_error(idata.posterior["heights"], case) < MAX_ERRORS


@pytest.mark.parametrize("name", slow_unless(["four bins"], CASES))
def test_metropolis(name):
    case = CASES[name]
    idata = sample(prior_of(case), case["counts"], method="metropolis", seed=1)
    assert worst_error(idata.posterior["heights"], case) < MAX_ERRORS
    assert idata.attrs["method"] == "metropolis"
    assert {"max_rhat", "min_ess", "divergences"} <= idata.attrs.keys()
    assert 0.2 < idata.sample_stats["acceptance_rate"].mean() < 0.7


@pytest.mark.slow
def test_a_stuck_metropolis_run_raises_unless_unchecked(monkeypatch):
    monkeypatch.setattr(metropolis, "_SCALE", 1e-12)
    monkeypatch.setattr(metropolis, "_MIN_PROPOSALS", 1)
    monkeypatch.setattr(metropolis, "_TUNE", 0)
    prior, options = prior_of(CASES["two bins"]), {"method": "metropolis", "draws": 50, "seed": 1}
    with pytest.raises(SamplingError, match=r"Metropolis failed.*R-hat"):
        sample(prior, **options)
    assert sample(prior, check=False, **options).attrs["max_rhat"] > 2


@pytest.mark.parametrize("name", CASES)
def test_the_conjugate_route(name):
    case = CASES[name]
    idata = sample(prior_of(case).update(case["counts"]), seed=1)
    assert worst_error(idata.posterior["heights"], case) < MAX_ERRORS


def test_the_conjugate_route_with_a_billion_counts():
    prior, shares = prior_of(CASES["three unequal bins"]), np.array([0.7, 0.1, 0.2])
    idata = sample(prior.update(1e9 * shares), draws=250, seed=1, check=False)
    limit = {"mean": shares, "sd": np.sqrt(shares * (1 - shares) / 1e9)}
    assert worst_error(idata.posterior["heights"] * prior.widths, limit) < MAX_ERRORS


def test_a_plain_softmax_fails():
    case = CASES["three unequal bins, prior"]
    u = np.exp(np.random.default_rng(1).multivariate_normal(case["mu"], case["cov"], (4, 1000)))
    assert worst_error(u / (u @ np.diff(case["edges"]))[..., None], case) > 2 * MAX_ERRORS


def test_a_dropped_jacobian_fails():
    # Without the Jacobian ∏hᵢ, the density is that of one count fewer in every bin.
    case = CASES["three unequal bins"]
    idata = sample(prior_of(case), np.array(case["counts"]) - 1, seed=1)
    assert worst_error(idata.posterior["heights"], case) > MAX_ERRORS


def test_a_wrong_posterior_mean_fails():
    case = CASES["three unequal bins"]
    prior = prior_of(case)
    wrong = SimpleRandomDensity(prior.edges, prior.mu + case["counts"], prior.cov)
    assert worst_error(sample(wrong, seed=1).posterior["heights"], case) > 2 * MAX_ERRORS
    check = check_conjugacy(prior, case["counts"], posterior=wrong, seed=1)
    assert not check.passed
    assert check.idata["comparison"].attrs["passed"] == 0


@pytest.mark.parametrize("n", slow_unless([1e9], [10, 1e3, 1e6, 1e9]))
@pytest.mark.parametrize("name", COVARIANCES)
def test_conjugacy_holds(name, n):
    prior = SimpleRandomDensity(EDGES, 1.0, COVARIANCES[name])
    counts = np.random.default_rng(1).multinomial(int(n), SHAPE)
    assert check_conjugacy(prior, counts, draws=500, seed=1).passed


def test_conjugacy_notices_one_part_in_ten_thousand_of_a_billion():
    prior, counts = prior_of(CASES["three unequal bins"]), np.array([7e8, 1e8, 2e8])
    wrong = prior.update(counts * [1.0001, 1, 1])
    assert not check_conjugacy(prior, counts, posterior=wrong, seed=1).passed


def test_the_comparison_is_ready_for_the_dashboard():
    case = CASES["two bins"]
    check = check_conjugacy(prior_of(case), case["counts"], seed=1)
    table = check.idata["comparison"]
    assert check.passed is True
    assert table.attrs["passed"] == 1
    assert table.attrs["title"]
    assert not check.conjugate["observed_data"]["counts"].any()
    row = table.to_dataset().sel(quantity="mean of heights[0]")
    assert row["estimate"] != row["reference"]
    assert abs(row["estimate"] - case["mean"][0]) < MAX_ERRORS * row["error"]


def test_conjugacy_with_one_bin():
    assert check_conjugacy(SimpleRandomDensity([0, 3], 1.0, [[1.0]]), [5], seed=1).passed

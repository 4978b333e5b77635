import numpy as np
import pytest
from reference_cases import CASES, prior_of
from scipy import stats

from stepdensity.inference import credible_ball, sample, sample_predictive, sample_prior

CASE = CASES["three unequal bins"]
EDGES = np.array(CASE["edges"])


@pytest.fixture(scope="module")
def draws():
    prior = prior_of(CASE)
    return {
        "prior": sample_prior(prior, seed=1),
        "posterior": sample(prior, CASE["counts"], seed=1),
    }


def test_the_ball_holds_its_share_of_new_draws(draws):
    ball = credible_ball(draws["posterior"], prob=0.8)
    new = sample(prior_of(CASE), CASE["counts"], seed=2)["posterior"]["heights"]
    assert ball.contains(new).mean() == pytest.approx(0.8, abs=0.04)
    assert credible_ball(draws["prior"], prob=0.8).radius > ball.radius


@pytest.mark.parametrize("which", ["prior", "posterior"])
def test_the_predictive_density_is_the_mean_density(draws, which):
    case = CASES["three unequal bins, prior"] if which == "prior" else CASE
    values = sample_predictive(draws[which], 100_000, seed=1)
    masses = np.histogram(values, EDGES)[0] / values.size
    np.testing.assert_allclose(masses, case["mean"] * np.diff(EDGES), atol=0.015)
    assert stats.kstest(values[values > 0.5], stats.uniform(0.5, 0.5).cdf).pvalue > 1e-3


def test_the_values_of_a_replicate_share_one_density(draws):
    values = sample_predictive(draws["posterior"], 1000, replicates=2000, seed=1)
    first_height = (values < EDGES[1]).mean(axis=1) / EDGES[1]
    assert first_height.std() == pytest.approx(CASE["sd"][0], rel=0.1)


def test_bad_input_is_refused(draws):
    with pytest.raises(TypeError, match="result of sample"):
        credible_ball(np.ones((10, 3)))
    with pytest.raises(ValueError, match="negative"):
        sample_predictive(draws["prior"], -1)
    with pytest.raises(TypeError, match="depends on the data"):
        sample_prior(None)

"""Simulation-based calibration: a prior draw ranks uniformly among its own posterior's draws."""

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy.stats import kstest

from stepdensity.inference import sample
from stepdensity.models import SimpleRandomDensity, StepHeights, matern_covariance
from stepdensity.models.pymc.hyperparameters import Hyperparameters

EDGES = np.array([0, 0.1, 0.3, 0.45, 0.7, 1])
WIDTHS = np.diff(EDGES)
N = 15
ALPHA = 0.001  # for each quantity
RUNS = [100, pytest.param(500, marks=pytest.mark.slow)]


def uniformity(truths, posteriors):
    """Return the smallest p-value, over quantities, that the truths' ranks are uniform."""
    ranks = (np.array(posteriors) < np.array(truths)[:, None]).mean(axis=1)
    return kstest(ranks, "uniform", axis=0).pvalue.min()


@pytest.mark.parametrize("runs", RUNS)
def test_a_fixed_prior_is_calibrated(runs):
    rng = np.random.default_rng(1)
    prior = SimpleRandomDensity(EDGES, 1.0, matern_covariance(EDGES, 1.0, 0.3))
    truths = pm.draw(StepHeights.dist(prior, size=runs), random_seed=rng, mode="FAST_COMPILE")
    posteriors = [
        sample(prior, counts, draws=200, chains=1, seed=rng, check=False).posterior["heights"][0]
        for counts in rng.multinomial(N, truths * WIDTHS)
    ]
    assert uniformity(truths, posteriors) > ALPHA


@pytest.fixture(scope="module")
def random_rho():
    """Return a function that runs the calibration for two groups that share a random ρ."""
    with pm.Model() as model:
        rho = pm.LogNormal("rho", -1, 0.6)
        cov = rho * matern_covariance(EDGES, 1.0, 0.15)
        heights = StepHeights("heights", EDGES, mu=1.0, cov=cov, size=2)
        pm.Potential("likelihood", (pm.Data("counts", np.zeros((2, 5))) * pt.log(heights)).sum())
        log_normaliser = Hyperparameters(EDGES, pt.ones(5), cov).graphs(pt.stack([rho]))[2]
        pm.Potential("fault", pm.Data("left_out", 0.0) * 2 * log_normaliser)
    compiled = nutpie.compile_pymc_model(model)

    def calibrate(runs, *, left_out):
        rng = np.random.default_rng(1)
        rhos, truths = pm.draw([rho, heights], runs, random_seed=rng, mode="FAST_COMPILE")
        posteriors = []
        for counts in rng.multinomial(N, truths * WIDTHS):
            run = nutpie.sample(
                compiled.with_data(counts=counts.astype(float), left_out=np.array(left_out)),
                draws=300,
                tune=150,
                chains=1,
                seed=int(rng.integers(2**63)),
                progress_bar=False,
            ).posterior
            posteriors.append(np.column_stack([run["rho"][0], run["heights"][0, :, 0]]))
        return uniformity(np.column_stack([rhos, truths[:, 0]]), posteriors)

    return calibrate


@pytest.mark.parametrize("runs", RUNS)
def test_a_random_rho_is_calibrated(random_rho, runs):
    assert random_rho(runs, left_out=0.0) > ALPHA


def test_calibration_fails_without_the_normaliser(random_rho):
    assert random_rho(50, left_out=1.0) < ALPHA

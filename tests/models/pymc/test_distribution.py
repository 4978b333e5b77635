"""`StepHeights`: its log density, its forward draws, and its normaliser under hyperpriors."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from reference_cases import CASES, MAX_ERRORS, prior_of, worst_error
from scipy.stats import multivariate_normal

from stepdensity.inference import diagnose
from stepdensity.models import SimpleRandomDensity, StepHeights, matern_covariance
from stepdensity.models.normaliser import log_normaliser
from stepdensity.models.posterior import Posterior
from stepdensity.models.pymc.transform import HyperplaneTransform
from stepdensity.models.simulation import laplace_error

PYTHON = {"mode": "FAST_COMPILE"}
EDGES = np.linspace(0, 1, 7)


def log_lognormal(heights, mu, cov):
    logs = np.log(heights)
    return multivariate_normal(mu + 0 * logs, cov).logpdf(logs) - logs.sum()


def implied_normaliser(model, heights, mu, cov, /, **values):
    """Return the log f_S(1) that the model's logp has divided by."""
    rv = model["heights"]
    stand_ins = {model[name]: pt.as_tensor(np.float64(value)) for name, value in values.items()}
    rv = pytensor.graph.replace.clone_replace(rv, stand_ins)
    return log_lognormal(heights, mu, cov) - pm.logp(rv, heights).eval(**PYTHON)


@pytest.mark.parametrize("name", CASES)
def test_logp_is_the_density_of_definition_2_3(name):
    case = CASES[name]
    prior = prior_of(case)
    heights = np.array(case["mean"]) / (case["mean"] @ prior.widths)
    expected = log_lognormal(heights, prior.mu, prior.cov) - case["log_normaliser"]
    logps = pm.logp(StepHeights.dist(prior), np.stack([heights, 1.01 * heights])).eval(**PYTHON)
    assert logps[0] == pytest.approx(expected, abs=0.02)
    assert logps[1] == -np.inf


def test_the_transform_inverts_and_has_the_jacobian_of_tau():
    prior = prior_of(CASES["four bins"])
    centred, u = Posterior.given(prior), np.array([0.3, -1.2, 0.8])
    transform = HyperplaneTransform(prior.widths, centred.log_heights, centred.basis.T)
    nudged = transform.backward(u + 1e-6 * np.stack([np.eye(3), -np.eye(3)])).eval(**PYTHON)
    volume = abs(np.linalg.det((nudged[0] - nudged[1])[:, :-1] / 2e-6)) / prior.widths[-1]
    assert transform.log_jac_det(u).eval(**PYTHON) == pytest.approx(np.log(volume), abs=1e-6)
    np.testing.assert_allclose(transform.forward(transform.backward(u)).eval(**PYTHON), u)


@pytest.mark.filterwarnings("error")
def test_prior_and_posterior_predictive_sampling():
    case = CASES["three unequal bins, prior"]
    with pm.Model(coords={"bin": range(3)}):
        heights = StepHeights("heights", case["edges"], mu=1.0, cov=case["cov"], dims="bin")
        pm.Multinomial("counts", 12, heights * np.diff(case["edges"]), observed=[7, 1, 4])
        idata = pm.sample_prior_predictive(2000, random_seed=1)
        idata["posterior"] = idata["prior"].to_dataset()
        again = pm.sample_posterior_predictive(idata, random_seed=1, progressbar=False)
    assert worst_error(idata["prior"]["heights"], case) < MAX_ERRORS
    expected = 12 * np.diff(case["edges"]) * case["mean"]  # Proposition 7.5
    for counts in (idata["prior_predictive"]["counts"], again["posterior_predictive"]["counts"]):
        draws = counts.values[0]
        assert np.all(np.abs(draws.mean(0) - expected) < MAX_ERRORS * draws.std(0) / np.sqrt(2000))


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[] if "thirty" in name else pytest.mark.slow) for name in CASES],
)
def test_forward_draws_of_the_conjugate_posterior_match_the_reference(name):
    case = CASES[name]
    rv = StepHeights.dist(prior_of(case).update(case["counts"]), size=(1, 800))
    assert worst_error(pm.draw(rv, random_seed=1, **PYTHON), case) < MAX_ERRORS


@pytest.mark.parametrize("rho", [0.05, 3.0])
def test_forward_draws_of_priors_that_defeat_rejection(rho):
    # Raising one count by one multiplies the integral by that height's mean.
    widths, mu = np.full(30, 1 / 30), np.ones(30)
    variances, first = rho * np.linspace(2, 0.5, 30), np.eye(30)[0]
    logs = [log_normaliser(widths, mu, variances, power * first) for power in range(3)]
    mean, square = np.exp(np.array(logs[1:]) - logs[0])
    prior = SimpleRandomDensity(np.linspace(0, 1, 31), mu, np.diag(variances))
    draws = pm.draw(StepHeights.dist(prior, size=(1, 800)), random_seed=1, **PYTHON)
    assert worst_error(draws[..., :1], {"mean": mean, "sd": np.sqrt(square - mean**2)}) < MAX_ERRORS


def test_the_normaliser_follows_a_random_rho():
    with pm.Model() as model:
        rho = pm.LogNormal("rho", -1, 0.8)
        StepHeights("heights", EDGES, cov=rho * np.eye(6))
    for value in (0.02, 0.11, 0.5, 1.7, 6.0):
        found = implied_normaliser(model, np.ones(6), 1, value * np.eye(6), rho=value)
        exact = log_normaliser(np.diff(EDGES), np.ones(6), np.full(6, value))
        assert found == pytest.approx(exact, abs=0.05)
    assert implied_normaliser(model, np.ones(6), 1, np.eye(6), rho=1e4) == np.inf


def test_the_normaliser_is_right_where_a_half_normal_scale_nears_zero():
    with pm.Model() as model:
        StepHeights("heights", EDGES, cov=pm.HalfNormal("eta") ** 2 * np.eye(6))
    for eta in (1e-4, 3e-4, 2e-3, 0.5, 3.0):
        found = implied_normaliser(model, np.ones(6), 1, eta**2 * np.eye(6), eta=eta)
        exact = log_normaliser(np.diff(EDGES), np.ones(6), np.full(6, eta**2))
        assert found == pytest.approx(exact, abs=0.03)


def test_the_default_mean_is_the_same_in_any_units():
    def masses(unit):
        rv = StepHeights.dist(unit * EDGES, cov=np.diag(np.arange(1.0, 7)), size=3)
        return pm.draw(rv, random_seed=1, **PYTHON) * unit

    np.testing.assert_allclose(masses(1e-3), masses(1.0), rtol=1e-3)  # Newton's own tolerance


@pytest.mark.slow
def test_the_normaliser_follows_a_random_mean_and_length():
    with pm.Model() as model:
        mu, length = pm.Uniform("mu", 0.2, 2), pm.LogNormal("length", -1.5, 0.4)
        cov = pm.gp.cov.Matern32(1, ls=length)((EDGES[:-1] + 1 / 12)[:, None])
        StepHeights("heights", EDGES, mu=mu, cov=cov)
    for mu, length in [(0.3, 0.1), (1.0, 0.5), (1.9, 0.2)]:
        cov = matern_covariance(EDGES, 1.0, length, nu=1.5)
        prior = Posterior.given(SimpleRandomDensity(EDGES, mu, cov))
        found = implied_normaliser(model, np.ones(6), mu, cov, mu=mu, length=length)
        assert found == pytest.approx(prior.mode.log_integral + laplace_error(prior)[0], abs=0.05)


@pytest.mark.slow
def test_groups_that_share_a_length_recover_it():
    edges, rng = np.linspace(0, 1, 13), np.random.default_rng(1)
    truth = SimpleRandomDensity(edges, 1.0, matern_covariance(edges, 1.0, 0.4, nu=1.5))
    heights = pm.draw(StepHeights.dist(truth, size=8), random_seed=rng, **PYTHON)
    counts = rng.multinomial(500, heights / heights.sum(axis=1, keepdims=True))
    with pm.Model(coords={"group": range(8), "bin": range(12)}):
        length = pm.LogNormal("length", np.log(0.15), 0.7)
        cov = pm.gp.cov.Matern32(1, ls=length)((edges[:-1] + 1 / 24)[:, None])
        heights = StepHeights("heights", edges, cov=cov, dims=("group", "bin"))
        pm.Multinomial("counts", 500, heights / 12, observed=counts)
        idata = pm.sample(chains=4, cores=1, random_seed=1, progressbar=False)
    assert not diagnose(idata, ["length", "heights"]).problems()
    logs = np.log(idata["posterior"]["length"].values)
    assert logs.std() < 0.2
    assert abs(logs.mean() - np.log(0.4)) < 3 * logs.std()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        (lambda: {"mu": pm.Normal("m", shape=6), "cov": np.eye(6)}, "two continuous scalars"),
        (lambda: {"cov": (1 + pm.Poisson("r", 2)) * np.eye(6)}, "two continuous scalars"),
        (lambda: {"cov": pm.Data("r", 1.0) * np.eye(6)}, "pm.Data"),
        (lambda: {"cov": pm.Data("s", 1.0) * pm.Gamma("r", 5, 5) * np.eye(6)}, "pm.Data"),
        (lambda: {"cov": pm.HalfFlat("r") * np.eye(6)}, "proper prior"),
        (lambda: {"cov": pm.Gamma("r", 5, 5) * (1 + np.outer(EDGES, EDGES)[1:, 1:])}, "singular"),
        (lambda: {"mu": pm.Normal("m", -5, 1), "cov": np.eye(6)}, "many modes"),
    ],
)
def test_models_whose_normaliser_cannot_be_computed_are_refused(parameters, message):
    with pm.Model(), pytest.raises(ValueError, match=message):
        StepHeights("heights", EDGES, **parameters(), loose=False)


def test_bad_arguments():
    with pytest.raises(TypeError, match="either"):
        StepHeights.dist(EDGES)
    with pytest.raises(TypeError, match="either"):
        StepHeights.dist(prior_of(CASES["two bins"]), mu=2.0)
    with pytest.raises(ValueError, match="one bin"):
        StepHeights.dist([0, 1], cov=[[1.0]])

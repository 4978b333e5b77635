"""Both PyMC forms against quadrature, the paper's density and the reference posteriors."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.graph.replace import vectorize_graph
from reference_cases import CASES, MAX_ERRORS, prior_of, worst_error
from scipy.special import logsumexp, softmax

from stepdensity.inference import sample
from stepdensity.models import SimpleRandomDensity, gaussian_covariance, matern_covariance

FORMS = ["transform", "potential"]
SMALL = [name for name, case in CASES.items() if len(case["counts"]) <= 4]


def evaluate(model, points, *, jacobian=True):
    """Return logp and the heights at many points of the model's one free variable."""
    (value,) = model.value_vars
    graphs = [model.logp(jacobian=jacobian), *model.replace_rvs_by_values([model["heights"]])]
    batch = pt.matrix(shape=points.shape)
    outputs = vectorize_graph(graphs, {value: batch})
    return pytensor.function([batch], outputs, mode="FAST_COMPILE")(points)


def integrate(model, **options):
    """Return log ∫ exp(logp), and the heights' means and standard deviations, on a grid."""
    rank = len(model.coords["direction"])
    axis, step = np.linspace(-9, 9, 41, retstep=True)
    points = np.stack(np.meshgrid(*[axis] * rank), axis=-1).reshape(-1, rank)
    logp, heights = evaluate(model, points, **options)
    mean = softmax(logp) @ heights
    sd = np.sqrt(softmax(logp) @ (heights - mean) ** 2)
    return logsumexp(logp) + rank * np.log(step), mean, sd


def plain_sample(model):
    return pm.sample(model=model, chains=4, cores=1, random_seed=1, progressbar=False)


@pytest.mark.parametrize("name", SMALL)
def test_both_forms_integrate_to_the_reference_evidence_and_moments(name):
    case = CASES[name]
    results = [integrate(prior_of(case).to_pymc(case["counts"], form=form)) for form in FORMS]
    assert results[0][0] == pytest.approx(results[1][0], abs=1e-8)
    for evidence, mean, sd in results:
        assert evidence == pytest.approx(case["log_evidence"], abs=0.02)  # four of f_S(1)'s errors
        np.testing.assert_allclose(mean, case["mean"], atol=1e-3)
        np.testing.assert_allclose(sd, case["sd"], atol=1e-3)


@pytest.mark.parametrize("name", sorted(CASES.keys() - SMALL))
def test_the_forms_are_one_density_at_larger_k(name):
    case = CASES[name]
    points = np.random.default_rng(1).normal(size=(5, len(case["counts"]) - 1))
    first, second = (
        evaluate(prior_of(case).to_pymc(case["counts"], form=form), points) for form in FORMS
    )
    np.testing.assert_allclose(first[0], second[0], atol=1e-7)
    np.testing.assert_allclose(first[1], second[1], rtol=1e-9)


def test_a_dropped_jacobian_misses_the_reference():
    case = CASES["three unequal bins"]
    _, mean, _ = integrate(prior_of(case).to_pymc(case["counts"]), jacobian=False)
    assert np.abs(mean - case["mean"]).max() > 0.02


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("columns", [[1], [1, 2], [0, 1, 1, 2]], ids=str)
def test_low_rank_and_redundant_factors(form, columns):
    edges, counts = np.linspace(0, 1, 7), [5, 0, 3, 8, 1, 2]
    factor = np.vander(np.linspace(-1, 1, 6), 3, increasing=True)[:, columns]
    prior = SimpleRandomDensity(edges, 0.5, factor=factor, level_variance=0.3)
    evidence, mean, _ = integrate(prior.to_pymc(counts, form=form))

    z = 0.5 + np.random.default_rng(1).normal(size=(400_000, len(columns))) @ factor.T
    level = logsumexp(z, b=1 / 6, axis=1)
    log_heights, conditioning = z - level[:, None], -(level**2) / 0.6
    log_weights = conditioning + log_heights @ counts
    assert evidence == pytest.approx(logsumexp(log_weights) - logsumexp(conditioning), abs=0.03)
    np.testing.assert_allclose(mean, softmax(log_weights) @ np.exp(log_heights), rtol=0.01)


@pytest.mark.parametrize("form", FORMS)
def test_the_conjugate_posterior_of_a_billion_counts_is_the_same_model(form):
    case = CASES["three unequal bins"]
    prior, counts = prior_of(case), np.array([7e8, 1e8, 2e8])
    _, mean, sd = integrate(prior.to_pymc(counts, form=form))
    mass, conjugate_mean, conjugate_sd = integrate(prior.update(counts).to_pymc(form=form))
    assert mass == pytest.approx(0, abs=0.01)
    assert np.all(np.abs(conjugate_mean - mean) < 0.01 * sd)
    np.testing.assert_allclose(conjugate_sd, sd, rtol=0.01)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[] if name == "four bins" else pytest.mark.slow) for name in CASES],
)
def test_plain_pm_sample_matches_the_reference(name, form):
    case = CASES[name]
    heights = plain_sample(prior_of(case).to_pymc(case["counts"], form=form)).posterior["heights"]
    assert heights.dims == ("chain", "draw", "bin")
    assert worst_error(heights, case) < MAX_ERRORS


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_plain_pm_sample_on_a_numerically_singular_covariance(form):
    edges, counts = np.linspace(0, 1, 41), np.arange(40)
    prior = SimpleRandomDensity(edges, 1.0, gaussian_covariance(edges, 1.0, 10.0))
    heights = plain_sample(prior.to_pymc(counts, form=form)).posterior["heights"]
    long_run = sample(prior, counts, draws=20_000, seed=1).posterior["heights"]
    moments = {"mean": long_run.mean(["chain", "draw"]), "sd": long_run.std(["chain", "draw"])}
    assert worst_error(heights, moments) < MAX_ERRORS


def test_one_bin():
    model = SimpleRandomDensity([0, 4], 1.0, [[1.0]]).to_pymc([3])
    np.testing.assert_allclose(plain_sample(model).posterior["heights"], 0.25)
    assert integrate(model)[0] == pytest.approx(3 * np.log(0.25))


def test_the_potential_form_refuses_forward_sampling():
    model = prior_of(CASES["two bins"]).to_pymc(form="potential")
    with pytest.raises(NotImplementedError):
        pm.draw(model["heights"], mode="FAST_COMPILE")


def test_an_unknown_form_is_refused():
    prior = SimpleRandomDensity([0, 1, 2], 1.0, matern_covariance([0, 1, 2], 1.0, 1.0))
    with pytest.raises(ValueError, match="'transform' or 'potential'"):
        prior.to_pymc(form="softmax")

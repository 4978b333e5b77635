"""`StepDensity` against SciPy and quadrature. Its recipes are sampled in docs/pymc.md."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import stats
from scipy.integrate import cumulative_trapezoid

from stepdensity.errors import DataError
from stepdensity.models import SimpleRandomDensity, StepDensity

PYTHON = {"mode": "FAST_COMPILE"}
EDGES = np.array([0.0, 0.5, 1.5, 2.0, 4.0])
HEIGHTS = np.array([0.1, 0.5, 0.5, 0.1])
STEPS = stats.rv_histogram((HEIGHTS, EDGES), density=True)


def steps(**options):
    return StepDensity.dist(**{"edges": EDGES, "heights": HEIGHTS} | options)


def value(graph):
    return graph.eval(**PYTHON)


def test_with_a_constant_location_and_scale_it_is_the_step_density():
    rv, exact = steps(loc=-1, scale=2), STEPS(loc=-1, scale=2)
    x, q = np.array([-np.inf, -1.5, -0.9, 0.3, 2.5, 6.9, 7.1, np.inf]), np.linspace(0, 1, 12)
    for ours, theirs in [
        (pm.logp, exact.logpdf),
        (pm.logcdf, exact.logcdf),
        (pm.logccdf, exact.logsf),
    ]:
        np.testing.assert_allclose(value(ours(rv, x)), theirs(x), atol=1e-8)
    np.testing.assert_allclose(value(pm.icdf(rv, q)), exact.ppf(q), atol=1e-8)


@pytest.mark.parametrize("moving", ["loc", "scale"])
def test_a_moving_density_agrees_with_its_integral_quantiles_and_draws(moving):
    rv = steps(**{moving: pytensor.shared(1.3)})
    x = np.linspace(-15 if moving == "loc" else 0, 70, 100_001)
    integral = cumulative_trapezoid(np.exp(value(pm.logp(rv, x))), x, initial=0)
    assert integral[-1] == pytest.approx(1, abs=1e-6)
    np.testing.assert_allclose(np.exp(value(pm.logcdf(rv, x))), integral, atol=1e-6)
    np.testing.assert_allclose(np.exp(value(pm.logccdf(rv, x))), 1 - integral, atol=1e-6)
    q = np.array([0.001, 0.02, 0.3, 0.6, 0.95, 0.999])
    np.testing.assert_allclose(np.interp(value(pm.icdf(rv, q)), x, integral), q, atol=1e-6)
    draws = pm.draw(steps(**{moving: pytensor.shared(1.3)}, shape=5000), random_seed=1, **PYTHON)
    assert stats.kstest(draws, lambda at: np.interp(at, x, integral)).pvalue > 0.001
    assert stats.kstest(draws, STEPS(**{moving: 1.3}).cdf).pvalue < 0.001


def test_a_bound_at_zero_stays_hard_under_a_random_scale():
    logps = value(pm.logp(steps(scale=pytensor.shared(1.0)), np.array([-0.01, 4.01])))
    assert np.isfinite(logps).tolist() == [False, True]


def test_gradients_are_right_even_far_outside_the_bounds_and_under_censoring():
    point = pt.vector(shape=(6,))
    rv = steps(heights=pt.exp(point[2:]), loc=point[0], scale=point[1])
    x = np.array([-3000, 0.7, 1.3, 3, 5000])
    rv = pm.Censored.dist(rv, lower=[-np.inf, 0.7, 0, 0, 0], upper=[9, 9, np.inf, 3, 5000])
    total = pm.logp(rv, x).sum()
    logp, gradient = (
        pytensor.function([point], f, **PYTHON) for f in (total, pt.grad(total, point))
    )
    at = np.r_[0.1, 0.9, np.log(HEIGHTS)]
    numeric = [(logp(at + step) - logp(at - step)) / 2e-5 for step in 1e-5 * np.eye(6)]
    np.testing.assert_allclose(gradient(at), numeric, rtol=1e-4, atol=1e-4)
    assert np.all(gradient(at) != 0)


def test_the_rewritten_gradient_is_right_for_a_scale_raised_to_booleans():
    factor, x = pt.scalar(), np.array([0.7, 3.0])
    total = pm.logp(steps(scale=factor ** np.array([True, False])), x).sum()
    rewritten = pytensor.compile.mode.Mode(linker="py", optimizer="fast_run")
    gradient = pytensor.function([factor], pt.grad(total, factor), mode=rewritten)
    logp = pytensor.function([factor], total, **PYTHON)
    assert gradient(1.5) == pytest.approx((logp(1.5 + 1e-5) - logp(1.5 - 1e-5)) / 2e-5, rel=1e-4)


def test_leading_dimensions_of_the_heights_broadcast():
    both, x = np.stack([HEIGHTS, HEIGHTS[::-1] + np.arange(4)]), np.array([[0.2], [1.7], [3.0]])
    rv, each = steps(heights=both), [stats.rv_histogram((h, EDGES), density=True) for h in both]
    np.testing.assert_allclose(value(pm.logp(rv, x)), np.hstack([d.logpdf(x) for d in each]))
    np.testing.assert_allclose(value(pm.logcdf(rv, x)), np.hstack([d.logcdf(x) for d in each]))
    draws = pm.draw(steps(heights=both, shape=(2000, 2)), random_seed=1, **PYTHON)
    assert (
        min(stats.kstest(own, d.cdf).pvalue for own, d in zip(draws.T, each, strict=True)) > 0.001
    )


def test_inside_truncated_and_mixture():
    x, kept = np.array([0.7, 1.7, 2.5]), STEPS.cdf(3) - STEPS.cdf(0.6)
    cut = pm.Truncated.dist(steps(), 0.6, 3, shape=2000)
    found = value(pm.logp(pm.Truncated.dist(steps(), 0.6, 3, shape=3), x))
    np.testing.assert_allclose(found, np.log(STEPS.pdf(x) / kept))
    levels = (STEPS.cdf(pm.draw(cut, random_seed=1, **PYTHON)) - STEPS.cdf(0.6)) / kept
    assert stats.kstest(levels, "uniform").pvalue > 0.001
    mixed = pm.Mixture.dist([0.3, 0.7], [pm.Normal.dist(), steps()])
    expected = 0.3 * stats.norm.pdf(x) + 0.7 * STEPS.pdf(x)
    np.testing.assert_allclose(value(pm.logp(mixed, x)), np.log(expected))


def test_with_a_given_prior_the_likelihood_is_that_of_lemma_3_1():
    prior, x = SimpleRandomDensity(EDGES, 0.0, np.eye(4)), np.array([0.0, 0.7, 0.9, 4.0])
    with pm.Model() as model:
        StepDensity("x", prior=prior, observed=x)
    logp = model.compile_fn(model.observedlogp, **PYTHON)
    (name,) = (variable.name for variable in model.value_vars)
    u = np.array([0.3, -1.0, 0.5])
    heights = value(model.rvs_to_transforms[model["x_heights"]].backward(u))
    assert logp({name: u}) == pytest.approx(np.log(heights) @ [1, 2, 0, 1])


def test_forward_draws_are_the_same_in_any_units():
    def draw(unit):
        with pm.Model():
            x = StepDensity("x", bounds=(-unit, 3 * unit), shape=20)
        return pm.draw(x, 3, random_seed=1, **PYTHON) / unit

    plain = draw(1.0)
    np.testing.assert_allclose(draw(1e-4), plain)
    assert np.all((plain > -1) & (plain < 3))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, TypeError, "bounds"),
        ({"bounds": (1, 0)}, DataError, "pair"),
        ({"bounds": (0, 1), "observed": [0.5, 2]}, DataError, "outside the bounds, such as 2"),
        ({"edges": EDGES, "heights": [1, 2]}, DataError, "2 heights for 4 bins"),
        ({"bounds": (0, 1), "heights": [1, -2]}, DataError, "negative"),
        ({"bounds": (0, 1), "prior": SimpleRandomDensity(EDGES, 0, np.eye(4))}, DataError, "own"),
        ({"prior": "smooth"}, TypeError, "SimpleRandomDensity"),
    ],
)
def test_bad_input_is_refused(options, error, message):
    with pm.Model() as model, pytest.raises(error, match=message):
        StepDensity("x", **options)
    assert not model.named_vars


def test_dist_says_where_to_get_heights():
    with pytest.raises(TypeError, match="StepHeights"):
        StepDensity.dist(bounds=(0, 1))

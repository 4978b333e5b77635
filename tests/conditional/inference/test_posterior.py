"""The likelihood, its curvature and the sampler, against slow and obvious calculations."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import BSpline
from scipy.special import softmax

import stepdensity as sd
from stepdensity.conditional.inference.curvature import Information, Root
from stepdensity.conditional.inference.sampling import Joint, draw
from stepdensity.conditional.model import shapes
from stepdensity.conditional.model.covariates import Factor
from stepdensity.conditional.model.design import SHARED, Design
from stepdensity.conditional.model.likelihood import TableLikelihood
from stepdensity.conditional.model.response import Response
from stepdensity.conditional.model.table import Cells, Rows, Table
from stepdensity.inference.diagnostics import effective_size


def plain_cdf(e, log_masses):
    v = 2 * np.arcsinh(e / 2)
    spline = BSpline(np.arange(-3, 86), np.r_[0, 0, 0, softmax(log_masses), 0, 0, 0], 2)
    return spline.antiderivative()(41 * (1 + v / np.sqrt(16 + v**2)))


@pytest.mark.parametrize("step", [0.0, 1.0])
def test_a_small_case_matches_quadrature(step):
    """Three coefficients are free: the second group's location, log scale and skew."""
    y = np.array([0, -1, 1, 2, 1, 0, 3, 1, 1.0]) + (0 if step else np.linspace(-0.3, 0.3, 9))
    given = np.array([0, 0, 0, 1, 1, 1, 1, 1, 1.0])[:, None]
    design, response = Design((Factor("g", ("a", "b")),), 0), Response(step=step)
    cells, cell = Cells.of(design, given)
    table, _ = Table.of(Rows(y, given, cell), cells, response, np.zeros(design.size))
    free, prior = [index[1, 0] for index in design.index], np.array([1.0, 0.4, 0.5])
    variances, mean = np.full(design.size, 1e-12), np.zeros(design.size)
    variances[free] = prior**2
    likelihood = TableLikelihood(cells, table, response, shapes.Family(4.0))
    root = Root.of(Information.of(likelihood, mean[None]), variances)
    joint = Joint(likelihood, variances, np.zeros((2, SHARED.stop)), np.zeros(2))
    run = draw(joint, mean, root, "nuts", np.random.default_rng(0))
    draws = np.moveaxis(run["posterior/coefficients"].values[..., free], -1, 0)

    u = np.linspace(-5, 5, 51)
    points = np.stack(np.meshgrid(*np.outer(prior, u), indexing="ij"))
    log_density = -((points.T / prior) ** 2).sum(axis=-1).T / 2
    for k, skew in enumerate(prior[2] * u):
        ends = y[3:] + np.array([[-0.5], [0.5]]) * (step or 1e-4)
        e = (ends[..., None, None] - points[0, ..., 0]) / np.exp(points[1, ..., 0])
        below = plain_cdf(e, shapes.student(4.0) + skew * shapes.Family().changes[0])
        log_density[..., k] += np.log((below[1] - below[0]).clip(1e-300)).sum(axis=0)
    for power in (1, 2):
        exact = (points**power * softmax(log_density)).sum(axis=(1, 2, 3))
        values = draws**power
        error = values.std(axis=(1, 2)) / np.sqrt(effective_size(values))
        assert (np.abs(values.mean(axis=(1, 2)) - exact) < 4 * error).all()
        assert abs(values[0].mean() - 1.25 * exact[0]) > 4 * error[0]


@pytest.fixture(scope="module", params=[0, 0.5])
def fit(request):
    rng = np.random.default_rng(0)
    given = pd.DataFrame({"x": rng.random(300), "g": rng.choice(list("abc"), 300)})
    given["h"] = rng.random(300) < 0.5
    y = 5 + given.x + (given.g == "a") + rng.normal(size=300)
    y = np.where(rng.random(300) < 0.2, -20, np.round(2 * y) / 2 if request.param else y)
    return sd.fit_conditional(
        y, given, resolution=request.param, atoms=-20, method="laplace", seed=0
    )


def test_the_gradient_is_that_of_the_log_density(fit):
    point, other = fit.predictive.draws[:2]
    step = 1e-5 * (other - point)
    rise = fit.joint.log_density(point + step)[0] - fit.joint.log_density(point - step)[0]
    assert rise / 2 == pytest.approx(fit.joint.log_density(point)[1] @ step, rel=1e-4)


def test_the_root_is_that_of_the_whole_matrix(fit):
    information = Information.of(fit.joint.likelihood, fit.predictive.mean[None])
    design, variances = fit.predictive.design, fit.joint.variances
    whole, common = np.zeros((design.size, design.size)), design.common
    whole[:common, :common] = information.common
    for group, block in enumerate(information.groups):
        own = slice(common + group * design.each, common + (group + 1) * design.each)
        whole[own, :common], whole[own, own] = block[:, :common], block[:, common:]
        whole[:common, own] = block[:, :common].T
    root = Root.of(information, variances)
    matrix = root.times(np.eye(design.size))
    identity = matrix @ (whole + np.diag(1 / variances)) @ matrix.T
    np.testing.assert_allclose(identity, np.eye(design.size), atol=1e-5)
    np.testing.assert_allclose(root.transposed_times(variances), matrix @ variances, atol=1e-9)


def test_the_information_about_a_normal_is_the_textbook_one(fit):
    likelihood = replace(fit.joint.likelihood, family=shapes.Family(1000.0))
    design, step = likelihood.cells.design, likelihood.response.step
    plain = replace(likelihood, response=Response(step=2 * step, atoms=(-20.0,)))
    found = Information.of(plain, np.zeros((1, design.size))).diagonal[design.intercepts]
    n, variance = likelihood.table.parts[:, -1].sum(), 1 + (2 * step) ** 2 / 12  # Sheppard
    np.testing.assert_allclose(found, [n / variance, 2 * n / variance**2, 300 / 4], rtol=0.06)


@pytest.mark.slow
def test_the_pymc_model_is_what_nuts_samples(fit):
    logp, dlogp = (
        f(mode="FAST_COMPILE") for f in (fit.model.compile_logp, fit.model.compile_dlogp)
    )
    points = fit.predictive.draws[:2]
    values, gradients = zip(*map(fit.joint.log_density, points), strict=True)
    found = [logp({"coefficients": point}) for point in points]
    assert found[0] - found[1] == pytest.approx(values[0] - values[1])
    np.testing.assert_allclose(dlogp({"coefficients": points[0]}), gradients[0], rtol=1e-6)

"""μ₀(A) beyond the reference values: closed forms, and the edges of finiteness."""

import numpy as np
import pymc as pm
import pytest
from ratio_families import ratio_family
from scipy import stats
from scipy.integrate import quad

from stepdensity.improper import (
    Bernoulli,
    Box,
    ExponentialRatio,
    Gaussian,
    Ratios,
    Shell,
    Successes,
    pair_constant,
)

GAMMA, LOMAX = "4 theta^2 exp(-2 theta)", "1/(1+theta)^2"


@pytest.mark.parametrize(
    ("first", "second", "p"),
    [
        ((0, 1), (0, 1), 0.99),
        ((0, 2), (1, 5), 0.5),
        ((-1, 0), (0, 1), 1.99),
        ((-1, 0), (1e-9, 1), 3),
        ((0, 1), (2, 3), 0.01),
        ((0, 1e-8), (2e-8, 3e-8), 2.5),
        ((1e9, 1e9 + 1), (1e9 + 2, 1e9 + 3), 40),
        ((0, 1), (1e3, 1e6), 1.5),
    ],
)
def test_boxes_of_pairs_match_the_closed_form(first, second, p):
    corners = np.abs(np.subtract.outer(first, second)) ** (2.0 - p) / ((1 - p) * (2 - p))
    expected = -pair_constant(p) * np.diff(np.diff(corners), axis=0).item()
    assert Gaussian(2, p).mu0(Box([first, second])) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("sides", "p", "integral"),
    [([(0, 1), (2, None)], 2, np.log(2)), ([(None, 0), (1, None)], 3, 0.5)],
)
def test_unbounded_boxes_of_pairs(sides, p, integral):
    assert Gaussian(2, p).mu0(Box(sides)) == pytest.approx(pair_constant(p) * integral, rel=1e-8)


def test_the_gaussian_measures_are_consistent():
    sides = [(0, 1), (2, 3)]
    pieces = [Gaussian(3).mu0(Box([*sides, last])) for last in [(None, 0.5), (0.5, None)]]
    assert sum(pieces) == pytest.approx(Gaussian(2).mu0(Box(sides)), rel=1e-8)


def test_a_small_box_in_many_dimensions_has_its_volume_times_the_intensity():
    family, low = Gaussian(200), np.tile([0.0, 1.0, 5.0, 5.0], 50)
    expected = family.log_intensity(low + 5e-6) + 200 * np.log(1e-5)
    assert family.log_mu0(Box(zip(low, low + 1e-5, strict=True))) == pytest.approx(
        expected, abs=1e-6
    )


@pytest.mark.parametrize("n", [2, 5])
@pytest.mark.parametrize(
    ("region", "finite_p", "infinite_p", "reason"),
    [
        (lambda n: Box([(0, 1)] * n), 0.9, 1, "crosses the diagonal"),
        (lambda n: Box([(-1, 0)] + [(0, 1)] * (n - 1)), 1.9, 2, "touches the diagonal"),
        (lambda n: Box([(None, 0)] + [(1, None)] * (n - 1)), 2.1, 2, "0 bounded sides"),
        (lambda n: Box([(0, 1)] + [(2, None)] * (n - 1)), 1.1, 1, "1 bounded sides"),
        (lambda n: Shell((0, 1), (0, 1)), 0.9, 1, "reaches the diagonal"),
        (lambda n: Shell((0, 1), (1, None)), 1.1, 1, "r is unbounded"),
    ],
)
def test_gaussian_thresholds_do_not_depend_on_n(n, region, finite_p, infinite_p, reason):
    assert 0 < Gaussian(n, finite_p).mu0(region(n)) < np.inf
    assert Gaussian(n, infinite_p).mu0(region(n)) == np.inf
    assert reason in Gaussian(n, infinite_p).why_infinite(region(n))


def test_a_finite_neighbourhood_is_not_a_finite_density():
    points = [[0.1, 0.1, 0.1], [0.1, 0.1, 0.2]]
    assert Gaussian(3, 0.5).has_finite_density(points).tolist() == [False, True]
    assert Gaussian(3, 0.5).has_finite_neighbourhood(points).tolist() == [True, True]
    assert Gaussian(3, 1).has_finite_neighbourhood(points).tolist() == [False, True]
    assert Gaussian(3, -1).has_finite_neighbourhood(points).tolist() == [False, False]


@pytest.mark.parametrize(
    ("q", "prior", "region", "expected"),
    [
        (0, GAMMA, Ratios((0, None), x=(1, 2)), 0.5),  # E[1/θ] ∫dx/x²
        (0, GAMMA, Box([(-5, None), (1, 2)]), 0.5),  # ∫dy/y²
        (0, "exp(-theta)", Ratios((0, None), x=(1, 2)), np.inf),  # E[1/θ] is infinite
        (1, LOMAX, Box([(1, 2), (0, None)]), np.log(2)),
        (1.5, GAMMA, Ratios((0, None), x=(0, 1)), 15 * np.pi / 8 / np.sqrt(2)),  # 2√π E[√θ]
        (1.5, LOMAX, Ratios((0, None), x=(0, 1)), np.pi**1.5),
        (2, GAMMA, Box([(1, 2), (1, None)]), np.inf),
        (2, GAMMA, Box([(1, None), (1, 2)]), np.inf),
        (1, GAMMA, Box([(0, 1), (0, 1)]), np.inf),
        (1, GAMMA, Box([(1, None), (1, None)]), np.inf),
        (0, GAMMA, Box([(-2, -1), (1, 2)]), 0),
    ],
)
def test_ratio_sets_that_reach_the_axes(q, prior, region, expected):
    assert ratio_family(q, prior).mu0(region) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(
    ("prior", "same"),
    [
        (pm.Uniform.dist(1.3, 1.31), stats.uniform(1.3, 0.01)),
        (pm.LogNormal.dist(0.3, 0.001), stats.lognorm(0.001, scale=np.exp(0.3))),
        (pm.Beta.dist(0.5, 0.5), stats.beta(0.5, 0.5)),
        (pm.Gamma.dist(0.001, 0.001), stats.gamma(0.001, scale=1000)),
        (pm.InverseGamma.dist(0.001, 0.001), stats.invgamma(0.001, scale=0.001)),
        (pm.CustomDist.dist(logp=lambda theta: -2 * pm.math.log(1 + theta)), stats.lomax(1)),
    ],
)
def test_any_proper_prior_will_do(prior, same):
    def integrand(log_theta):
        theta = np.exp(log_theta)
        return 2 * theta**2 * same.pdf(theta) / (theta + 2) ** 3

    limits = np.log(np.clip(same.support(), 1e-12, 1e12))
    expected = quad(integrand, *limits, points=[0.29, 0.31], epsabs=0)[0]
    assert ExponentialRatio(0, prior).intensity([1, 2]) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("method", ["simulate", "to_pymc", "sample"])
@pytest.mark.parametrize(
    ("family", "region", "reason"),
    [
        (Gaussian(2), Box([(0, 1), (0, 1)]), "infinite, because the box crosses"),
        (Gaussian(2, 3), Box([(0, None), (1, None)]), "infinite, because the box runs along"),
        (Gaussian(2), Shell((0, None), (1, 2)), "infinite, because the shell runs along"),
        (Gaussian(1, 3), Box([(0, 1)]), "infinite, because .* n >= 2"),
        (Gaussian(2), Box([(0, 0), (0, 1)]), "zero"),
        (Gaussian(2), Shell((0, 1), (1, 1)), "zero"),
        (Bernoulli(3), Successes([1, 3]), r"infinite, because .* \[3\]"),
        (Bernoulli(3), Successes([]), "zero"),
        (ratio_family(0), Ratios((1, 2)), "infinite, because the set reaches the origin"),
        (ratio_family(2), Ratios((1, 2)), "infinite, because x and y are unbounded"),
        (ratio_family(0), Box([(1, 2), (0, 1)]), "infinite, because under this prior"),
        (ratio_family(0), Ratios((1, 1)), "zero"),
    ],
)
def test_a_region_that_is_no_test_set_is_refused_with_the_reason(family, region, reason, method):
    assert family.mu0(region) == (0 if reason == "zero" else np.inf)
    with pytest.raises(ValueError, match=reason):
        getattr(family, method)(region)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Gaussian(0), ValueError, "at least 1"),
        (lambda: Gaussian(2.5), TypeError, "integer"),
        (lambda: Gaussian(2, np.nan), ValueError, "finite"),
        (lambda: Gaussian(3).mu0(Box([(0, 1), (2, 3)])), ValueError, "3 sides"),
        (lambda: Gaussian(2).mu0(Successes([1])), TypeError, "Box or a Shell"),
        (lambda: Gaussian(2).intensity([1, 2, 3]), ValueError, "2 values"),
        (lambda: Bernoulli(2).intensity([0, 2]), ValueError, "zeros and ones"),
        (lambda: Bernoulli(2).mu0(Successes([3])), ValueError, "cannot have 3"),
        (lambda: Bernoulli(2).mu0(Box([(0, 1)])), TypeError, "Successes"),
        (lambda: ExponentialRatio(2.5), ValueError, "at most 2"),
        (lambda: ExponentialRatio(0, pm.HalfFlat.dist()), ValueError, "proper"),
        (lambda: ExponentialRatio(0, pm.Normal.dist()), ValueError, "integrates to 0.5"),
        (lambda: ExponentialRatio(0, pm.Poisson.dist(1)), ValueError, "continuous"),
        (lambda: ExponentialRatio(0, stats.expon()), TypeError, "PyMC distribution"),
        (lambda: ratio_family(0).intensity([1, 1e60]), ValueError, "change the units"),
    ],
)
def test_bad_input_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()

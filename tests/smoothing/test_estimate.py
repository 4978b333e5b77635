import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad

from stepdensity.smoothing import smooth_estimate


def steps_of(truth, edges):
    masses = np.where(
        edges[1:] < truth.median(), np.diff(truth.cdf(edges)), -np.diff(truth.sf(edges))
    )
    return edges, masses / masses.sum() / np.diff(edges)


def normalised(edges, heights):
    return edges, heights / (heights @ np.diff(edges))


def everywhere(edges):
    return np.interp(np.linspace(0, edges.size - 1, 20_001), np.arange(edges.size), edges)


GROWING = np.geomspace(1e-3, 1e9, 100)
CASES = {
    "one bin": (np.array([2.0, 6.0]), np.array([0.25])),
    "two bins": normalised(np.array([0, 1, 5.0]), np.array([9, 1.0])),
    "far tails": steps_of(stats.norm(), np.linspace(-36, 36, 201)),
    "growing bins": steps_of(stats.cauchy(), np.r_[-GROWING[::-1], GROWING]),
    "offset": steps_of(stats.norm(1e9), 1e9 + np.linspace(-5, 5, 101)),
    "many bins": steps_of(stats.norm(), np.linspace(-5, 5, 5001)),
    "integers": normalised(np.arange(9) - 0.5, np.array([50, 1, 1, 30, 0.1, 9, 9, 1e-6])),
}


@pytest.mark.parametrize("name", CASES)
def test_is_a_positive_density_that_keeps_each_bins_probability(name):
    edges, heights = CASES[name]
    smooth, masses = smooth_estimate(edges, heights), heights * np.diff(edges)
    assert smooth.pdf(everywhere(edges)).min() > 0
    left = smooth.cdf(edges[1:]) < 0.5
    kept = np.where(left, np.diff(smooth.cdf(edges)), -np.diff(smooth.sf(edges)))
    np.testing.assert_allclose(kept, masses, rtol=1e-5)
    q = np.linspace(0, 1, 1001)
    np.testing.assert_allclose(smooth.cdf(smooth.ppf(q)), q, atol=1e-7)
    np.testing.assert_array_equal(smooth.ppf([0, 1]), edges[[0, -1]])


@pytest.mark.parametrize("seed", range(40))
def test_copes_with_wild_widths_and_heights(seed):
    rng = np.random.default_rng(seed)
    edges = np.append(0, np.exp(rng.normal(0, rng.choice([0, 0.3, 4]), 20)).cumsum())
    logs = rng.normal(size=20) if seed % 2 else rng.integers(2, size=20)
    edges, heights = normalised(edges, np.exp(logs * rng.choice([0.1, 1, 5, 60])))
    smooth = smooth_estimate(edges, heights, periodic=seed % 3 == 0)
    assert smooth.pdf(everywhere(edges)).min() > 0
    np.testing.assert_allclose(np.diff(smooth.cdf(edges)), heights * np.diff(edges), 1e-5, 1e-14)


def test_cdf_is_the_integral_of_pdf():
    smooth = smooth_estimate(*CASES["integers"])
    for x in (-0.49, 0.3, 2.51, 5.0):
        area = quad(smooth.pdf, -0.5, x, points=np.arange(-0.5, x, 0.01), limit=2000)[0]
        assert smooth.cdf(x) == pytest.approx(area, rel=1e-9)
        assert smooth.sf(x) == pytest.approx(1 - area, rel=1e-9)


def test_has_less_bias_than_a_projection_of_the_steps():
    smooth = smooth_estimate(*steps_of(stats.norm(), np.linspace(-6, 6, 121)))
    x, projection_bias = np.linspace(-3, 3, 601), stats.norm.pdf(0) * 0.1**2 / 12
    assert np.abs(smooth.pdf(x) - stats.norm.pdf(x)).max() < projection_bias / 20


def test_far_tails_invert():
    smooth, q = smooth_estimate(*CASES["far tails"]), np.geomspace(1e-250, 0.1, 500)
    np.testing.assert_allclose(smooth.sf(smooth.isf(q)), q, rtol=1e-6)
    np.testing.assert_allclose(smooth.cdf(smooth.ppf(q)), q, rtol=1e-6)


def test_does_not_flatten_at_an_end():
    smooth = smooth_estimate(*steps_of(stats.expon(), np.linspace(0, 20, 101)))
    assert smooth.pdf(0) == pytest.approx(1, abs=0.01)  # the first step is 0.91
    assert (smooth.pdf(0.01) - smooth.pdf(0)) / 0.01 == pytest.approx(-1, abs=0.2)


@pytest.mark.parametrize("low", [0, 1e-9, 0.3])
def test_does_not_ring_at_a_jump(low):
    edges, heights = normalised(np.linspace(0, 1, 21), np.repeat([1, low], 10))
    values = smooth_estimate(edges, heights).pdf(everywhere(edges))
    assert values.max() < 1.021 * heights[0]
    assert values.min() > 0.979 * heights[-1]


@pytest.mark.parametrize("k", [1, 3, 40, 600])
def test_periodic_ends_meet_smoothly(k):
    edges = np.linspace(0, 24, k + 1)
    edges, heights = normalised(edges, np.exp(np.sin((edges[1:] + 1) * np.pi / 12)))
    smooth = smooth_estimate(edges, heights, periodic=True)
    turned = smooth_estimate(edges, np.roll(heights, k // 2), periodic=True)
    assert smooth.pdf(0) == smooth.pdf(24)
    x = everywhere(edges)
    np.testing.assert_allclose(turned.pdf((x + edges[k // 2]) % 24), smooth.pdf(x), rtol=1e-5)


@pytest.mark.parametrize("scale", [1e-100, 1e-3, 1e100])
def test_is_the_same_in_any_units(scale):
    edges, heights = CASES["integers"]
    x = everywhere(edges)
    scaled = smooth_estimate(edges * scale, heights / scale).pdf(x * scale) * scale
    np.testing.assert_allclose(scaled, smooth_estimate(edges, heights).pdf(x), 1e-5, 1e-7)


def test_outside_and_missing_points():
    smooth, x = smooth_estimate(*CASES["two bins"]), [[-np.inf, -1, 6, np.inf, np.nan]]
    np.testing.assert_array_equal(smooth.pdf(x), [[0, 0, 0, 0, np.nan]])
    np.testing.assert_array_equal(smooth.cdf(x), [[0, 0, 1, 1, np.nan]])
    np.testing.assert_array_equal(smooth.sf(x), [[1, 1, 0, 0, np.nan]])
    assert np.isnan(smooth.ppf(x)).all()
    assert smooth.pdf([]).shape == (0,)
    assert isinstance(smooth.pdf(1), float)

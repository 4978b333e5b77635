"""Default fits of noisy values, and each unit's true value."""

import numpy as np
import pytest
from scipy import stats

import stepdensity as sd

QUICK = {"method": "laplace", "seed": 1}
THETA = (np.arange(200_000) + 0.5) / 200_000
EDGES, HEIGHTS = np.array([0, 0.2, 0.5, 1]), np.array([2.5, 1.0, 0.4])


@pytest.mark.parametrize(
    ("x", "stated", "likelihood"),
    [
        (0.25, {"error": 0.2}, stats.norm.pdf(0.25, THETA, 0.2)),
        (1.3, {"error": 0.05}, stats.norm.pdf(1.3, THETA, 0.05)),
        (2, {"trials": 9}, stats.binom.pmf(2, 9, THETA)),
        (0, {"exposure": 3.5}, stats.poisson.pmf(0, 3.5 * THETA)),
    ],
)
def test_under_a_known_density_they_are_bayess(x, stated, likelihood):
    fit = sd.Fit.from_heights(np.tile(HEIGHTS, (1, 10, 1)), EDGES)
    posterior = likelihood * HEIGHTS[np.searchsorted(EDGES, THETA) - 1]
    limits = np.quantile(THETA, [0.025, 0.975], weights=posterior, method="inverted_cdf")
    expected = np.average(THETA, weights=posterior), *limits
    assert fit.true_values(x, **stated) == pytest.approx(expected, abs=1e-4)


def test_rows_keep_their_order_and_blank_or_exact_ones_their_place():
    fit = sd.Fit.from_heights(np.tile(HEIGHTS, (1, 10, 1)), EDGES)
    value = fit.true_values([0.9, np.nan, 0.1, 0.7], error=[0.1, 0.1, 0.1, 0]).value
    alone = [fit.true_values(x, error=0.1).value for x in (0.9, 0.1)]
    np.testing.assert_allclose(value, [alone[0], np.nan, alone[1], 0.7])


def readings(kind, rng, n=2000):
    sizes = rng.integers(5, 40, n)
    if kind == "error":
        truth, errors = stats.gamma(3), rng.uniform(0.8, 1.6, n)
        theta = truth.rvs(n, random_state=rng)
        x = rng.normal(theta, errors)
        return truth, theta, x, errors, x
    truth = stats.beta(6, 14)
    theta = truth.rvs(n, random_state=rng)
    x = rng.binomial(sizes, theta) if kind == "trials" else rng.poisson(sizes * theta)
    return truth, theta, x, sizes, x / sizes


@pytest.mark.parametrize("kind", ["error", "trials", "exposure"])
def test_the_fit_is_of_the_true_values(kind, tmp_path):
    truth, theta, x, amounts, raw = readings(kind, np.random.default_rng(0))
    stated = {kind: amounts}
    fit = (sd.fit if kind == "error" else sd.fit_rates)(x, **stated, **QUICK)
    _, lower, upper = fit.quantile([0.1, 0.9], prob=0.999)
    assert ((lower < truth.ppf([0.1, 0.9])) & (truth.ppf([0.1, 0.9]) < upper)).all()
    assert np.quantile(raw, 0.1) < lower[0]

    value, lower, upper = fit.true_values(x, **stated)
    assert np.mean((lower < theta) & (theta < upper)) == pytest.approx(0.95, abs=0.03)
    assert np.mean((value - theta) ** 2) < 0.8 * np.mean((raw - theta) ** 2)

    fit.save(tmp_path / "fit.nc")
    loaded = sd.load(tmp_path / "fit.nc")
    assert loaded.to_dict() == fit.to_dict()
    assert loaded.update(x[:5], **{kind: amounts[:5]}, seed=1).n == 2005
    with pytest.raises(sd.DataError, match=f"give their {kind}"):
        loaded.update(x[:5])
    (bars,) = (patch for patch in loaded.plot().patches if patch.get_label() == "Readings")
    heights, edges, _ = bars.get_data()
    assert heights == pytest.approx(np.histogram(raw, edges)[0] / raw.size / np.diff(edges))


@pytest.mark.parametrize(
    ("rate", "units"),
    [(0.0, 300), (0.0, 100_000), pytest.param(0.002, 5000, marks=pytest.mark.slow), (1.0, 300)],
)
def test_rates_far_finer_than_one_unit_can_show(rate, units):
    counts = np.random.default_rng(0).binomial(20, rate, units)
    _, lower, upper = sd.fit_rates(counts, trials=20, **QUICK).mean()
    pooled = stats.beta(counts.sum() + 1, 20 * units - counts.sum() + 1)
    assert lower < pooled.ppf(0.975)
    assert upper > pooled.ppf(0.025)
    assert upper - lower < 3 * np.diff(pooled.interval(0.95))


@pytest.mark.slow
def test_true_values_that_are_all_equal():
    x = np.random.default_rng(0).normal(5, 1, 2000)
    fit = sd.fit(x, error=1, seed=1)
    assert fit.mean(prob=0.999).lower < 5 < fit.mean(prob=0.999).upper
    assert np.ptp(fit.ppf([0.1, 0.9])) < 0.8  # the readings' is 2.6
    assert np.std(fit.true_values(x, error=1).value) < 0.1


def test_a_far_reading_keeps_its_value():
    x = np.append(np.random.default_rng(0).normal(size=500), 1e4)
    fit = sd.fit(x, error=0.5, **QUICK)
    assert fit.true_values(1e4, error=0.5) == pytest.approx((1e4, 1e4 - 0.98, 1e4 + 0.98), abs=0.1)
    assert fit.pdf(0) == pytest.approx(stats.norm.pdf(0, scale=0.75**0.5), rel=0.2)

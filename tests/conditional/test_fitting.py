"""Conditional fits of data whose law is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import stepdensity as sd

LEVELS = np.array([[0.1], [0.5], [0.9]])
POINTS = np.linspace(0.1, 0.9, 5)


def quick(y, given, **options):
    return sd.fit_conditional(y, given, method="laplace", seed=0, **options)


def worst_centile(fit, truth, given):
    return np.abs(truth.cdf(fit.ppf(LEVELS, given)) - LEVELS).max()


def width(estimate):
    return estimate.upper - estimate.lower


@pytest.mark.parametrize(
    "law",
    [
        lambda x: stats.norm(np.sin(6 * x), 0.2 + 0.5 * x),
        lambda x: stats.norm(1e4 * x, 1),
        lambda x: stats.expon(0, np.exp(3 * x)),
        lambda x: stats.cauchy(1e9 + 3 * x, 1),
        lambda x: stats.beta(1 + 4 * x, 2),
    ],
)
def test_centiles_follow_a_number(law):
    rng = np.random.default_rng(0)
    y = law(x := rng.random(2000)).rvs(random_state=rng)
    assert worst_centile(quick(y, x), law(POINTS), POINTS) < 0.07


def test_peaks_that_trade_mass_stay_in_place():
    rng = np.random.default_rng(0)
    x = rng.random(1500)
    fit = quick(4 * (rng.random(1500) < 0.1 + 0.8 * x) + rng.normal(0, 0.5, 1500) - 2, x)
    np.testing.assert_allclose(fit.cdf(0, POINTS), 0.9 - 0.8 * POINTS, atol=0.06)
    np.testing.assert_allclose([mode.location for mode in fit.at(0.3).modes()], [-2, 2], atol=0.2)
    assert fit.effects().loc["given", "shape"] > 0.99
    assert not fit.notes
    assert fit.compare(0.1, 0.9).regions()


def test_no_dependence_is_found_where_there_is_none():
    rng = np.random.default_rng(0)
    y = stats.skewnorm(3).rvs(1000, random_state=rng)
    fit, plain = quick(y, rng.random(1000)), sd.fit(y, method="laplace", seed=0)
    assert (fit.effects() < 0.9).all(axis=None)
    # Nearer to the plain fit than that is, by its standard error, to the truth.
    assert np.std(plain.cdf(fit.ppf(LEVELS, POINTS)) - LEVELS) < 0.5 / np.sqrt(1000)


def test_small_groups_borrow_and_an_unlike_one_is_left_so():
    rng = np.random.default_rng(0)
    sizes, means = np.r_[np.full(30, 5), 10, 5000], np.r_[np.zeros(30), 50, 0.3]
    labels = np.array([f"g{i}" for i in range(32)])
    y = rng.normal(np.repeat(means, sizes))
    fit = quick(y, np.repeat(labels, sizes))
    medians = fit.ppf(0.5, labels)
    assert (medians[:30] ** 2).mean() < 0.5 / 5  # a group's own mean has a variance of 1/5
    assert medians[30] == pytest.approx(y[150:160].mean(), abs=0.3)
    assert fit.at("g30").std().value < 1.6
    assert medians[31] == pytest.approx(y[160:].mean(), abs=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["laplace", "nuts"])
def test_intervals_cover_many_groups(method):
    rng = np.random.default_rng(0)
    truth = stats.norm(rng.normal(size=80), np.exp(rng.normal(0, 0.3, 80)))
    labels = np.arange(80).astype(str)
    y = truth.rvs((12, 80), random_state=rng).ravel()
    fit = sd.fit_conditional(y, np.tile(labels, 12), method=method, seed=0)
    for prob, least, most in (0.95, 0.88, 1), (0.5, 0.35, 0.65):
        table, true = fit.centiles(LEVELS, labels, prob=prob), truth.ppf(LEVELS).T.ravel()
        assert least < ((table.lower < true) & (true < table.upper)).mean() < most
    new = fit.at("unseen")
    assert "new group" in new.notes[-1]
    assert width(new.quantile(0.5)) == pytest.approx(2 * 1.96, rel=0.3)
    assert new.std().value == pytest.approx(1, rel=0.2)


def test_numbers_and_factors_together():
    def law(d):
        curve = np.where(d.sex == "f", np.sin(5 * d.age), d.age)
        return stats.norm(curve + np.cos(np.pi * d.hour / 12) + d.member, np.exp(0.4 * d.member))

    rng = np.random.default_rng(0)
    columns = {"age": rng.random(1200), "hour": rng.integers(0, 8, 1200) * 3}
    given = pd.DataFrame(columns).assign(
        sex=rng.choice(["f", "m"], 1200), member=np.arange(1200) < 500
    )
    fit = quick(law(given).rvs(random_state=rng), given, period={"hour": 24})
    some = given[::20]
    assert np.std(law(some).cdf(fit.ppf(LEVELS, some)) - LEVELS) < 0.05
    assert fit.effects().loc["age × sex", "location"] > 0.99
    np.testing.assert_allclose(fit.ppf(0.5, some.assign(hour=some.hour + 24)), fit.ppf(0.5, some))


def test_dates():
    days = pd.date_range("2020-01-01", periods=400)
    fit = quick(np.arange(400) / 100 + np.random.default_rng(0).normal(size=400), days)
    assert fit.at(pd.Timestamp("2020-10-27")).ppf(0.5) == pytest.approx(3, abs=0.25)
    assert fit.at("2020-10-27").ppf(0.5) == fit.at(days[300]).ppf(0.5)
    assert "2020-01-01" in fit.at("2022-01-01").notes[-1]


def test_counts():
    rng = np.random.default_rng(0)
    fit = quick(rng.poisson(np.exp(3 * (x := rng.random(3000)) - 1)), x)
    k, truth = np.arange(-1, 40)[:, None], stats.poisson(np.exp(3 * POINTS - 1))
    masses = np.exp(fit.log_score(k, POINTS))
    np.testing.assert_allclose(masses, truth.pmf(k), atol=0.05)
    np.testing.assert_allclose(masses.cumsum(axis=0), fit.cdf(k + 0.3, POINTS), atol=1e-9)
    np.testing.assert_allclose(fit.at(0.1).pmf(k[:, 0]), masses[:, 0], atol=0.005)
    assert fit.at(0.5).mean().value == pytest.approx(np.exp(0.5), rel=0.08)
    assert set(fit.rvs(x, seed=0)) <= set(range(200))


def test_counts_that_are_mostly_zero():
    rng = np.random.default_rng(1)
    fit = quick(rng.poisson(np.exp(4 * (x := rng.random(1000)) - 4)), x)
    np.testing.assert_allclose(fit.cdf(0, POINTS), np.exp(-np.exp(4 * POINTS - 4)), atol=0.07)


def test_an_atom_whose_mass_changes():
    rng = np.random.default_rng(0)
    x = rng.random(2000)
    fit = quick(rng.lognormal(x) * (rng.random(2000) > 0.1 + 0.6 * x), x)
    np.testing.assert_allclose(np.exp(fit.log_score(0, POINTS)), 0.1 + 0.6 * POINTS, atol=0.06)
    local = fit.at(0.5)
    assert local.atoms[0].lower < 0.4 < local.atoms[0].upper
    assert local.cdf(0) == pytest.approx(fit.cdf(0, 0.5), abs=0.002)
    np.testing.assert_allclose(fit.ppf([0.2, 0.7], 0.5), [0, np.exp(0.5)], rtol=0.12)


def test_what_changes_too_fast_to_follow_is_reported():
    rng = np.random.default_rng(0)
    x, noise = rng.random(1000), rng.normal(size=1000)
    assert "Caution" in quick(np.sin(300 * x) + noise, x).notes[-1]
    assert not quick(np.sin(30 * x) + noise, x).notes


def test_missing_rows_are_counted():
    rng = np.random.default_rng(0)
    y, given = rng.normal(size=60), {"x": rng.random(60), "g": ["a", "b", None] * 20}
    y[0] = given["x"][1] = np.nan
    fit = quick(y, given)
    assert fit.n == 38
    assert "22 of 60 rows as missing: the response in 1, x in 1, g in 20" in fit.notes[0]
    assert np.isnan(fit.cdf(y, given)).sum() == 22


Y = np.random.default_rng(0).normal(size=50)


@pytest.mark.parametrize(
    ("y", "given", "options", "message"),
    [
        (Y, Y[1:], {}, "one row of covariates for each"),
        (Y[:5], Y[:5], {}, "at least 10"),
        (1 * (Y > 0), Y, {}, "three different values"),
        (Y, np.ones(50), {}, "one value only"),
        (Y, np.r_[np.inf, Y[1:]], {}, "infinite"),
        (Y, Y[:, None] * np.arange(1, 6), {}, "limit is 4"),
        (Y, [1, "a"] * 25, {}, "mixes numbers and text"),
        (Y, {"a": Y, "b": Y[1:]}, {}, "one length"),
        (pd.Series(Y), pd.Series(Y)[::-1], {}, "different orders"),
        (np.resize(Y, 3000), np.arange(3000).astype(str), {}, "groups is over the limit"),
        (Y, {"a": Y}, {"period": {"b": 1}}, "period names"),
        (Y, Y, {"period": -1}, "positive"),
        (Y, Y, {"bounds": (0, None)}, "bounds"),
        (Y, Y, {"method": "metropolis"}, "method must be"),
    ],
)
def test_refusals(y, given, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sd.fit_conditional(y, given, **options)

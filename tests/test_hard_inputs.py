"""Inputs that break density estimators, each held to its right answer under default settings."""

import datetime

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import stepdensity as sd


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(x, **options):
    return sd.fit(x, seed=0, **options)


def peaks(result):
    return [mode.location for mode in result.modes() if mode.probability > 0.5]


def noted(result, text):
    return any(text in note for note in result.notes)


def width(estimate):
    return estimate.upper - estimate.lower


@pytest.mark.parametrize(
    ("x", "cause"),
    [([], "empty"), ([3.0], "only one value"), ([3.0] * 40, "all 40 values are identical")],
)
def test_too_little_data_is_refused(x, cause):
    with pytest.raises(ValueError, match=cause):
        fit(x)


@pytest.mark.parametrize("levels", [(1, 2, 3), (-0.5, 1.7, 40.25)])
def test_three_levels_have_their_probabilities(rng, levels):
    x = rng.choice(levels, 200, p=[0.2, 0.3, 0.5])
    result = fit(x)
    shares = [np.mean(x == level) for level in levels]
    assert result.pmf(levels) == pytest.approx(shares, abs=0.025)
    assert 0.98 < result.pmf(levels).sum() < 1
    for level, share in zip(levels, shares, strict=True):
        error = np.sqrt(share * (1 - share) / 200)
        assert width(result.probability(level - 1e-3, level)) == pytest.approx(
            3.92 * error, rel=0.3
        )
        assert f"P(X = {level})" in result.summary()


def test_exact_zeros_are_an_atom_beside_a_density(rng):
    x = np.where(rng.random(3000) < 0.8, 0, rng.lognormal(size=3000))
    result = fit(x)
    assert list(result.atoms) == [0]
    assert result.atoms[0].lower < 0.8 < result.atoms[0].upper
    assert result.cdf([-1e-300, 0]) == pytest.approx([0, np.mean(x == 0)], abs=1e-5)
    assert result.pdf(1) == pytest.approx(0.2 * stats.norm.pdf(0), rel=0.2)


def test_dry_days_are_an_atom_in_any_decimal_unit(rng):
    x = np.where(rng.random(2000) < 0.15, 0, rng.gamma(0.7, 6, 2000).round(1))
    mm, tenths = (fit(x * unit, method="laplace") for unit in (1, 10))
    # An unstated bound is a hypothesis, so a fraction of one observation may lie past it.
    assert mm.cdf([-1e-9, 0]) == pytest.approx([0, np.mean(x == 0)], abs=0.1 / x.size)
    assert mm.quantile(0.05).value == 0
    assert tenths.cdf([0, 5, 50]) == pytest.approx(mm.cdf([0, 0.5, 5]), abs=1e-3)


@pytest.mark.parametrize("mean", [10, 100])
def test_zero_inflated_integers_have_no_negative_quantile(rng, mean):
    x = np.where(rng.random(200) < 0.3, 0, rng.normal(mean, 2, 200).round())
    result = fit(x, method="laplace")
    assert result.cdf([-1e-9, 0]) == pytest.approx([0, np.mean(x == 0)], abs=0.1 / x.size)
    assert result.quantile(0.05).value == 0


def test_ties_that_differ_in_the_last_digit_are_ties():
    result = fit([0.3] * 60 + [0.1 + 0.2] * 40 + [0.7] * 70 + [0.1 * 7] * 30)
    assert result.pmf([0.3, 0.1 + 0.2, 0.7, 0.1 * 7]) == pytest.approx(0.5, abs=0.01)
    with pytest.raises(ValueError, match="identical"):
        fit([0.3, 0.1 + 0.2] * 20)


def test_an_outlier_is_kept_and_the_bulk_resolved(rng):
    result = fit(np.append(rng.normal(size=2000), 1e9))
    assert result.pdf([-1, 0, 1]) == pytest.approx(stats.norm.pdf([-1, 0, 1]), abs=0.04)
    assert result.n == result.counts.sum().round() == 2001
    assert np.isfinite(result.logpdf(1e9))
    assert noted(result, "outlier")


def test_a_heavy_tail_has_the_right_quantiles(rng):
    truth, n = stats.lognorm(2, scale=20), 50_000
    result = fit(truth.rvs(n, random_state=rng))
    for q in 0.5, 0.99:
        error = np.sqrt(q * (1 - q) / n) / truth.pdf(truth.ppf(q))
        assert result.quantile(q).value == pytest.approx(truth.ppf(q), abs=3 * error)
    assert result.cdf(0) < 1e-5


@pytest.mark.parametrize("bounds", [None, (0, None)])
def test_an_exponential_keeps_its_edge(rng, bounds):
    result = fit(rng.exponential(size=2000), bounds=bounds)
    assert result.pdf([0.001, 0.05]) == pytest.approx([1, 0.95], abs=0.15)
    assert result.cdf(0) < 0.005


def test_values_outside_the_bounds_are_counted_and_shown():
    with pytest.raises(ValueError, match=r"3 values lie outside .* the first is 1\.5"):
        fit([0.2, 1.5, 0.4, -2.0, 7.0, 1.0, 0.0], bounds=(0, 1))


def test_rounded_values_have_one_mode(rng):
    result = fit(np.round(rng.normal(10, 2, 20_000) * 2) / 2)
    assert peaks(result) == pytest.approx([10], abs=0.3)
    assert result.pdf(10) == pytest.approx(0.2, abs=0.01)
    assert noted(result, "step of 0.5")
    assert not result.atoms


def test_the_probabilities_of_counts_follow_their_frequencies(rng):
    x = rng.negative_binomial(0.8, 0.1, 5000).clip(max=90)
    result = fit(x)
    k = np.arange(20)
    shares = np.bincount(x)[k] / x.size
    errors = (result.pmf(k) - shares) / np.sqrt(shares / x.size)
    assert np.abs(errors).max() < 4


@pytest.fixture
def heaped(rng):
    steps = rng.choice([100, 1000, 5000], 20_000)
    return np.round(rng.gamma(4, 9000, 20_000) / steps) * steps


def test_heaped_values_have_one_mode(heaped):
    result = fit(heaped)
    assert peaks(result) == pytest.approx([27_000], abs=2500)
    x = np.linspace(10_000, 60_000, 101)
    assert result.pdf(x) == pytest.approx(stats.gamma(4, scale=9000).pdf(x), rel=0.08)
    assert noted(result, "heaped")
    x = np.array([25_000, 25_400, 26_000])
    assert result.pmf(x) == pytest.approx([np.mean(heaped == value) for value in x], rel=0.1)
    assert not result.atoms


@pytest.mark.slow
def test_a_stated_resolution_shows_the_heaps(heaped):
    result = fit(heaped, resolution=100)
    assert (result.pdf([25_000, 30_000]) > 5 * result.pdf([25_400, 30_400])).all()


def test_a_narrow_peak_on_a_broad_background(rng):
    result = fit(np.append(rng.normal(0, 3, 4000), rng.normal(2, 0.02, 1000)))
    assert result.pdf(2) == pytest.approx(4.1, rel=0.1)
    *background, spike = peaks(result)
    assert spike == pytest.approx(2, abs=0.01)
    assert background in ([], pytest.approx([0], abs=1))


def test_distant_peaks_are_both_resolved(rng):
    result = fit(np.append(rng.normal(0, 1, 1000), rng.normal(60, 1, 1000)))
    assert peaks(result) == pytest.approx([0, 60], abs=0.4)
    assert result.pdf([0, 60]) == pytest.approx(0.2, abs=0.025)
    lower, upper = result.band(30)
    assert 0 <= lower < 1e-5
    assert 0 < upper < 1e-3


@pytest.mark.parametrize(("scale", "shift"), [(1e-4, 0), (1, 1e9)])
def test_other_units_give_the_same_fit(rng, scale, shift):
    x = np.append(rng.normal(-2, 1, 600), rng.normal(2, 0.5, 400))
    grid = np.linspace(-4, 3, 50)
    original, moved = fit(x), fit(x * scale + shift)
    lower, upper = original.band(grid)
    gap = moved.pdf(grid * scale + shift) * scale - original.pdf(grid)
    assert np.abs(gap / (upper - lower)).max() < 0.05


BIG = 1_800_000_000_000_000_000 + np.arange(900)
DAYS = np.arange("2020-01-01", "2020-03-01", dtype="datetime64[D]")


@pytest.mark.parametrize(
    ("x", "remedy"),
    [
        (BIG, "subtract an offset"),
        ([*BIG.tolist(), np.nan], "subtract an offset"),
        (pd.Series([*BIG.tolist(), None], dtype="Int64"), "subtract an offset"),
        (1e15 + np.arange(20.0), "subtract an offset"),
        (DAYS, "convert them to numbers"),
        (DAYS - DAYS[0], "convert them to numbers"),
        (pd.Series(DAYS).dt.tz_localize("UTC"), "convert them to numbers"),
        ([datetime.timedelta(1), datetime.timedelta(2)], "convert them to numbers"),
        (list(DAYS - DAYS[0]), "convert them to numbers"),
    ],
)
def test_values_that_floats_cannot_hold_are_refused_with_a_remedy(x, remedy):
    with pytest.raises((ValueError, TypeError), match=remedy):
        fit(x)


def test_missing_values_are_left_out_and_counted(rng):
    x = rng.normal(size=200).tolist()
    complete = fit(x, method="laplace")
    for column in (
        [*x, np.nan, None, pd.NA],
        pd.Series([*x, None, None, None], dtype="Float64"),
        np.ma.masked_greater([*x, 99, 99, np.inf], 50),
    ):
        result = fit(column, method="laplace")
        assert result.n == 200
        assert result.notes == ("3 missing values were left out.",)
        assert result.pdf(0) == complete.pdf(0)


@pytest.mark.parametrize("options", [{}, {"period": 24}, {"weights": [1, 1, 1]}])
def test_an_infinite_value_is_not_missing(options):
    with pytest.raises(ValueError, match="infinite"):
        fit([1.0, -np.inf, 2.0], **options)


def test_frequencies_give_the_fit_of_the_repeated_values(rng):
    x = np.round(rng.gamma(5, size=3000), 1)
    values, frequencies = np.unique(x, return_counts=True)
    result, repeated = fit(values[::-1], frequencies=frequencies[::-1]), fit(x)
    assert (result.n, result.notes) == (repeated.n, repeated.notes)
    assert np.array_equal(result.pdf(values), repeated.pdf(values))


def test_weights_count_at_their_effective_size_at_any_scale(rng):
    x, weights = rng.normal(size=4000), rng.lognormal(0, 1.2, 4000)
    effective = weights.sum() ** 2 / (weights**2).sum()
    means = [fit(x, weights=weights * scale).mean() for scale in (1, 1e-200, 1e6)]
    for mean in means:
        assert mean.value == pytest.approx(means[0].value, abs=0.05 * width(mean))
        assert width(mean) == pytest.approx(2 * 1.96 / np.sqrt(effective), rel=0.15)


def test_negative_weights_are_refused():
    with pytest.raises(ValueError, match=r"weights must be .* not negative .* -1"):
        fit([1, 2, 3], weights=[1, -1, 1])


def test_a_uniform_sample_in_widening_bins_is_flat(rng):
    edges = np.array([0, 1, 2, 4, 8, 16, 32, 64, 100])
    result = sd.fit_counts(*np.histogram(rng.uniform(0, 100, 50_000), edges), seed=0)
    assert result.pdf(np.linspace(0.5, 99.5, 100)) == pytest.approx(0.01, rel=0.1)


def test_an_open_bucket_gives_only_a_lower_limit():
    edges = [0, 5, 10, 25, 50, 100, 250, 500, np.inf]
    counts = np.array([2, 6, 22, 25, 20, 15, 5, 5]) * 10_000
    result = sd.fit_counts(counts, edges, seed=0)
    median, p99 = result.quantile(0.5), result.quantile(0.99)
    assert 25 <= median.lower < median.value < median.upper <= 50
    # Exact values would pin the median to within this, by the binomial error of its rank.
    assert width(median) > 2 * 1.96 * 0.5 / np.sqrt(counts.sum()) / result.pdf(median.value)
    assert p99.lower >= 500
    assert p99.upper == np.inf


def test_all_counts_in_the_first_bin():
    result = sd.fit_counts([500] + [0] * 19, np.arange(21), seed=0)
    lower, upper = result.band(np.linspace(0, 20, 101))
    assert np.isfinite(upper).all()
    assert (lower <= upper).all()
    assert result.cdf(1) > 0.98
    assert result.cdf(20) == pytest.approx(1)


def test_hours_around_midnight_have_one_mode(rng):
    result = fit(rng.normal(0, 2, 1000) % 24, period=24)
    (peak,) = peaks(result)
    assert min(peak, 24 - peak) < 0.7
    assert result.pdf(0) == pytest.approx(result.pdf(24))
    assert result.pdf(0) == pytest.approx(0.2, abs=0.03)


def test_fifteen_values(rng):
    x = rng.gamma(3, size=15)
    result = fit(x)
    q = np.linspace(0.001, 0.999, 50)
    assert result.cdf(result.ppf(q)) == pytest.approx(q)
    assert width(result.quantile(0.5)) > 0.5 * x.std()
    assert np.isfinite(result.logpdf(3 * x.max()))


def test_a_table_or_text_is_refused_but_one_column_is_not(rng):
    with pytest.raises(ValueError, match=r"shape \(50, 2\)"):
        fit(rng.normal(size=(50, 2)))
    with pytest.raises(TypeError, match=r"x\[2\] is the str 'three'"):
        fit([1.0, 2.0, "three", "four"])
    assert fit(rng.normal(size=(50, 1)), method="laplace").n == 50


@pytest.mark.parametrize("far", [[-1.7e7, -8e6, 2.5e7], [-170.3, -80.7, -55.1, 250.9, 301.4]])
def test_a_few_outliers_do_not_move_the_quartiles_of_a_few_tied_values(far):
    result = fit(np.r_[np.repeat([0, 1, 2], [20, 25, 8]), far], method="laplace")
    assert result.ppf([0.25, 0.5, 0.7]).tolist() == [0, 1, 1]

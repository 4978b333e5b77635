"""Ties, weights, buckets, order and circles, each held to its right answer by default."""

import numpy as np
import pytest
import xarray as xr
from scipy import signal, stats

import stepdensity as sd

R = np.random.default_rng
LATENCY = [0, 0.05, 0.1, 0.25, 0.5, 1, np.inf]


def fit(x, **options):
    return sd.fit(x, method="laplace", seed=0, **options)


def peaks(result):
    return [mode.location for mode in result.modes() if mode.probability > 0.5]


def holds(estimate, truth):
    return (estimate.lower <= truth) & (truth <= estimate.upper)


def width(estimate):
    return estimate.upper - estimate.lower


def assert_covers(hits, rate=0.95):
    assert stats.binomtest(int(np.sum(hits)), len(hits), rate, "less").pvalue > 0.005


def assert_follows_the_sample(result, x, errors=3.5):
    ranks = np.geomspace(10, x.size / 2, 300).astype(int)
    ordered = np.sort(x)
    points = ordered[np.append(ranks, -ranks)]
    seen = ordered.searchsorted(points, "right") / x.size
    error = np.sqrt((seen * (1 - seen) + 1 / x.size) / x.size)
    lower, upper = result.band(points, of="cdf")
    assert (np.maximum(lower - seen, seen - upper) < (errors - 2) * error).all()


def test_counts_are_answered_as_counts():
    x = R(1).poisson(0.8, 100_000)
    result = fit(x)
    assert holds(result.mean(), x.mean())
    assert width(result.mean()) == pytest.approx(3.92 * stats.sem(x), rel=0.15)
    assert holds(result.probability(0), np.mean(x > 0))
    assert result.quantile(0.05) == (0, 0, 0)
    assert set(result.rvs(300, seed=1)) <= set(range(10))
    assert result.pmf([0, 0.5, 1]) == pytest.approx([np.mean(x == 0), 0, np.mean(x == 1)], abs=2e-3)
    assert result.pmf(np.arange(-50, 50)).sum() == pytest.approx(1)
    assert np.array_equal(result.ppf(result.cdf(np.arange(7))), np.arange(7))
    assert result.unrounded.rvs(seed=1) % 1
    assert result.unrounded.cdf(0.5) == pytest.approx(result.cdf(0), abs=3e-3)
    assert result.unrounded.pmf(1) == 0


def test_counts_with_a_ceiling():
    x = R(1).binomial(10, 0.9, 100_000)
    result = fit(x)
    assert result.probability(10).upper < 1e-4
    assert holds(result.std(), x.std())


@pytest.mark.parametrize("dtype", [float, "f4"])
def test_answers_are_the_recorded_values_to_the_last_digit(dtype):
    x = (R(0).normal(30, 5, 2000).round() * 0.1).astype(dtype)
    result = fit(x)
    assert np.isin(result.quantile([0.1, 0.3, 0.5, 0.9]), x.astype(float)).all()
    assert result.pmf(2.9) == result.pmf(29 * 0.1) == pytest.approx(0.078, abs=0.01)


def test_like_counts_seldom_differ_and_unlike_ones_do():
    rng = R(0)
    fits = [fit(rng.poisson(1.5, 200)) for _ in range(40)]
    assert_covers([not sd.compare(*fits[i : i + 2]).regions() for i in range(0, 40, 2)])
    low, *_, high = sd.compare(fit(rng.poisson(3, 200)), fits[0]).regions()
    assert (low.start, low.sign, high.sign) == (0, -1, 1)


def test_a_tie_between_counts_is_not_a_win():
    a, b = R(0).poisson(2, 3000), R(1).poisson(1.5, 3000)
    greater = sd.compare(fit(a), fit(b)).probability_greater()
    assert greater.value == pytest.approx(np.mean(a[:, None] > b), abs=0.005)


def test_unseen_counts_keep_some_probability():
    samples = R(0).poisson(1, (30, 40))
    assert_covers(
        [holds(fit(x).probability(x.max()), stats.poisson.sf(x.max(), 1)) for x in samples]
    )


@pytest.mark.parametrize("levels", [6, 12])
def test_one_more_level_changes_little(levels):
    x = R(0).integers(1, levels + 1, 600)
    before, after, k = fit(x), fit(np.append(x, levels + 1)), np.arange(1, levels + 1)
    assert after.pmf(k) == pytest.approx(before.pmf(k), abs=0.015)
    assert after.pdf(k[1:-1]) == pytest.approx(before.pdf(k[1:-1]), abs=0.02)


def test_shares_of_small_totals():
    rng = R(0)
    m = rng.integers(1, 30, 3000)
    x = rng.binomial(m, 0.3) / m
    result = fit(x)
    assert holds(result.probability(None, 0.01), np.mean(x == 0))
    assert result.pmf(1 / 3) == pytest.approx(np.mean(x == 1 / 3), abs=0.005)
    assert not any("heaped" in note for note in result.notes)


def test_wages_with_irregular_heaps():
    rng, n = R(0), 28_000
    steps = rng.choice([1, 500, 1000, 5000], n, p=[0.25, 0.15, 0.4, 0.2])
    x = (np.ceil(rng.lognormal(10, 0.6, n) / steps) * steps / 42.12).round(2)
    result = fit(x)
    assert holds(result.quantile(0.99), np.quantile(x, 0.99, method="inverted_cdf"))
    assert len(peaks(result)) == 1
    assert_follows_the_sample(result, x)


def test_a_rare_one_of_many_levels_has_the_uncertainty_of_its_count():
    rng = R(0)
    x = rng.choice(rng.normal(size=3000), 60_000, p=rng.dirichlet(np.ones(3000)))
    levels, counts = np.unique(x, return_counts=True)
    rare = levels[counts == 16][:10]
    estimate = fit(x).probability(np.nextafter(rare, -np.inf), rare)
    assert width(estimate) * x.size == pytest.approx(3.92 * 4, rel=0.15)


def test_every_plausible_row_has_a_finite_score():
    rng = R(0)
    steps = rng.choice([1, 100, 1000], 4000)
    x = (rng.gamma(2, 9000, 4000) / steps).round() * steps * (rng.random(4000) > 0.25)
    result = fit(x[:2000])
    assert np.isfinite(result.log_score([*x[2000:], 1234.5])).all()
    assert result.log_score(0) == pytest.approx(np.log(np.mean(x[:2000] == 0)), abs=0.01)
    assert result.log_score(1234.5) == result.logpdf(1234.5)


def test_ratings_have_at_most_one_mode_to_a_level():
    result = fit(np.arange(1, 11), frequencies=[17, 0, 1, 7, 19, 20, 35, 65, 40, 96])
    levels = [np.ceil(mode.location - 0.5) for mode in result.modes()]
    assert len(levels) == len(set(levels))
    assert 0 < result.pmf(2) < 0.02


@pytest.mark.parametrize("whole", [True, False])
def test_the_ties_of_an_irregular_scale_are_not_modes(whole):
    rng = R(0)
    scale = 300 + np.cumsum(rng.uniform(1, 6, 100))
    x = (scale.round() if whole else scale)[rng.normal(50, 12, 2000).clip(0, 99).astype(int)]
    result = fit(x)
    assert len(peaks(result)) <= 2
    assert_follows_the_sample(result, x)


def test_codes_of_industries_get_a_fit():
    rng = R(0)
    codes = np.unique(rng.integers(20, 40, 130) * 100 + rng.integers(1, 9, 130) * 10)
    x = rng.choice(codes, 2000, p=rng.dirichlet(np.full(codes.size, 0.5)))
    assert_follows_the_sample(sd.fit(x, seed=0), x)


def survey(rng):
    x = rng.lognormal(size=20_000)
    chance = np.where(x > 3, 0.01, 0.2)
    kept = rng.random(x.size) < chance
    return x[kept], 1 / chance[kept]


def test_uncertainty_follows_weights_that_depend_on_the_value():
    hits, modes = [], []
    for x, weights in map(survey, R(0).spawn(12)):
        result = fit(x, weights=weights)
        hits.append(holds(result.mean(), np.exp(0.5)))
        modes.append(len(peaks(result)))
    assert_covers(hits)
    assert np.median(modes) == 1
    for a, b in (0.2, 0.4), (3, np.inf):
        inside = (x > a) & (x <= b)
        scores = weights * (inside - np.average(inside, weights=weights)) / weights.sum()
        sandwich = 3.92 * np.sqrt(scores @ scores)
        assert 0.6 * sandwich < width(result.probability(a, b)) < 1.3 * sandwich


def test_a_thinly_sampled_tail_is_not_taken_from_the_rest():
    tail, hits = stats.lognorm(1).sf(3), []
    for rng in R(1).spawn(20):
        x, weights = survey(rng)
        kept = (x <= 3) | (rng.random(x.size) < 0.6)
        result = fit(x[kept], weights=weights[kept])
        hits.append(holds(result.probability(3), 0.6 * tail / (1 - 0.4 * tail)))
    assert_covers(hits)


def test_a_far_cluster_that_the_tally_cannot_resolve_is_bracketed():
    rng = R(0)
    x = np.append(rng.lognormal(3, 1, 1_000_000), 30_000 + rng.exponential(size=20_000))
    result = fit(x)
    assert holds(result.probability(30_002), np.mean(x > 30_002))
    assert holds(result.quantile(0.995), np.quantile(x, 0.995))
    assert width(result.probability(20)) < 0.003
    assert_follows_the_sample(result, x)


def test_the_end_of_a_huge_sample_is_not_missed():
    x = 3 + R(2).random(10**7)
    result = fit(x)
    assert holds(result.quantile(0.999), 3.999)
    assert width(result.quantile(0.999)) < 2e-4
    assert_follows_the_sample(result, x)


def test_a_very_wide_bucket_is_not_filled_to_its_far_edge():
    edges = [0, 1e4, 2.5e4, 5e4, 7.5e4, 1e5, 2e5, 1e8]
    result = sd.fit_counts([32, 186, 316, 165, 100, 152, 49], edges, seed=0)
    assert holds(result.mean(), 75_000)
    assert holds(result.quantile(0.99), 406_000)
    assert result.quantile(0.99).upper > 1e7


def test_a_full_bucket_says_nothing_of_its_inside():
    result = sd.fit_counts([0, 62, 9938, 0, 0, 0], LATENCY, method="laplace", seed=0)
    assert result.quantile(0.5)[1:] == pytest.approx((0.1, 0.25))
    assert result.mean()[1:] == pytest.approx((0.1, 0.25), abs=0.003)
    assert holds(result.update([0.3], seed=0).quantile(0.5), 0.11)


def test_a_cap_inside_a_bucket_is_allowed_for():
    x = R(0).lognormal(2.5, 1, 5000).clip(max=60)
    edges = [0, 5, 10, 25, 50, 100, 250, np.inf]
    assert holds(sd.fit_counts(*np.histogram(x, edges), seed=0).quantile(0.99), 60)


def test_a_fine_histogram_is_nearly_as_good_as_its_values():
    x = R(0).normal(size=5000)
    binned = sd.fit_counts(*np.histogram(x, 30), method="laplace", seed=0)
    assert width(binned.quantile(0.5)) < 1.3 * width(fit(x).quantile(0.5))
    assert width(binned.mean()) < 1.3 * width(fit(x).mean())


def test_running_totals_are_refused_until_they_are_named():
    totals = [665, 1981, 4075, 4789, 4978, 5000]
    with pytest.raises(sd.DataError, match="cumulative=True"):
        sd.fit_counts(totals, LATENCY)
    result = sd.fit_counts(totals, LATENCY, cumulative=True, method="laplace", seed=0)
    assert (result.n, result.ppf(0.5)) == (5000, pytest.approx(0.12, abs=0.01))
    assert result.update((totals, LATENCY), cumulative=True, seed=0).n == 10_000
    assert sd.fit_counts(totals, LATENCY, cumulative=False, method="laplace", seed=0).n == 21_488
    with pytest.raises(sd.DataError, match="cannot decrease"):
        sd.fit_counts(totals[::-1], LATENCY, cumulative=True)


def series(rng, shape=4000):
    return signal.lfilter([np.sqrt(1 - 0.95**2)], [1, -0.95], rng.normal(size=shape))


def test_a_dependent_series_gets_intervals_to_match():
    medians = [fit(series(rng), dependent=True).quantile(0.5) for rng in R(0).spawn(20)]
    assert_covers([holds(median, 0) for median in medians])
    error = np.sqrt(1.95 / 0.05 / 4000)  # of the mean
    assert 3 * error < np.median([width(median) for median in medians]) < 6 * error


def test_a_chain_that_stays_put_has_no_atoms():
    rng, chain = R(0), [0.0]
    for step, u in zip(rng.normal(0, 10, 8000), rng.random(8000), strict=True):
        accepted = np.log(u) < (chain[-1] ** 2 - (chain[-1] + step) ** 2) / 2
        chain.append(chain[-1] + step * accepted)
    result = fit(chain[1:], dependent=True)
    assert (result.n, result.atoms, len(peaks(result))) == (8000, {}, 1)
    assert not result.pmf(chain[100:]).any()
    assert holds(result.std(), np.std(chain))
    assert width(result.mean()) > 3 * 3.92 * stats.sem(chain)


def test_draws_are_dependent_by_default():
    draws = xr.DataArray(series(R(0), (4, 1000)), dims=("chain", "draw"))
    wide, narrow = (width(fit(draws.T, dependent=given).mean()) for given in (None, False))
    assert wide > 4 * narrow


def test_dependence_in_a_plain_column_is_pointed_out_but_not_assumed(tmp_path):
    x = series(R(0))
    result, ordered = fit(x), fit(np.sort(x))
    assert result.mean() == ordered.mean()
    assert ordered.notes == fit(R(0).permutation(x)).notes == ()
    result.dashboard(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "Caution: the sampling is sound" in page
    for text in result.notes[0], result.summary(), page:
        assert "dependent=True" in text


@pytest.mark.parametrize("step", [0, 0.1])
def test_no_answer_depends_on_where_the_circle_is_joined(step):
    x = R(0).normal(0, 0.18, 500)
    x = np.round(x / step) * step if step else x
    here, there = fit(x, period=360), fit(x + 90, period=360)
    assert here.std() == pytest.approx(there.std(), rel=0.03)
    assert holds(here.std(), x.std())
    assert here.probability(359.85, 0.15) == pytest.approx(
        there.probability(89.85, 90.15), abs=0.01
    )
    gap = there.quantile([0.1, 0.9]).value - here.quantile([0.1, 0.9]).value
    assert gap % 360 == pytest.approx(90, abs=0.01)
    assert here.cdf([-1e-9, 180, 360]) == pytest.approx([0, np.mean(x >= 0), 1], abs=0.04)
    assert ((here.rvs(1000, seed=0) >= 0) & (here.rvs(1000, seed=0) <= 360)).all()


def test_quantiles_and_shifts_are_measured_round_the_data():
    late, early = (R(i).vonmises(0, 4, 2000) * 12 / np.pi + at for i, at in enumerate([1, -0.5]))
    a, b = fit(late, period=24), fit(early, period=24)
    quantiles = b.to_dict()["quantiles"]
    assert quantiles["0.5"]["value"] == pytest.approx(23.5, abs=0.2)
    assert quantiles["0.95"]["value"] == pytest.approx(24 + np.quantile(early, 0.95), abs=0.3)
    assert sd.compare(a, b).quantile([0.25, 0.5]).value == pytest.approx(1.5, abs=0.25)
    assert holds(sd.compare(a, b).probability_greater(), np.mean(late[:, None] > early))

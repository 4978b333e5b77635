"""Default fits of censored and truncated values, against the truth and Kaplan-Meier."""

import numpy as np
import pytest
from product_limit import kaplan_meier
from scipy import stats

import stepdensity as sd
from stepdensity.results import plot_groups

QUICK = {"method": "laplace", "seed": 1}
WIDE = 0.999  # so that a right interval holds the truth whatever the seed
TIMES = np.array([0.5, 1, 2, 3])
TRUTH = stats.weibull_min(1.5, scale=2.5)


def holds(lower, upper, truth):
    return bool(np.all((lower <= truth) & (truth <= upper)))


def trial(truth, n, seed):
    rng = np.random.default_rng(seed)
    x, end = truth.rvs(n, random_state=rng), rng.uniform(1, 4, n)
    return np.minimum(x, end), x > end


@pytest.fixture(scope="module")
def fit():
    exit, censored = trial(TRUTH, 800, seed=0)
    return sd.fit(exit, right_censored=censored, seed=1)


def test_the_curve_and_its_band_agree_with_kaplan_meier(fit):
    survival, error = kaplan_meier(TIMES, *trial(TRUTH, 800, seed=0))
    lower, upper = fit.band(TIMES, of="sf")
    assert np.all(np.abs(fit.sf(TIMES) - survival) < 1.96 * error)
    assert holds(0.6, 1.2, (upper - lower) / (2 * 1.96 * error))


@pytest.mark.parametrize("kind", ["pointwise", "simultaneous"])
def test_the_hazard(fit, kind):
    lower, upper = fit.band(TIMES, of="hazard", kind=kind, prob=WIDE)
    assert holds(lower, upper, TRUTH.pdf(TIMES) / TRUTH.sf(TIMES))
    assert not holds(lower, upper, TRUTH.pdf(TIMES))
    assert fit.hazard(TIMES) == pytest.approx(fit.pdf(TIMES) / fit.sf(TIMES), rel=0.02)


def test_the_restricted_mean_is_the_area_under_the_curve(fit):
    value, lower, upper = fit.restricted_mean([1, 3], prob=WIDE)
    assert holds(lower, upper, [TRUTH.expect(lambda x, t=t: min(x, t)) for t in (1, 3)])
    t = np.linspace(0, 3, 3001)
    assert value[1] == pytest.approx(np.trapezoid(fit.sf(t), t), abs=0.01)


def test_past_the_last_follow_up_limits_are_one_sided(fit):
    last = fit.band(3.99, of="sf")
    assert fit.band(6, of="sf") == pytest.approx((0, last[1]), abs=0.01)
    assert fit.band(6, of="hazard") == (0, np.inf)
    assert (fit.mean().upper, fit.quantile(0.99).upper) == (np.inf, np.inf)
    assert fit.quantile(0.99).lower <= 4
    assert np.isfinite(fit.quantile(0.5).upper)


def test_no_mode_is_claimed_at_the_edge_of_what_was_seen():
    x = np.random.default_rng(0).normal(10, 2, 2000)
    assert not sd.fit(np.minimum(x, 9), right_censored=x > 9, **QUICK).modes()
    assert not sd.fit(np.maximum(x, 11), left_censored=x < 11, **QUICK).modes()
    (mode,) = sd.fit(np.minimum(x, 13), right_censored=x > 13, **QUICK).modes()
    assert mode == pytest.approx((10, 1), abs=0.5)


def test_a_plateau_of_survivors_stays():
    rng = np.random.default_rng(0)
    x, end = (
        np.where(rng.random(600) < 0.4, np.inf, rng.exponential(size=600)),
        rng.uniform(2, 12, 600),
    )
    fit = sd.fit(np.minimum(x, end), right_censored=x > end, **QUICK)
    lower, upper = fit.band([6, 11], of="sf", prob=WIDE)
    assert holds(lower, upper, 0.4)
    assert lower.min() > 0.25


def test_late_entry_is_allowed_for():
    rng = np.random.default_rng(0)
    x, entry = TRUTH.rvs(3000, random_state=rng), rng.uniform(-0.5, 3, 3000).clip(0)
    x, entry = x[x > entry], entry[x > entry]
    right, naive = sd.fit(x, truncation=(entry, None), **QUICK), sd.fit(x, **QUICK)
    assert holds(*right.band(TIMES, of="sf", prob=WIDE), TRUTH.sf(TIMES))
    assert not holds(*naive.band(TIMES, of="sf", prob=WIDE), TRUTH.sf(TIMES))


def test_a_threshold_for_all_is_said_to_be_a_condition():
    x = TRUTH.rvs(1000, random_state=0)
    fit = sd.fit(x[x > 1], truncation=(1, None), **QUICK)
    assert holds(*fit.band(2, of="sf", prob=WIDE), TRUTH.sf(2) / TRUTH.sf(1))
    assert any("No value below 1 could have been seen" in note for note in fit.notes)


@pytest.mark.parametrize("start", [0, 1])
def test_counts_without_their_zeros_whichever_way_the_window_is_written(start):
    x = np.random.default_rng(0).poisson(2, 3000)
    fit = sd.fit(x[x > 0], truncation=(start, None), **QUICK)
    assert fit.pmf([0, 1]) == pytest.approx([0, np.mean(x[x > 0] == 1)], abs=0.01)


def test_under_the_detection_limit_only_the_mass_is_known():
    x = np.random.default_rng(0).lognormal(size=400)
    fit = sd.fit(np.maximum(x, 0.6), left_censored=x < 0.6, **QUICK)
    assert fit.band(0.3, of="cdf") == pytest.approx((0, fit.band(0.6, of="cdf")[1]), abs=0.01)
    assert holds(*fit.quantile([0.1, 0.5], prob=WIDE)[1:], stats.lognorm(1).ppf([0.1, 0.5]))
    assert fit.quantile(0.1).lower <= 0


def test_censored_counts_keep_their_limits_out():
    x = np.random.default_rng(0).poisson(5, 20_000)
    fit = sd.fit(x.clip(3, 7), left_censored=x < 3, right_censored=x > 7, **QUICK)
    assert fit.cdf([2, 3, 6, 7]) == pytest.approx(
        [np.mean(x <= k) for k in (2, 3, 6, 7)], abs=0.005
    )


def test_an_atom_among_censored_rows_gets_its_share():
    rng = np.random.default_rng(0)
    x, end = np.where(rng.random(3000) < 0.3, 3.0, rng.gamma(3, size=3000)), rng.uniform(0, 8, 3000)
    entry = rng.uniform(-2, 2, 3000).clip(0)
    for seen, truncation in (end > 0, None), (np.minimum(x, end) > entry, entry):
        window = None if truncation is None else (entry[seen], None)
        fit = sd.fit(
            np.minimum(x, end)[seen], right_censored=(x > end)[seen], truncation=window, **QUICK
        )
        assert holds(*fit.probability(2.999, 3, prob=WIDE)[1:], 0.3)
        assert fit.atoms[3].lower > np.mean((x == 3) & (x < end))


def test_copies_of_one_exact_value_are_an_atom():
    fit = sd.fit([2] * 20 + [3] * 9 + [5], right_censored=np.arange(30) >= 20, **QUICK)
    assert fit.pmf(2) == pytest.approx(2 / 3)


def test_heaped_times_stay_with_kaplan_meier():
    exit, censored = trial(TRUTH, 20_000, seed=0)
    exit = np.where(np.arange(exit.size) % 3, exit.round(2), np.ceil(2 * exit) / 2)
    times = np.array([0.99, 1, 1.99, 2, 3])
    survival, error = kaplan_meier(times, exit, censored)
    fit = sd.fit(exit, right_censored=censored, **QUICK)
    lower, upper = fit.band(times, of="sf")
    assert np.all(np.abs(fit.sf(times) - survival) < 1.96 * error)
    assert holds(0.6, 1.3, (upper - lower) / (2 * 1.96 * error))


def test_weights_act_on_censored_rows_at_any_scale():
    exit, censored = trial(TRUTH, 600, seed=0)
    weights = np.where(censored, 3.0, 1.0)
    first, second = (
        sd.fit(exit, right_censored=censored, weights=c * weights, **QUICK) for c in (1, 1e6)
    )
    copies = weights.astype(int)
    survival, error = kaplan_meier(TIMES, exit.repeat(copies), censored.repeat(copies))
    assert first.sf(TIMES) == pytest.approx(second.sf(TIMES), abs=0.005)
    assert np.all(np.abs(first.sf(TIMES) - survival) < 3 * error)


def test_two_arms(fit):
    other = stats.weibull_min(1.5, scale=2.5 * 2 ** (2 / 3))  # half the hazard
    exit, censored = trial(other, 800, seed=1)
    arms = {"control": fit, "treated": sd.fit(exit, right_censored=censored, **QUICK)}
    difference = sd.compare(arms["treated"], fit)
    ratio = difference.hazard_ratio([1, 2, 9], prob=WIDE)
    assert holds(ratio.lower, ratio.upper, 0.5)
    assert (ratio.upper[:2] < 1).all()
    assert ratio.upper[2] == np.inf
    assert holds(*difference.band(TIMES, of="sf", prob=WIDE), other.sf(TIMES) - TRUTH.sf(TIMES))
    gain = other.expect(lambda x: min(x, 3)) - TRUTH.expect(lambda x: min(x, 3))
    _, lower, upper = difference.restricted_mean(3, prob=WIDE)
    assert 0 < lower < gain < upper
    texts = [text.get_text() for text in plot_groups(arms).texts]
    assert {"control at risk", "treated at risk", "800"} <= set(texts)


def test_plots_show_the_steps(fit):
    (steps,) = (line for line in fit.plot().lines if line.get_label() == "Kaplan-Meier")
    x, y = steps.get_data()
    assert np.interp(TIMES, x, y) == pytest.approx(
        kaplan_meier(TIMES, *trial(TRUTH, 800, seed=0))[0], abs=1e-4
    )
    assert fit.plot(kind="hazard", reference=TRUTH).get_ylabel() == "Hazard"


def test_saving_updating_and_the_dashboard(tmp_path):
    exit, censored = trial(TRUTH, 400, seed=0)
    entry = np.minimum(exit / 2, np.arange(400) % 2)
    old, new = (
        {"right_censored": censored[s], "truncation": (entry[s], None)}
        for s in (slice(200), slice(200, None))
    )
    first = sd.fit(exit[:200], **old, **QUICK)
    first.save(tmp_path / "fit.nc")
    loaded = sd.load(tmp_path / "fit.nc")
    assert loaded.to_dict() == first.to_dict()
    together = sd.fit(exit, right_censored=censored, truncation=(entry, None), **QUICK)
    assert loaded.update(exit[200:], seed=1, **new).sf(TIMES) == pytest.approx(
        together.sf(TIMES), abs=0.005
    )
    with pytest.raises(sd.DataError, match="give their truncation"):
        loaded.update(exit[200:])
    loaded.dashboard(tmp_path / "fit.html")
    assert f"{censored[:200].sum()} right-censored" in (tmp_path / "fit.html").read_text()

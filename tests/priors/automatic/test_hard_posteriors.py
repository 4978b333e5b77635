"""Data whose posteriors are hard to sample, with the answers that the counts dictate."""

import numpy as np
import pytest
from scipy import stats

import stepdensity as sd

JAGGED = np.array([1000, 0, 500, 3, 2000, 0, 0, 40])


@pytest.mark.parametrize("counts", [JAGGED, 1000 * JAGGED, 10**6 * np.array([50, 200, 10])])
def test_buckets_get_their_multinomial_posterior_at_any_count(counts):
    fit = sd.fit_counts(counts, np.arange(counts.size + 1), seed=1)
    heights, ess = fit.idata["posterior"]["heights"].values, fit.idata.attrs["min_ess"]
    inside = (fit.edges[:-1] >= 0) & (fit.edges[1:] <= 1)
    first = heights[..., inside] @ np.diff(fit.edges)[inside]
    share = counts[0] / counts.sum()
    error = np.sqrt(share * (1 - share) / counts.sum())
    assert ess >= 1000
    assert abs(first.mean() - share) < error
    assert first.std() == pytest.approx(error, rel=0.2)
    lower, upper = fit.quantile(share / 2)[1:]
    assert upper - lower > 0.01  # where in the bucket the values lie stays unknown


def test_distant_clusters_keep_their_shares():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.normal(-30, 0.02, 370), rng.random(280), rng.normal(100, 10, 6)])
    fit = sd.fit(x, seed=1)
    assert fit.idata.attrs["min_ess"] >= 1000
    assert fit.cdf([-29, 2]) == pytest.approx([370 / 656, 650 / 656], abs=0.01)


def test_scales_too_far_apart_for_any_axis():
    fit = sd.fit([-1, 0, 1.4e13], method="laplace", seed=0)
    assert np.isfinite(fit.logpdf([-1, 0, 1.4e13])).all()


def test_resampled_values_give_no_false_modes():
    rng = np.random.default_rng(1)
    fit = sd.fit(rng.choice(rng.normal(size=300), 5000), method="laplace", seed=0)
    assert sum(mode.probability > 0.5 for mode in fit.modes()) == 1


def test_draws_on_a_circle_have_no_seam():
    fit = sd.fit(
        np.random.default_rng(2).normal(0, 3, 500) % 24, period=24, method="laplace", seed=0
    )
    logs = np.log(fit.idata["posterior"]["heights"].values)
    steps = (logs - np.roll(logs, 1, axis=-1)).std(axis=(0, 1))
    assert steps[0] < 1.5 * max(steps[1], steps[-1])


def test_values_rounded_before_a_logarithm_give_no_spikes():
    x = np.log(np.round(4 * np.random.default_rng(3).normal(12, 1.5, 5000)) / 4)
    at = np.linspace(2.2, 2.7, 2000)
    truth = stats.norm(12, 1.5).pdf(np.exp(at)) * np.exp(at)
    assert sd.fit(x, method="laplace", seed=0).pdf(at) == pytest.approx(truth, abs=0.25)


def test_two_significant_figures_give_no_spike_at_a_power_of_ten():
    truth = stats.lognorm(1.5, scale=20)
    x = [float(f"{value:.2g}") for value in truth.rvs(5000, random_state=4)]
    at = np.linspace(90, 115, 200)
    assert sd.fit(x, method="laplace", seed=0).pdf(at) == pytest.approx(truth.pdf(at), rel=0.15)


@pytest.mark.parametrize("scale", [1, 30, 1000])
def test_jagged_buckets_get_no_spikes_inside(scale):
    fit = sd.fit_counts(scale * JAGGED, np.arange(JAGGED.size + 1), method="laplace", seed=0)
    inside = np.linspace(4.05, 4.95, 50)
    assert fit.pdf(inside) == pytest.approx(JAGGED[4] / JAGGED.sum(), rel=0.25)


def test_a_far_cluster_of_near_ties_keeps_its_share():
    rng = np.random.default_rng(0)
    x = np.r_[rng.random(2000), rng.normal(-8, 0.2, 30), rng.normal(300, 1e-7, 14)]
    assert sd.fit(x, method="laplace", seed=0).sf(200) == pytest.approx(14 / x.size, rel=0.25)

"""The default fit against known densities. The accuracy benchmark measures this at length."""

import numpy as np
import pytest
from scipy import stats

import stepdensity as sd

TRUTHS = [stats.gumbel_r(), stats.t(4), stats.laplace(), stats.gamma(2), stats.dweibull(2.5)]
LEVELS = np.linspace(0.01, 0.99, 100)


def test_bands_hold_the_truth_and_the_estimate_beats_a_kernel():
    rng = np.random.default_rng(0)
    held, held_by_narrow, log_ratios = [], [], []
    for truth in TRUTHS * 6:
        x, at = truth.rvs(500, random_state=rng), truth.ppf(LEVELS)
        fit, f = sd.fit(x, method="laplace", seed=rng), truth.pdf(at)
        for shares, prob in ((held, 0.95), (held_by_narrow, 0.5)):
            lower, upper = fit.band(at, prob=prob)
            shares.append(np.mean((lower <= f) & (f <= upper)))
        errors = [np.sum((pdf(at) - f) ** 2 / f) for pdf in (fit.pdf, stats.gaussian_kde(x))]
        log_ratios.append(np.log(errors[0] / errors[1]))
    assert abs(np.mean(held) - 0.95) < 3 * stats.sem(held)
    assert np.mean(held_by_narrow) < 0.7  # so the bands are not simply wide
    assert np.exp(np.mean(log_ratios)) < 0.6


@pytest.mark.parametrize("sampler", ["random", "normal", "standard_exponential", "standard_cauchy"])
def test_about_one_observation_is_expected_beyond_the_largest(sampler):
    draw, n = getattr(np.random.default_rng(1), sampler), 200
    samples = [draw(size=n) for _ in range(12)]
    beyond = [(n + 1) * sd.fit(x, method="laplace", seed=0).sf(x.max()) for x in samples]
    assert 0.6 < np.mean(beyond) < 1.5


def test_a_small_second_group_does_not_end_in_a_cliff():
    rng, truth = np.random.default_rng(4), stats.norm(550, 25).isf(0.01 / 0.3)
    samples = np.where(
        rng.random((40, 60)) < 0.7, *rng.normal([[[420]], [[550]]], [[[30]], [[25]]], (2, 40, 60))
    )
    answers = [sd.fit(x, method="laplace", seed=0).quantile(0.99) for x in samples]
    held = sum(answer.lower <= truth <= answer.upper for answer in answers)
    assert held >= stats.binom(40, 0.9).ppf(0.01)
    assert np.sum(samples.max(axis=1) < truth) > 15  # so the intervals must reach past the data


def test_nuts_and_laplace_agree_on_a_mixture_of_candidates():
    x = np.random.default_rng(2).gamma(5, size=400)
    nuts, laplace = (sd.fit(x, method=method, seed=1).idata for method in ("nuts", "laplace"))
    assert (nuts.attrs["method"], laplace.attrs["method"]) == ("nuts", "laplace")
    assert nuts.attrs["min_ess"] >= 1000
    assert nuts["candidates"].sizes["candidate"] > 1
    a, b = (idata["posterior"]["heights"].values for idata in (nuts, laplace))
    error = a.std((0, 1)) * np.sqrt(1 / nuts.attrs["min_ess"] + 1 / laplace.attrs["min_ess"])
    assert (np.abs(a.mean((0, 1)) - b.mean((0, 1))) < 4.5 * error).all()

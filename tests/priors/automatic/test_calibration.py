"""The default fit against known densities. The accuracy benchmark measures this at length."""

import numpy as np
import pytest
from scipy import stats

import stepdensity as sd
from stepdensity.inference.sampling import sample_posterior
from stepdensity.models import Likelihood

TRUTHS = [stats.gumbel_r(), stats.t(4), stats.laplace(), stats.gamma(2), stats.dweibull(2.5)]
LEVELS = np.linspace(0.01, 0.99, 100)


def ranks(prior, truths, n, *, counted):
    """Return where the truth lies in the posterior, for five probabilities of each of `truths`."""
    rng, widths, found = np.random.default_rng(0), prior.partition.widths, []
    starts = np.searchsorted(prior.edges, [-np.inf, -1.5, -0.5, 0.5, 1.5])
    for masses in truths * widths:
        likelihood = Likelihood(counted * rng.multinomial(n, masses / masses.sum()))
        idata = sample_posterior(prior.given(likelihood), method="laplace", draws=250, seed=rng)
        draws = np.add.reduceat(np.vstack(idata["posterior/heights"].values) * widths, starts, 1)
        found.append(np.mean(draws < np.add.reduceat(masses, starts), axis=0))
    return np.array(found)


@pytest.mark.slow
def test_simulation_based_calibration_on_draws_from_the_prior():
    prior = sd.fit(np.random.default_rng(0).normal(size=100), method="laplace", seed=0).prior
    truths = prior.draw(150, seed=1)

    def least_p_value(found):
        """Test the ranks, and their distances from the middle, for uniformity."""
        columns = np.hstack([found, 2 * np.abs(found - 0.5)]).T
        return min(stats.kstest(column, "uniform").pvalue for column in columns) * len(columns)

    assert least_p_value(ranks(prior, truths, 100, counted=1.0)) > 0.01
    assert least_p_value(ranks(prior, truths[:75], 100, counted=3.0)) < 0.01


def test_the_prior_gives_densities_and_fits_other_values_on_its_bins(tmp_path):
    rng = np.random.default_rng(0)
    fit = sd.fit(rng.gamma(2, size=200), method="laplace", seed=0)
    heights = fit.prior.draw(50, seed=1)
    assert heights @ np.diff(fit.edges) == pytest.approx(np.ones(50))
    fit.save(tmp_path / "fit.nc")
    assert sd.load(tmp_path / "fit.nc").prior.draw(50, seed=1) == pytest.approx(heights)
    other = sd.fit(rng.gamma(4, size=500), prior=fit.prior, method="laplace", seed=0)
    assert np.array_equal(other.edges, fit.edges)
    assert other.quantile(0.5).value == pytest.approx(stats.gamma(4).median(), abs=0.3)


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
    assert 0.93 < np.mean(held) < 0.99
    assert 0.42 < np.mean(held_by_narrow) < 0.62  # so the bands are not simply wide
    assert np.exp(np.mean(log_ratios)) < 0.6


@pytest.mark.parametrize(
    "law",
    [
        stats.uniform(),
        stats.norm(),
        stats.expon(),
        pytest.param(stats.cauchy(), marks=pytest.mark.xfail(reason="about half", strict=True)),
    ],
)
def test_the_mass_beyond_the_largest_value_is_right_on_average(law):
    samples = law.rvs((12, 200), random_state=np.random.default_rng(1))
    beyond = [sd.fit(x, method="laplace", seed=0).sf(x.max()) for x in samples]
    assert 0.6 < np.mean(beyond) / law.sf(samples.max(axis=1)).mean() < 1.6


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
    a, b = (np.log(idata["posterior"]["heights"].values) for idata in (nuts, laplace))
    error = a.std((0, 1)) * np.sqrt(1 / nuts.attrs["min_ess"] + 1 / laplace.attrs["min_ess"])
    assert (np.abs(a.mean((0, 1)) - b.mean((0, 1))) < 4.5 * error).all()

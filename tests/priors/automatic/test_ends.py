"""Ends, tails and tiny samples. `benchmarks/tails.py` measures their coverage at length."""

import numpy as np
import pytest
from scipy import stats

import stepdensity as sd

SAMPLES = 12
FEWEST = stats.binom(SAMPLES, 0.9).ppf(0.02)  # of intervals that should hold the truth


def fits(law, n, **options):
    samples = law.rvs((SAMPLES, n), random_state=np.random.default_rng(n))
    return [sd.fit(x, method="laplace", seed=0, **options) for x in samples]


def held(answers, truth):
    return sum(answer.lower <= truth <= answer.upper for answer in answers)


def test_a_few_positive_values_do_not_rule_out_a_negative_one():
    answers = [fit.probability(None, 0) for fit in fits(stats.truncnorm(-1.5, np.inf, 1.5), 15)]
    assert all(answer.lower > 0 for answer in answers)
    assert held(answers, stats.norm.cdf(-1.5)) >= FEWEST


def test_many_values_that_crowd_toward_zero_make_it_all_but_a_bound():
    x = np.random.default_rng(0).exponential(size=2000)
    supposed, stated = (sd.fit(x, bounds=b, method="laplace", seed=0) for b in (None, (0, None)))
    assert stated.cdf(0) == 0 < supposed.cdf(0) < 1e-4
    assert supposed.pdf(0) == pytest.approx(stated.pdf(0), rel=0.1)


@pytest.mark.parametrize(
    ("law", "options"), [(stats.gamma(0.3), {}), (stats.beta(0.3, 5), {"bounds": (0, 1)})]
)
def test_a_pole_is_followed(law, options):
    assert held([fit.quantile(0.01) for fit in fits(law, 500, **options)], law.ppf(0.01)) >= FEWEST


def test_a_stop_loss_premium_covers():
    retention = stats.pareto(1.5).ppf(0.99)
    own = fits(stats.pareto(1.5), 500)
    answers = [fit.expectation(lambda x: np.maximum(x - retention, 0)) for fit in own]
    assert held(answers, 2 / np.sqrt(retention)) >= FEWEST


def test_a_layer_beyond_the_data_is_the_integral_of_the_survival_function():
    x = stats.pareto(1.3).rvs(2000, random_state=1)
    fit, layer = sd.fit(x, method="laplace", seed=0), np.linspace(4, 8, 201) * x.max()
    answer = fit.expectation(lambda x: np.clip(x, layer[0], layer[-1]) - layer[0])
    assert answer.value == pytest.approx(np.trapezoid(fit.sf(layer), layer), rel=0.01)
    assert 0 < answer.lower < answer.value < answer.upper < np.inf


def test_a_tail_with_no_variance_gives_the_std_no_upper_limit():
    own = fits(stats.pareto(1.16), 3000)
    assert all(np.isfinite(fit.std().lower) and fit.std().upper == np.inf for fit in own)
    assert held([fit.mean() for fit in own], stats.pareto(1.16).mean()) >= FEWEST


def test_the_std_of_a_wide_lognormal_covers():
    law = stats.lognorm(2)
    assert held([fit.std() for fit in fits(law, 100)], law.std()) >= FEWEST


@pytest.mark.parametrize("law", [stats.norm(), stats.gamma(3, scale=3**-0.5)])
def test_light_tails_keep_useful_intervals(law):
    assert max(fit.std().upper for fit in fits(law, 100)) < 2


@pytest.mark.parametrize("n", [2, 3, 5])
def test_tiny_samples_get_intervals_about_as_wide_as_students(n):
    samples = np.random.default_rng(n).normal(size=(SAMPLES, n))
    own = [sd.fit(x, method="laplace", seed=0) for x in samples]
    students = 2 * stats.t(n - 1).ppf(0.975) * stats.sem(samples, axis=1)
    assert np.median([np.ptp(fit.mean()) for fit in own] / students) == pytest.approx(1, abs=0.3)
    assert held([fit.mean() for fit in own], 0) >= FEWEST
    assert held([fit.std() for fit in own], 1) >= FEWEST


def test_a_vast_last_bucket_does_not_pile_its_mass_against_the_far_edge():
    counts, edges = [32, 186, 316, 165, 100, 152, 49], [0, 1e4, 2.5e4, 5e4, 7.5e4, 1e5, 2e5, 1e8]
    fit = sd.fit_counts(counts, edges, method="laplace", seed=0)
    assert fit.mean().value == pytest.approx(75_000, rel=0.1)
    assert fit.quantile(0.99).value == pytest.approx(406_000, rel=0.25)
    assert fit.quantile(0.99).lower < 406_000 < fit.quantile(0.99).upper


def test_a_flat_circle_has_no_mode():
    for fit in fits(stats.uniform(0, 24), 1000, period=24):
        assert not any(mode.probability > 0.9 for mode in fit.modes())


@pytest.mark.parametrize("seed", range(3))
def test_three_steps_have_one_mode_and_do_not_ring(seed):
    rng = np.random.default_rng(seed)
    x = rng.choice(3, 6000, p=[0.1, 0.8, 0.1]) + rng.random(6000)
    fit = sd.fit(x, method="laplace", seed=0)
    assert sum(mode.probability > 0.9 for mode in fit.modes()) == 1
    assert fit.pdf(np.linspace(0.9, 2.1, 5000)).max() < 0.9

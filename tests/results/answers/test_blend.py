"""The Dirichlet process around a density that is known exactly."""

import numpy as np
import pytest
from scipy import stats

from stepdensity.data import tally
from stepdensity.data.recording.rounding import Grid
from stepdensity.results.answers.distribution import Distribution

N, CELLS = 2000, 400


def around_uniform(x, grid=None):
    """The density is uniform on (−½, CELLS − ½) in every draw."""
    edges, none = np.linspace(0, CELLS, 5) - 0.5, np.zeros(0)
    heights, sample = np.full((4000, 4), 1 / CELLS), tally(x).histogram
    return Distribution(edges, heights, none, none, np.zeros((4000, 0)), grid=grid, sample=sample)


@pytest.mark.parametrize("alpha", [200, 2000, 20_000])
def test_the_concentration_is_recovered_from_the_ties(alpha):
    rng = np.random.default_rng(0)
    samples = [rng.choice(CELLS, N, p=rng.dirichlet([alpha / CELLS] * CELLS)) for _ in range(9)]
    weights = [around_uniform(x, Grid(0.0, 1.0)).blend.weight for x in samples]
    assert np.median(weights) == pytest.approx(alpha / (alpha + N), abs=0.05)


def test_lumpy_values_get_the_bayesian_bootstrap():
    distribution = around_uniform(np.repeat([10.1, 77.7, 300.3], [200, 1000, 800]))
    draws = distribution.cdf_draws(np.array(77.7))
    assert stats.kstest(draws, stats.beta(1200, 800).cdf).statistic < 0.04
    assert stats.kstest(draws, stats.beta(600, 400).cdf).statistic > 0.06


def test_untied_values_leave_the_density_alone_unless_it_misfits():
    x = np.random.default_rng(0).uniform(-0.5, CELLS - 0.5, N)
    assert around_uniform(x).blend.weight == 1
    misfit, points = around_uniform(0.8 * x), np.linspace(0, CELLS, 50)
    assert misfit.cdf(points) == pytest.approx(stats.ecdf(0.8 * x).cdf.evaluate(points), abs=0.002)
    assert not misfit.predictive.pmf(0.8 * x).any()

import numpy as np
import pytest
from observed import exact

from stepdensity.models import Observations
from stepdensity.models.observations import Cells
from stepdensity.priors.automatic import AutomaticPrior
from stepdensity.priors.automatic.layouts.order import OrderStatistics
from stepdensity.priors.automatic.search import search


def edges_for(observations):
    return AutomaticPrior.of(observations).edges


def width_at(edges, x):
    return np.diff(edges)[np.searchsorted(edges, x) - 1]


def test_order_statistics_spread_a_cell_evenly_and_skip_gaps():
    order = OrderStatistics(Cells(*np.array([[0.0, 5], [1, 7], [10, 30]])))
    assert order.n == 40
    assert order([0, 5, 25, 40]) == pytest.approx([0, 0.5, 6, 7])


@pytest.mark.parametrize(
    ("draw", "ends"),
    [
        (lambda rng: rng.random(2000), ["cliff", "cliff"]),
        (lambda rng: 100 + rng.gamma(2, size=2000), ["slope", "tail"]),
        (lambda rng: rng.standard_t(5, size=2000), ["tail", "tail"]),
    ],
)
def test_the_evidence_tells_cliffs_slopes_and_tails_apart(draw, ends):
    rng, right = np.random.default_rng(0), []
    for _ in range(10):
        prior = AutomaticPrior.of(observations := exact(draw(rng)))
        found = search(prior.catalogues, observations.on(prior.partition))
        best = max(found, key=lambda weighed: weighed.log_posterior)
        right.append([end.kind for end in best.submodel.layout.ends] == ends)
    assert sum(right) >= 8


def test_a_narrow_peak_of_little_mass_gets_narrow_bins():
    rng = np.random.default_rng(1)
    background = rng.normal(size=20_000)
    with_peak = np.append(background, rng.normal(0.7, 0.002, 200))
    assert width_at(edges_for(exact(with_peak)), 0.7) < 0.002
    assert width_at(edges_for(exact(background)), 0.7) > 0.01


@pytest.mark.parametrize("outlier", [1e3, 1e9, 1e30])
def test_an_outlier_costs_few_bins_and_none_of_the_resolution(outlier):
    edges = edges_for(exact(np.append(np.random.default_rng(2).normal(size=2000), outlier)))
    assert edges.size < 300
    assert width_at(edges, 0) < 0.06
    assert edges[-1] > outlier


def test_clusters_of_near_ties_leave_bins_for_the_tail():
    rng = np.random.default_rng(3)
    x = (1 + rng.pareto(1.3, 150)).repeat(15) + rng.normal(0, 1e-9, 2250)
    edges = edges_for(exact(x))
    assert width_at(edges, np.quantile(x, 0.98)) < np.quantile(x, 0.98)


def test_bins_follow_a_pole_past_the_smallest_value():
    x = np.random.default_rng(4).gamma(0.3, size=500)
    edges = edges_for(exact(x, support=(0, np.inf)))
    assert edges[0] == 0 < edges[1] < x.min() / 10


def test_each_rounding_cell_of_a_circle_gets_its_own_bin():
    centres = np.arange(0.0, 361, 10)
    lower, upper = (centres - 5).clip(0), (centres + 5).clip(max=360)
    cells = Observations(lower, upper, 50 * (upper - lower), (0, 360), step=10, periodic=True)
    assert edges_for(cells) == pytest.approx(np.append(lower, 360))


def test_open_buckets_alone_are_refused():
    buckets = Cells(*np.array([[-np.inf, 0], [0, np.inf], [5, 7]]))
    with pytest.raises(ValueError, match="two finite edges"):
        OrderStatistics(buckets)

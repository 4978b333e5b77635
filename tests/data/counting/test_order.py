import numpy as np
import pytest
from scipy.signal import lfilter

from stepdensity.data import tally
from stepdensity.errors import DataError


def series(rho, n, seed=0):
    return lfilter([1], [1, -rho], np.random.default_rng(seed).normal(size=n))


@pytest.mark.parametrize("dependent", [False, True])
@pytest.mark.parametrize("rho", [0, 0.5, 0.9])
def test_the_autocorrelation_time_is_that_of_theory(rho, dependent):
    inflation = tally(series(rho, 50_000), dependent=dependent).order.inflation
    assert inflation == pytest.approx((1 + rho) / (1 - rho), rel=0.25)


def test_dependence_in_spread_alone_counts():
    x = np.exp(series(0.99, 20_000) / 7) * series(0, 20_000, seed=1)
    assert tally(x, dependent=True).order.inflation > 10


def test_batches_of_a_series_add_up():
    x = series(0.9, 40_000).repeat(2)
    whole, parts = tally(x, dependent=True), tally(x[:30_000], dependent=True).extended(x[30_000:])
    assert whole.n == parts.n == parts.histogram.weights.sum() == x.size
    assert parts.histogram.counts.sum() == x.size / 2
    assert parts.order.inflation == pytest.approx(whole.order.inflation, rel=0.2)


def test_frequencies_have_no_order():
    with pytest.raises(DataError, match="no order"):
        tally([1, 2], frequencies=[3, 4], dependent=True)

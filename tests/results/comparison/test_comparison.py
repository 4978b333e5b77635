import numpy as np
import pytest
from dirichlet_fits import dirichlet_fit, fit_of, with_open_bucket
from scipy import stats

import stepdensity as sd

N = 5000


@pytest.fixture(scope="module")
def shifted():
    a = fit_of(stats.norm(0.5), np.linspace(-3.5, 4.5, 33), N)
    return sd.compare(a, fit_of(stats.norm, np.linspace(-4, 4, 26), N))


def test_shift_and_probability_of_superiority_on_different_partitions(shifted):
    shift = shifted.quantile(0.5)
    assert shift.value == pytest.approx(0.5, abs=0.005)
    assert shift.upper - shift.lower == pytest.approx(3.92 * np.sqrt(np.pi / N), rel=0.1)
    greater = shifted.probability_greater()
    assert greater.value == pytest.approx(stats.norm.cdf(0.5 / np.sqrt(2)), abs=0.001)
    placements = stats.norm.cdf(stats.norm.rvs(0.5, size=100_000, random_state=1))
    error = np.sqrt(2 * placements.var() / N)
    assert greater.upper - greater.lower == pytest.approx(3.92 * error, rel=0.1)
    assert shifted.probability(0).value == pytest.approx(stats.norm.cdf(0.5) - 0.5, abs=0.002)


@pytest.mark.parametrize("of", ["pdf", "cdf"])
def test_bands_hold_the_true_difference_and_nest(shifted, of):
    x = np.linspace(-2.5, 3, 200)
    truth = getattr(stats.norm(0.5), of)(x) - getattr(stats.norm, of)(x)
    lower, upper = shifted.band(x, of=of)
    outer = shifted.band(x, of=of, kind="simultaneous")
    assert (np.diff([outer[0], lower, truth, upper, outer[1]], axis=0) > 0).all()


def test_regions_lie_either_side_of_the_crossing(shifted):
    left, right = (
        max((r for r in shifted.regions() if r.sign == sign), key=lambda r: r.end - r.start)
        for sign in (-1, 1)
    )
    assert left.start < -1 < left.end < 0.25 < right.start < 1.5 < right.end
    assert "A is more likely from" in shifted.summary()


def test_fits_that_share_their_noise_are_still_independent():
    fit = fit_of(stats.norm, np.linspace(-4, 4, 21), N)
    difference = sd.compare(fit, fit)
    for both, one in [
        (difference.quantile(0.3), fit.quantile(0.3)),
        (difference.band(0.2), fit.band(0.2)),
    ]:
        assert both[-1] - both[-2] == pytest.approx(np.sqrt(2) * (one[-1] - one[-2]), rel=0.1)
    assert difference.regions() == []


def test_a_partition_that_ends_sooner_is_no_evidence_of_a_difference():
    short = dirichlet_fit([0, 1, 2], [100, 100])
    assert sd.compare(short, dirichlet_fit([0, 1, 2, 3], [100, 100, 1])).regions() == []
    *_, beyond = sd.compare(short, dirichlet_fit([0, 1, 2, 3], [100, 100, 30])).regions()
    assert beyond == pytest.approx((2, 3, -1), abs=0.01)


def test_tails_that_only_the_priors_tell_apart_are_no_difference():
    cells = [0.0, 1], [1.0, 2], [500.0, 500]
    light = dirichlet_fit([0, 1, 2, 50], [500, 500, 1e-3], cells=cells)
    heavy = dirichlet_fit([0, 1, 2, 50], [500, 500, 3], cells=cells)
    assert heavy.band(20, prob=0.99)[0] > light.band(20, prob=0.99)[1]
    assert sd.compare(light, heavy).regions() == []


def test_a_difference_at_a_shared_bound_is_kept():
    cells = [0.01, 1], [1.0, 2], [500.0, 500]
    a, b = (dirichlet_fit([0, 1, 2], c, cells=cells) for c in ([700, 300], [500, 500]))
    assert sd.compare(a, b).band(0)[0] > 0


def test_atoms_are_compared_and_ties_do_not_count():
    a = dirichlet_fit([0, 1], [200], atoms={0.0: 800})
    b = dirichlet_fit([0, 1], [500], atoms={0.0: 500})
    difference = sd.compare(a, b)
    assert difference.atoms[0].value == pytest.approx(0.3)
    assert difference.regions()[0] == (0, 0, 1)
    assert difference.probability_greater().value == pytest.approx(0.2 * (0.5 + 0.5 / 2))


def test_fits_of_atoms_alone():
    a, b = (
        dirichlet_fit([], [], atoms={1: 300, 2: 100}),
        dirichlet_fit([], [], atoms={1: 200, 2: 200}),
    )
    assert sd.compare(a, b).regions() == [(1, 1, 1), (2, 2, -1)]
    assert sd.compare(a, b).probability_greater().value == pytest.approx(0.25 * 0.5)


def test_nothing_is_claimed_inside_open_buckets():
    difference = sd.compare(with_open_bucket(), with_open_bucket(seed=1))
    assert difference.quantile(0.99)[1:] == (-np.inf, np.inf)
    assert difference.probability_greater().value == pytest.approx(0.5, abs=0.002)


def test_only_like_fits_compare():
    fit = dirichlet_fit([0, 1, 2], [5, 5])
    with pytest.raises(TypeError, match=r"call sd\.fit on the list"):
        sd.compare(fit, [1, 2, 3])
    with pytest.raises(ValueError, match="different periods"):
        sd.compare(fit, dirichlet_fit([0, 1, 2], [5, 5], periodic=True))

import numpy as np
import pytest
from scipy import stats

from stepdensity.inference.bands import credible_band


def curves(rng, size, points, roughness):
    """Skewed random curves that are sums of `roughness` waves, and narrow toward both ends."""
    t = np.linspace(0, 1, points)
    waves = np.cos(np.pi * np.arange(roughness)[:, None] * t) / np.sqrt(roughness)
    return np.exp(rng.standard_normal((size, roughness)) @ waves - 30 * (t - 0.5) ** 2)


def share_inside(band, draws):
    return ((draws >= band[0]) & (draws <= band[1])).all(axis=1).mean()


@pytest.mark.parametrize(("roughness", "copies"), [(3, 1), (20, 1), (400, 1), (20, 4)])
def test_simultaneous_band_holds_its_share_of_new_curves(roughness, copies):
    rng = np.random.default_rng(0)
    new = curves(rng, 5000, 400, roughness)
    shares = []
    for _ in range(4):
        draws = curves(rng, 2000 // copies, 400, roughness).repeat(copies, axis=0)
        shares.append(share_inside(credible_band(draws, kind="simultaneous"), new))
    assert 0.935 < np.mean(shares) < 0.975
    assert share_inside(credible_band(draws), new) < 0.9


def test_the_outermost_ranks_alone_would_fall_short():
    rng = np.random.default_rng(0)
    draws, new = curves(rng, 2000, 400, 400), curves(rng, 5000, 400, 400)
    assert share_inside([draws.min(axis=0), draws.max(axis=0)], new) < 0.85


def test_simultaneous_band_narrows_where_the_curves_do():
    width = np.ptp(
        credible_band(curves(np.random.default_rng(0), 2000, 51, 5), kind="simultaneous"), axis=0
    )
    assert width[0] < width[25] / 100


def test_points_that_never_vary_do_not_widen_the_rest():
    draws = np.random.default_rng(0).standard_normal((4000, 1))
    band = credible_band(np.pad(draws, [(0, 0), (3, 3)]), kind="simultaneous")
    assert band[:, 3] == pytest.approx([-1.96, 1.96], abs=0.15)
    assert not band[:, :3].any()


def test_intervals_match_the_exponential_distribution():
    draws = stats.expon.ppf((np.arange(20_000) + 0.5) / 20_000)[:, None]
    assert credible_band(draws, prob=0.9)[:, 0] == pytest.approx(
        stats.expon.interval(0.9), abs=0.002
    )
    assert credible_band(draws, prob=0.9, kind="hdi")[:, 0] == pytest.approx(
        [0, np.log(10)], abs=0.002
    )


def test_ball_has_the_radius_of_the_largest_of_ten_normals():
    draws = np.random.default_rng(0).standard_normal((20_000, 10))
    radius = np.ptp(credible_band(draws, kind="ball"), axis=0) / 2
    assert radius == pytest.approx(stats.norm.ppf((1 + 0.95**0.1) / 2), abs=0.04)


@pytest.mark.parametrize("options", [{"prob": 95}, {"prob": 0}, {"prob": "a"}, {"kind": "both"}])
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        credible_band(np.ones((10, 2)), **options)

import numpy as np
import pytest
from poisson_checks import LEVEL, same_law, same_rate
from scipy import stats

from stepdensity.improper import Box, Gaussian, Shell, gosset_rule, version_one, version_two

SHELL = Shell((0, 1), (1, 2))


def summaries(y):
    """Single values, and functions that depend on their joint law."""
    return [*y.T, y.mean(axis=1), y.std(axis=1), (y[:, -1] - y[:, -2]) / (y[:, 2] - y[:, 3])]


@pytest.mark.parametrize(("p", "region"), [(1, SHELL), (0.5, SHELL), (2, Box([(0, 1), (2, 3)]))])
def test_versions_one_and_two_agree_in_distribution(p, region):
    family = Gaussian(2, p)
    scale = 20_000 / family.mu0(region)
    one = version_one(family, region, 8, scale=scale, seed=1)
    two = version_two(family, region, 8, scale=scale, seed=2)
    assert same_rate(one, two)
    assert same_law(summaries(one.y), summaries(two.y))


def test_version_two_without_its_constant_has_too_many_sequences():
    one = version_one(Gaussian(2), SHELL, 2, scale=1000, seed=1)
    as_printed = version_two(Gaussian(2), SHELL, 2, scale=2 * 1000, seed=2)
    assert not same_rate(one, as_printed)


def test_the_gosset_rule_draws_from_the_predictive():
    family, y = Gaussian(3, 2), [0, 1, 3]
    extended = gosset_rule(family, np.tile(y, (20_000, 1)), 7, seed=3)
    assert (extended[:, :3] == y).all()
    joint = family.predictive(y, k=4).rvs(20_000, random_state=4)
    assert same_law(summaries(extended[:, 3:]), summaries(joint))
    assert stats.kstest(extended[:, -1], family.predictive(y).cdf).pvalue > LEVEL
    with_divisor_n = np.mean(y) + (extended[:, 3] - np.mean(y)) * np.sqrt(2 / 3)
    assert stats.kstest(with_divisor_n, family.predictive(y).cdf).pvalue < LEVEL


@pytest.mark.parametrize("version", [version_one, version_two])
def test_no_sequences_at_all_is_a_valid_outcome(version):
    assert version(Gaussian(2), SHELL, 5, scale=1e-12, seed=0).y.shape == (0, 5)


@pytest.mark.parametrize(
    ("version", "family", "length", "message"),
    [
        (version_one, Gaussian(3), 2, "at least 3"),
        (version_two, Gaussian(3), 5, "starts from pairs"),
        (version_two, Gaussian(2, 0), 5, "no test set"),
    ],
)
def test_bad_input_is_refused(version, family, length, message):
    with pytest.raises(ValueError, match=message):
        version(family, SHELL, length)

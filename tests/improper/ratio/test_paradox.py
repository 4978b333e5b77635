import numpy as np
import pytest
from ratio_families import ratio_family
from scipy import stats

from stepdensity.improper import Ratios, analysis_one, analysis_two

LOMAX = "1/(1+theta)^2"
THETA = np.array([0.1, 1, 4])


def test_the_two_analyses_differ_under_a_flat_measure_on_phi():
    family = ratio_family(0, LOMAX)
    assert analysis_one(family, 1).pdf(THETA) == pytest.approx(stats.betaprime(2, 3).pdf(THETA))
    assert analysis_two(family, 1).pdf(THETA) == pytest.approx(stats.betaprime(2, 2).pdf(THETA))


@pytest.mark.parametrize("z", [0.01, 4])
def test_the_two_analyses_agree_under_dphi_over_phi(z):
    family = ratio_family(1)
    assert analysis_one(family, z).pdf(THETA) == pytest.approx(analysis_two(family, z).pdf(THETA))


@pytest.mark.parametrize("q", [-1, 0, 1, 1.5, 2])
def test_the_ratio_alone_has_measure_zero_or_infinity(q):
    family = ratio_family(q)
    assert family.mu0(Ratios((2, 2))) == 0
    assert family.mu0(Ratios((2, 2.000001))) == np.inf
    assert 0 < family.mu0(Ratios((2, 2.000001), x=(1, 2))) < np.inf


def test_a_ratio_must_be_positive():
    with pytest.raises(ValueError, match="z must be positive"):
        analysis_two(ratio_family(0), 0)

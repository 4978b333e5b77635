import numpy as np
import pytest
from reference_cases import CASES
from scipy import stats

from stepdensity.inference import select_partition
from stepdensity.models import gaussian_covariance

EXAMPLE_6_2 = stats.truncexpon(2, scale=0.5)


@pytest.fixture(scope="module")
def x():
    return stats.beta(4, 2).rvs(2000, random_state=1)


@pytest.fixture(scope="module")
def best(x):
    return select_partition(x, bounds=(0, 1), k=range(2, 31), seed=1)


def test_example_6_2_is_near_the_papers_maximum():
    samples = [EXAMPLE_6_2.rvs(5000, random_state=seed) for seed in range(7)]
    choices = [select_partition(sample, bounds=(0, 1)) for sample in samples]
    assert abs(np.median([choice.k for choice in choices]) - 9) <= 2
    assert np.median([choice.rho for choice in choices]) == pytest.approx(0.86, abs=0.15)


def test_example_5_1_prefers_a_larger_rho_than_the_paper_reports(best):
    assert best.log_likelihood(best.k, best.rho) > best.log_likelihood(9, 1.43) + 5
    assert best.rho > 3


def test_likelihood_matches_the_reference():
    case = CASES["example 5.1 at the paper's (9, 1.43)"]
    x = np.repeat((np.arange(9) + 0.5) / 9, case["counts"])
    choice = select_partition(x, bounds=(0, 1), k=9)
    assert choice.log_likelihood(9, 1.43) == pytest.approx(case["log_evidence"], abs=1e-3)


def test_a_finite_theta_gives_the_gaussian_covariance_and_its_evidence(x):
    choice = select_partition(100 * x, bounds=(0, 100), k=12, theta=100, seed=1)
    cov = gaussian_covariance(np.linspace(0, 1, 13), choice.rho, 100)
    np.testing.assert_allclose(choice.prior.cov, cov, atol=1e-9)
    top, bridged = choice.log_likelihood(12, choice.rho), choice.evidence
    assert abs(top - bridged.value) < 4 * np.hypot(bridged.se, 0.02)
    assert all(top > choice.log_likelihood(12, choice.rho * step) for step in (0.8, 1.25))
    independent = select_partition(100 * x, bounds=(0, 100), k=12)
    assert abs(independent.log_likelihood(12, choice.rho) - bridged.value) > 1


def test_the_maximum_tops_the_surface(best):
    top = best.log_likelihood(best.k, best.rho)
    assert top >= best.surface.max()
    assert all(top > best.log_likelihood(best.k, best.rho * step) for step in (0.98, 1.02))
    assert best.on_edge == ()


def test_other_units_give_the_same_choice_and_a_matching_prior(x, best):
    moved = select_partition(1000 * x - 7, bounds=(-7, 993), k=range(2, 31), seed=1)
    assert (moved.k, moved.rho) == (best.k, pytest.approx(best.rho, rel=1e-3))
    np.testing.assert_allclose(moved.surface, best.surface - x.size * np.log(1000))
    np.testing.assert_allclose(moved.prior.cov, moved.rho * np.eye(moved.k), atol=1e-12)
    np.testing.assert_array_equal(moved.counts, np.histogram(x, best.prior.edges)[0])
    screened = moved.log_likelihood(moved.k, moved.rho)
    assert abs(moved.evidence.value - screened) < 4 * moved.evidence.se + 0.005


@pytest.mark.parametrize(
    ("search", "edge"), [({"k": range(2, 6)}, "k"), ({"k": 9, "rho": (0.1, 1)}, "rho")]
)
def test_a_maximum_on_the_edge_is_reported(x, search, edge):
    with pytest.warns(UserWarning, match=f"edge of the search.*widen {edge}"):
        assert select_partition(x, bounds=(0, 1), **search).on_edge == (edge,)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([], {}, "at least one"),
        ([0.5, np.nan], {}, "finite"),
        ([3, 3], {}, "give bounds"),
        ([0.5, 2], {"bounds": (0, 1)}, "outside the bounds"),
        ([0, 1], {"k": [2.5]}, "whole numbers"),
        ([0, 1], {"rho": (0, 1)}, "positive"),
        ([0, 1], {"rho": (2, 1)}, "range"),
        ([0, 1], {"mu": -1}, "many modes"),
        ([0, 1], {"theta": 0}, "theta"),
    ],
)
def test_bad_input_is_refused(values, options, message):
    with pytest.raises(ValueError, match=message):
        select_partition(values, **options)

import numpy as np
import pytest
from hyperplane import integrate, of_counts
from reference_cases import CASES

from stepdensity.models.normaliser import log_normaliser


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "variances" in case])
def test_saddlepoint_matches_the_reference(name):
    case = CASES[name]
    prior = np.diff(case["edges"]), case["mu"], case["variances"]
    assert log_normaliser(*prior) == pytest.approx(case["log_normaliser"], abs=1e-3)
    evidence = log_normaliser(*prior, case["counts"]) - log_normaliser(*prior)
    assert evidence == pytest.approx(case["log_evidence"], abs=1e-3)


@pytest.mark.parametrize("counts", [(0, 0, 0), (7, 0, 2.5)])
@pytest.mark.parametrize("k", [1, 2, 3])
def test_saddlepoint_matches_quadrature_on_few_unequal_bins(k, counts):
    edges, variances, counts = np.array([0, 0.9, 1.2, 2])[: k + 1], [0.5, 2, 1][:k], counts[:k]
    exact = np.log(integrate(edges, 1.0, np.diag(variances), of_counts(counts))[0])
    assert log_normaliser(np.diff(edges), 1.0, variances, counts) == pytest.approx(exact, abs=0.01)


def test_leading_axes_broadcast():
    widths, rhos = np.full(5, 0.2), np.array([0.01, 1, 50])
    one_by_one = [log_normaliser(widths, 1.0, rho) for rho in rhos]
    np.testing.assert_allclose(log_normaliser(widths, 1.0, rhos[:, None]), one_by_one, atol=1e-5)


def test_a_low_mean_is_refused():
    with pytest.raises(ValueError, match="raise mu"):
        log_normaliser(np.full(5, 0.2), -3.0, 1.0)

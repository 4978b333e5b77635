import numpy as np
import pytest
from propriety_collection import COLLECTION
from propriety_models import STANDARD, design, improper, linear, linear_log_mu0, proper

from stepdensity.improper import check_propriety

QUICK = {
    "normal, n=1",
    "normal, n=5",
    "logistic, quasi-separated",
    "linear, nearly collinear",
    "Poisson, all zero",
    "schools, centred, dτ/τ",
    "schools, non-centred, 2 groups",
    "vague gamma on tau",
    "very nearly tied",
    "interior pole",
}
# NUTS cannot be relied on in these funnels, so log μ₀ may be withheld.
FUNNELS = {name for name in STANDARD if name.startswith("schools")} - {
    "schools, non-centred, 8 groups"
}
UNRESOLVED = {
    "dτ/τ^0.999",
    "vague normal on log tau",
    "integrable pole",
    "integrable pole in the plane",
}


def marked(cases):
    return [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in cases]


def verify(case, *, estimate, needs_estimate=False):
    report = check_propriety(case.model(), estimate=estimate, seed=1)
    assert case.grade(report) == "right", report
    if report.verdict == "improper" and case.escapes:
        assert case.escapes in report.direction
    if case.log_mu0 is not None and (needs_estimate or report.estimate):
        assert report.log_mu0 == pytest.approx(case.log_mu0, abs=4 * report.se), report


@pytest.mark.parametrize("name", marked(STANDARD))
def test_standard_models(name):
    case = STANDARD[name]
    verify(case, estimate=case.log_mu0 is not None, needs_estimate=name not in FUNNELS)


@pytest.mark.parametrize("name", marked(name for name in COLLECTION if name not in UNRESOLVED))
def test_the_wider_collection(name):
    verify(COLLECTION[name], estimate=False)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(UNRESOLVED))
def test_unresolved_proper_models_are_not_called_improper(name):
    assert check_propriety(COLLECTION[name].model(), estimate=False, seed=1).verdict != "improper"


@pytest.mark.slow
def test_a_hundred_parameters():
    X, y, _ = design(200, 99)
    verify(proper(linear, X, y, log_mu0=linear_log_mu0(X, y)), estimate=True, needs_estimate=True)
    X[:, 50] = X[:, 3] - X[:, 70]
    report = check_propriety(improper(linear, X, y).model(), seed=1)
    assert np.flatnonzero(report.direction["beta"]).tolist() == [3, 50, 70]

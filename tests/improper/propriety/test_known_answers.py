"""A selection of the models with known answers. The benchmark runs them all."""

import numpy as np
import pytest
from propriety_applied import APPLIED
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
    "switchpoint, a first count of zero",
    "1,000 groups, centred, dτ/τ",
}
# Proper posteriors that look improper from nearby, and poles.
TREACHEROUS = [
    "vague gamma on a Poisson rate",
    "vague gamma on tau",
    "vaguer gamma on tau",
    "vague gamma on a precision",
    "vague lognormal on tau",
    "separated, wide normal",
    "separated, Cauchy",
    "collinear, wide normal",
    "collinear, absurdly wide normal",
    "flat plus absurdly wide",
    "flat plus wide uniform",
    "wide normal as a Potential",
    "tied, half-normal",
    "tied, inverse gamma",
    "tied, vague precision",
    "tied, wide normal on log scale",
    "nearly tied",
    "very nearly tied",
    "mixture, tied points",
    "logistic, almost separated",
    "a Potential beats its prior",
    "a Potential tilts its prior",
    "tail 1/(t log² t)",
    "interior pole",
    "curved ridge",
]
# An improper and a proper model of each kind.
KINDS = [
    *("robust, flat ν", "robust, half-Cauchy ν"),
    *("Weibull, no events in an arm", "Weibull, censored"),
    *("GEV, two intercepts", "GEV, flat"),
    *("endpoint, one value", "endpoint"),
    *("volatility, a zero", "volatility, a zero, half-normal"),
    *("switchpoint, a first count of zero", "switchpoint"),
    *("1,000 groups, centred, dτ/τ", "1,000 groups, centred"),
    *("320 columns, collinear", "320 columns"),
]
pytestmark = pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")
# NUTS cannot be relied on in these funnels, so log μ₀ may be withheld.
FUNNELS = {name for name in STANDARD if name.startswith("schools")} - {
    "schools, non-centred, 8 groups"
}
UNRESOLVED = {
    "dτ/τ^0.999",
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


@pytest.mark.parametrize("name", marked(TREACHEROUS + KINDS))
def test_harder_models(name):
    verify((COLLECTION | APPLIED)[name], estimate=False)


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

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

from stepdensity.improper.propriety.internals import LITERAL, UNNAMED_PROPER_OPS
from stepdensity.improper.propriety.structure import (
    is_normalised,
    is_proper_by_construction,
    support,
)
from stepdensity.improper.propriety.terms import log_terms


class Newcomer(pm.Laplace.rv_type):
    """As a later PyMC might define it: in PyMC's own package, with any density at all."""

    __module__ = "pymc.distributions.continuous"


def newcomer():
    return Newcomer()(0, 1, rng=pt.random.shared_rng(seed=0), return_next_rng=True)[1]


@pytest.mark.parametrize(
    ("define", "expected"),
    [
        (lambda: pm.Normal("x", pm.Flat("parent")), True),
        (lambda: pm.Truncated("x", pm.Gamma.dist(2, 1), upper=3), True),
        (lambda: pm.ZeroInflatedPoisson("x", 0.5, 2), True),
        (lambda: pm.GaussianRandomWalk("x", init_dist=pm.Normal.dist(), steps=3), True),
        (lambda: pm.GaussianRandomWalk("x", init_dist=pm.Flat.dist(), steps=3), False),
        (lambda: pm.HalfFlat("x"), False),
        (lambda: pm.ICAR("x", W=1 - np.eye(3, dtype=int)), False),
        (lambda: pm.CustomDist("x", logp=lambda x: 0 * x), False),
        (lambda: pm.modelcontext(None).register_rv(newcomer(), "x"), False),
        (lambda: pm.Truncated("x", newcomer(), lower=0), False),
    ],
)
def test_only_known_distributions_are_certified_proper(define, expected):
    with pm.Model() as model:
        variable = define()
    assert is_normalised(model, variable) == expected


@pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")
def test_the_unnamed_operations_are_those_behind_their_distributions():
    with pm.Model() as model:
        pm.MvNormal("y", np.zeros(2), np.eye(2), observed=[1, np.nan])
        pm.HurdleGamma("hurdle", 0.5, 2, 1, observed=1.0)
        pm.LKJCholeskyCov("chol", n=2, eta=2, sd_dist=pm.Exponential.dist(1))
    ops = [type(model[name].owner.op) for name in ("y_unobserved", "hurdle", "chol")]
    assert tuple(ops) == UNNAMED_PROPER_OPS


@pytest.mark.parametrize(
    ("rows", "shape", "expected"),
    [
        ([[0, 0], [1, 0], [0, 1]], 2, True),
        ([[0, 1], [1, 2], [2, 3]], 2, False),  # on a line, though not one through the origin
        ([[0, 0], [1, 0], [0, 1]], (3, 2), False),  # each row has its own mean
    ],
)
def test_rows_that_span_their_space_bound_a_multivariate_normal(rows, shape, expected):
    with pm.Model() as model:
        cov = pt.diag(pm.HalfNormal("variance", shape=2))
        pm.MvNormal("y", pm.Normal("mu", shape=shape), cov, observed=rows)
    assert is_proper_by_construction(model) == expected


def test_the_support_of_a_discrete_variable():
    with pm.Model() as model:
        pm.Binomial("bounded", [3, 40], 0.3)
        pm.Poisson("unbounded", 7)
    point = model.initial_point()
    np.testing.assert_equal(support(model, "bounded", point), ([0, 0], [3, 40]))
    assert support(model, "unbounded", point) == (0, np.inf)


@pytest.mark.parametrize(
    "scale",
    [
        lambda h: {"sigma": 2 * pm.Deterministic("s", pt.exp(h))[np.array([0, 1])]},
        lambda h: {"sigma": pt.sqrt(pt.exp(2 * h[:, None])[:, 0])},
        lambda h: {"lam": pt.exp(-2 * h)},
    ],
)
def test_the_scale_of_a_zero_is_kept_in_logs(scale):
    with pm.Model() as model:
        pm.StudentT("y", 4, observed=[0, 1.5], **scale(pm.Flat("h", shape=2)))
    (_, rewritten), has_poles = log_terms(model)
    original = model.logp(model["y"], sum=False)[0]

    def at(term, first):
        return term.eval({model.value_vars[0]: [first, 0.3]}, mode=LITERAL)

    assert has_poles
    np.testing.assert_allclose(at(rewritten, -1.0), at(original, -1.0))
    np.testing.assert_allclose(at(rewritten, -1e4) - at(rewritten, 0.0), [1e4, 0])


def test_literal_evaluation_keeps_rounding_and_survives_an_invalid_parameter():
    x = pt.dscalar()
    outputs = [pt.log(1 + x), pm.logp(pm.Normal.dist(0, -x), 0)]
    assert pm.compile([x], outputs, mode=LITERAL)(1e-20) == [0, -np.inf]

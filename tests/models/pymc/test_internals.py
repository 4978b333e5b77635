"""The unpublished names of PyMC and PyTensor still mean what our distributions take them to."""

import pymc as pm
import pytest
from scipy import stats

from stepdensity.models.pymc import internals

RV = pm.HalfNormal.dist(2.0)


def test_random_variables_are_measurable():
    assert isinstance(RV.owner.op, internals.MeasurableOp)
    assert not isinstance((RV + 1).owner.op, internals.MeasurableOp)


def test_the_default_transform():
    assert internals.default_transform(RV.owner.op, RV).name == "log"


def test_the_log_density_takes_values_and_then_the_inputs():
    logp = internals.logprob(RV.owner.op, (pm.math.constant(1.0),), *RV.owner.inputs)
    assert logp.eval(mode="FAST_COMPILE") == pytest.approx(stats.halfnorm(scale=2).logpdf(1))


def test_the_support_point_takes_the_variable_and_then_the_inputs():
    assert internals.support_point(RV.owner.op, RV, *RV.owner.inputs).eval(mode="FAST_COMPILE") == 2


def test_a_numba_sampler_is_registered_by_the_class_of_the_op():
    find = internals.numba_sampler.dispatch
    assert find(type(RV.owner.op)) is not find(object)

import pymc as pm
import pytest
from scipy import stats

from stepdensity.inference.samplers.compiled import log_normalising_constant


def test_the_constant_of_a_proper_model_is_its_marginal_likelihood():
    with pm.Model() as model:
        pm.Poisson("count", pm.Gamma("rate", 3, 2), observed=4)
        pm.Normal("unrelated", shape=(2, 2))
    estimate = log_normalising_constant(model, seed=1)
    assert estimate.se < 0.01
    assert estimate.value == pytest.approx(stats.nbinom(3, 2 / 3).logpmf(4), abs=4 * estimate.se)


def test_models_that_cannot_be_integrated_are_refused():
    with pytest.raises(TypeError, match=r"pymc\.Model"):
        log_normalising_constant("model")
    with pm.Model() as model:
        with pytest.raises(ValueError, match="no free variables"):
            log_normalising_constant(model)
        pm.Poisson("count", 1)
    with pytest.raises(ValueError, match=r"discrete free variables \(count\)"):
        log_normalising_constant(model)

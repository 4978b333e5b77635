"""The PyMC model of a fit is the one that was sampled."""

import numpy as np
import pymc as pm
import pytest
from scipy.special import logsumexp

import stepdensity as sd
from stepdensity.inference.groups import prior_of

FITS = {
    "values": lambda **options: sd.fit(np.random.default_rng(3).gumbel(size=150), **options),
    "buckets": lambda **options: sd.fit_counts([40, 30, 20, 5], [0, 1, 2, 4, np.inf], **options),
}


@pytest.mark.parametrize("kind", FITS)
def test_the_graph_computes_what_numpy_does(kind):
    fit = FITS[kind](method="laplace", seed=1)
    model, target = fit.model, prior_of(fit.idata).target()
    outputs = model.replace_rvs_by_values([model["log_density"], model["heights"]])
    function = model.compile_fn(outputs, inputs=model.value_vars, mode="FAST_COMPILE")
    for point in np.random.default_rng(0).normal(size=(5, len(target.basis) + 1)):
        (log_density, heights), (log_ratio, masses) = (
            function({"whitened": point}),
            target.evaluate(point[:-1]),
        )
        assert log_density == pytest.approx(logsumexp(log_ratio) - point @ point / 2)
        assert np.isclose(heights * np.diff(fit.edges), masses, rtol=1e-9, atol=0).all(axis=1).any()


def test_forward_sampling_is_refused_and_does_not_return_the_posterior():
    with pytest.raises(NotImplementedError):
        pm.draw(FITS["values"](method="laplace", seed=1).model["heights"], mode="FAST_COMPILE")

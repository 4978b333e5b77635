"""The whitened posterior as a PyMC model, whose graph is the same for all data and all k."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.replace import graph_replace

from stepdensity.models.arrays import Floats
from stepdensity.models.likelihood import Likelihood
from stepdensity.models.posterior import Target


def target_arrays(target: Target) -> dict[str, np.ndarray]:
    """Return the arrays on which the log density depends, by their names in the model."""
    *arrays, likelihood, _, _ = target
    named = dict(zip(Target._fields, arrays, strict=False), exact=likelihood.exact)
    for rows in likelihood.rows:
        named |= {f"{type(rows).__name__}_{name}": a for name, a in rows._asdict().items()}
    return {name: np.ascontiguousarray(array) for name, array in named.items()}


def whitened_model(target: Target, widths: Floats | None = None) -> pm.Model:
    """Return the model that NUTS samples, with the `heights` too if the bins' widths are given.

    Its one free variable, `whitened`, holds u and then one more standard normal, which picks the
    candidate given u.
    """
    coords = {"coordinate": range(len(target.basis) + 1), "bin": range(target.log_masses.shape[1])}
    with pm.Model(coords=coords, model=None) as model:
        # Declared lengths of one would be taken for broadcasting, and fixed in the graph.
        data = (
            pm.Data(name, a, shape=(None,) * a.ndim) for name, a in target_arrays(target).items()
        )
        arrays, exact = [next(data) for _ in target[:-3]], next(data)
        rows = tuple(type(own)(*(next(data) for _ in own)) for own in target.likelihood.rows)
        symbolic = Target(*arrays, Likelihood(exact, rows), target.pools, target.detail)  # type: ignore[call-arg]
        # Forward sampling ignores Potentials. Flat makes it refuse, and not draw the posterior.
        point = pm.Flat("whitened", shape=symbolic.basis.shape[0] + 1, dims="coordinate")
        log_ratio, masses = symbolic.evaluate(point[:-1], pt)
        log_total = pt.logsumexp(log_ratio)
        pm.Potential("log_density", log_total - (point**2).sum() / 2)
        if widths is not None:
            below = pt.cumsum(pt.exp(log_ratio - log_total))[:-1] < pm.math.invprobit(point[-1])
            pm.Deterministic("heights", masses[below.sum()] / widths, dims="bin")
    return model


def compile_log_density(target: Target) -> Any:
    """Compile the model's logp and gradient, as a function of `target_arrays` and the point."""
    model = whitened_model(target)
    inputs = {model[name]: model[name].type() for name in target_arrays(target)}
    outputs = graph_replace([model.logp(), model.dlogp()], inputs)
    return pm.compile([*inputs.values(), *model.value_vars], outputs, mode="NUMBA")

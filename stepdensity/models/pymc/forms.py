"""Δ(m, Σ) as a PyMC model, in two forms. For both, the integral of exp(logp) is the evidence."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from stepdensity.models.arrays import Floats, bin_labels
from stepdensity.models.lognormal import ConditionedLognormal
from stepdensity.models.posterior import Posterior
from stepdensity.models.pymc.distribution import StepHeights
from stepdensity.models.simulation import laplace_error


def build_model(density: ConditionedLognormal, counts: Floats, form: str) -> pm.Model:
    """Return the model that `SimpleRandomDensity.to_pymc` describes."""
    if form not in ("transform", "potential"):
        raise ValueError(f"form must be 'transform' or 'potential'; got {form!r}")
    posterior = Posterior.given(density, counts)
    coords = {"bin": bin_labels(density.edges), "direction": np.arange(max(posterior.rank, 1))}
    with pm.Model(coords=coords, model=None) as model:
        if not posterior.rank:
            _certain_heights(posterior, counts)
        elif form == "transform":
            _transform_form(density, counts)
        else:
            _potential_form(Posterior.given(density), posterior)
    return model


def _transform_form(density: ConditionedLognormal, counts: Floats) -> None:
    """The heights are the free variable, and a transform keeps them on the hyperplane."""
    heights = StepHeights("heights", density, expected_counts=counts, dims="bin")
    if counts.any():
        pm.Potential("likelihood", pt.log(heights) @ counts)


def _potential_form(prior: Posterior, posterior: Posterior) -> None:
    """The free variable is w in z = m + Fw, whitened, and a Potential conditions on s(z) = 0."""
    # Forward sampling ignores Potentials. Flat makes it refuse, where it would draw another law.
    u = pm.Flat("whitened", dims="direction")
    at_mode = (posterior.mode.log_integral - prior.mode.log_integral) - laplace_error(prior)[0]
    at_mode -= posterior.rank * np.log(2 * np.pi) / 2
    pm.Potential("conditioned_density", at_mode + posterior.log_density(u, pt))
    pm.Deterministic("heights", posterior.heights(u, pt), dims="bin")


def _certain_heights(posterior: Posterior, counts: Floats) -> None:
    """With one bin, or a Σ that moves only the level, the heights are known."""
    unused = pm.Normal("whitened", dims="direction")  # PyMC needs something to sample
    pm.Deterministic("heights", np.exp(posterior.log_heights) + 0 * unused, dims="bin")
    if counts.any():
        pm.Potential("likelihood", pt.as_tensor(posterior.log_heights @ counts))

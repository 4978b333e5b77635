"""NUTS draws and the normalising constant of any PyMC model."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from stepdensity.inference.bridge import LogEstimate, bridge_sampling
from stepdensity.inference.samplers.internals import compiled_log_density
from stepdensity.inference.samplers.nuts import run_nuts
from stepdensity.models.arrays import Floats, Seed

if TYPE_CHECKING:
    import pymc as pm


class CompiledModel:
    """A PyMC model, compiled once for sampling and for evaluating its log density.

    Points are in the model's unconstrained space: its value variables, flattened and joined in
    the order of `model.free_RVs`.

    Parameters
    ----------
    model : pymc.Model
        Its free variables must be continuous.
    **options
        Passed to `nutpie.compile_pymc_model`: `initial_points` or `var_names`, for example.
    """

    def __init__(self, model: "pm.Model", **options: Any) -> None:
        import nutpie  # slow to import

        check_continuous(model)
        self._compiled = nutpie.compile_pymc_model(model, **options)

    def log_density(self, points: Floats) -> Floats:
        """Return the model's logp, Jacobian included, at points of shape (m, d)."""
        logp_and_gradient = compiled_log_density(self._compiled)
        return np.array([logp_and_gradient(point)[0] for point in np.ascontiguousarray(points)])

    def sample(self, *, seed: Seed = None, **settings: Any) -> xr.DataTree:
        """Draw by `run_nuts`, which takes the `settings`.

        The points are kept too, as `sample_stats["unconstrained_draw"]`.
        """
        return run_nuts(self._compiled, seed=seed, store_unconstrained=True, **settings)

    def log_constant(self, idata: xr.DataTree, *, seed: Seed = None) -> LogEstimate:
        """Estimate log ∫ exp(logp) by bridge sampling, from the result of `sample`."""
        draws = idata["sample_stats"].to_dataset()["unconstrained_draw"].values
        return bridge_sampling(self.log_density, draws, seed=seed)


def log_normalising_constant(
    model: "pm.Model", *, seed: Seed = None, **settings: Any
) -> LogEstimate:
    """Estimate log ∫ exp(logp) of a PyMC model, by NUTS and bridge sampling.

    For a model with proper priors and observed data, this is the log marginal likelihood. The
    integral must be finite: a sampler can look healthy where it is not.

    Parameters
    ----------
    model : pymc.Model
    seed : int or numpy.random.Generator, optional
    **settings
        Passed to `run_nuts`: `draws`, `chains`, `target_accept` and so on.

    Raises
    ------
    SamplingError
        If NUTS fails its diagnostics.
    """
    compiled, rng = CompiledModel(model), np.random.default_rng(seed)
    return compiled.log_constant(compiled.sample(seed=rng, **settings), seed=rng)


def check_continuous(model: "pm.Model") -> None:
    """Refuse anything but a PyMC model whose free variables, one at least, are continuous."""
    import pymc as pm

    if not isinstance(model, pm.Model):
        raise TypeError(f"model must be a pymc.Model; got {type(model).__name__}")
    if not model.free_RVs:
        raise ValueError("the model has no free variables, so there is nothing to integrate over")
    discrete = [rv.name for rv in model.free_RVs if not rv.dtype.startswith("float")]
    if discrete:
        raise ValueError(
            f"the model has discrete free variables ({', '.join(discrete)}); marginalise them first"
        )

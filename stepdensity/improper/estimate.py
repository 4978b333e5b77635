"""The mass of a test set, from its PyMC model alone."""

from typing import TYPE_CHECKING, Any

import numpy as np

from stepdensity.inference.bridge import LogEstimate
from stepdensity.models.arrays import Seed

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

_SETTINGS = {"draws": 2000, "target_accept": 0.9}
_AGREEMENT = 4  # standard errors


def estimate_mu0(model: "pm.Model", *, seed: Seed = None, **settings: Any) -> LogEstimate:
    """Estimate log μ₀(A) = log ∫ exp(logp) from a model, by NUTS and bridge sampling.

    Parameters
    ----------
    model : pymc.Model
        From `Family.to_pymc`, or any other with continuous free variables and a finite integral.
    seed : int or numpy.random.Generator, optional
    **settings
        For the sampler: `draws`, `chains`, `target_accept` and so on.

    Returns
    -------
    LogEstimate
        With `log_value` and its standard error `se`.
    """
    from stepdensity.inference.pymc_models import log_normalising_constant  # slow to import

    return log_normalising_constant(model, seed=seed, **_SETTINGS | settings)


def sample_and_compare(
    model: "pm.Model", reference: float, title: str, seed: Seed, settings: dict[str, Any]
) -> "xr.DataTree":
    """Return draws of the model, with its log μ₀(A) set beside a reference value."""
    import xarray as xr

    from stepdensity.inference.pymc_models import CompiledModel

    compiled, rng = CompiledModel(model), np.random.default_rng(seed)
    idata = compiled.sample(seed=rng, **_SETTINGS | settings)
    estimate = compiled.log_constant(idata, seed=rng)
    columns = {"estimate": estimate.value, "reference": reference, "error": estimate.se}
    passed = abs(estimate.value - reference) <= _AGREEMENT * estimate.se
    idata["comparison"] = xr.Dataset(
        {name: ("quantity", [value]) for name, value in columns.items()},
        coords={"quantity": ["log μ₀(A)"]},
        attrs={"title": title, "passed": int(passed)},
    )
    posterior, stats = idata["posterior"].to_dataset(), idata["sample_stats"].to_dataset()
    idata["posterior"] = posterior[[name for name in posterior if not str(name).endswith("_raw")]]
    idata["sample_stats"] = stats.drop_dims("unconstrained_parameter")
    return idata

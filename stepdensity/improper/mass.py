"""The mass of a test set, from its PyMC model alone."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from stepdensity.inference.bridge import LogEstimate
from stepdensity.models.arrays import Seed

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

_DRAWS = 2000
_TARGET_SE = 0.006
_AGREEMENT = 4  # standard errors


def estimate_mu0(model: "pm.Model", *, seed: Seed = None, **settings: Any) -> LogEstimate:
    """Estimate log μ₀(A) = log ∫ exp(logp) from a model, by NUTS and bridge sampling.

    Parameters
    ----------
    model : pymc.Model
        From `Family.to_pymc`, or any other with continuous free variables and a finite integral.
    seed : int or numpy.random.Generator, optional
    **settings
        For the sampler: `draws`, `chains`, `target_accept` and so on. Unless `draws` is given,
        the run is made up to ten times longer where the standard error would be over 0.006.

    Returns
    -------
    LogEstimate
        With `log_value` and its standard error `se`.
    """
    return _sample_and_estimate(model, seed, settings)[1]


def sample_and_compare(
    model: "pm.Model", reference: float, title: str, seed: Seed, settings: dict[str, Any]
) -> "xr.DataTree":
    """Return draws of the model, with its log μ₀(A) set beside a reference value."""
    import xarray as xr

    idata, estimate = _sample_and_estimate(model, seed, settings)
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


def _sample_and_estimate(
    model: "pm.Model", seed: Seed, settings: dict[str, Any]
) -> tuple["xr.DataTree", LogEstimate]:
    from stepdensity.inference.samplers.compiled import CompiledModel  # slow to import

    compiled, rng = CompiledModel(model), np.random.default_rng(seed)

    def run(draws: int) -> tuple["xr.DataTree", LogEstimate]:
        idata = compiled.sample(seed=rng, **{"draws": draws, "target_accept": 0.9} | settings)
        return idata, compiled.log_constant(idata, seed=rng)

    idata, estimate = run(_DRAWS)
    if "draws" in settings or estimate.se <= _TARGET_SE:
        return idata, estimate
    return run(_DRAWS * min(math.ceil((estimate.se / _TARGET_SE) ** 2), 10))

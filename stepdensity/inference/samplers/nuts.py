"""The one NUTS runner: nutpie, checked by ArviZ, and retried with safer settings."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import xarray as xr

from stepdensity.errors import SamplingError
from stepdensity.inference.diagnostics import diagnose
from stepdensity.models.arrays import Seed

MAX_DRAWS = 1_000_000
# Each retry runs longer and keeps one draw in so many. Only divergences call for smaller steps.
_THINNING = (1, 3, 8)


def run_nuts(
    compiled: Any,
    *,
    draws: int = 1000,
    chains: int = 4,
    tune: int = 400,
    target_accept: float = 0.8,
    seed: Seed = None,
    check: bool = True,
    min_ess: float | None = None,
    var_names: Sequence[str] | None = None,
    finish: Callable[[xr.DataTree], xr.DataTree] = lambda idata: idata,
    **settings: Any,
) -> xr.DataTree:
    """Sample a model compiled for nutpie, and return only a run that passes its diagnostics.

    Parameters
    ----------
    compiled : nutpie compiled model
        From `nutpie.compile_pymc_model`, for example.
    check : bool
        If false, return the first run, whether it passes or not.
    min_ess : float, optional
        Retry to reach this ESS. The last attempt is held only to the usual floor.
    var_names : sequence of str, optional
        See `diagnose`.
    finish : callable
        Derives the variables of interest from the raw draws, before they are diagnosed.
    **settings
        Passed to `nutpie.sample`.

    Returns
    -------
    xarray.DataTree
        With `max_rhat`, `min_ess` and `divergences` among its attributes.

    Raises
    ------
    SamplingError
        If the safest settings fail too.
    """
    import nutpie  # slow to import

    check_run_length(draws, chains)
    rng = np.random.default_rng(seed)
    for thin in _THINNING:
        sampler = nutpie.sample(
            compiled,
            draws=draws * thin,
            tune=tune * thin,
            chains=chains,
            target_accept=target_accept,
            seed=int(rng.integers(2**63)),
            save_warmup=False,
            progress_bar=False,
            blocking=False,  # a blocking call swallows Ctrl-C and returns a partial run
            **settings,
        )
        try:
            raw = sampler.wait()
        except KeyboardInterrupt:
            sampler.cancel()
            raise
        idata = finish(_thinned(raw, thin))
        diagnostics = diagnose(idata, var_names)
        idata.attrs.update(method="nuts", **diagnostics.attrs)
        problems = diagnostics.problems(min_ess=None if thin == _THINNING[-1] else min_ess)
        if not (check and problems):
            return idata
        if diagnostics.divergences:
            target_accept = 1 - (1 - target_accept) / 3
    raise SamplingError(
        f"NUTS failed, even with its safest settings: {'; '.join(problems)}. "
        "With stepdensity.sample, check=False returns the run for inspection."
    )


def check_run_length(draws: int, chains: int) -> None:
    """Refuse a run too short to diagnose or too long to hold."""
    if not (isinstance(draws, Integral) and isinstance(chains, Integral)):
        raise TypeError(f"draws and chains must be integers; got {draws!r} and {chains!r}")
    if draws < 8 or chains < 1:
        raise ValueError(f"need at least 8 draws and 1 chain; got {draws} and {chains}")
    if draws * chains > MAX_DRAWS:
        raise ValueError(f"{draws * chains:,} draws is over the limit of {MAX_DRAWS:,}")


def _thinned(raw: xr.DataTree, thin: int) -> xr.DataTree:
    groups = {name: raw[name].to_dataset() for name in ("posterior", "sample_stats")}
    if thin > 1:
        diverged = groups["sample_stats"]["diverging"].values
        for name, group in groups.items():
            kept = group.isel(draw=slice(None, None, thin))
            groups[name] = kept.assign_coords(draw=np.arange(kept.sizes["draw"]))
        # Thinning must not hide a divergence.
        by_kept_draw = diverged.reshape(len(diverged), -1, thin).any(axis=-1)
        groups["sample_stats"]["diverging"] = ("chain", "draw"), by_kept_draw
    return xr.DataTree.from_dict(groups)

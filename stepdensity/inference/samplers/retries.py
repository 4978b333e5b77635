"""The one retry loop: run a sampler, diagnose it, and try harder if it fails."""

from collections.abc import Callable, Sequence
from numbers import Integral

import numpy as np
import xarray as xr

from stepdensity.errors import SamplingError
from stepdensity.inference.diagnostics import diagnose

type Finish = Callable[[xr.DataTree], xr.DataTree]

MAX_DRAWS = 1_000_000
_EFFORTS = (1, 3, 8)


def until_sound(
    attempt: Callable[[int, int], xr.DataTree],
    method: str,
    *,
    check: bool = True,
    min_ess: float | None = None,
    var_names: Sequence[str] | None = None,
    finish: Finish = lambda idata: idata,
) -> xr.DataTree:
    """Return the first run that passes its diagnostics, with them among its attributes.

    Parameters
    ----------
    attempt : callable
        Makes a run, given how many times longer it should be and how many runs have diverged.
    method : str
    check : bool
        If false, return the first run, whether it passes or not.
    min_ess : float, optional
        Retry to reach this ESS. The last attempt is held only to the usual floor.
    var_names : sequence of str, optional
        See `diagnose`.
    finish : callable
        Derives the variables of interest from the raw draws, before they are diagnosed.

    Raises
    ------
    SamplingError
        If the last attempt fails too.
    """
    diverged = 0
    for effort in _EFFORTS:
        idata = finish(attempt(effort, diverged))
        diagnostics = diagnose(idata, var_names)
        idata.attrs.update(method=method.lower(), **diagnostics.attrs)
        problems = diagnostics.problems(min_ess=None if effort == _EFFORTS[-1] else min_ess)
        if not (check and problems):
            return idata
        diverged += diagnostics.divergences > 0
    raise SamplingError(
        f"{method} failed, even with its safest settings: {'; '.join(problems)}. "
        "With stepdensity.inference.sample, check=False returns the run for inspection."
    )


def check_run_length(draws: int, chains: int) -> None:
    """Refuse a run too short to diagnose or too long to hold."""
    if not (isinstance(draws, Integral) and isinstance(chains, Integral)):
        raise TypeError(f"draws and chains must be integers; got {draws!r} and {chains!r}")
    if draws < 8 or chains < 1:
        raise ValueError(f"need at least 8 draws and 1 chain; got {draws} and {chains}")
    if draws * chains > MAX_DRAWS:
        raise ValueError(f"{draws * chains:,} draws is over the limit of {MAX_DRAWS:,}")


def thinned(raw: xr.DataTree, thin: int) -> xr.DataTree:
    """Return the draws and their statistics, keeping one in `thin`."""
    groups = {name: raw[name].to_dataset() for name in ("posterior", "sample_stats")}
    if thin > 1:
        stats = groups["sample_stats"]
        for name, group in groups.items():
            kept = group.thin(draw=thin)
            groups[name] = kept.assign_coords(draw=np.arange(kept.sizes["draw"]))
        if "diverging" in stats:  # thinning must not hide a divergence
            by_kept_draw = stats["diverging"].values.reshape(stats.sizes["chain"], -1, thin)
            groups["sample_stats"]["diverging"] = ("chain", "draw"), by_kept_draw.any(axis=-1)
    return xr.DataTree.from_dict(groups)

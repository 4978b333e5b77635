"""The paper's sampler (§4): random-walk Metropolis, by PyMC's step method."""

from collections.abc import Callable

import numpy as np
import pymc as pm
import xarray as xr

from stepdensity.errors import SamplingError
from stepdensity.inference.diagnostics import diagnose
from stepdensity.inference.whitened import Whitened
from stepdensity.models.arrays import Floats, Seed
from stepdensity.models.pymc.graph import whitened_model

_SCALE = 2.4  # the best step for one coordinate of a standard normal
_TUNE = 100
_MIN_PROPOSALS = 20  # between kept draws; a sweep makes one for each coordinate
_RETRIES = (4, 16)


def run_metropolis(
    whitened: Whitened,
    widths: Floats,
    *,
    draws: int = 1000,
    chains: int = 4,
    seed: Seed = None,
    check: bool = True,
    finish: Callable[[xr.DataTree], xr.DataTree] = lambda idata: idata,
) -> xr.DataTree:
    """Sample the whitened model one coordinate at a time, thinning more if a run fails.

    The arguments, the result's attributes and the errors are those of `run_nuts`.
    """
    rng = np.random.default_rng(seed)
    model = whitened_model(whitened, widths)
    size = len(whitened.basis) + 1
    start = {"whitened": np.zeros(size)}
    step = pm.Metropolis(model=model, initial_point=start, scaling=_SCALE, rng=rng)
    for effort in (1, *_RETRIES):
        thin = effort * -(-_MIN_PROPOSALS // size)
        runs = [_chain(step, rng.normal(size=size), draws, thin) for _ in range(chains)]
        points, accepted = (np.stack(part) for part in zip(*runs, strict=True))
        dims, coords = ("chain", "draw"), {"chain": np.arange(chains), "draw": np.arange(draws)}
        posterior = xr.Dataset({"whitened": ((*dims, "coordinate"), points)}, coords)
        groups = {
            "posterior": posterior.assign_coords(coordinate=np.arange(size)),
            "sample_stats": xr.Dataset({"acceptance_rate": (dims, accepted)}, coords),
        }
        idata = finish(xr.DataTree.from_dict(groups))
        diagnostics = diagnose(idata)
        idata.attrs.update(method="metropolis", **diagnostics.attrs)
        problems = diagnostics.problems()
        if not (check and problems):
            return idata
    raise SamplingError(
        f"Metropolis failed, even keeping one sweep in {thin}: {'; '.join(problems)}. "
        "Use method='nuts'. With stepdensity.sample, check=False returns the run for inspection."
    )


def _chain(step: pm.Metropolis, start: Floats, draws: int, thin: int) -> tuple[Floats, Floats]:
    """Return the kept points and their acceptance rates. `pm.sample` cannot thin."""
    point = {"whitened": start}
    step.reset_tuning()
    step.tune = True
    for _ in range(_TUNE * thin):
        point, _stats = step.step(point)
    step.stop_tuning()
    points, accepted = np.empty((draws, start.size)), np.zeros(draws)
    for draw in range(draws):
        for _ in range(thin):
            point, (stats,) = step.step(point)
            accepted[draw] += stats["accepted"] / thin
        points[draw] = point["whitened"]
    return points, accepted

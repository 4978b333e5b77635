"""The paper's sampler (§4): random-walk Metropolis, by PyMC's step method."""

import numpy as np
import xarray as xr

from stepdensity.inference.samplers.retries import Finish, thinned, until_sound
from stepdensity.models.posterior import Target

_SCALE = 2.4  # the best step for one coordinate of a standard normal
_TUNE, _TUNE_INTERVAL = 200, 50  # in sweeps, each of which proposes a move in every coordinate
_MIN_PROPOSALS = 20  # between kept draws


def run_metropolis(
    target: Target, draws: int, chains: int, rng: np.random.Generator, check: bool, finish: Finish
) -> xr.DataTree:
    """Sample the whitened model one coordinate at a time, thinning more if a run fails."""
    from stepdensity.models.pymc.graph import pm, whitened_model  # slow to import

    model, size = whitened_model(target), len(target.basis) + 1
    step = pm.Metropolis(model=model, scaling=_SCALE, tune_interval=_TUNE_INTERVAL, rng=rng)

    def attempt(effort: int, _: int) -> xr.DataTree:
        thin = effort * -(-_MIN_PROPOSALS // size)
        raw = pm.sample(
            draws * thin,
            tune=_TUNE * effort,
            chains=chains,
            cores=1,
            blas_cores=None,
            step=step,
            initvals=[{"whitened": rng.normal(size=size)} for _ in range(chains)],
            model=model,
            random_seed=rng,
            quiet=True,
            compute_convergence_checks=False,
        )
        raw["sample_stats/acceptance_rate"] = raw["sample_stats/accepted"]
        return thinned(raw, thin)

    return until_sound(attempt, "Metropolis", check=check, finish=finish)

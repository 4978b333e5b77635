"""The one way into nutpie."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from stepdensity.inference.samplers.internals import Function
from stepdensity.inference.samplers.retries import Finish, check_run_length, thinned, until_sound
from stepdensity.models.arrays import Seed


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
    finish: Finish = lambda idata: idata,
    **settings: Any,
) -> xr.DataTree:
    """Sample a `Function` or a model compiled for nutpie, until a run passes its diagnostics.

    A retry runs longer and is thinned; only divergences call for smaller steps. `until_sound`
    takes the options from `check` to `finish`, and `nutpie.sample` the other `settings`.
    """
    import nutpie  # slow to import

    check_run_length(draws, chains)
    is_function = isinstance(compiled, Function)
    rng = np.random.default_rng(seed)

    def attempt(effort: int, diverged: int) -> xr.DataTree:
        sampler = nutpie.sample(
            compiled.for_nutpie((tune + draws) * effort) if is_function else compiled,
            draws=draws * effort,
            tune=tune * effort,
            chains=chains,
            target_accept=1 - (1 - target_accept) / 3**diverged,
            seed=int(rng.integers(2**63)),
            save_warmup=False,
            progress_bar=False,
            blocking=False,  # a blocking call swallows Ctrl-C and returns a partial run
            **settings,
        )
        try:
            return thinned(sampler.wait(), effort)
        except KeyboardInterrupt:
            if is_function:
                compiled.stop()
            sampler.cancel()
            raise

    return until_sound(
        attempt, "NUTS", check=check, min_ess=min_ess, var_names=var_names, finish=finish
    )

"""The one path from a tally to draws: tally → likelihood → prior → posterior → draws."""

import numpy as np
import xarray as xr

from stepdensity.data import Recording, Tally, interpret
from stepdensity.inference.sampling import Method, check_method, sample_posterior
from stepdensity.models.arrays import Seed
from stepdensity.priors.choice import PriorOption, choose_prior
from stepdensity.threads import one_blas_thread

_EXACT_DRAWS = {"chain": np.arange(4), "draw": np.arange(1000)}


def estimate(
    tally: Tally, *, prior: PriorOption, method: Method, seed: Seed
) -> tuple[xr.DataTree, Recording]:
    """Return the posterior's draws, and what was made of the data."""
    check_method(method)
    rng = np.random.default_rng(seed)
    recording = interpret(tally, infer=prior is None)
    if (observations := recording.observations) is None:
        idata = xr.DataTree.from_dict({"posterior": xr.Dataset(coords=_EXACT_DRAWS)})
        idata.attrs["method"] = "exact"
    else:
        with one_blas_thread():
            chosen = choose_prior(prior, observations)
        idata = sample_posterior(chosen, method=method, seed=rng)
    if recording.atoms.values.size:
        _draw_atoms(idata, recording, rng)
    return idata, recording


def _draw_atoms(idata: xr.DataTree, recording: Recording, rng: np.random.Generator) -> None:
    posterior, (weights, scales) = idata["posterior"].to_dataset(), recording.parts
    shape = posterior.sizes["chain"], posterior.sizes["draw"], weights.size
    masses = rng.gamma(weights / scales, scales, shape) + 1e-300
    masses /= masses.sum(axis=-1, keepdims=True)
    atoms = recording.atoms.values
    posterior["atom_masses"] = ("chain", "draw", "atom"), masses[..., : atoms.size]
    idata["posterior"] = posterior.assign_coords(atom=atoms)

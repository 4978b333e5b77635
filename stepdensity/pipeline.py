"""The one path from a tally to draws: tally → likelihood → prior → posterior → draws."""

import numpy as np
import xarray as xr

from stepdensity.data import Reading, Tally, interpret
from stepdensity.inference.pointwise import add_log_likelihood
from stepdensity.inference.sampling import Method, check_method, sample_posterior
from stepdensity.models.arrays import Seed
from stepdensity.priors.choice import PriorOption, choose_prior
from stepdensity.threads import one_blas_thread

_EXACT_DRAWS = {"chain": np.arange(4), "draw": np.arange(1000)}


def estimate(
    tally: Tally, *, prior: PriorOption, method: Method, seed: Seed
) -> tuple[xr.DataTree, Reading]:
    """Return the posterior's draws, and what was made of the data."""
    check_method(method)
    rng = np.random.default_rng(seed)
    reading = interpret(tally, infer=prior is None)
    if (observations := reading.observations) is None:
        idata = xr.DataTree.from_dict({"posterior": xr.Dataset(coords=_EXACT_DRAWS)})
        idata.attrs["method"] = "exact"
    else:
        with one_blas_thread():
            chosen = choose_prior(prior, observations)
        idata = sample_posterior(chosen, method=method, seed=rng)
        add_log_likelihood(idata, observations)
    if reading.atoms:
        _draw_atoms(idata, reading, rng)
    return idata, reading


def _draw_atoms(idata: xr.DataTree, reading: Reading, rng: np.random.Generator) -> None:
    posterior, atoms = idata["posterior"].to_dataset(), sorted(reading.atoms)
    rest = [] if reading.observations is None else [reading.observations.counts.sum()]
    weights = [count or 0.5 for count in (*map(reading.atoms.get, atoms), *rest)]
    masses = rng.dirichlet(weights, (posterior.sizes["chain"], posterior.sizes["draw"]))
    posterior["atom_masses"] = ("chain", "draw", "atom"), masses[..., : len(atoms)]
    idata["posterior"] = posterior.assign_coords(atom=atoms)

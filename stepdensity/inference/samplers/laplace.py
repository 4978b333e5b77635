"""Draws from the Laplace approximation, corrected by importance weights."""

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats
from scipy.special import softmax

from stepdensity.inference.whitened import Whitened
from stepdensity.models.arrays import Floats

MAX_PARETO_K = 0.7
MIN_ESS_SHARE = 0.1
_MIN_PROPOSALS = 4000


def laplace_draws(
    whitened: Whitened, widths: Floats, draws: int, chains: int, rng: np.random.Generator
) -> xr.DataTree | None:
    """Return resampled draws, or None where the importance weights cannot be trusted.

    Copies of one proposal stay side by side, so ArviZ's ESS allows for them.
    """
    size = max(draws * chains, _MIN_PROPOSALS)
    log_laplace = whitened.log_laplace()
    picks = rng.choice(log_laplace.size, size, p=softmax(log_laplace))
    u = rng.standard_normal((size, len(whitened.basis)))
    log_weights, masses = np.empty(size), np.empty((size, widths.size))
    for j in np.unique(picks):
        candidate, own_u = whitened.candidate(j), u[picks == j]
        log_ratio, own = candidate.evaluate(own_u)
        own = candidate.refine(own_u, own) if candidate.pools.size else own
        log_weights[picks == j], masses[picks == j] = log_ratio[:, 0] - log_laplace[j], own[:, 0]
    weights = softmax(log_weights)
    ess = 1 / np.sum(weights**2)
    # Weights that are all but equal have no tail to fit.
    pareto_k = float(array_stats.psislw(-log_weights)[1]) if ess < 0.999 * size else 0.0
    if not (pareto_k < MAX_PARETO_K and ess >= MIN_ESS_SHARE * size):
        return None
    spokes = (rng.random() + np.arange(draws * chains)) / (draws * chains)
    kept = np.searchsorted(np.cumsum(weights)[:-1], spokes).reshape(chains, draws)
    coords = {"chain": np.arange(chains), "draw": np.arange(draws)}
    posterior = xr.Dataset({"heights": (("chain", "draw", "bin"), masses[kept] / widths)}, coords)
    stats = xr.Dataset({"candidate": (("chain", "draw"), picks[kept])}, coords)
    idata = xr.DataTree.from_dict({"posterior": posterior, "sample_stats": stats})
    idata.attrs.update(method="laplace", pareto_k=pareto_k, min_ess=min(ess, draws * chains))
    return idata

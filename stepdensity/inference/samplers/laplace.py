"""Draws from the Laplace approximation, corrected by importance weights."""

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats
from scipy.special import softmax

from stepdensity.inference.groups import draws_tree
from stepdensity.models.arrays import Floats
from stepdensity.models.posterior import Target

MAX_PARETO_K = 0.7
MIN_ESS_SHARE = 0.1
_MIN_PROPOSALS = 4000


def laplace_draws(
    target: Target, widths: Floats, draws: int, chains: int, rng: np.random.Generator
) -> xr.DataTree | None:
    """Return resampled draws, or None where the importance weights cannot be trusted.

    Copies of one proposal stay side by side, so ArviZ's ESS allows for them.
    """
    size = max(draws * chains, _MIN_PROPOSALS)
    log_laplace = target.log_laplace()
    picks = rng.choice(log_laplace.size, size, p=softmax(log_laplace))
    u = rng.standard_normal((size, len(target.basis)))
    log_weights, masses = np.empty(size), np.empty((size, widths.size))
    for j in np.unique(picks):
        log_ratio, own = target.candidate(j).evaluate(u[picks == j])
        log_weights[picks == j], masses[picks == j] = log_ratio[:, 0] - log_laplace[j], own[:, 0]
    weights = softmax(log_weights)
    ess, pareto_k = 1 / np.sum(weights**2), 0.0
    if not ess >= MIN_ESS_SHARE * size:
        return None
    if ess < 0.999 * size:  # weights that are all but equal have no tail to fit
        pareto_k = float(array_stats.pareto_khat(weights[None], r_eff=1, tail="right"))
    if not pareto_k < MAX_PARETO_K:
        return None
    spokes = (rng.random() + np.arange(draws * chains)) / (draws * chains)
    kept = np.searchsorted(np.cumsum(weights)[:-1], spokes).reshape(chains, draws)
    idata = draws_tree(masses[kept] / widths, picks[kept])
    idata.attrs.update(method="laplace", pareto_k=pareto_k, min_ess=min(ess, draws * chains))
    return idata

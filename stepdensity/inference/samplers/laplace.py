"""Draws from the Laplace approximation, corrected by importance weights."""

import numpy as np
import xarray as xr
from scipy.special import softmax

from stepdensity.inference.groups import draws_tree
from stepdensity.models.arrays import Floats
from stepdensity.models.posterior import Target

MAX_PARETO_K = 0.7
MIN_ESS_SHARE = 0.1
_MIN_PROPOSALS = 4000
_STEPS = 3
_WIDEST_VARIANCE = 4.0  # a wider log-height meets a wall, not a gentle skew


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
        candidate, noise = target.candidate(j), u[picks == j]
        shift = _mean(candidate)
        log_ratio, own = candidate.evaluate(noise + shift)
        log_weights[picks == j] = log_ratio[:, 0] - log_laplace[j] - (noise + shift / 2) @ shift
        masses[picks == j] = own[:, 0]
    weights = softmax(log_weights)
    ess, pareto_k = 1 / np.sum(weights**2), _pareto_k(log_weights)
    if not (ess >= MIN_ESS_SHARE * size and pareto_k < MAX_PARETO_K):
        return None
    spokes = (rng.random() + np.arange(draws * chains)) / (draws * chains)
    kept = np.searchsorted(np.cumsum(weights)[:-1], spokes).reshape(chains, draws)
    idata = draws_tree(masses[kept] / widths, picks[kept])
    idata.attrs.update(method="laplace", pareto_k=pareto_k, min_ess=min(ess, draws * chains))
    return idata


def _pareto_k(log_weights: Floats) -> float:
    """Return Hill's estimate of the shape of the weights' tail.

    A generalised Pareto fit is blind to scale, and can give a large k for weights that hardly vary.
    """
    largest = np.sort(log_weights)[-int(3 * np.sqrt(log_weights.size)) :]
    return float(largest[1:].mean() - largest[0])


def _mean(candidate: Target) -> Floats:
    """Return about where the mean lies, which is below the mode wherever counts are small.

    It is where the gradient of the log posterior is zero on average over the proposals.
    """
    basis, masses = candidate.basis, np.exp(candidate.log_masses[0])
    counts = (
        candidate.tilt * masses - candidate.likelihood.score(masses) + candidate.likelihood.exact
    ).clip(0)
    spread = np.minimum(np.sum(basis**2, axis=0), _WIDEST_VARIANCE) / 2
    shift = np.zeros(len(basis))
    for _ in range(_STEPS):
        moved = shift @ basis
        growth = np.exp((moved + spread).clip(max=30))
        growth /= masses @ growth
        gradient = basis @ (counts * (1 + moved - growth)) - shift
        hessian = np.eye(shift.size) + (basis * (counts * (growth - 1)).clip(0)) @ basis.T
        shift = shift + np.linalg.solve(hessian, gradient)
    return shift

"""Δ(m, ρI) on equal bins, the prior of §5, and its likelihood by a saddlepoint."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import helmert

from stepdensity.models import SimpleRandomDensity
from stepdensity.models.arrays import MAX_BINS, Floats, finite_array
from stepdensity.models.normaliser import log_normaliser

MAX_RHO = 200.0  # beyond this the saddlepoint's quadrature is too coarse


def independent_prior(edges: Floats, rho: float, mu: float) -> SimpleRandomDensity:
    """Return Δ(m, ρI), where `mu` is m on the axis scaled to [0, 1]."""
    k, mean = edges.size - 1, mu - np.log(edges[-1] - edges[0])
    factor = np.sqrt(rho) * helmert(k).T
    return SimpleRandomDensity(edges, mean, factor=factor, level_variance=rho / k)


def unit_log_integral(counts: Floats, rho: Floats, mu: float) -> Floats:
    """Return log f_S(1) plus the log evidence of Δ(m, ρI) on equal bins of [0, 1], for each ρ."""
    return log_normaliser(1 / counts.shape[-1], mu, rho[..., None], counts)


def unit_log_likelihood(counts: Floats, rho: Floats, mu: float) -> Floats:
    """Return the log evidence of Δ(m, ρI) on equal bins of [0, 1], for each ρ."""
    return unit_log_integral(counts, rho, mu) - unit_log_integral(0 * counts, rho, mu)


def check_bins(k: ArrayLike) -> tuple[int, ...]:
    """Return numbers of bins in increasing order, without repeats."""
    sizes = np.unique(finite_array(k, "k"))
    if not sizes.size or (sizes % 1).any() or sizes[0] < 1 or sizes[-1] > MAX_BINS:
        raise ValueError(f"k must be whole numbers from 1 to {MAX_BINS:,}; got {k!r}")
    return tuple(map(int, sizes))


def check_mu(mu: float) -> float:
    """Return m for an axis of length one."""
    if not 0 <= mu < np.inf:
        raise ValueError(f"mu must be zero or more, or the prior may have many modes; got {mu!r}")
    return float(mu)


def choose_interval(bounds: ArrayLike | None, least: float, greatest: float) -> tuple[float, float]:
    """Return `bounds`, with any open end moved to the `least` or `greatest` value seen."""
    ends = np.array((None, None) if bounds is None else bounds, dtype=float)
    if ends.shape != (2,):
        raise ValueError(f"bounds must be a pair (lower, upper); got {bounds!r}")
    low, high = np.where(np.isfinite(ends), ends, [least, greatest]).tolist()
    if not -np.inf < low < high < np.inf:
        raise ValueError(
            f"the interval [{low:g}, {high:g}] is empty; give bounds=(lower, upper), finite and "
            "with lower < upper"
        )
    return low, high

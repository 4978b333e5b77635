"""Δ(m, Σ(ρ, θ)) on equal bins, the prior of §5, and its likelihood.

Where θ is so large that the heights are independent, a saddlepoint gives every integral. Elsewhere
Laplace's method gives a rough value, and simulation its error.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import helmert

from stepdensity.models import Likelihood, SimpleRandomDensity, gaussian_covariance
from stepdensity.models.arrays import MAX_BINS, Floats, finite_array
from stepdensity.models.mode import find_mode
from stepdensity.models.normaliser import log_normaliser
from stepdensity.models.posterior import Posterior
from stepdensity.models.simulation import laplace_error

MAX_RHO = 200.0  # beyond this the saddlepoint's quadrature is too coarse
_UNCORRELATED = 1e-6
_SIMULATION_ERROR = 0.02  # nats


@dataclass(frozen=True)
class EqualBins:
    """The priors for every K and ρ. `mu` and `theta` are on the axis scaled to [0, 1]."""

    mu: float
    theta: float

    def __post_init__(self) -> None:
        if not 0 <= self.mu < np.inf:
            raise ValueError(
                f"mu must be zero or more, or the prior may have many modes; got {self.mu!r}"
            )
        if not self.theta > 0:
            raise ValueError(f"theta must be positive; got {self.theta!r}")

    def independent(self, k: int) -> bool:
        """Say whether Σ is ρI for k bins."""
        return k == 1 or bool(np.exp(-self.theta / k**2) < _UNCORRELATED)

    def prior(self, edges: Floats, rho: float) -> SimpleRandomDensity:
        """Return Δ(m, Σ) in the units of `edges`."""
        k, mean = edges.size - 1, self.mu - np.log(edges[-1] - edges[0])
        factor, level = (helmert(k).T, 1 / k) if self.independent(k) else _split(k, self.theta)
        factor, level = np.sqrt(rho) * factor, rho * level
        return SimpleRandomDensity(edges, mean, factor=factor, level_variance=level)

    def log_integral(self, counts: Floats, rho: Floats, *, rough: bool = False) -> Floats:
        """Return log f_S(1) plus the log evidence on [0, 1], for each ρ."""
        k = counts.shape[-1]
        if self.independent(k):
            return log_normaliser(1 / k, self.mu, rho[..., None], counts)

        def one(counts: Floats, rho: float) -> float:
            density = self.prior(np.linspace(0, 1, k + 1), rho)
            laplace = find_mode(density, Likelihood(counts)).log_integral
            if rough:
                return laplace
            posterior = Posterior.given(density.update(counts))
            return laplace + laplace_error(posterior, tolerance=_SIMULATION_ERROR)[0]

        return np.vectorize(one, signature="(k),()->()")(counts, rho)

    def log_likelihood(self, counts: Floats, rho: Floats, *, rough: bool = False) -> Floats:
        """Return the log evidence on [0, 1], for each ρ."""
        joint, alone = (self.log_integral(c, rho, rough=rough) for c in (counts, 0 * counts))
        return joint - alone


@lru_cache(maxsize=1)
def _split(k: int, theta: float) -> tuple[Floats, float]:
    edges = np.linspace(0, 1, k + 1)
    unit = SimpleRandomDensity(edges, cov=gaussian_covariance(edges, 1.0, theta))
    return unit.factor, unit.level_variance


def check_bins(k: ArrayLike) -> tuple[int, ...]:
    """Return numbers of bins in increasing order, without repeats."""
    sizes = np.unique(finite_array(k, "k"))
    if not sizes.size or (sizes % 1).any() or sizes[0] < 1 or sizes[-1] > MAX_BINS:
        raise ValueError(f"k must be whole numbers from 1 to {MAX_BINS:,}; got {k!r}")
    return tuple(map(int, sizes))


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

"""How rough a family's spline is, and where: the posterior of g, by Fisher scoring."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.linalg import lapack
from scipy.special import ndtri

from stepdensity.models import Likelihood
from stepdensity.models.arrays import Floats
from stepdensity.models.mode import Mode, cholesky, climb, solve
from stepdensity.priors.automatic.family import Family

_ITERATIONS = 8
_LOCAL_SD = 1.8
_LOCAL_LENGTH = 0.12  # as a share of the knots
_GAP_SD = 0.5


@dataclass(frozen=True)
class Roughness:
    """A family, and the hyperprior g = centre + loadings · a, with a standard normal."""

    family: Family
    centre: float
    loadings: Floats

    @classmethod
    def even(cls, family: Family, centre: float, sd: float) -> "Roughness":
        """Return the hyperprior with the same g everywhere."""
        return cls(family, centre, np.full((len(family.noise), 1), sd))

    def varying(self) -> "Roughness":
        """Let g wander along the knots, and grow where they are close together."""
        log_gaps = self.family.log_gaps - np.median(self.family.log_gaps)
        by_gap = -_GAP_SD * (2 * self.family.order - 1) * log_gaps
        loadings = np.column_stack([self.loadings, by_gap, _LOCAL_SD * _wandering(log_gaps.size)])
        return Roughness(self.family, self.centre, loadings)

    def at(self, a: Floats) -> Floats:
        """Return g."""
        return (self.centre + self.loadings @ a).clip(*self.family.limits)


@dataclass(frozen=True)
class Tuned:
    """Laplace's approximation to the posterior of a, and the evidence with a integrated out."""

    roughness: Roughness
    a: Floats
    root: Floats
    mode: Mode
    log_evidence: float

    def plausible(self, count: int) -> list[Floats]:
        """Return values of g at evenly spaced quantiles of the overall roughness."""
        overall = self.roughness.loadings.mean(axis=0)
        direction = solve(self.root, overall)
        direction /= np.sqrt(overall @ direction)
        scores = ndtri((np.arange(count) + 0.5) / count)
        return [self.roughness.at(self.a + score * direction) for score in scores]


def tune(roughness: Roughness, counts: Likelihood, a: Floats, coefficients: Floats) -> Tuned:
    """Climb the posterior of a, starting from `a` and the spline's `coefficients`."""
    family, step = roughness.family, np.zeros(a.size)
    best, halvings = -np.inf, 0
    for _ in range(_ITERATIONS):
        g = roughness.at(trial := a + step / 2**halvings)
        latent, scaled = family.given(g)
        mode = climb(latent, counts, coefficients, tolerance=0.02)
        objective = mode.log_integral + family.log_det - (g.sum() + trial @ trial) / 2
        if objective < best:
            if (halvings := halvings + 1) > 2:
                break
            continue
        a, coefficients, best, halvings = trial, mode.coefficients, objective, 0
        # Of the noise's prior covariance, this much is taken away by the data.
        unexplained = lapack.dtrtrs(mode.root, scaled.T, lower=True)[0]
        learnt = np.eye(g.size) - unexplained.T @ unexplained
        noise = scaled @ coefficients
        active = roughness.loadings * ((g > family.limits[0]) & (g < family.limits[1]))[:, None]
        gradient = (noise**2 - learnt.diagonal()) / 2 @ active - a
        information = learnt * (learnt + np.outer(noise, noise)) / 4  # half expected, half observed
        root = cholesky(active.T @ information @ active + np.eye(a.size))
        tuned = Tuned(roughness, a, root, mode, objective - np.log(root.diagonal()).sum())
        step = solve(root, gradient)
        if gradient @ step < 0.1:
            break
        step /= max(1, np.abs(roughness.loadings @ step).max() / (2 * family.order))
    return tuned


@cache
def _wandering(size: int) -> Floats:
    """Return a factor of an Ornstein-Uhlenbeck process at `size` points, from a coarser grid."""
    grid = np.linspace(0, 1, min(size, int(2.5 / _LOCAL_LENGTH)))
    root = np.linalg.cholesky(np.exp(-np.abs(grid[:, None] - grid) / _LOCAL_LENGTH))
    return np.column_stack([np.interp(np.linspace(0, 1, size), grid, column) for column in root.T])

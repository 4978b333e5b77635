"""Priors with random hyperparameters: the partition and dispersion of §5, and Example 4.1's scale.

Each finds its hyperparameters' posterior on a grid, and keeps a few points of it as candidates.
The normaliser f_S(1) differs between candidates, and is part of each one's weight.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaincinv, softmax

from stepdensity.models import (
    Candidate,
    Likelihood,
    Observations,
    Partition,
    SimpleRandomDensity,
    gaussian_covariance,
)
from stepdensity.models.arrays import Floats, finite_array, midpoints
from stepdensity.models.mode import find_mode
from stepdensity.models.posterior import Posterior
from stepdensity.models.simulation import laplace_error
from stepdensity.priors.equal_bins import MAX_RHO, EqualBins, check_bins, choose_interval
from stepdensity.priors.quadrature import gauss_rule, thin

MAX_CANDIDATES = 32
_GRID_POINTS = 41
_FEW_IN_CELLS = 0.02  # a share of the data whose unknown bins can simply be shared out


@dataclass(frozen=True)
class RandomPartition:
    """The hierarchy of §5, with priors on K and ρ in place of their maximum-likelihood values.

    Given K and ρ, the density is Δ(m, Σ(ρ, θ)) on K equal bins, as in `select_partition`. Draws
    are heights on the common refinement of the partitions that matter.

    Parameters
    ----------
    k : int or array_like of int
        The values of K, in increasing order.
    k_weights : float or array_like
        Proportional to their prior probabilities; equal by default.
    rho_median, rho_log_sd : float
        ρ is lognormal, cut off at 200. A `rho_log_sd` of zero fixes it.
    mu : float
        m, on the axis scaled to [0, 1].
    bounds : (float, float)
        The interval. An infinite end is taken from the fit's bounds, or else from the data.
    theta : float
        The Gaussian covariance's θ, on the scaled axis. By default the heights are independent.
    """

    k: ArrayLike = range(2, 51)
    k_weights: ArrayLike = 1.0
    rho_median: float = 1.0
    rho_log_sd: float = 1.0
    mu: float = 1.0
    bounds: tuple[float, float] = (-np.inf, np.inf)
    theta: float = np.inf

    def __post_init__(self) -> None:
        sizes, weights = check_bins(self.k), finite_array(self.k_weights, "k_weights")
        if not np.array_equal(sizes, np.atleast_1d(self.k)):
            raise ValueError(f"k must be in increasing order, without repeats; got {self.k!r}")
        if weights.shape not in ((), (len(sizes),)) or (weights <= 0).any():
            raise ValueError(f"k_weights must be {len(sizes)} positive numbers, one for each k")
        if not (0 < self.rho_median <= MAX_RHO and 0 <= self.rho_log_sd < np.inf):
            raise ValueError(
                f"rho_median must be positive and at most {MAX_RHO:g}, and rho_log_sd must not be "
                f"negative; got {self.rho_median!r} and {self.rho_log_sd!r}"
            )
        ends = np.array(self.bounds, dtype=float)
        if ends.shape != (2,) or ends[0] >= ends[1]:
            raise ValueError(f"bounds must be a pair (lower, upper); got {self.bounds!r}")
        vars(self).update(
            k=sizes,
            k_weights=tuple(np.broadcast_to(weights, len(sizes)).tolist()),
            mu=float(self._family.mu),
            theta=float(self.theta),
            bounds=tuple(np.where(np.isnan(ends), [-np.inf, np.inf], ends).tolist()),
        )

    def candidates(self, observations: Observations) -> list[Candidate]:
        """Return at most 32 pairs (K, ρ) that stand for their posterior."""
        low, high = self._interval(observations)
        counts = {
            k: observations.on(Partition(np.linspace(low, high, k + 1))) for k in check_bins(self.k)
        }
        grid, log_prior = self._log_rho_prior()
        surface = np.array([self._log_likelihood(own, np.exp(grid)) for own in counts.values()])
        log_posterior = surface + log_prior + np.log(self.k_weights)[:, None]
        of_k = softmax(log_posterior).sum(axis=1)
        points = [
            (rank, k, float(np.exp(node)), probability * weight)
            for k, probability, row in zip(counts, of_k, log_posterior, strict=True)
            for rank, (node, weight) in enumerate(zip(*gauss_rule(grid, softmax(row)), strict=True))
        ]
        points.sort()  # so that thinning keeps both low and high ρ, across the range of K
        weights = thin(np.array([point[-1] for point in points]), MAX_CANDIDATES)
        kept = sorted((k, rho, w) for (_, k, rho, _), w in zip(points, weights, strict=True) if w)

        cuts = np.unique(np.concatenate([np.arange(k + 1) / k for k, _, _ in kept]))
        edges = np.append(low + (high - low) * cuts[:-1], high)
        candidates = []
        for k, rho, weight in kept:
            own = self._family.prior(np.linspace(low, high, k + 1), rho)
            factor = own.factor[(midpoints(cuts) * k).astype(int)]
            density = SimpleRandomDensity(
                edges, own.mu[0], factor=factor, level_variance=own.level_variance
            )
            likelihood = float(self._log_likelihood(counts[k], np.array([rho]))[0])
            normaliser = float(self._family.log_integral(np.zeros(k), np.array(rho)))
            # A rough likelihood only placed the points; it cancels here, and the sampler is exact.
            log_weight = np.log(weight) - likelihood - normaliser
            evidence = likelihood - counts[k].n * np.log(high - low)
            candidates.append(Candidate(density, log_weight, f"K = {k}, ρ = {rho:.3g}", evidence))
        return candidates

    @property
    def _family(self) -> EqualBins:
        return EqualBins(self.mu, self.theta)

    def _interval(self, observations: Observations) -> tuple[float, float]:
        lower, upper, counts = observations.cells
        seen = np.append(lower, upper)
        seen = seen[np.isfinite(seen) & np.tile(counts > 0, 2)]
        bounds = np.where(np.isfinite(self.bounds), self.bounds, observations.support)
        return choose_interval(bounds, seen.min(initial=np.inf), seen.max(initial=-np.inf))

    def _log_rho_prior(self) -> tuple[Floats, Floats]:
        """Return a grid of log ρ, and the log prior on it."""
        centre, sd = np.log(self.rho_median), self.rho_log_sd
        if not sd:
            return np.array([centre]), np.zeros(1)
        low, high = centre - min(6 * sd, 15), min(centre + 6 * sd, np.log(MAX_RHO))
        grid = np.linspace(low, high, max(_GRID_POINTS, int((high - low) / 0.3)))
        return grid, -(((grid - centre) / sd) ** 2) / 2

    def _log_likelihood(self, counts: Likelihood, rhos: Floats) -> Floats:
        """Return the log evidence on [0, 1] for each ρ."""
        k = counts.exact.size
        if sum(np.abs(rows.counts).sum() for rows in counts.rows) <= _FEW_IN_CELLS * counts.n:
            return self._family.log_likelihood(counts.expected(np.ones(k)), rhos, rough=True)
        # The saddlepoint needs each value's bin. Laplace's method says what not knowing it costs.
        shared, costs, guess = [], [], None
        for rho in rhos:
            density = self._family.prior(np.linspace(0, 1, k + 1), rho)
            mode = find_mode(density, counts, guess)
            guess = mode.log_masses
            shared.append(counts.expected(np.exp(guess)))
            known = find_mode(density, Likelihood(shared[-1]), guess)
            costs.append(mode.log_integral - known.log_integral)
        densities = counts.log(np.zeros(k), np.full(k, 1 / k))
        return self._family.log_likelihood(np.array(shared), rhos, rough=True) + costs - densities


@dataclass(frozen=True, eq=False)
class RandomScale:
    """Δ(m, Σ) with the Gaussian covariance, whose scale is Θ = offset + Gamma(shape, rate).

    The defaults are those of Example 4.1, whose partition is 100 equal bins of [0, 1].

    Parameters
    ----------
    edges : array_like, shape (k + 1,)
    rho : float
    mu : float or array_like, shape (k,)
    offset, shape, rate : float
        Like `mu`, these have units, as θ does in `gaussian_covariance`.
    """

    edges: ArrayLike
    rho: float = 0.05
    mu: ArrayLike = 1.0
    offset: float = 20_000.0
    shape: float = 2.0
    rate: float = 0.001

    def __post_init__(self) -> None:
        if not (0 <= self.offset < np.inf and 0 < self.shape < np.inf and 0 < self.rate < np.inf):
            raise ValueError(
                "shape and rate must be positive, and offset must not be negative; "
                f"got {self.shape!r}, {self.rate!r} and {self.offset!r}"
            )
        typical = self.given(self.offset + self.shape / self.rate)
        vars(self).update(edges=typical.edges, mu=typical.mu)

    def given(self, theta: float) -> SimpleRandomDensity:
        """Return the prior for one value of Θ."""
        cov = gaussian_covariance(self.edges, self.rho, theta)
        return SimpleRandomDensity(self.edges, self.mu, cov)

    def candidates(self, observations: Observations) -> list[Candidate]:
        """Return a few values of Θ that stand for its posterior."""
        counts = observations.on(Partition(np.asarray(self.edges)))
        # The grid is of log(Θ − offset). It starts wide, since the data may overrule the prior.
        low, high = np.log(gammaincinv(self.shape, [1e-4, 1 - 1e-4]).clip(1e-30) / self.rate)
        low, high = low - 6, high + 3
        for _ in range(3):
            grid = np.linspace(low, high, _GRID_POINTS // 2)
            likelihood = [_laplace_evidence(self._at(point), counts) for point in grid]
            posterior = softmax(self.shape * grid - self.rate * np.exp(grid) + likelihood)
            if posterior.max() < 0.35:
                break
            first, last = np.flatnonzero(posterior > 1e-5)[[0, -1]]
            low, high = grid[max(first - 1, 0)], grid[min(last + 1, grid.size - 1)]
        nodes, weights = gauss_rule(grid, posterior)
        candidates = []
        for node, weight in zip(nodes, thin(weights, MAX_CANDIDATES), strict=True):
            if weight:
                density = self._at(node)
                mode, error = find_mode(density, counts), laplace_error(Posterior.given(density))[0]
                log_weight = np.log(weight) - mode.log_integral - error
                label = f"θ = {self.offset + np.exp(node):.6g}"
                candidates.append(Candidate(density, log_weight, label, mode=mode))
        return candidates

    def _at(self, log_excess: float) -> SimpleRandomDensity:
        return self.given(self.offset + np.exp(log_excess))


def _laplace_evidence(density: SimpleRandomDensity, counts: Likelihood) -> float:
    if not counts.n:
        return 0.0
    normaliser = find_mode(density, Likelihood(np.zeros(density.k))).log_integral
    return find_mode(density, counts).log_integral - normaliser

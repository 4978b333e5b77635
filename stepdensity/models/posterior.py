"""A posterior in coordinates u that make it nearly standard normal.

Each Δ(m, Σ) is centred at its mode and scaled by its Hessian there, and the candidates of a mixture
share u. That is only a change of variables, so draws of u, and then of the candidate, are exact.
Everything is a difference from the mode, so it stays exact when m or the counts are huge.
"""

from collections.abc import Sequence
from functools import cached_property
from types import ModuleType
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import solve_triangular

from stepdensity.models.arrays import Floats
from stepdensity.models.likelihood import Likelihood
from stepdensity.models.lognormal import ConditionedLognormal
from stepdensity.models.mode import PosteriorMode, find_mode


class Posterior:
    """One Δ(m, Σ) with its likelihood, its mode and its whitening.

    Attributes
    ----------
    log_heights : shape (k,)
        At the mode.
    basis : shape (rank, k)
        The log-heights are `log_heights + u @ basis`, normalised.
    precision : shape (rank,)
        The prior's precision of u, which the whitening leaves diagonal.
    slope, level_slope : shape (rank,)
        The gradients at the mode of the log prior, but for the curve of s(z), and of s(z).
    tilt : float
        Σc − Σt + s(z)/v at the mode.
    """

    def __init__(
        self,
        density: ConditionedLognormal,
        likelihood: Likelihood,
        mode: PosteriorMode | None = None,
    ) -> None:
        self.density, self.likelihood = density, likelihood
        self.mode = mode = mode or find_mode(density, likelihood)
        self.rank = len(mode.root)
        self.log_heights = mode.log_masses - np.log(density.widths)
        unroot = solve_triangular(mode.root, np.eye(self.rank), lower=True)
        self.precision, rotation = np.linalg.eigh(unroot @ unroot.T)
        to_coefficients = rotation.T @ unroot
        basis = to_coefficients @ density.factor.T
        self.level_slope = basis @ np.exp(mode.log_masses)
        self.basis = basis - self.level_slope[:, None]
        pull = mode.level / density.level_variance
        self.slope = -to_coefficients @ mode.coefficients - pull * self.level_slope
        self.tilt = likelihood.degree + pull

    @classmethod
    def given(cls, density: ConditionedLognormal, counts: Floats | None = None) -> Self:
        """Return the law given exact `counts`, if any, where each u gives different heights."""
        exact = np.zeros(density.k) if counts is None else counts
        return cls(density.without_redundancy(), Likelihood(exact))

    def log_density(self, u: Any, xp: ModuleType = np) -> Any:
        """Return log p(u) − log p(0), for u of shape (..., rank), in NumPy or PyTensor."""
        return self.target.evaluate(u, xp)[0][..., 0] - (u**2).sum(axis=-1) / 2

    def heights(self, u: Any, xp: ModuleType = np) -> Any:
        """Return the heights at u."""
        return self.target.evaluate(u, xp)[1][..., 0, :] / self.density.widths

    @cached_property
    def target(self) -> "Target":
        """This posterior alone."""
        return Target.of([self], [0.0])


class Target(NamedTuple):
    """What is sampled: posteriors side by side, in NumPy's arrays or, in a model, PyTensor's.

    The last axis of each array runs over the candidates, but for `log_masses` (candidate, bin) and
    `basis` (direction, candidate × bin). `pools` marks the bins of each pooled bucket, and `detail`
    is the part of the basis that moves mass within them; both are None where nothing is pooled.
    """

    log_masses: Any
    basis: Any
    offset: Any
    slope: Any
    slack: Any
    level_slope: Any
    level_precision: Any
    tilt: Any
    likelihood: Likelihood
    pools: Any = None
    detail: Any = None

    @classmethod
    def of(
        cls, posteriors: Sequence[Posterior], log_weights: Sequence[float], *, pooled: bool = False
    ) -> Self:
        """Mix posteriors that share a likelihood, scaled to a largest `log_laplace` of zero.

        A large count in a bucket of several bins pins their total and leaves the split free, which
        makes a thin, curved ridge that NUTS cannot follow. If `pooled`, the mean log-height over
        such a bucket sets its mass, and the rest only shares that out. The posterior is then as
        well behaved as that of exact counts; the prior differs in the second order.
        """
        rank, likelihood = max(own.rank for own in posteriors), posteriors[0].likelihood

        def stacked(parts: list[Floats]) -> Floats:  # with the dimensions (direction, candidate, …)
            spare = (np.zeros((rank - len(part), *part.shape[1:])) for part in parts)
            return np.stack(list(map(np.concatenate, zip(parts, spare, strict=True))), axis=1)

        log_masses = np.stack([own.mode.log_masses for own in posteriors])
        masses, basis = np.exp(log_masses), stacked([own.basis for own in posteriors])
        rest, buckets = likelihood.split_buckets() if pooled else (likelihood, ())
        pools = detail = None
        for bucket in buckets:
            members = bucket.masses(np.eye(masses.shape[1])).round()
            pools = np.hstack([members, np.eye(len(members))[:, ~members.any(axis=1)]])
            weights = masses + 1e-300
            means = (basis * weights) @ pools / (weights @ pools) @ pools.T
            basis, detail = means, (basis - means).reshape(rank, masses.size)
            counts = members / members.sum(axis=0) @ bucket.counts
            likelihood = rest + Likelihood(counts)
        evidence = np.add(log_weights, [own.mode.log_integral for own in posteriors])
        return cls(
            log_masses,
            basis.reshape(rank, masses.size),
            evidence - evidence.max() - likelihood.log(0 * masses, masses),
            stacked([own.slope for own in posteriors]),
            stacked([(1 - own.precision) / 2 for own in posteriors]),
            stacked([own.level_slope for own in posteriors]),
            np.array([1 / own.density.level_variance for own in posteriors]),
            np.array([own.tilt for own in posteriors]),
            likelihood,
            pools,
            detail,
        )

    def evaluate(self, u: Any, xp: ModuleType = np) -> tuple[Any, Any]:
        """Return log p(u, j, data) − log N(u; 0, I) and the bin masses, for every candidate j.

        `u` has shape (..., r); the results have shapes (..., J) and (..., J, k). With
        `xp=pytensor.tensor` this builds the PyMC model's graph.
        """
        shape = *(u.shape[i] for i in range(u.ndim - 1)), *self.log_masses.shape
        shift = (u @ self.basis).reshape(shape)
        # The basis is centred, so the total is at least one. Only overflow needs a guard.
        masses = xp.exp(xp.minimum(self.log_masses + shift, 300.0))
        total = masses.sum(axis=-1)
        rise = xp.log(total + 1e-300)  # keeps PyTensor from adding guards that repeat the exps
        log_ratio = (
            self.offset
            + u @ self.slope
            + u**2 @ self.slack
            - self.tilt * rise
            - self.level_precision * (u @ self.level_slope + rise) ** 2 / 2
            + self.likelihood.log(shift, masses, xp)
        )
        masses = masses / total[..., None]
        if self.pools is not None:
            shaped = masses * xp.exp((u @ self.detail).reshape(shape).clip(-300, 300)) + 1e-300
            masses = shaped * ((masses @ self.pools) / (shaped @ self.pools) @ self.pools.T)
        return log_ratio, masses

    def candidate(self, j: int) -> Self:
        """Return candidate j alone."""
        k = self.log_masses.shape[1]
        bins = slice(j * k, (j + 1) * k)
        names = "offset", "slope", "slack", "level_slope", "level_precision", "tilt"
        return self._replace(
            log_masses=self.log_masses[j : j + 1],
            basis=self.basis[:, bins],
            detail=None if self.detail is None else self.detail[:, bins],
            **{name: getattr(self, name)[..., j : j + 1] for name in names},
        )

    def log_laplace(self) -> Floats:
        """Return the log of each candidate's weight times its evidence, by Laplace's method."""
        return self.evaluate(np.zeros(len(self.basis)))[0]

"""The parameters of Δ(m, Σ), and their conjugate update."""

from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from stepdensity.models.arrays import Floats, check_counts, check_edges, finite_array


class ConditionedLognormal:
    """`SimpleRandomDensity` without the methods that build on the rest of this package."""

    def __init__(
        self,
        edges: ArrayLike,
        mu: ArrayLike = 1.0,
        cov: ArrayLike | None = None,
        *,
        factor: ArrayLike | None = None,
        level_variance: float | None = None,
    ) -> None:
        self.edges = check_edges(edges)
        self.widths = np.diff(self.edges)
        self.k = k = self.widths.size
        mean = finite_array(mu, "mu")
        if mean.shape not in ((), (k,)):
            raise ValueError(f"mu must be a number or have shape ({k},); got shape {mean.shape}")
        self.mu: Floats = np.broadcast_to(mean, k)

        if cov is not None and factor is None and level_variance is None:
            self.cov = finite_array(cov, "cov")
            factor, level_variance = _split_level(self.cov, k)
        elif cov is not None or factor is None or level_variance is None:
            raise TypeError("give either cov, or both factor and level_variance")
        self.factor = finite_array(factor, "factor")
        if self.factor.ndim != 2 or len(self.factor) != k:
            raise ValueError(f"factor must have shape ({k}, r); got {self.factor.shape}")
        if not 0 < level_variance < np.inf:
            raise ValueError(f"level_variance must be positive and finite; got {level_variance!r}")
        self.level_variance = float(level_variance)

    @cached_property
    def cov(self) -> Floats:
        """Σ, the covariance of the log-heights before conditioning."""
        return self.factor @ self.factor.T + self.level_variance

    def update(self, counts: ArrayLike) -> Self:
        """Return the posterior Δ(m + Σc, Σ) given each bin's count c (Theorem 3.2)."""
        c = check_counts(counts, self.k)
        posterior = copy(self)
        shift = self.factor @ (c @ self.factor) + self.level_variance * c.sum()
        posterior.mu = finite_array(self.mu + shift, "the posterior's mu")
        return posterior

    def without_redundancy(self) -> Self:
        """Move into v every direction of the factor that changes only the level."""
        levels = self.factor.mean(axis=0)
        _, sizes, directions = np.linalg.svd(self.factor - levels, full_matrices=False)
        kept = directions[sizes > 1e-8 * np.abs(self.factor).max(initial=0)].T
        spare = levels - kept @ (levels @ kept)
        variance = self.level_variance + spare @ spare
        return type(self)(self.edges, self.mu, factor=self.factor @ kept, level_variance=variance)

    def __repr__(self) -> str:
        interval = f"[{self.edges[0]:g}, {self.edges[-1]:g}]"
        return f"<SimpleRandomDensity: {self.k} bins on {interval}>"


def _split_level(cov: Floats, k: int) -> tuple[Floats, float]:
    """Write Σ as F Fᵀ + v 11ᵀ with the largest v, which is 1/(1ᵀΣ⁻¹1)."""
    if cov.shape != (k, k):
        raise ValueError(f"cov must have shape ({k}, {k}), a row for each bin; got {cov.shape}")
    if np.abs(cov - cov.T).max() > 1e-10 * np.abs(cov).max():
        raise ValueError("cov must be symmetric")
    spectrum, vectors = np.linalg.eigh(cov)
    rounding = k * np.finfo(float).eps * spectrum[-1]
    if spectrum[-1] <= 0 or spectrum[0] < -100 * rounding:
        raise ValueError(
            f"cov must be positive semi-definite and not zero, but it has the eigenvalue "
            f"{spectrum[0]:.3g}: it is indefinite or degenerate"
        )
    level_variance = 1 / np.sum(vectors.sum(axis=0) ** 2 / np.maximum(spectrum, rounding))
    if level_variance < 1e-10 * spectrum[-1] / k:
        raise ValueError(
            "cov is singular and gives the overall level no variance, so the heights cannot be "
            "conditioned to integrate to one; add a positive constant to every entry of cov"
        )
    spectrum, vectors = np.linalg.eigh(cov - level_variance)
    kept = np.flatnonzero(spectrum > rounding)[::-1][: k - 1]
    return vectors[:, kept] * np.sqrt(spectrum[kept]), level_variance

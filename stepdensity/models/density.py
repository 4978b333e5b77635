"""The simple random density Δ(m, Σ) of Definition 2.3, and its conjugate update."""

from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from stepdensity.models.arrays import Floats, check_counts, check_edges, finite_array

if TYPE_CHECKING:
    import pymc as pm


class SimpleRandomDensity:
    """Δ(m, Σ): a random step density whose heights are lognormal, given that they integrate to 1.

    Give either `cov`, or `factor` and `level_variance`, which stand for Σ = F Fᵀ + v 11ᵀ. The
    second form needs no inverse, and its cost grows with the factor's columns, not with k².

    Parameters
    ----------
    edges : array_like, shape (k + 1,)
        The partition. Bins may be unequal.
    mu : float or array_like, shape (k,)
        The mean m of the log-heights before conditioning. It has units: the paper's m = 1 suits
        an interval of length one.
    cov : array_like, shape (k, k)
        Σ. It may be singular if the constant vector is in its range.
    factor : array_like, shape (k, r)
    level_variance : float

    Examples
    --------
    >>> prior = SimpleRandomDensity([0, 0.5, 1], mu=1.0, cov=[[1, 0], [0, 1]])
    >>> prior.update([3, 1]).mu.round(6)
    array([4., 2.])
    """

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

    def to_pymc(
        self,
        counts: ArrayLike | None = None,
        *,
        form: Literal["transform", "potential"] = "transform",
    ) -> "pm.Model":
        """Return a PyMC model of the `heights`, given `counts` if there are any.

        Parameters
        ----------
        counts : array_like, shape (k,), optional
        form : {"transform", "potential"}
            How the heights are held to the hyperplane. Both give the same distribution.
        """
        from stepdensity.models.pymc.forms import build_model  # PyMC is slow to import

        return build_model(self, check_counts(counts, self.k), form)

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

"""Families of densities g₁, …, g_N whose mixtures are the actions of Proposition 6.1."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from operator import index
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import quad_vec
from scipy.interpolate import BSpline
from scipy.special import betainc, betaln, xlog1py, xlogy

from stepdensity.models.arrays import Floats, check_edges

MAX_DEGREE = 2_000


class Basis(ABC):
    """N densities on one interval. A subclass needs only `bounds` and `pdf`.

    Attributes
    ----------
    bounds : (float, float)
    """

    bounds: tuple[float, float]

    @abstractmethod
    def pdf(self, x: Floats) -> Floats:
        """Return each density at the points `x`, all within the bounds: shape (points, N)."""

    def cdf(self, x: Floats) -> Floats:
        """Return each distribution function at the points `x`: shape (points, N)."""
        ends, order = np.unique(np.append(self.bounds[0], x), return_inverse=True)
        starts, widths = np.append(ends[0], ends[:-1]), np.diff(ends, prepend=ends[0])
        starts[0] = sum(self.bounds) / 2  # an empty piece: keep it off a pole at the bound
        pieces = _integrate(lambda t: self.pdf(starts + t * widths) * widths[:, None])
        return pieces.cumsum(axis=0)[order[1:]]

    def gram(self) -> Floats:
        """Return M, the integrals ∫ gᵢ gⱼ."""
        return self.weighted_gram(np.linspace(*self.bounds, 65), np.ones(64))

    def weighted_gram(self, edges: Floats, weights: Floats) -> Floats:
        """Return ∫ w gᵢ gⱼ, where w is the step function with these `edges` and `weights`."""
        widths = np.diff(edges)

        def products(t: float) -> Floats:
            values = self.pdf(edges[:-1] + t * widths)
            return (values.T * weights * widths) @ values

        return _integrate(products)


class BernsteinBasis(Basis):
    """The densities Beta(i + 1, N − i + 1) for i = 0, …, N, stretched over an interval.

    Parameters
    ----------
    degree : int
        N. There are N + 1 densities.
    bounds : (float, float)
    """

    def __init__(self, degree: int, *, bounds: tuple[float, float] = (0.0, 1.0)) -> None:
        self.degree = _check_degree(degree)
        self.bounds = _check_bounds(bounds)
        self._length = self.bounds[1] - self.bounds[0]
        self._a = np.arange(self.degree + 1) + 1.0
        self._b = self._a[::-1]

    def pdf(self, x: Floats) -> Floats:
        """Return each density at the points `x`: shape (points, N + 1)."""
        t, a, b = self._unit(x), self._a, self._b
        return np.exp(xlogy(a - 1, t) + xlog1py(b - 1, -t) - betaln(a, b)) / self._length

    def cdf(self, x: Floats) -> Floats:
        """Return each distribution function at the points `x`: shape (points, N + 1)."""
        return betainc(self._a, self._b, self._unit(x))

    def gram(self) -> Floats:
        """Return M, whose entries are ratios of beta functions."""
        a, b, own = self._a, self._b, betaln(self._a, self._b)
        joint = betaln(a[:, None] + a - 1, b[:, None] + b - 1)
        return np.exp(joint - own[:, None] - own) / self._length

    def _unit(self, x: Floats) -> Floats:
        return (x[:, None] - self.bounds[0]) / self._length


class SplineBasis(Basis):
    """B-splines, each scaled to integrate to one.

    Parameters
    ----------
    knots : array_like
        Increasing, from one end of the interval to the other.
    degree : int
        There are `len(knots) - 1 + degree` densities.
    """

    def __init__(self, knots: ArrayLike, *, degree: int = 3) -> None:
        self.knots, self.degree = check_edges(knots), _check_degree(degree)
        self.bounds = (float(self.knots[0]), float(self.knots[-1]))
        padded, order = np.pad(self.knots, self.degree, mode="edge"), self.degree + 1
        heights = order / (padded[order:] - padded[:-order])
        self._splines = BSpline(padded, np.diag(heights), self.degree)

    def pdf(self, x: Floats) -> Floats:
        """Return each density at the points `x`: shape (points, N)."""
        return self._splines(x)

    def cdf(self, x: Floats) -> Floats:
        """Return each distribution function at the points `x`: shape (points, N)."""
        return self._splines.antiderivative()(x)

    def gram(self) -> Floats:
        """Return M."""
        return self.weighted_gram(np.array(self.bounds), np.ones(1))

    def weighted_gram(self, edges: Floats, weights: Floats) -> Floats:
        """Return ∫ w gᵢ gⱼ, by a Gauss rule that is exact for these piecewise polynomials."""
        ends = np.union1d(edges, self.knots)
        halves = np.diff(ends)[:, None] / 2
        nodes, node_weights = np.polynomial.legendre.leggauss(self.degree + 1)
        steps = weights[np.searchsorted(edges[1:-1], ends[:-1], side="right"), None]
        values = self.pdf((ends[:-1, None] + halves * (nodes + 1)).ravel())
        return (values.T * (steps * halves * node_weights).ravel()) @ values


class DensityBasis(Basis):
    """Densities of your own. M and J are found by adaptive quadrature.

    Parameters
    ----------
    densities : sequence
        Vectorised functions, or objects with a `pdf` method such as SciPy's distributions. Each
        must integrate to one over the interval, and have a finite L₂ norm.
    bounds : (float, float)
    """

    def __init__(self, densities: Sequence[Any], *, bounds: tuple[float, float]) -> None:
        self.bounds = _check_bounds(bounds)
        self._pdfs = [getattr(density, "pdf", density) for density in densities]
        if not self._pdfs or not all(map(callable, self._pdfs)):
            raise TypeError("densities must be a non-empty list of functions or distributions")
        totals = self.cdf(np.linspace(*self.bounds, 65))[-1]
        for i in np.flatnonzero(np.abs(totals - 1) > 1e-4):
            raise ValueError(
                f"density {i} integrates to {totals[i]:.6g} over {self.bounds}, not to one; "
                "truncate it to that interval and rescale it"
            )

    def pdf(self, x: Floats) -> Floats:
        """Return each density at the points `x`: shape (points, N)."""
        values = np.stack([np.broadcast_to(pdf(x), x.shape) for pdf in self._pdfs], axis=1)
        if (values < 0).any():
            raise ValueError(f"density {np.argwhere(values < 0)[0, 1]} must not be negative")
        return values.astype(float)


def _integrate(function: Callable[[float], Floats]) -> Floats:
    """Integrate an array-valued function over [0, 1]."""
    with np.errstate(all="ignore"):
        value, error = quad_vec(function, 0, 1, epsrel=1e-10, norm="max", limit=500)
    if not (np.isfinite(value).all() and error <= 1e-5 * np.abs(value).max()):
        raise ValueError(
            "the integrals of the basis do not converge; each density must have a finite L₂ norm"
        )
    return value


def _check_degree(degree: int) -> int:
    if not 0 <= index(degree) <= MAX_DEGREE:
        raise ValueError(f"degree must be between 0 and {MAX_DEGREE:,}; got {degree}")
    return index(degree)


def _check_bounds(bounds: tuple[float, float]) -> tuple[float, float]:
    ends = np.asarray(bounds, dtype=float)
    if ends.shape != (2,) or not -np.inf < ends[0] < ends[1] < np.inf:
        raise ValueError(f"bounds must be two finite numbers, the lower first; got {bounds!r}")
    return float(ends[0]), float(ends[1])

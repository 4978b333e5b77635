"""The Bayes decision of Proposition 6.1: the mixture of a basis nearest to E[φ]."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import nnls

from stepdensity.models.arrays import Floats, check_edges, finite_array
from stepdensity.smoothing.bases import Basis, DensityBasis

_BATCH = 4096  # points evaluated at once, since each takes a value from every density
_LOWEST_WEIGHTED = 1e-8  # of the highest step; lower ones would swamp the rest in rounding


@dataclass(frozen=True, eq=False)
class Decision:
    """The mixture Σ αᵢ gᵢ that minimises Q = αᵀMα − αᵀJ.

    Attributes
    ----------
    weights : shape (N,)
        α: non-negative, with sum one.
    basis : Basis
    M : shape (N, N)
    J : shape (N,)
    """

    weights: Floats
    basis: Basis
    M: Floats = field(repr=False)
    J: Floats = field(repr=False)

    def pdf(self, x: ArrayLike) -> Floats:
        """Return the density at `x`, which is zero outside the basis's interval."""
        return self._mix(self.basis.pdf, x, above=0.0)

    def cdf(self, x: ArrayLike) -> Floats:
        """Return the distribution function at `x`."""
        return np.clip(self._mix(self.basis.cdf, x, above=1.0), 0, 1)

    def _mix(self, function: Callable[[Floats], Floats], x: ArrayLike, above: float) -> Floats:
        points, (low, high) = np.asarray(x, dtype=float), self.basis.bounds
        values = np.select([points < low, points > high], [0.0, above], np.nan)
        inside = np.flatnonzero((low <= points) & (points <= high))
        for start in range(0, inside.size, _BATCH):
            batch = inside[start : start + _BATCH]
            values.flat[batch] = function(points.flat[batch]) @ self.weights
        return values[()]


def bayes_decision(
    edges: ArrayLike,
    mean_heights: ArrayLike,
    basis: Basis | Sequence[Any],
    *,
    weighted: bool = False,
) -> Decision:
    """Return the mixture of `basis` with the least expected loss ‖φ − f‖² (Proposition 6.1).

    Parameters
    ----------
    edges : array_like, shape (k + 1,)
    mean_heights : array_like, shape (k,)
        E[φ] on each bin, under the prior or the posterior.
    basis : Basis or sequence
        `BernsteinBasis`, `SplineBasis`, or a list of densities as `DensityBasis` takes them.
    weighted : bool
        Weight the loss by 1/E[φ]. The paper's plain loss all but ignores the tails.

    Returns
    -------
    Decision

    Examples
    --------
    >>> from stepdensity.smoothing import BernsteinBasis
    >>> bayes_decision([0, 0.5, 1], [0.5, 1.5], BernsteinBasis(1)).weights.round(3)
    array([0.125, 0.875])
    """
    edges, heights = check_step_density(edges, mean_heights)
    ends, widths = (float(edges[0]), float(edges[-1])), np.diff(edges)
    if not isinstance(basis, Basis):
        basis = DensityBasis(basis, bounds=ends)
    if np.abs(np.subtract(basis.bounds, ends)).max() > 1e-9 * widths.sum():
        raise ValueError(
            f"the basis is on {basis.bounds} but the partition is on {ends}; give it those bounds"
        )
    if weighted:
        emphasis = 1 / np.maximum(heights, _LOWEST_WEIGHTED * heights.max())
        gram = basis.weighted_gram(edges, emphasis)
    else:
        emphasis, gram = np.ones(heights.size), basis.gram()
    linear = 2 * (emphasis * heights) @ np.diff(basis.cdf(edges.clip(*basis.bounds)), axis=0)
    norm = (emphasis * heights**2) @ widths
    # Where α sums to one, the loss is αᵀAα for the Gram matrix A of the differences gᵢ − E[φ].
    differences = (gram - (linear[:, None] + linear) / 2) / norm + 1
    return Decision(_minimise_on_simplex(differences), basis, gram, linear)


def check_step_density(edges: ArrayLike, mean_heights: ArrayLike) -> tuple[Floats, Floats]:
    """Return the edges and heights of a step density, refusing anything else."""
    edges, heights = check_edges(edges), finite_array(mean_heights, "mean_heights")
    if heights.shape != (edges.size - 1,):
        raise ValueError(
            f"mean_heights must have shape ({edges.size - 1},), one for each bin; "
            f"got {heights.shape}"
        )
    if (heights < 0).any():
        raise ValueError(f"mean_heights must not be negative; found {heights.min():g}")
    total = heights @ np.diff(edges)
    if abs(total - 1) > 0.01:
        raise ValueError(
            f"mean_heights must integrate to one, not {total:.6g}; divide them by their integral"
        )
    return edges, heights / total


def _minimise_on_simplex(matrix: Floats) -> Floats:
    """Minimise αᵀAα over the simplex, where A is semi-definite and may be singular.

    The non-negative minimiser of xᵀAx + (Σx − 1)² is a multiple of α, so this is exact.
    """
    scale = np.sqrt(matrix.diagonal() + 1)
    spectrum, vectors = np.linalg.eigh(matrix / scale / scale[:, None])
    design = np.vstack([(vectors * np.sqrt(spectrum.clip(0))).T, 1 / scale])
    target = np.append(np.zeros(scale.size), 1.0)
    weights = nnls(design, target, maxiter=100 * scale.size)[0] / scale
    return weights / weights.sum()

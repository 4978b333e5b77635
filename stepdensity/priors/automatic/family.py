"""Priors of the form trend + spline, with a roughness that may vary along the axis.

One derivative of the spline is white noise, with the log variance gⱼ between knots j and j + 1.
Given g, the prior is a Δ(m, Σ).
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import BSpline

from stepdensity.models.arrays import Floats
from stepdensity.models.mode import Latent
from stepdensity.priors.automatic.axes import Axis
from stepdensity.priors.automatic.partition import Layout

# So loose that f_S(1) is the same for every candidate.
LEVEL_VARIANCE = 1e8


@dataclass(frozen=True)
class Family:
    """One Δ(m, Σ) for each roughness g.

    Attributes
    ----------
    latent : Latent
        The prior, but for the spline's part of the precision.
    noise : shape (intervals, r)
        Takes the coefficients to the noise between each pair of knots.
    log_det : float
        Of `noise`, on the spline's coefficients.
    limits
        Of g: below them Cholesky fails, and above them neighbouring knots are unrelated.
    log_gaps : shape (intervals,)
        Between the knots.
    order : int
        Which derivative is noise.
    """

    latent: Latent
    noise: Floats
    log_det: float
    limits: tuple[Floats, Floats]
    log_gaps: Floats
    order: int

    def given(self, g: Floats) -> tuple[Latent, Floats]:
        """Return the prior at the roughness `g`, and the map to noise of unit variance."""
        scaled = self.noise * np.exp(-g / 2)[:, None]
        precision = self.latent.precision + scaled.T @ scaled
        precision.flat[:: len(precision) + 1] *= 1 + 1e-13  # rounding must not leave it indefinite
        return replace(self.latent, precision=precision), scaled


def spline_family(
    partition: Layout,
    axis: Axis,
    masses: Floats,
    *,
    order: int,
    intervals: int,
    mean: Floats,
    trends: Floats,
) -> Family:
    """Return the family whose log density on the core is `mean` + `trends` + a spline."""
    intervals = max(min(axis.t.size - (not axis.period), intervals), 4 if axis.period else 1)
    basis, noise, gaps = _splines(axis, order, intervals)
    sizes = np.log(np.sum(noise**2, axis=1))

    # Polynomials that make no noise belong to the trends: pin as many coefficients, and project.
    polynomials = np.vander(axis.t, 1 if axis.period else order)
    free = polynomials.shape[1]
    pinned = np.linspace(0, basis.shape[1] - 1, 2 * free + 1)[1::2].astype(int)
    basis, noise = np.delete(basis, pinned, axis=1), np.delete(noise, pinned, axis=1)
    weighted = polynomials.T * masses
    basis -= polynomials @ (
        np.linalg.pinv(weighted @ polynomials, hermitian=True) @ weighted @ basis
    )

    trends = np.hstack([partition.extend(trends), partition.end_columns])
    basis = np.hstack([trends, partition.extend(basis)])
    precision = np.diag((np.arange(basis.shape[1]) < trends.shape[1]).astype(float))
    return Family(
        Latent(partition.log_widths, partition.log_heights(mean), basis, precision, LEVEL_VARIANCE),
        np.hstack([np.zeros((len(noise), trends.shape[1])), noise]),
        np.linalg.slogdet(noise)[1],
        (sizes - 23, sizes + 2),
        np.log(gaps),
        order,
    )


def _splines(axis: Axis, degree: int, intervals: int) -> tuple[Floats, Floats, Floats]:
    """Return B-splines at the bins, their highest derivative times √gap, and the knots' gaps."""
    t, period = axis.t, axis.period
    points = np.append(t, t[0] + period) if period else t
    inner = np.interp(np.linspace(0, points.size - 1, intervals + 1), range(points.size), points)
    if period:
        knots = np.r_[inner[-degree - 1 : -1] - period, inner, inner[1 : degree + 1] + period]
        coefficients = np.eye(intervals)[np.arange(intervals + degree) % intervals]
    else:
        knots = np.concatenate([inner[:1].repeat(degree), inner, inner[-1:].repeat(degree)])
        coefficients = np.eye(intervals + degree)
    basis = BSpline.construct_fast(knots, coefficients, degree)(t)
    for d in range(degree, 0, -1):
        knots = knots[1:-1]
        coefficients = d * np.diff(coefficients, axis=0) / (knots[d:] - knots[:-d])[:, None]
    gaps = np.diff(inner)
    # On a circle the noise sums to zero, so the others determine that of the emptiest interval.
    kept = np.arange(intervals) != (np.argmax(gaps) if period else -1)
    return basis, (coefficients * np.sqrt(gaps)[:, None])[kept], gaps[kept]

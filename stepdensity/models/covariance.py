"""Covariance functions, evaluated at the midpoints of a partition (§4)."""

import numpy as np
from numpy.typing import ArrayLike

from stepdensity.models.arrays import Floats, check_edges, midpoints

_MATERN_POLYNOMIALS = {0.5: [1.0], 1.5: [1.0, 1.0], 2.5: [1 / 3, 1.0, 1.0]}


def gaussian_covariance(edges: ArrayLike, rho: float, theta: float) -> Floats:
    """Return the paper's covariance, ρ exp(−θ (x − y)²), between bin midpoints.

    Parameters
    ----------
    edges : array_like, shape (k + 1,)
    rho : float
        The dispersion: the variance of each log-height.
    theta : float
        The scale, per squared unit of x. Larger values make the heights more independent.
    """
    _check_positive(rho=rho, theta=theta)
    return rho * np.exp(-theta * _distances(edges) ** 2)


def matern_covariance(edges: ArrayLike, rho: float, length: float, *, nu: float = 2.5) -> Floats:
    """Return the Matérn covariance between bin midpoints.

    Parameters
    ----------
    edges : array_like, shape (k + 1,)
    rho : float
        The variance of each log-height.
    length : float
        The correlation length, in units of x.
    nu : {0.5, 1.5, 2.5}
        The smoothness. Larger is smoother.
    """
    _check_positive(rho=rho, length=length)
    if nu not in _MATERN_POLYNOMIALS:
        raise ValueError(f"nu must be 0.5, 1.5 or 2.5; got {nu!r}")
    scaled = np.sqrt(2 * nu) * _distances(edges) / length
    return rho * np.polyval(_MATERN_POLYNOMIALS[nu], scaled) * np.exp(-scaled)


def _distances(edges: ArrayLike) -> Floats:
    centres = midpoints(check_edges(edges))
    return np.abs(centres[:, None] - centres)


def _check_positive(**parameters: float) -> None:
    for name, value in parameters.items():
        if not 0 < value < np.inf:
            raise ValueError(f"{name} must be positive and finite; got {value!r}")

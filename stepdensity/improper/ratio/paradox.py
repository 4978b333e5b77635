"""The marginalisation paradox: two posteriors for θ that both depend on z = y/x alone.

Only the first follows from Bayes's theorem for Poisson processes. The second would need z to be
observable by itself, but `family.mu0(Ratios(z))` is always 0 or infinite.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stepdensity.improper.ratio.mixture import ExponentialRatio
from stepdensity.models.arrays import Floats, finite_array


def ratio_density(z: ArrayLike, theta: ArrayLike) -> Floats:
    """Return the sampling density θ/(θ + z)² of the ratio, which does not depend on φ."""
    z, theta = finite_array(z, "z"), finite_array(theta, "theta")
    if (theta <= 0).any():
        raise ValueError("theta must be positive")
    return np.exp(_log_ratio_density(np.log(theta), np.where(z >= 0, z, np.inf)))


def analysis_one(family: ExponentialRatio, z: ArrayLike) -> Any:
    """Return the posterior of θ from both x and y, proportional to θ π(θ)/(θ + z)^(3−q).

    Returns
    -------
    SciPy distribution
    """
    return family.posterior(_on_the_ray(z)).theta


def analysis_two(family: ExponentialRatio, z: ArrayLike) -> Any:
    """Return the posterior of θ from the law of z alone, proportional to θ π(θ)/(θ + z)².

    It agrees with `analysis_one` only if q = 1.

    Returns
    -------
    SciPy distribution
    """
    return family.tabulated_prior.update(_log_ratio_density, family.posterior(_on_the_ray(z)).z)


def _log_ratio_density(log_theta: Floats, z: Floats) -> Floats:
    return log_theta - 2 * np.log(np.exp(log_theta) + z)


def _on_the_ray(z: ArrayLike) -> Floats:
    ratios = finite_array(z, "z")
    if (ratios <= 0).any():
        raise ValueError("z must be positive")
    return np.stack([np.ones_like(ratios), ratios], axis=-1)

"""The measure x^(c−1) dx on an interval, whose ends are given as logarithms and may be infinite."""

import numpy as np
from numpy.typing import ArrayLike

from stepdensity.models.arrays import Floats


def log_ends(ends: ArrayLike) -> Floats:
    """Return the logarithms of non-negative limits."""
    with np.errstate(divide="ignore"):
        return np.log(ends)


def log_power_mass(c: float, low: Floats | float, high: Floats | float) -> Floats:
    """Return the log of the interval's mass."""
    width = np.maximum(high - low, 0)
    if c == 0:
        return log_ends(width)
    return c * (high if c > 0 else low) + log_ends(-np.expm1(-abs(c) * width) / abs(c))


def power_quantile(c: float, low: Floats | float, high: Floats | float, *, u: Floats) -> Floats:
    """Turn uniform draws `u` into draws of x, by inversion from the heavier end."""
    if c == 0:
        return np.exp(low + u * (high - low))
    return np.exp((high if c > 0 else low) + np.log1p(u * np.expm1(-abs(c) * (high - low))) / c)

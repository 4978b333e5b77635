"""The measure μ₀ of a box, for normal samples mixed by dθ dσ/σᵖ."""

from functools import lru_cache

import numpy as np
from scipy.integrate import tanhsinh
from scipy.special import log_ndtr, logsumexp

from stepdensity.improper.quadrature import Tabulation, panel_edges
from stepdensity.improper.regions import Box
from stepdensity.models.arrays import Floats

_ASYMPTOTIC = 23.0  # this far from the box's own scales, in log σ, only a power of σ is left
_REACH = 14.0  # standard deviations


def diagonal_gap(box: Box) -> tuple[float, float]:
    """Return the lowest upper limit and the highest lower limit of the sides.

    The box is clear of the diagonal y₁ = … = yₙ if the first is the smaller, touches it at one
    point if they are equal, and otherwise crosses it.
    """
    return min(high for _, high in box.sides), max(low for low, _ in box.sides)


def why_box_is_infinite(box: Box, p: float) -> str | None:
    """Give the reason why a box of positive volume has infinite mass, or None if it has not."""
    below, above = diagonal_gap(box)
    bounded = int(np.isfinite(box.sides).all(axis=1).sum())
    if np.isinf(below - above):
        return "the box runs along the diagonal for ever; bound one of its sides"
    if below > above and p >= 1:
        return "the box crosses the diagonal, which needs p < 1; use a Shell with r above 0"
    if below == above and p >= 2:
        return "the box touches the diagonal, which needs p < 2; use a Shell with r above 0"
    if bounded + p <= 2:
        return f"a box with {bounded} bounded sides needs p > {2 - bounded}; bound more of them"
    return None


@lru_cache(maxsize=256)
def log_box_mass(box: Box, p: float) -> float:
    """Return log μ₀ of a test set.

    The intensity is a mixture over (θ, σ) of products, so its integral over a box of any
    dimension reduces to a quadrature in those two variables.
    """
    below, above = diagonal_gap(box)
    limited = [side for side in box.sides if np.isfinite(side).any()]
    sides, repeats = np.unique(np.subtract(limited, below), axis=0, return_counts=True)
    ends, gap = np.unique(sides[np.isfinite(sides)]), above - below
    if gap > 0:  # smaller σ cannot span the gap
        smallest = np.log(gap / np.sqrt(200 * (len(box.sides) + abs(p))))
    else:
        smallest = np.log(np.diff(ends).min(initial=np.ptp(ends) or 1.0)) - _ASYMPTOTIC
    largest = np.log(np.ptp(ends) or 1.0) + _ASYMPTOTIC

    def log_probability(t: Floats, sigma: Floats, origin: Floats) -> Floats | int:
        """Return log P(box) at θ = origin + σt."""
        return sum(
            count * _log_normal_mass((a - origin) / sigma - t, (b - origin) / sigma - t, w / sigma)
            for (a, b), w, count in zip(sides, np.diff(sides)[:, 0], repeats, strict=True)
        )

    def log_mass_at(log_sigma: Floats) -> Floats:
        sigma, first, last = np.exp(log_sigma)[..., None], min(gap, 0), max(gap, 0)
        # θ is below, between or above the two innermost limits, where the integrand bends.
        stops = np.where([False, True, False], abs(gap) / sigma, [0, 0, _REACH])
        args = sigma, np.array([first, first, last])
        pieces = tanhsinh(log_probability, [-_REACH, 0, 0], stops, args=args, log=True, minlevel=4)
        return logsumexp(pieces.integral.real, axis=-1) + (2 - p) * log_sigma

    edges = panel_edges(smallest, largest, 4)
    return float(Tabulation.fit(log_mass_at, edges, (gap <= 0, True)).log_total)


def _log_normal_mass(low: Floats, high: Floats, width: Floats) -> Floats:
    """Return log(Φ(high) − Φ(low)), without cancellation in tails or narrow intervals."""
    with np.errstate(all="ignore"):
        middle = (low + high) / 2
        near, far = log_ndtr(np.minimum(high, -low)), log_ndtr(np.minimum(low, -high))
        wide = near + np.log(-np.expm1(far - near))
        series = 1 + width**2 * (middle**2 - 1) / 24
        narrow = np.log(width * series / np.sqrt(2 * np.pi)) - middle**2 / 2
        return np.where(width * (1 + np.abs(middle)) < 1e-3, narrow, wide)

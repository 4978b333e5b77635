"""The normaliser f_S(1) of Theorem 2.2 for independent heights, by a second-order saddlepoint.

Tilting each bin's mass x by exp(−λx), with λ chosen so that the masses sum to one on average,
leaves the law on the hyperplane unchanged. It also puts 1 at the centre of the sum's
distribution, where an Edgeworth series is accurate.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import wrightomega

from stepdensity.models.arrays import Floats

_NODES = np.linspace(0, 1, 96)
_DEPTH = 32.0  # the quadrature ends where the integrand has fallen by this many nats


def log_normaliser(
    widths: ArrayLike, mu: ArrayLike, variances: ArrayLike, counts: ArrayLike = 0.0
) -> Floats:
    """Return log f_S(1) for Δ(m, Σ) with a diagonal Σ, plus the log evidence of any `counts`.

    The last axis of each argument runs over the bins, and the others broadcast.
    The error is about 0.001 for variances up to 3, and grows to 0.1 at a variance of 100.

    Parameters
    ----------
    widths, mu, variances, counts : array_like, shape (..., k)

    Raises
    ------
    ValueError
        If the heights integrate to less than one on average before conditioning, where no
        saddlepoint exists.

    Examples
    --------
    >>> log_normaliser(np.full(9, 1 / 9), 1.0, 1.43).round(3)
    np.float64(-6.087)
    """
    d, m, v, c = np.broadcast_arrays(*map(np.atleast_1d, (widths, mu, variances, counts)))
    centre, log_scale = m + np.log(d), -np.sum(c * np.log(d), axis=-1)
    if d.shape[-1] == 1:
        return log_scale - (centre**2 / v + np.log(2 * np.pi * v))[..., 0] / 2
    if (np.logaddexp.reduce(centre + v * (c + 0.5), axis=-1) <= 0).any():
        raise ValueError(
            "the saddlepoint needs heights that integrate to more than one on average before "
            "conditioning; raise mu"
        )
    guess = np.sum(c + (centre + np.log(d.shape[-1])).clip(0) / v, axis=-1) + 1
    log_tilt = np.log(guess)
    alike = all((array == array[..., :1]).all() for array in (centre, v, c))
    distinct, repeats = (slice(1), d.shape[-1]) if alike else (slice(None), 1)
    bins = centre[..., distinct], v[..., distinct], c[..., distinct]
    for _ in range(100):
        log_total, mean, variance, third, fourth = repeats * np.array(_tilted(*bins, log_tilt))
        tilt = np.exp(log_tilt)
        if np.all((mean - 1) ** 2 < 1e-10 * variance):
            break
        log_tilt = log_tilt + (np.log(mean) * mean / (tilt * variance)).clip(-2, 2)
    correction = fourth / variance**2 / 8 - 5 * third**2 / variance**3 / 24
    return log_scale + log_total + tilt - np.log(2 * np.pi * variance) / 2 + correction


def _tilted(centre: Floats, v: Floats, c: Floats, log_tilt: Floats) -> list[Floats]:
    """Return log E[∏ xᶜ exp(−λx)] for log x ~ N(centre, v), and the tilted sum's cumulants."""
    log_rate = log_tilt[..., None] + np.log(v)
    omega = wrightomega(log_rate + centre + v * c)
    peak = np.log(omega) - log_rate
    # At a distance t from the peak, the log integrand has fallen by (t²/2 + ω(eᵗ − 1 − t))/v.
    depth = _DEPTH * v / omega
    reach = depth + np.sqrt(2 * depth)
    left = np.minimum(np.sqrt(2 * _DEPTH * v), reach)
    right = np.minimum(np.sqrt(2 * _DEPTH * v) + 4 * v, np.log1p(reach))
    t = (left + right)[..., None] * _NODES - left[..., None]
    growth = np.expm1(t)
    weights = np.exp((omega[..., None] * (t - growth) - t * t / 2) / v[..., None])
    total = weights.sum(axis=-1)
    shift = np.vecdot(weights, growth) / total
    growth -= shift[..., None]
    weights *= growth
    moments = []
    for _ in range(3):
        moments.append(np.vecdot(weights, growth) / total)
        weights *= growth
    second, third, fourth = moments
    area = total * (left + right) * _NODES[1] / np.sqrt(2 * np.pi * v)
    log_total = c * peak - ((peak - centre) ** 2 / 2 + omega) / v + np.log(area)
    cumulants = [1 + shift, second, third, fourth - 3 * second**2]
    scaled = [value * np.exp(order * peak) for order, value in enumerate(cumulants, 1)]
    return [np.sum(term, axis=-1) for term in (log_total, *scaled)]

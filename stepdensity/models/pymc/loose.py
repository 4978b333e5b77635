"""Δ(m, Σ + v 11ᵀ) for a very large v, where f_S(1) does not depend on m or Σ.

The heights are then a normalised lognormal vector, so they are built from ordinary variables, and
m and Σ may be any graphs. Both priors here work in cosines, which nearly diagonalise a stationary
Σ and so suit NUTS's diagonal mass matrix. The constant is left out, since it moves only the level.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.fft import idct

from stepdensity.errors import DataError
from stepdensity.models.arrays import Floats

_JITTER = 1e-8  # of the mean variance; it lets a smooth kernel be factored
_CORNER = 4.0  # the number of half-waves beyond which the default prior's spectrum falls
_INFORMATION = 200.0  # about a typical cosine's coefficient, from a few hundred observations


def cosines(k: int) -> Floats:
    """Return orthonormal columns, from the slowest wave to the fastest, without the constant."""
    return idct(np.eye(k), axis=0, norm="ortho")[:, 1:]


def loose_heights(
    name: str, edges: Floats, mu: Any, cov: Any, *, dims: Any = None, shape: Any = None
) -> Any:
    """Add the heights to the current model. Without `cov`, they have the default prior."""
    k, mu = edges.size - 1, pt.as_tensor(mu)
    if mu.ndim and mu.type.shape[-1] not in (None, 1, k):
        raise DataError(f"mu must be a number or end in {k} entries; got shape {mu.type.shape}")
    dims = (dims,) if isinstance(dims, str) else dims
    if shape is not None:
        batch = tuple(shape)[:-1] if np.iterable(shape) else ()
    elif dims is not None:
        batch = tuple(pm.modelcontext(None).dim_lengths[dim] for dim in dims[:-1])
    else:
        batch = tuple(mu.shape)[:-1]
    if cov is None:
        coefficients = _default_coefficients(name, (*batch, k - 1))
    else:
        coefficients = _coefficients(name, (*batch, k - 1), pt.as_tensor(cov))
    widths = np.diff(edges)
    masses = pt.special.softmax(mu + np.log(widths) + coefficients @ cosines(k).T, axis=-1)
    return pm.Deterministic(name, masses / widths, dims=dims)


def _coefficients(name: str, shape: tuple[Any, ...], cov: Any) -> Any:
    k = shape[-1] + 1
    if cov.ndim != 2 or not set(cov.type.shape) <= {None, k}:
        raise DataError(f"cov must have shape ({k}, {k}), a row for each bin; got {cov.type.shape}")
    jitter = _JITTER * pt.diagonal(cov).mean() * np.eye(k - 1)
    root = pt.linalg.cholesky(cosines(k).T @ cov @ cosines(k) + jitter)
    return pm.Normal(f"{name}_waves", shape=shape) @ root.T


def _default_coefficients(name: str, shape: tuple[Any, ...]) -> Any:
    """The spectrum of a Matérn 3/2 process over the bins, with a random amplitude."""
    waves = np.arange(1, shape[-1] + 1)
    spectrum = 1 / (1 + (waves / _CORNER) ** 2)
    amplitude = pm.LogNormal(f"{name}_amplitude", np.log(1.5), 0.8)
    # Waves that the data will fix are centred, and the rest are not, so neither makes a funnel.
    centring = 1 - 1 / (1 + _INFORMATION * spectrum**2)
    own = pm.Normal(f"{name}_waves", 0, amplitude**centring, shape=shape)
    return own * amplitude ** (1 - centring) * spectrum * np.sqrt((waves.size + 1) / 2)

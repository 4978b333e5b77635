"""Free variables for PyMC models of unnormalised measures.

Each function adds a flat variable, maps it onto a range, and adds the map's log Jacobian to the
model. The result has Lebesgue measure on that range. The maps are at most linear in their tails:
a gradient that grows exponentially is what makes NUTS diverge.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt


def interval(name: str, low: Any, high: Any, *, scale: float = 1.0, shape: Any = ()) -> Any:
    """Return a variable on (low, high). An end may be infinite, with mass within `scale` or so."""
    raw = pm.Flat(f"{name}_raw", shape=shape)
    if _is_infinite(low) and _is_infinite(high):
        value, log_jacobian = scale * raw, np.log(scale) + pt.zeros_like(raw)
    elif _is_infinite(low) or _is_infinite(high):
        distance = scale * pt.softplus(raw)
        value = high - distance if _is_infinite(low) else low + distance
        log_jacobian = np.log(scale) - pt.softplus(-raw)
    else:
        value = low + (high - low) * pt.sigmoid(raw)
        log_jacobian = pt.log(high - low) - pt.softplus(raw) - pt.softplus(-raw)
    pm.Potential(f"{name}_jacobian", log_jacobian.sum())
    return value


def log_gamma_like(name: str, shape: float) -> Any:
    """Return log g, on the whole line, for a g that is distributed roughly as Gamma(shape)."""
    s = shape + interval(name, -np.inf, np.inf, scale=np.sqrt(shape) + 1 / shape)
    # g = softplus(s), whose logarithm is s itself where it would underflow.
    log_g = pt.log(pt.softplus(pt.maximum(s, -30))) + pt.minimum(s + 30, 0)
    pm.Potential(f"{name}_softplus_jacobian", -pt.softplus(-s) - log_g)
    return log_g


def tail_scale(rate: float) -> float:
    """Return the `scale` that suits a tail which decays like exp(−|rate| t)."""
    return 1 / abs(rate) if rate else 1.0


def _is_infinite(end: Any) -> bool:
    return isinstance(end, float) and bool(np.isinf(end))

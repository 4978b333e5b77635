"""The PyMC model of one Gaussian event on a shell or a box.

The parameters are reached through pivots, g = r²/2σ² and √n(θ − ȳ)/σ. These are independent of y,
which removes the funnel between y, θ and σ.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from stepdensity.improper.coordinates import interval, log_gamma_like, tail_scale
from stepdensity.improper.gaussian.boxes import diagonal_gap
from stepdensity.improper.gaussian.points import log_polar_factor
from stepdensity.improper.power_law import log_ends
from stepdensity.improper.regions import Box, Shell


def define_gaussian_event(region: Box | Shell, n: int, p: float) -> None:
    """Add y, θ and σ to the current model, with density Nₙ(y; θ, σ²) σ⁻ᵖ on the region."""
    y, log_r = _in_shell(region, n, p) if isinstance(region, Shell) else _in_box(region, p)
    log_g = log_gamma_like("sigma", (n + p - 2) / 2)
    log_sigma = log_r - (log_g + np.log(2)) / 2
    t = interval("theta", -np.inf, np.inf)
    pm.Potential("pivot_jacobian", 2 * log_sigma - np.log(2 * np.sqrt(n)))
    # Σ(yᵢ − θ)²/2σ² = g + t²/2; subtracting θ from y would cancel near the diagonal.
    pm.Potential("likelihood", -n * (log_sigma + np.log(2 * np.pi) / 2) - pt.exp(log_g) - t**2 / 2)
    pm.Potential("mixing_measure", -p * log_sigma)

    pm.Deterministic("y", y)
    sigma = pm.Deterministic("sigma", pt.exp(log_sigma))
    pm.Deterministic("theta", y.mean() + sigma * t / np.sqrt(n))


def _in_shell(shell: Shell, n: int, p: float) -> tuple[Any, Any]:
    """Return y, with Lebesgue measure on the shell, and log r."""
    mean = interval("mean", *shell.mean)
    log_r = interval("r", *log_ends(shell.r), scale=tail_scale(1 - p))
    pm.Potential("polar_jacobian", log_polar_factor(n) + (n - 1) * log_r)
    noise = pm.Normal("direction_raw", shape=n)
    direction = noise - noise.mean()
    return mean + pt.exp(log_r) * direction / pt.sqrt((direction**2).sum()), log_r


def _in_box(box: Box, p: float) -> tuple[Any, Any]:
    """Return y, with Lebesgue measure on the box, and log r.

    Two of the sides keep the box off the diagonal. The distance between their coordinates sets
    the scale of all the others, so that a corner on or near the diagonal makes no funnel.
    """
    below, above = diagonal_gap(box)
    if below > above or np.isinf(box.sides).any():
        fault = "crosses the diagonal" if below > above else "is unbounded"
        raise ValueError(
            f"{box} {fault}, where NUTS cannot sample it reliably; use a Shell, whose r may start "
            "at 0 if p < 1 and be unbounded if p > 1"
        )
    sides = np.subtract(box.sides, below)
    upper, lower = sides[:, 0].argmax(), sides[:, 1].argmin()
    others = np.setdiff1d(np.arange(len(sides)), [upper, lower])

    log_top = interval("upper", *log_ends(sides[upper]), scale=tail_scale(2 - p))
    log_span = interval("lower", log_top, pt.logaddexp(log_top, np.log(-sides[lower, 0])))
    half_span = pt.exp(log_span) / 2
    middle = pt.exp(log_top) - half_span
    pm.Potential("span_jacobian", log_top + log_span)

    standard = pt.as_tensor([1.0, -1.0])
    if others.size:
        low, high = (pt.arctan2(ends - middle, half_span) for ends in sides[others].T)
        slopes = pt.tan(interval("others", low, high, shape=others.shape))
        pm.Potential("angle_jacobian", (log_span - np.log(2) + pt.log1p(slopes**2)).sum())
        standard = pt.concatenate([standard, slopes])
    log_r = log_span - np.log(2) + pt.log(((standard - standard.mean()) ** 2).sum()) / 2
    return below + middle + half_span * standard[np.argsort([upper, lower, *others])], log_r

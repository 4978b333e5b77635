"""Exact simulation of a Poisson process in ℝⁿ whose intensity is a constant times r^(2−n−p)."""

import numpy as np
from scipy.special import gammaln

from stepdensity.improper.events import poisson_count
from stepdensity.improper.gaussian.boxes import diagonal_gap
from stepdensity.improper.power_law import log_ends, log_power_mass, power_quantile
from stepdensity.improper.regions import Box, Shell
from stepdensity.models.arrays import Floats


def log_polar_factor(n: int) -> float:
    """Return log c, where dy = c r^(n−2) dr dȳ once the direction is integrated out."""
    return float(np.log(2 * np.sqrt(n)) + (n - 1) / 2 * np.log(np.pi) - gammaln((n - 1) / 2))


def log_shell_integral(shell: Shell, n: int, p: float) -> float:
    """Return log ∫ r^(2−n−p) dy over a shell of positive volume."""
    radial = log_power_mass(1 - p, *log_ends(shell.r))
    return float(log_polar_factor(n) + np.log(np.ptp(shell.mean)) + radial)


def draw_points(
    region: Box | Shell, n: int, p: float, log_constant: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return the points in a test set, and their radii r, which rounding could lose."""
    if isinstance(region, Shell):
        return _in_shell(region, n, p, log_constant, rng)
    below, above = diagonal_gap(region)
    origin = (below + above) / 2  # so that rounding cannot blur a corner on the diagonal
    sides = np.subtract(region.sides, origin)
    radii = max(above - below, 0) / np.sqrt(2), np.hypot.reduce(np.abs(sides).max(axis=1))
    # Simulate on a set that encloses the box: a shell or, if it is lighter, the cone |ȳ| < r.
    in_shell = in_cone = np.inf
    if np.isfinite(sides).all():
        shell = Shell(sides.mean(axis=0), radii)
        in_shell = log_shell_integral(shell, n, p)
    if below <= above:
        in_cone = log_polar_factor(n) + np.log(2) + float(log_power_mass(2 - p, *log_ends(radii)))
    if in_cone < in_shell:
        count = poisson_count(np.exp(log_constant + in_cone), n, rng)
        r = power_quantile(2 - p, *log_ends(radii), u=rng.random(count))
        y = _around(r * rng.uniform(-1, 1, count), r, n, rng)
    elif in_shell < np.inf:
        y, r = _in_shell(shell, n, p, log_constant, rng)
    else:
        raise ValueError("simulating on an unbounded box needs p > 2; bound it, or use a Shell")
    kept = Box(sides).contains(y)
    return origin + y[kept], r[kept]


def _in_shell(
    shell: Shell, n: int, p: float, log_constant: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    count = poisson_count(np.exp(log_constant + log_shell_integral(shell, n, p)), n, rng)
    r = power_quantile(1 - p, *log_ends(shell.r), u=rng.random(count))
    return _around(rng.uniform(*shell.mean, count), r, n, rng), r


def _around(mean: Floats, r: Floats, n: int, rng: np.random.Generator) -> Floats:
    """Return points with the given means and radii, in uniformly random directions."""
    directions = rng.standard_normal((len(r), n))
    directions -= directions.mean(axis=1, keepdims=True)
    return mean[:, None] + (r / np.linalg.norm(directions, axis=1))[:, None] * directions

"""The density of a standardised residual e, on one partition of the whole line.

The bins are equal on an axis z that runs from 0 to k + 2 as e runs over the line. Each bin's mass
is spread over its two neighbours as a quadratic B-spline, since plain steps have no gradient in the
location or the scale. A row of `masses` has shape (k,). The loops are compiled by Numba.
"""

import math

import numpy as np
from numba import njit

from stepdensity.models.arrays import Floats, Indices

BINS = 80
FAR = 1e30  # stands for an infinite end
_TINY = 1e-300

_compiled = njit(cache=True, error_model="numpy")


def residual_at(z: Floats, k: int = BINS) -> Floats:
    """Return the e at each z strictly between 0 and k + 2."""
    u = 2 * z / (k + 2) - 1
    return 2 * np.sinh(2 * u / np.sqrt(1 - u**2))


@_compiled
def _position(e: float, k: int) -> tuple[float, float, float]:
    """Return z, dz/de, and the derivative of log dz/de."""
    root = math.sqrt(1 + e * e / 4)
    v = math.copysign(2 * math.log(abs(e) / 2 + root), e)
    r, per_root = 1 / math.sqrt(16 + v * v), 1 / root
    bend = -(3 * v * r * r + e / 4 * per_root) * per_root
    return (k + 2) / 2 * (1 + v * r), 8 * (k + 2) * r * r * r * per_root, bend


@_compiled
def _spline(x: float) -> tuple[float, float]:
    """Return the quadratic B-spline on [0, 3], and its integral up to `x`."""
    if x < 1:
        x = max(x, 0.0)
        return x * x / 2, x * x * x / 6
    if x < 2:
        x -= 1.5
        return 0.75 - x * x, 0.5 + 0.75 * x - x * x * x / 3
    x = max(3 - x, 0.0)
    return x * x / 2, 1 - x * x * x / 6


@_compiled
def _between(masses: Floats, start: float, stop: float) -> tuple[float, float, float]:
    """Return the mass between two values of z, and the density of z at each."""
    mass = first = last = 0.0
    for j in range(max(int(start) - 2, 0), min(int(stop) + 1, masses.size)):
        (left, before), (right, upto) = _spline(start - j), _spline(stop - j)
        mass += masses[j] * (upto - before)
        first += masses[j] * left
        last += masses[j] * right
    return mass, first, last


@_compiled
def log_likelihood(
    masses: Floats,
    location: Floats,
    log_scale: Floats,
    cell: Indices,
    lower: Floats,
    upper: Floats,
    counts: Floats,
) -> tuple[float, Floats, Floats, Floats]:
    """Return the log likelihood of intervals, of which those with equal ends are exact values.

    Also return its gradient by each cell's location, log scale and unnormalised log masses.
    """
    cells, k = masses.shape
    by_location, by_scale, sizes = np.zeros(cells), np.zeros(cells), np.zeros(cells)
    by_mass, per_scale, total = np.zeros((cells, k + 4)), np.exp(-log_scale), 0.0
    padded = np.zeros((cells, k + 4))
    for c in range(cells):
        for j in range(k):
            padded[c, j + 2] = masses[c, j]
    for i in range(cell.size):
        c, count = cell[i], counts[i]
        e = (lower[i] - location[c]) * per_scale[c]
        z, stretch, bend = _position(e, k)
        if not 0 < z < k + 2:
            return -np.inf, by_location, by_scale, by_mass[:, 2:-2]
        sizes[c] += count
        if lower[i] == upper[i]:
            j = int(z)
            x = z - j
            left, middle, right = padded[c, j], padded[c, j + 1], padded[c, j + 2]
            first, last = (1 - x) * (1 - x) / 2, x * x / 2
            density = left * first + middle * (1 - first - last) + right * last + _TINY
            share = count / density
            slope = share * ((middle - left) * (1 - x) + (right - middle) * x) * stretch
            slope += count * bend
            total += count * (math.log(density * stretch + _TINY) - log_scale[c])
            by_location[c] -= slope * per_scale[c]
            by_scale[c] -= slope * e + count
            by_mass[c, j] += share * first
            by_mass[c, j + 1] += share * (1 - first - last)
            by_mass[c, j + 2] += share * last
        else:
            end = (upper[i] - location[c]) * per_scale[c]
            stop, end_stretch, _ = _position(end, k)
            if not 0 < stop < k + 2:
                return -np.inf, by_location, by_scale, by_mass[:, 2:-2]
            mass, first, last = _between(masses[c], z, stop)
            mass = max(mass, _TINY)
            share = count / mass
            total += count * math.log(mass)
            by_location[c] += share * (first * stretch - last * end_stretch) * per_scale[c]
            by_scale[c] += share * (first * stretch * e - last * end_stretch * end)
            for j in range(max(int(z) - 2, 0), min(int(stop) + 1, k)):
                by_mass[c, j + 2] += share * (_spline(stop - j)[1] - _spline(z - j)[1])
    for c in range(cells):
        for j in range(2, k + 2):
            by_mass[c, j] = (by_mass[c, j] - sizes[c]) * padded[c, j]
    return total, by_location, by_scale, by_mass[:, 2:-2]


@_compiled
def positions(e: Floats, k: int) -> tuple[Floats, Floats]:
    """Return z and dz/de at each residual."""
    z, stretch = np.empty(e.size), np.empty(e.size)
    for i in range(e.size):
        z[i], stretch[i], _ = _position(min(max(e[i], -FAR), FAR), k)
    return z, stretch


@_compiled
def _below(masses: Floats, totals: Floats, z: float) -> tuple[float, float]:
    """Return the mass below z and the density of z, given the cumulative masses from zero."""
    whole = max(int(z) - 2, 0)
    mass, density = totals[whole], 0.0
    for j in range(whole, min(int(z) + 1, masses.size)):
        height, area = _spline(z - j)
        mass += masses[j] * area
        density += masses[j] * height
    return mass, density


@_compiled
def evaluate(masses: Floats, totals: Floats, rows: Indices, e: Floats) -> tuple[Floats, Floats]:
    """Return the distribution function and the density at each e, under its row of `masses`."""
    cdf, pdf = np.empty(e.size), np.empty(e.size)
    for i in range(e.size):
        z, stretch, _ = _position(min(max(e[i], -FAR), FAR), masses.shape[1])
        if 0 < z < masses.shape[1] + 2:
            cdf[i], density = _below(masses[rows[i]], totals[rows[i]], z)
            pdf[i] = density * stretch
        else:
            cdf[i] = pdf[i] = np.nan
    return cdf, pdf


@_compiled
def invert(masses: Floats, totals: Floats, rows: Indices, levels: Floats) -> Floats:
    """Return the z below which each row of `masses` has the mass `levels`, by bisection."""
    z = np.empty(levels.size)
    for i in range(levels.size):
        low, high = 0.0, masses.shape[1] + 2.0
        for _ in range(40):
            middle = (low + high) / 2
            if _below(masses[rows[i]], totals[rows[i]], middle)[0] < levels[i]:
                low = middle
            else:
                high = middle
        z[i] = (low + high) / 2
    return z


def cumulative(masses: Floats) -> Floats:
    """Return the `totals` that `evaluate` and `invert` take."""
    return np.pad(masses, [(0, 0), (1, 0)]).cumsum(axis=1)

"""Find points inside the space where the density is unbounded, which no outward walk would see."""

from itertools import product

import numpy as np

from stepdensity.improper.propriety import structure
from stepdensity.improper.propriety.target import Target
from stepdensity.improper.propriety.walks.anchor import Anchor
from stepdensity.models.arrays import Floats

_GRID = np.linspace(-1, 1, 17)
_SEARCH_WIDTHS = 6
_SWEEPS = 3


def find_poles(anchor: Anchor) -> list[tuple[int, float]]:
    """Return the coordinate and the position of each pole found by climbing along the axes."""
    target, gaussian = anchor.space.target, anchor.fit.gaussian
    spans = _SEARCH_WIDTHS * gaussian.widths
    summit, poles = gaussian.mean.copy(), []
    for _, (index, span) in product(range(_SWEEPS), enumerate(spans[: target.dense])):
        summit[index] = _climb(target, summit, index, span)
    # Formulas are most often singular where one coordinate is zero, or all are.
    for point in (summit, np.zeros(target.size)):
        for index, span in enumerate(spans[: target.dense]):
            zeroed = np.where(np.arange(target.size) == index, 0.0, point)
            poles += [
                (index, float(p[index]))
                for p in (point, zeroed)
                if _is_pole(target, p, index, span)
            ]
    return sorted(set(poles))


def find_collapses(anchor: Anchor) -> list[tuple[int, Floats]]:
    """Find where a location can sit on tied data while a scale shrinks, as in a mixture.

    Returns the scale's coordinate, and a point at which the collapse has begun.
    """
    target, collapses = anchor.space.target, []
    dense = range(target.dense)
    scales = [i for i in dense if getattr(target.block_of[i].transform, "name", None) == "log"]
    for value, location, scale in product(structure.tied_values(target.model), dense, scales):
        point = anchor.fit.gaussian.mean.copy()
        point[location] = value
        positions = point[scale] - np.array([4.0, 12, 16])
        if location != scale and np.diff(target.along(point, scale, positions))[-1] > 2:
            point[scale] = positions[0]
            collapses.append((scale, point))
    return collapses


def _climb(target: Target, point: Floats, index: int, span: float) -> float:
    """Zoom in on the highest point along one axis."""
    position = point[index]
    for _ in range(20):
        heights = target.along(point, index, position + span * _GRID)
        if not np.ptp(heights) > 1e-6:
            break
        position += span * _GRID[heights.argmax()]
        span *= _GRID[1] - _GRID[0]
    return position


def _is_pole(target: Target, point: Floats, index: int, span: float) -> bool:
    """Whether the density goes on rising, like a power, as the point is approached."""
    offsets = span * np.array([1e-6, 1e-8, 1e-10])
    sides = [target.along(point, index, point[index] + sign * offsets) for sign in (1, -1)]
    return any(0.5 < rises[0] < 2 * rises[1] for rises in np.diff(sides))

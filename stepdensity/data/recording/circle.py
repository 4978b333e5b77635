"""Values on a circle, which is cut open where the data say, so that the join does not matter."""

import numpy as np

from stepdensity.data.counting.histogram import Histogram
from stepdensity.data.recording.rounding import Grid
from stepdensity.models.arrays import Floats


def join_ends(cells: Histogram, bounds: tuple[float, float], breaks: Floats) -> Histogram:
    """Count the end of the circle as its start."""
    low, high = bounds
    at_end = cells.lower >= high - 1e-12 * (high - low)
    start = np.full(at_end.sum(), low)
    moved = cells.select(at_end)._replace(lower=start, upper=start, values=start)
    return cells.select(~at_end).merged(moved, breaks)


def far_side(cells: Histogram, period: float, grid: Grid | None) -> float:
    """Return the middle of the gap between cells that lies opposite their mean direction."""
    middles = (cells.lower + cells.upper) / 2
    resultant = cells.weights @ np.exp(2j * np.pi * (middles - middles[0]) / period)
    opposite = middles[0] + np.angle(-resultant) % (2 * np.pi) * period / (2 * np.pi)
    after = middles.searchsorted(opposite + 1e-9 * period)
    cut = (cells.upper[after - 1] + np.append(cells.lower, cells.lower[0] + period)[after]) / 2
    if grid:
        cut = grid.origin + (grid.nearest(cut + grid.step / 4) - 0.5) * grid.step
    return float(cut - period * (after == middles.size))


def turns_to(x: Floats, start: float, period: float) -> Floats:
    """Return the whole periods to add to `x`, to bring it into the period from `start`."""
    return -period * np.floor((x - start) / period)


def turned(cells: Histogram, start: float, period: float) -> Histogram:
    """Return the cells in order round the circle from `start`."""
    shift = turns_to((cells.lower + cells.upper) / 2, start, period)
    lower, upper, values = cells.lower + shift, cells.upper + shift, cells.values + shift
    return cells._replace(lower=lower, upper=upper, values=values).select(np.argsort(values))

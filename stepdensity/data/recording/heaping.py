"""Heaping: values rounded to several steps, so that round numbers stand out."""

from dataclasses import dataclass

import numpy as np

from stepdensity.data.counting.histogram import Histogram
from stepdensity.data.recording.rounding import Grid, precision
from stepdensity.models.arrays import Floats

_CALENDAR_STEPS = 3, 4, 6, 7, 12, 15, 30, 60
_MAX_HEAPS = 20_000
_MIN_TIED_SHARE = 0.05


@dataclass(frozen=True)
class Level:
    """How many copies of each cell's commonest value were rounded to one grid."""

    grid: Grid
    counts: Floats


def find_heaps(cells: Histogram, base: Grid | None) -> list[Grid]:
    """Return the coarser grids to which some of the values were rounded, finest first."""
    if cells.values.size < 8 or (cells.repeats - 1).sum() < _MIN_TIED_SHARE * cells.counts.sum():
        return []
    commonest = float(cells.values[np.argmax(cells.repeats)])  # for round numbers that were shifted
    at_zero, shifted = (_search(cells, base, origin) for origin in (0.0, commonest))
    heaped_at_zero, heaped = (sum(x.counts.sum() for x in found) for found in (at_zero, shifted))
    return [level.grid for level in (shifted if heaped > 1.5 * heaped_at_zero else at_zero)]


def share_heaps(cells: Histogram, base: Grid | None, grids: list[Grid]) -> list[Level]:
    """Share out each heap among the steps that could have made it.

    A heap keeps as many values at a fine step as its neighbours at that step have, and the excess
    moves to the coarser one. So the share of each step may change along the axis.
    """
    levels = [Level(base or Grid(0.0, 0.0), cells.repeats)]
    for grid in grids:
        levels = _promoted(cells.values, levels, grid)
    return levels[1:]


def _search(cells: Histogram, base: Grid | None, origin: float) -> list[Level]:
    noise = 2 * precision(cells.values) * float(np.abs(cells.values).max())
    levels = [Level(base or Grid(0.0, 0.0), cells.repeats)]
    for step in _candidate_steps(cells, levels[0].grid.step):
        grid = Grid(origin, step, min(noise, step / 1e3))
        if _stands_out(cells.values, levels, grid):
            levels = _promoted(cells.values, levels, grid)
    return levels[1:]


def _candidate_steps(cells: Histogram, step: float) -> list[float]:
    spread = cells.quantile(0.99) - cells.quantile(0.01)
    if not spread:
        return []
    unit = step or 1.0
    decades = np.arange(np.log10(spread / unit / _MAX_HEAPS) // 1, np.log10(spread / unit))
    multiples = np.outer(10.0**decades, [1, 2, 2.5, 5]).ravel()
    if step:
        multiples = np.union1d(multiples[(multiples > 1) & (multiples % 1 == 0)], _CALENDAR_STEPS)
    return [float(f"{unit * m:.14g}") for m in multiples if unit * m <= 0.5001 * spread]


def _neighbours(x: Floats, values: Floats, level: Level) -> tuple[Floats, Floats]:
    """Return the counts of a level one of its own steps below and above `x`."""
    step = level.grid.step
    if not step:
        return np.zeros(x.size), np.zeros(x.size)
    below, above = (level.grid.count_at(at, values, level.counts) for at in (x - step, x + step))
    return below, above


def _stands_out(values: Floats, levels: list[Level], grid: Grid) -> bool:
    """Say whether the points of `grid` are peaks, as a rule and not just here and there."""
    reach = levels[-1].grid.step
    k = grid.nearest(values)
    k = np.unique(k[np.abs(values - grid.origin - k * grid.step) <= reach + grid.step / 2**10])
    x = grid.origin + k * grid.step
    x = x[(x > values[0]) & (x < values[-1])]
    here, below, above = np.zeros((3, x.size))
    for level in levels:
        on = level.grid.holds(x) if level.grid.step else np.ones(x.size, bool)
        here += on * grid.count_at(x, values, level.counts)
        lower, higher = _neighbours(x, values, level)
        below, above = below + on * lower, above + on * higher
    # Where values are sparse, a heap must also have more ties than the values next to it.
    index = values.searchsorted(x + grid.step / 2**14).clip(2, values.size - 1)
    next_to = (levels[0].counts[index - 2] + levels[0].counts[index]) / 2
    beside = np.max([below, above, np.minimum(next_to, here)], axis=0)
    seen = here + beside > 0
    if seen.sum() < 3:
        return False
    excess, size = (here - beside)[seen], np.sqrt(here + beside)[seen]
    scores = (excess / size).clip(-3, 3)
    size[excess == 0] /= 2
    needed = 4 if len(levels) == 1 else 2  # one kind of heap makes others likely
    return bool(
        scores.sum() > needed * np.sqrt(scores.size)
        and size[scores > 0.5].sum() > 0.6 * size.sum()
        and excess.sum() > abs(np.sum(above - below))  # a jump has more on one side; a heap has not
    )


def _promoted(values: Floats, levels: list[Level], grid: Grid) -> list[Level]:
    """Move to a new level what the points of `grid` have in excess of their neighbours."""
    heaps = np.flatnonzero(grid.holds(values))
    moved, kept = np.zeros(values.size), []
    for level in levels:
        below, above = _neighbours(values[heaps], values, level)
        counts = level.counts.copy()
        counts[heaps] = np.minimum(counts[heaps], (below + above) / 2)
        moved += level.counts - counts
        kept.append(Level(level.grid, counts))
    return [*kept, Level(grid, moved)]

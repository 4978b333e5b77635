"""Where the density may be positive, when the user has not said."""

import numpy as np

from stepdensity.data.counting.histogram import Histogram
from stepdensity.data.recording.rounding import Grid

_FEW_STEPS = 30


def infer_support(cells: Histogram, atoms: list[float], grid: Grid | None) -> tuple[float, float]:
    """Return the support: bounded by zero, or by an outermost atom, where the data come near it."""
    mirrored = Histogram(
        -cells.upper[::-1],
        -cells.lower[::-1],
        cells.counts[::-1],
        cells.weights[::-1],
        -cells.values[::-1],
        cells.repeats[::-1],
        cells.scales[::-1],
    )
    mirrored_grid = grid and grid._replace(origin=-grid.origin)
    low = _lower_bound(cells, atoms, grid)
    return low, 0.0 - _lower_bound(mirrored, [-atom for atom in atoms], mirrored_grid)


def _lower_bound(cells: Histogram, atoms: list[float], grid: Grid | None) -> float:
    n, least = cells.counts.sum(), cells.lower[0]
    # The lowest values show how far a tail would reach beyond the sample.
    reach = cells.quantile(min(0.5, max(np.sqrt(n), 8) / n)) - least
    reach = 1.0001 * (reach + (grid.step if grid else 0))  # so that rounding error decides nothing
    floor = min(atoms, default=np.inf)
    if floor <= least and (floor == 0 or least - floor <= reach):
        if grid is None or not grid.holds(np.array([floor]))[0] or floor == least:
            return floor + 0.0
        return floor + grid.step / 2  # the atom has taken all that rounds to it
    if not 0 <= least <= reach:
        return -np.inf
    return -grid.step / 2 if grid and _are_counts(cells, grid) else 0.0


def _are_counts(cells: Histogram, grid: Grid) -> bool:
    """Say whether zero stands for a whole cell, as a count does, or half, as a measurement does.

    The answer is the same in any decimal unit.
    """
    if grid.origin or not np.isclose(np.log10(grid.step), np.round(np.log10(grid.step))):
        return False
    first = grid.count_at(np.linspace(0, 4 * grid.step, 5), cells.values, cells.repeats)
    steps = round(cells.quantile(0.5) / grid.step)
    if steps > _FEW_STEPS:
        return bool(first[0] >= max(5, 0.75 * first[1:].mean()))
    falling = steps >= 5 and first[1] + first[2] > first[3] + first[4]
    return not (falling and first[0] + 1.5 * np.sqrt(first[0] + 1) < 0.85 * first[1:3].mean())

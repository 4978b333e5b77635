"""Point masses: values that are repeated far more than any density would repeat them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stepdensity.data.counting.histogram import Histogram
from stepdensity.data.recording.rounding import Grid, precision
from stepdensity.data.recording.zeros import zeros_are_atom
from stepdensity.models.arrays import Floats

MAX_LEVELS = 12
MAX_CONSECUTIVE_LEVELS = 6  # more than a die has, and they are counts or rounded measurements

_MIN_REPEATS = 5
_MIN_RATIO = 2.5
_MIN_RATIO_AMONG_NEIGHBOURS = 8
_WINDOW = 8


def is_discrete(cells: Histogram, grid: Grid | None) -> bool:
    """Say whether the values are on a few levels, with no density between them."""
    levels = cells.counts.size
    consecutive = grid is not None and np.median(np.diff(cells.values)) < 1.5 * grid.step
    return bool(
        levels <= (MAX_CONSECUTIVE_LEVELS if consecutive else MAX_LEVELS)
        and cells.counts.sum() >= _MIN_REPEATS * levels
        and (cells.counts == 1).sum() <= levels / 3
    )


def stated_atoms(cells: Histogram, atoms: tuple[float, ...]) -> tuple[Floats, np.ndarray]:
    """Return the count that each cell gives to one of the sorted `atoms`, and the index of it."""
    points = np.array(atoms)
    nearest = np.searchsorted((points[1:] + points[:-1]) / 2, cells.values)
    miss = np.abs(cells.values - points[nearest])
    tolerance = 2 * precision(cells.values) * np.abs(points[nearest])
    return np.where(miss <= tolerance, cells.repeats, 0.0), nearest


def find_atoms(
    cells: Histogram, base: Grid | None, heaps: list[Grid], period: float | None, *, bounded: bool
) -> Floats:
    """Return how many copies of each cell's commonest value belong to an atom.

    A value is compared with the ties near it, and with its neighbours on each of the grids that
    it is on, so that neither rounding nor heaping makes atoms. Zero has a rule of its own,
    unless the user has `bounded` the data: then the answer must move with the bounds.
    """
    taken = np.zeros(cells.values.size)
    suspects = np.flatnonzero(cells.repeats >= _MIN_REPEATS)
    if not suspects.size or cells.values.size < 2:
        return taken
    x, repeats = cells.values[suspects], cells.repeats[suspects]
    inside = (x > cells.lower[0]) & (x < cells.upper[-1])
    expected, background = _ties_nearby(cells.repeats, suspects, period), np.zeros(x.size)
    ratio = np.full(x.size, _MIN_RATIO)
    for grid in [base, *heaps] if base else heaps:
        far_below, below, above, far_above = (
            grid.holds(x) * _count_beside(cells, x + k * grid.step, grid, period)
            for k in (-2, -1, 1, 2)
        )
        if grid is base:
            # Well-filled neighbours say more than ties further off, and a bin of its own will do.
            expected[np.maximum(below, above) >= 4 * _MIN_REPEATS] = 0
            ratio[inside & (below + above > 0)] = _MIN_RATIO_AMONG_NEIGHBOURS
        for near, far in (below, far_below), (above, far_above):
            growth = np.clip(near / (far + np.sqrt(near) + 1), 1, 4)  # a steep peak is no atom
            expected = np.maximum(expected, (near - 1) * growth**2)
        background = np.maximum(background, (inside | bool(period)) * (below + above) / 2)
    if heaps:  # which round numbers people favour is irregular
        expected = np.maximum(expected, np.sort(cells.repeats)[-4])
    if np.count_nonzero((cells.repeats > 1) & (cells.repeats < _MIN_REPEATS)) > 2:
        large = repeats > 0.05 * cells.counts.sum()
        expected = np.maximum(expected, np.where(large & ~inside, 0.25, 1))  # ties are usual here
    limit = ratio * expected
    is_atom = repeats >= np.maximum(
        _MIN_REPEATS + limit + 4 * np.sqrt(limit), 1e-4 * cells.counts.sum()
    )
    if is_atom.sum() > MAX_LEVELS:  # so many spikes are a kind of rounding
        is_atom &= repeats > 5 * np.sort(repeats[is_atom])[-MAX_LEVELS]
    plain = not (heaps or period or bounded)
    if base and plain and (verdict := zeros_are_atom(cells, base)) is not None:
        is_atom[np.abs(x) < base.step / 2] = verdict
    # On a grid, the density has its own share of the value.
    taken[suspects[is_atom]] = (repeats - background.round())[is_atom]
    return taken


def _ties_nearby(repeats: Floats, at: np.ndarray, period: float | None) -> Floats:
    """Return the ties of the distinct values around each of `at`, passing over other atoms."""
    if period is not None and repeats.size > 2 * _WINDOW:
        padded = np.pad(repeats, _WINDOW, mode="wrap")
    else:
        padded = np.pad(repeats, _WINDOW, constant_values=np.nan)
    around = np.sort(np.delete(sliding_window_view(padded, 2 * _WINDOW + 1)[at], _WINDOW, axis=1))
    rank = (0.85 * (np.isfinite(around).sum(axis=1) - 1)).astype(int)
    return around[np.arange(at.size), rank] - 1


def _count_beside(cells: Histogram, x: Floats, grid: Grid, period: float | None) -> Floats:
    turns = (0.0,) if period is None else (-period, 0.0, period)
    return np.sum([grid.count_at(x + t, cells.values, cells.repeats) for t in turns], axis=0)

"""From a tally to observations: find the atoms, the rounding and the support, and say so."""

from dataclasses import dataclass

import numpy as np

from stepdensity.data.counting.buckets import Buckets
from stepdensity.data.counting.tally import Tally
from stepdensity.data.options import Options
from stepdensity.data.recording import notes, refusals
from stepdensity.data.recording.atoms import find_atoms, is_discrete, stated_atoms
from stepdensity.data.recording.codes import find_codes, looks_like_code
from stepdensity.data.recording.heaping import find_heaps, share_heaps
from stepdensity.data.recording.rounding import (
    Grid,
    find_grid,
    join_near_ties,
    spread_ties,
    stated_grid,
)
from stepdensity.data.recording.support import infer_support
from stepdensity.models import Observations
from stepdensity.models.arrays import Floats

_WHOLE_LINE = -np.inf, np.inf


@dataclass(frozen=True)
class Reading:
    """What a tally means.

    Attributes
    ----------
    observations : Observations or None
        The continuous part; None where the data are all atoms.
    atoms : dict
        The count of each point mass. With weights, these and the observations' counts add up to
        Kish's effective sample size.
    n : int
        The number of values used.
    notes : tuple of str
        What was found, and what was done about it.
    name : str or None
    """

    observations: Observations | None
    atoms: dict[float, float]
    n: int
    notes: tuple[str, ...]
    name: str | None


def interpret(tally: Tally, *, infer: bool = True) -> Reading:
    """Read a tally.

    Parameters
    ----------
    tally : Tally
    infer : bool
        Whether to look for atoms, rounding and bounds that the options do not state. With an
        explicit prior this is False, and the values are taken as they are.

    Raises
    ------
    ValueError
        If the data are too few, or contradict the options.
    """
    refusals.check_seen(tally)
    reader = _Reader(tally, infer=infer)
    observations = reader.read()
    found = tuple(note for note in reader.notes if note)
    return Reading(
        observations, dict(sorted(reader.atoms.items())), round(tally.n), found, tally.name
    )


class _Reader:
    """The steps of a reading. Each takes from `cells` what it explains, and leaves a note."""

    def __init__(self, tally: Tally, *, infer: bool) -> None:
        self.options, self.buckets, self.cells = tally.options, tally.buckets, tally.histogram
        self.infer = infer
        self.atoms = dict.fromkeys(self.options.atoms or (), 0.0)
        self.codes: list[float] = []
        self.grid: Grid | None = None
        self.heaps: list[Grid] = []
        self.notes = [notes.missing(tally.missing)]
        if tally.weight_norm:
            weights = self.cells.weights / tally.weight_norm
            self.cells = self.cells._replace(weights=weights * weights.sum())
            self.notes.append(notes.weighted(self.cells.weights.sum(), tally.n))

    def read(self) -> Observations | None:
        options, binned = self.options, bool(self.buckets.counts.size)
        if self.infer and self.cells.counts.size:
            self.cells = join_near_ties(self.cells)
            if not binned:
                refusals.check_variety(self.cells)
        total = self.cells.weights.sum() + self.buckets.counts.sum()
        self._take_stated_atoms()
        self._join_ends()
        if self.infer and options.atoms is None and not (binned or options.period):
            # First, so that the rest is read as it would be without them.
            self.codes = [value for value in self._take(find_codes(self.cells)) if value]
        self._find_rounding()
        self._take_atoms()
        alone = not (self.cells.counts.size or binned)
        self.notes.append(notes.atoms(self.atoms, total, alone=alone))
        self.notes.append(notes.codes([c for c in self.codes if not alone or looks_like_code(c)]))
        if alone:
            return None
        support = options.bounds or self._find_support()
        if self.infer and options.period is None and not binned:
            self.notes.append(notes.outliers(self.cells))
        parts = self._rounding_cells()
        parts.append(self.buckets)
        together = Buckets(*(np.concatenate(column) for column in zip(*parts, strict=True)))
        lower, upper, counts = _within(together, support, options)
        if self.infer:
            refusals.check_range(lower, upper)
        step = self.grid.step if self.grid and not self.heaps and not binned else 0.0
        return Observations(lower, upper, counts, support, step, options.period is not None)

    def _take_stated_atoms(self) -> None:
        if self.options.atoms and self.cells.counts.size:
            taken, index = stated_atoms(self.cells, self.options.atoms)
            self.cells, weights = self.cells.without(taken)
            totals = np.bincount(index, weights, minlength=len(self.atoms))
            self.atoms = dict(zip(self.options.atoms, totals.tolist(), strict=True))

    def _join_ends(self) -> None:
        """On a circle, count the end as the start."""
        if self.options.period and self.options.bounds and self.cells.counts.size:
            low, high = self.options.bounds
            at_end = self.cells.lower >= high - 1e-12 * self.options.period
            end = self.cells.select(at_end)
            start = np.full(end.counts.size, low)
            moved = end._replace(lower=start, upper=start, values=start)
            self.cells = self.cells.select(~at_end).merged(moved, self.options.breaks)

    def _find_rounding(self) -> None:
        resolution = self.options.resolution
        if not self.cells.counts.size:
            return
        if resolution:
            self.grid = stated_grid(self.cells, resolution)
        elif self.infer:
            self.grid = find_grid(self.cells)
        if self.infer:
            self.heaps = find_heaps(self.cells, self.grid)

    def _take_atoms(self) -> None:
        options, cells = self.options, self.cells
        if self.infer and cells.counts.size and not self.buckets.counts.size:
            taken = np.zeros(cells.counts.size)
            if options.atoms is None:
                discrete = not options.resolution and is_discrete(cells, self.grid)
                spikes = find_atoms(
                    cells, self.grid, self.heaps, options.period, bounded=bool(options.bounds)
                )
                taken = cells.repeats if discrete else spikes
            if np.count_nonzero(cells.counts - taken) == 1:  # one value cannot show a density
                taken = cells.counts
            self._take(taken)
        # Rounding that the user has ruled out was looked for only so as not to be taken for atoms.
        if options.resolution is not None:
            self.heaps = []
            self.grid = self.grid if options.resolution else None

    def _take(self, taken: Floats) -> list[float]:
        """Move copies of each cell's commonest value to atoms, and return those values."""
        values = self.cells.values[taken > 0].tolist()
        self.cells, weights = self.cells.without(taken)
        self.atoms.update(zip(values, weights[taken > 0].tolist(), strict=True))
        return values

    def _find_support(self) -> tuple[float, float]:
        cells, buckets = self.cells, self.buckets
        if buckets.counts.size:
            low, high = float(buckets.lower.min()), float(buckets.upper.max())
            if cells.counts.size:  # later values may show that the outer edges were no bounds
                least = cells.lower[0]
                low = low if least >= low else 0.0 if least >= 0 else -np.inf
                high = high if cells.upper[-1] <= high else np.inf
            return low, high
        if not self.infer:
            return _WHOLE_LINE
        seen = [value for value, count in self.atoms.items() if count and value not in self.codes]
        support = infer_support(cells, seen, self.grid)
        self.notes.append(notes.support(*support))
        return support

    def _rounding_cells(self) -> list[Buckets]:
        """Return the range of true values that each recorded one stands for."""
        cells, grid, parts = self.cells, self.grid, []
        inferred = self.infer and self.options.resolution is None
        if not cells.counts.size:
            return []
        if self.heaps:
            levels = share_heaps(cells, grid, self.heaps)
            self.notes.append(notes.heaping(levels, grid, cells.counts.sum()))
            for level in levels:
                some = level.counts > 0
                x, weights = cells.values[some], level.counts * cells.weights / cells.counts
                parts.append(Buckets(*level.grid.cells(x, x), weights[some]))
            heaped = np.sum([level.counts for level in levels], axis=0)
            cells, _ = cells.without(np.minimum(heaped, cells.repeats))
        elif inferred and (spread := spread_ties(cells, grid.step if grid else 0.0)):
            self.grid = None
            self.notes.append(notes.TIES)
            return [Buckets(*spread, cells.weights)]
        elif grid:
            self.notes.append(notes.rounding(grid, cells, inferred=inferred))
        ends = grid.cells(cells.lower, cells.upper) if grid else (cells.lower, cells.upper)
        exact = Buckets(*ends, cells.weights)
        return [*parts, Buckets.empty().merged(exact) if grid else exact]


def _within(cells: Buckets, support: tuple[float, float], options: Options) -> Buckets:
    """Cut cells to the support. On a circle, what is cut from one end goes to the other."""
    (low, high), (lower, upper, counts) = support, cells
    if options.period:
        wide = np.flatnonzero((lower < low) | (upper > high))
        turns = np.array([[-options.period], [0], [options.period]])
        start = (lower[wide] + turns).clip(low, high)
        stop = (upper[wide] + turns).clip(low, high)
        length = np.where(stop - start > 1e-9 * (upper - lower)[wide], stop - start, 0)
        shares, some = counts[wide] * length / length.sum(axis=0), length > 0
        lower = np.append(np.delete(lower, wide), start[some])
        upper = np.append(np.delete(upper, wide), stop[some])
        counts = np.append(np.delete(counts, wide), shares[some])
    lower, upper = lower.clip(low, high), upper.clip(low, high)
    order = np.lexsort((upper, lower))
    order = order[(counts[order] > 0) | (lower[order] < upper[order])]
    return Buckets(lower[order], upper[order], counts[order])

"""From a tally to a recording: the grid, the atoms, and what the density is fitted to."""

from dataclasses import replace

import numpy as np

from stepdensity.data.counting.buckets import Buckets
from stepdensity.data.counting.histogram import Histogram
from stepdensity.data.counting.tally import Tally
from stepdensity.data.options import Options
from stepdensity.data.recording import circle, notes, refusals, ties
from stepdensity.data.recording.atoms import Atoms, stated_atoms
from stepdensity.data.recording.codes import find_codes
from stepdensity.data.recording.record import Recording
from stepdensity.data.recording.rounding import Grid, find_grid, join_near_ties, stated_grid
from stepdensity.data.recording.support import infer_support
from stepdensity.data.recording.unresolved import Unresolved
from stepdensity.data.recording.weights import Selection, in_effective_units, with_local_scales
from stepdensity.models import Observations
from stepdensity.models.arrays import Floats

type Support = tuple[float, float]

_WHOLE_LINE = -np.inf, np.inf


def interpret(tally: Tally, *, infer: bool = True) -> Recording:
    """Work out how the values in a tally were recorded.

    Parameters
    ----------
    tally : Tally
    infer : bool
        Whether to look for atoms, rounding and bounds that the options do not state. With an
        explicit prior this is False, and the values are taken as they are.

    Raises
    ------
    DataError
        If the data are too few, or contradict the options.
    """
    refusals.check_seen(tally)
    options, cells, binned = tally.options, in_effective_units(tally), tally.buckets.counts.size
    inflation, dependent = tally.order.inflation, options.dependent
    effective = cells.weights.sum() * (inflation if dependent else 1)
    on_order = notes.dependence(inflation, tally.n, allowed_for=dependent)
    said = [
        notes.missing(tally.missing),
        notes.weighted(effective, tally.n) if tally.weight_norm else "",
        on_order if dependent else "",
    ]
    if infer and cells.counts.size:
        cells = join_near_ties(cells)
        if not binned:
            refusals.check_variety(cells)
    atoms, cells = stated_atoms(cells, options.atoms or ())
    if options.period and options.bounds:
        cells = circle.join_ends(cells, options.bounds, options.breaks)
    if binned:
        recording = _of_buckets(tally.buckets, cells, atoms, options, infer=infer)
    elif infer:
        recording = _inferred(cells, atoms, options)
    else:
        recording = _as_stated(cells, atoms, options)
    if infer and (observations := recording.observations):
        refusals.check_range(observations.lower, observations.upper)
    counts = dict(zip(recording.atoms.values, recording.atoms.weights, strict=True))
    alone, total = recording.observations is None, recording.parts[0].sum()
    said += [notes.atoms(counts, total, alone=alone), *recording.notes]
    return replace(
        recording,
        n=round(tally.n),
        start=options.bounds[0] if options.period and options.bounds else None,
        notes=tuple(filter(None, said)),
        cautions=(on_order,) if on_order and not dependent else (),
        name=tally.name,
    )


def _inferred(cells: Histogram, atoms: Atoms, options: Options) -> Recording:
    period, codes = options.period, np.zeros(0)
    if options.atoms is None and not period:  # first, so that the rest is read as without them
        copies = find_codes(cells)
        codes = cells.values[(copies > 0) & (cells.values != 0)]
        atoms, cells = atoms.taking(cells, copies, cells.values)
    grid = _stated_grid(cells, options) if options.resolution else _found_grid(cells, period)
    if options.atoms is None:
        # Rounding that the user has ruled out is still no reason for atoms.
        atoms, cells = atoms.taking(cells, _atom_copies(cells, grid, period), cells.values)
    grid = None if options.resolution == 0 else grid
    if cells.counts.size == 1 and not grid:  # one value cannot show a density
        atoms, cells = atoms.taking(cells, cells.counts, cells.values)
    if not cells.counts.size:
        return Recording(None, 0, atoms)

    said = [notes.codes(codes.tolist()), "" if period else notes.outliers(cells)]
    if not period:
        said.append(notes.piles(np.setdiff1d(atoms.values[atoms.weights > 0], codes), cells))
    support = options.bounds
    if period:
        start = circle.far_side(cells, period, grid)
        support = start, start + period
    elif support is None:
        seen = np.setdiff1d(atoms.values[atoms.weights > 0], codes).tolist()
        support = infer_support(cells, seen, grid)
        said.insert(1, notes.support(*support))
    sample = with_local_scales(cells)
    cells = circle.turned(sample, support[0], period) if period else sample
    heaps = ties.find_heaps(cells, grid)
    said += [notes.rounding(grid, cells, inferred=not options.resolution) if grid else ""]
    said += [notes.ties(heaps, grid)]
    smoothed = bool(heaps.counts.size) and options.resolution is None
    observations = _evidence(cells, grid, support, options, spread=smoothed)
    observations = replace(observations, supposed=not (options.bounds or period))
    return Recording(observations, 0, atoms, sample, grid, Unresolved.of(sample), notes=tuple(said))


def _evidence(
    cells: Histogram, grid: Grid | None, support: Support, options: Options, *, spread: bool
) -> Observations:
    """Return what recorded values say about the density, as counts that may be taken as Poisson."""
    selection = Selection.of(cells)
    cells = cells._replace(weights=cells.weights / cells.scales)
    counted, in_steps = ties.spread_heaps(cells, grid) if spread else (_rounded(cells, grid), True)
    batch = 1.0 if options.resolution else ties.overdispersion(counted, cells, spread=spread)
    step = grid.step if grid and in_steps else 0.0
    found = _observations([counted._replace(counts=counted.counts / batch)], support, step, options)
    if selection is None:
        return found
    return replace(found, rows=(replace(selection, count=float(found.counts.sum())),))


def _as_stated(cells: Histogram, atoms: Atoms, options: Options) -> Recording:
    if not cells.counts.size:
        return Recording(None, 0, atoms)
    grid = _stated_grid(cells, options)
    support, step = options.bounds or _WHOLE_LINE, grid.step if grid else 0.0
    observations = _observations([_rounded(cells, grid)], support, step, options)
    said = notes.rounding(grid, cells, inferred=False) if grid else ""
    return Recording(observations, 0, atoms, grid=grid, notes=(said,))


def _of_buckets(
    buckets: Buckets, cells: Histogram, atoms: Atoms, options: Options, *, infer: bool
) -> Recording:
    low, high = float(buckets.lower.min()), float(buckets.upper.max())
    if cells.counts.size:  # later values may show that the outer edges were no bounds
        least = cells.lower[0]
        low = low if least >= low else 0.0 if least >= 0 else -np.inf
        high = high if cells.upper[-1] <= high else np.inf
    support = options.bounds or (low, high)
    observations = _observations(
        [_rounded(cells, _stated_grid(cells, options)), buckets], support, 0.0, options
    )
    lower, upper, counts = observations.lower, observations.upper, observations.counts
    lower, upper, counts = lower[counts > 0], upper[counts > 0], counts[counts > 0]
    sample = _as_sample(lower, upper, counts) if infer else None
    if sample:
        return Recording(observations, 0, atoms, sample, unresolved=Unresolved.of(sample))
    unresolved, filled = Unresolved.open_ends(lower, upper), buckets.counts > 0
    if infer and (alone := _as_sample(*(column[filled] for column in buckets))):
        # Each value that was added since tells a little more of its bucket's inside.
        lower, upper, shares = Unresolved.of(alone)
        lower, upper = np.clip([lower, upper], *support)
        below = np.append(0, cells.counts.cumsum())
        inside = below[cells.lower.searchsorted(upper)] - below[cells.lower.searchsorted(lower)]
        unresolved = Unresolved(
            lower, upper, shares / np.sqrt(1 + inside * np.isfinite(upper - lower))
        )
    return Recording(observations, 0, atoms, unresolved=unresolved)


def _as_sample(lower: Floats, upper: Floats, counts: Floats) -> Histogram | None:
    """Return sorted buckets as cells without ties, unless they overlap."""
    if not counts.size or (lower[1:] < upper[:-1]).any():
        return None
    return Histogram(lower, upper, counts, counts, lower, 0 * counts, np.ones(counts.size))


def _atom_copies(cells: Histogram, grid: Grid | None, period: float | None) -> Floats:
    if period is None:
        return ties.find_atoms(cells, grid, periodic=False)
    start = circle.far_side(cells, period, grid)
    copies = ties.find_atoms(circle.turned(cells, start, period), grid, periodic=True)
    return np.roll(copies, cells.values.searchsorted(start))


def _stated_grid(cells: Histogram, options: Options) -> Grid | None:
    step = options.resolution
    return stated_grid(cells, step) if step and cells.counts.size else None


def _found_grid(cells: Histogram, period: float | None) -> Grid | None:
    grid = find_grid(cells)
    if grid and period and not grid.holds(np.array([grid.origin + period]))[0]:
        return None  # it would not meet itself
    return grid


def _rounded(cells: Histogram, grid: Grid | None) -> Buckets:
    """Return the range of true values that each recorded one stands for."""
    if grid is None:
        return Buckets(cells.lower, cells.upper, cells.weights)
    return Buckets.empty().merged(Buckets(*grid.cells(cells.lower, cells.upper), cells.weights))


def _observations(
    parts: list[Buckets], support: Support, step: float, options: Options
) -> Observations:
    """Cut cells to the support. On a circle, what is cut from one end goes to the other."""
    lower, upper, counts = map(np.concatenate, zip(*parts, strict=True))
    low, high = support
    if options.period:
        wide = np.flatnonzero(((lower < low) | (upper > high)) & (lower < upper))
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
    periodic = options.period is not None
    return Observations(lower[order], upper[order], counts[order], support, step, periodic)

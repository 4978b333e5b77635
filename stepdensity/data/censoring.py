"""Censored and truncated rows, beside the exact values.

The exact values show the grid, the atoms and the ties, as they would alone. The other rows then
join them in the likelihood.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from stepdensity.data.counting.histogram import Histogram
from stepdensity.data.counting.tally import Tally
from stepdensity.data.incomplete import limits, notes
from stepdensity.data.incomplete.pairs import Pairs
from stepdensity.data.incomplete.rows import Incomplete
from stepdensity.data.incomplete.turnbull import FollowUp
from stepdensity.data.recording import notes as exact_notes
from stepdensity.data.recording.atoms import Atoms
from stepdensity.data.recording.interpretation import interpret
from stepdensity.data.recording.record import Recording
from stepdensity.data.recording.rounding import Grid
from stepdensity.data.recording.unresolved import Unresolved
from stepdensity.data.recording.weights import Selection
from stepdensity.models import Observations, Windows
from stepdensity.models.arrays import Floats
from stepdensity.models.observations import Cells, RowSource

type Joined = tuple[Recording, Cells, tuple[RowSource, ...]]

_WHOLE_LINE = -np.inf, np.inf


def with_censoring(exact: Tally, rows: Incomplete, *, infer: bool) -> Recording:
    """Return the recording of exact values and other `rows`, whose weights share one unit."""
    intervals, windows, cells = rows.intervals, rows.windows, exact.histogram
    starts = np.nextafter(windows.first, -np.inf) if rows.at_window_start else windows.first
    values = _joined(
        (cells.values, cells.values, cells.weights), (*intervals[:2], intervals.weights)
    )
    follow_up = FollowUp(values, Cells(starts, windows.second, windows.weights))
    limits.check_informative(values, infer=infer)
    below, above = limits.outermost(values)
    all_watched = windows.counts.sum() >= exact.n + rows.n
    alike = windows.counts.size <= all_watched  # one window for all is only a bound
    is_histogram = alike and ((intervals.second == below) | (intervals.first == above)).all()
    if not is_histogram:  # uneven weights are then allowed for by the whole sample's size alone
        exact = replace(exact, histogram=cells._replace(scales=np.ones(cells.scales.size)))
    plain = Recording(None, 0, Atoms.unseen(exact.options.atoms or ()))
    if infer and cells.counts.size == 1 and exact.n > 1 and exact.options.atoms is None:
        # Copies of one value show no density.
        exact = replace(exact, options=replace(exact.options, atoms=tuple(cells.values.tolist())))
    if exact.n:
        plain = interpret(exact, infer=infer and cells.counts.size > 1)
    own = plain.observations or Observations(np.zeros(0), np.zeros(0), np.zeros(0))
    said = set(plain.notes) & {exact_notes.support(*own.support), _atoms_note(plain)}
    plain = replace(
        plain, follow_up=follow_up, notes=tuple(n for n in plain.notes if n not in said)
    )

    watched = Cells(_true(starts, plain.grid), _true(windows.second, plain.grid), windows.weights)
    ends = _true(intervals.first, plain.grid), _true(intervals.second, plain.grid)
    # Of what could never have been seen the data say nothing, so the answers are about the rest.
    reach = (watched.lower.min(), watched.upper.max()) if infer and all_watched else _WHOLE_LINE
    supposed = bool(infer and exact.options.bounds is None and np.isinf(reach).all())
    low, high = exact.options.bounds or (limits.support(own, *ends) if supposed else _WHOLE_LINE)
    support = float(max(low, reach[0])), float(min(high, reach[1]))
    censored = Cells(ends[0].clip(*support), ends[1].clip(*support), intervals.weights)

    if is_histogram and plain.sample is not None:
        plain, censored, sources = _as_histogram(plain, own, censored, intervals)
    else:
        weight, sample = cells.weights.sum() - plain.atoms.weights.sum(), plain.sample
        plain, censored, sources = _as_rows(plain, own, weight, censored, watched)
        side = int(np.isinf(intervals.second).all()) - int(np.isinf(intervals.first).all())
        if alike and side and sample is not None:
            plain = _with_product_limit(plain, sample, side)
    lower, upper, counts = _joined((own.lower, own.upper, own.counts), censored)
    order = np.lexsort((upper, lower))
    columns = lower[order].clip(*support), upper[order].clip(*support), counts[order]
    observations = Observations(*columns, support, own.step, rows=sources, supposed=supposed)
    unresolved = _unresolved(plain, _true(np.array([below, above]), plain.grid), observations)
    plain = replace(plain, observations=observations, unresolved=unresolved)
    found = (
        _atoms_note(plain),
        *plain.notes,
        exact_notes.support(*support) if supposed else "",
        notes.reach(windows) if np.isfinite(reach).any() else "",
        notes.unresolved(below, above),
    )
    return replace(plain, notes=found)


def _as_histogram(plain: Recording, own: Observations, censored: Cells, intervals: Pairs) -> Joined:
    """Add the open ends to the sample, and to the row that allows for uneven weights."""
    assert plain.sample is not None
    # Ties may have made the exact values count for less, and the others must keep step.
    discount = own.counts.sum() / np.sum(plain.sample.weights / plain.sample.scales)
    censored = censored._replace(counts=discount * intervals.weights / intervals.scales)
    ends = Cells(intervals.first, intervals.second, intervals.weights)
    sample = _with_ends(plain.sample, ends, intervals.scales, plain.grid)
    selection, count = Selection.of(sample), float(own.counts.sum() + censored.counts.sum())
    sources = () if selection is None else (replace(selection, count=count),)
    return replace(plain, sample=sample), censored, sources


def _as_rows(
    plain: Recording, own: Observations, weight: float, censored: Cells, watched: Cells
) -> Joined:
    """Return the rows that are about the density, and the atoms with the share that is theirs."""
    assert plain.follow_up is not None
    atoms, discount = plain.atoms, own.counts.sum() / weight if own.counts.any() else 1.0
    if atoms.weights.any():
        lower, upper, masses = plain.follow_up.steps
        at_atom = (lower == upper) & np.isin(upper, atoms.values)

        def without_atoms(rows: Cells) -> Cells:
            ends = upper.searchsorted([rows.lower, rows.upper], "right")
            part, whole = (
                np.diff(np.append(0, m.cumsum())[ends], axis=0)[0]
                for m in (masses * at_atom, masses)
            )
            return rows._replace(counts=rows.counts * (1 - part / (whole + 1e-300)).clip(0))

        censored, watched = without_atoms(censored), without_atoms(watched)
        weights = np.bincount(
            atoms.values.searchsorted(upper[at_atom]), masses[at_atom], atoms.values.size
        )
        weights *= discount * (weight + censored.counts.sum()) / max(masses[~at_atom].sum(), 1e-9)
        # An atom is known only as well as the copies of it that were seen.
        scales = np.divide(weights, atoms.weights, out=atoms.scales.copy(), where=weights > 0)
        atoms = Atoms(atoms.values, weights, scales)
    windows = Windows(watched.lower, watched.upper, discount * watched.counts)
    plain = replace(plain, atoms=atoms, sample=None, unresolved=Unresolved.nowhere())
    return (
        plain,
        censored._replace(counts=discount * censored.counts),
        (windows,) * bool(watched.counts.size),
    )


def _with_product_limit(plain: Recording, sample: Histogram, side: int) -> Recording:
    """Hold the answers to Kaplan and Meier's estimate, as others are held to their sample.

    Each exact value stands for the censored ones before it too, and that weight is its scale.
    """
    assert plain.follow_up is not None
    (lower, upper, masses), rows = plain.follow_up.steps, plain.follow_up.values
    masses, exact = masses * rows.counts.sum(), rows.lower == rows.upper
    seen = rows.counts[exact][rows.lower[exact].searchsorted(upper[lower == upper])]
    factors = masses[lower == upper] / seen
    scales = np.interp(sample.values, upper[lower == upper], factors)
    sample = sample._replace(weights=sample.weights * scales, scales=scales)
    ends = Cells(*(column[lower < upper] for column in (lower, upper, masses)))
    sample = _with_ends(sample, ends, np.full(ends.counts.size, scales.max()), plain.grid)
    scales = np.interp(plain.atoms.values, upper[lower == upper], factors)
    weights = np.array([masses[(lower == x) & (upper == x)].sum() for x in plain.atoms.values])
    atoms = Atoms(plain.atoms.values, weights, scales)
    return replace(plain, sample=sample, atoms=atoms, censored_side=side)


def _with_ends(sample: Histogram, ends: Cells, scales: Floats, grid: Grid | None) -> Histogram:
    """Add open cells, which like the others run between the values that they could record."""
    half = grid.step / 2 if grid else 0.0
    lower, upper = _true(ends.lower, grid) + half, _true(ends.upper, grid) - half
    inner = np.where(np.isinf(lower), upper, lower)
    added = Histogram(lower, upper, ends.counts / scales, ends.counts, inner, 0 * inner, scales)
    columns: Any = map(np.append, sample[:-1], added[:-1])
    both = Histogram(*columns)
    return both.select(np.lexsort((both.upper, both.lower)))


def _true(limits: Floats, grid: Grid | None) -> Floats:
    """Return the true value past which a recorded one is above each limit."""
    if grid is None:
        return limits
    x = np.where(np.isfinite(limits), limits, grid.origin)
    k = grid.nearest(x)
    just_below = x == np.nextafter(grid.point(k), -np.inf)
    boundaries = grid.origin + (k + 0.5 - just_below) * grid.step
    return np.where(np.isfinite(limits) & grid.holds(x), boundaries, limits)


def _unresolved(plain: Recording, ends: Floats, observations: Observations) -> Unresolved:
    """Return the stretches past the `ends`, and between them those of disjoint intervals."""
    (lower, upper, counts), inner = observations.cells, plain.unresolved
    if plain.observations is None and (lower[1:] >= upper[:-1]).all():  # they are buckets
        none = np.zeros(counts.size)
        inner = Unresolved.of(Histogram(lower, upper, counts, counts, lower, none, none + 1))
    (low, high), (below, above) = observations.support, ends
    kept = np.r_[below > low, (inner.lower >= below) & (inner.upper <= above), above < high]
    columns = (
        np.r_[low, inner.lower, above],
        np.r_[below, inner.upper, high],
        np.r_[1, inner.shares, 1],
    )
    return Unresolved(*(column[kept] for column in columns))


def _atoms_note(recording: Recording) -> str:
    counts = dict(zip(recording.atoms.values, recording.atoms.weights, strict=True))
    return exact_notes.atoms(counts, recording.parts[0].sum(), alone=recording.observations is None)


def _joined(*parts: tuple[Floats, ...]) -> Cells:
    return Cells(*map(np.concatenate, zip(*parts, strict=True)))

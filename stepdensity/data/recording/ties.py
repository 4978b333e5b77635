"""Repeated values, as evidence about the smooth density underneath.

A tie stands for the range halfway to the nearest ties of about its size. That one idea covers
rounding, heaps at round numbers and irregular scales. A tie that has no such peers is an atom.
"""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter1d

from stepdensity.data.counting.buckets import Buckets
from stepdensity.data.counting.histogram import MAX_CELLS, Histogram
from stepdensity.data.recording.rounding import Grid
from stepdensity.models.arrays import Floats

_PEER_RATIO = 2.5  # counts within this factor are of about one size
_MIN_PEERS = 3
_MIN_ATOM = 5, 1e-4  # copies, and share of the data
_LAYER = 1.2  # from one layer's height to the next
_NEARBY = 5  # levels
_GROUPS, _MIN_GROUPS = (64, 32, 16), 8
_MEDIAN_CHI_SQUARE = 0.455


def find_atoms(cells: Histogram, grid: Grid | None, *, periodic: bool) -> Floats:
    """Return how many copies of each cell's commonest value belong to an atom."""
    repeats, size = cells.repeats, cells.repeats.size
    expected, beside = _by_rounding(cells, grid)
    peaks = np.sort(repeats[repeats > np.maximum(1, _PEER_RATIO * expected)])
    peers = peaks.size - 1 - peaks.searchsorted(repeats / _PEER_RATIO / 2)
    alone = peers < _MIN_PEERS
    if not periodic and size > _NEARBY:  # nothing was rounded to an end from beyond it
        inner = np.array([repeats[1 : _NEARBY + 1].max(), repeats[-_NEARBY - 1 : -1].max()])
        alone[[0, -1]] |= _exceeds(repeats[[0, -1]], inner)
        beside[[0, -1]] = 0
    least = max(_MIN_ATOM[0], _MIN_ATOM[1] * cells.counts.sum())
    taken = np.where(alone & _exceeds(repeats, expected) & (repeats >= least), repeats, 0)
    taken = (taken - beside.round()).clip(0)  # on a grid, the density has its share of the value
    # A density needs a few values of its own.
    return taken * (np.count_nonzero(cells.counts - taken) >= _MIN_PEERS)


def find_heaps(cells: Histogram, grid: Grid | None) -> Histogram:
    """Return the ties that rounding does not explain, if they add much to the counts' variance."""
    tied = _exceeds(cells.repeats, _by_rounding(cells, grid)[0]) if grid else cells.repeats > 1
    repeats = cells.repeats[tied]
    matter = cells.counts.size > 1 and repeats @ (repeats - 1) > cells.counts.sum() / 2
    return cells.select(tied & matter)


def spread_heaps(cells: Histogram, grid: Grid | None) -> tuple[Buckets, bool]:
    """Share each tie out over its range. Also say whether the result is in single steps of `grid`.

    A heap is cut into layers. Each reaches halfway to the next values that have as many copies,
    so a multiple of 1,000 holds values rounded to 100 as well as to 1,000.
    """
    x, repeats, each = cells.values, cells.repeats, cells.weights / cells.counts
    reach, boxes = np.zeros((2, x.size)), []
    heights = np.unique(np.floor(_LAYER ** np.arange(np.emath.logn(_LAYER, repeats.max() + 1) + 2)))
    for height, above in pairwise(heights):
        tall = np.flatnonzero(repeats >= height)
        if tall.size > (1 if height == 1 else _MIN_PEERS):
            reach[:, tall] = _halfway(x[tall])
        layer = np.minimum(repeats[tall], above - 1) - (height - 1)
        boxes.append((x[tall] - reach[0, tall], x[tall] + reach[1, tall], layer * each[tall]))
    merged = cells.counts > repeats
    boxes.append(
        (cells.lower[merged], cells.upper[merged], ((cells.counts - repeats) * each)[merged])
    )
    lower, upper, counts = map(np.concatenate, zip(*boxes, strict=True))
    # Nothing is moved much beyond the data, where there may be a bound.
    margins = _halfway(x)[[0, 1], [0, -1]]
    lower, upper = lower.clip(cells.lower[0] - margins[0]), upper.clip(max=x[-1] + margins[1])
    upper = np.maximum(upper, lower)
    cuts = np.union1d(lower, upper)
    if in_steps := grid is not None and np.ptp(cuts) < MAX_CELLS * grid.step:
        first, last = grid.nearest(cuts[[0, -1]] + np.array([1e-3, -1e-3]) * grid.step)
        steps = grid.origin + (np.arange(first, last + 2) - 0.5) * grid.step
    edges = steps if in_steps else cuts
    shared = np.diff(np.interp(edges, cuts, _total_below(lower, upper, counts, cuts)))
    some = shared > 1e-9 * each.min()
    return Buckets(edges[:-1][some], edges[1:][some], shared[some]), in_steps


def overdispersion(counted: Buckets, cells: Histogram, *, spread: bool) -> float:
    """Return by how much neighbouring counts vary beyond chance, at most a typical tie's size.

    Ties make every stretch noisy, whereas real detail leaves most stretches alone. Ties that were
    `spread` show their noise only over longer stretches.
    """
    most = 1 + cells.repeats @ (cells.repeats - 1) / cells.counts.sum()
    if most < 1.1:
        return 1.0
    cuts, edges = np.union1d(counted.lower, counted.upper), (cells.upper[:-1] + cells.lower[1:]) / 2
    below = np.interp(edges, cuts, _total_below(*counted, cuts))
    strides = {max(1, round(edges.size / groups)) for groups in _GROUPS[: 3 if spread else 1]}
    # Ties make most noise where they are largest. But so does real detail, unless the stretches are
    # very short, so without heaps to show that there is noise, only a clear excess is believed.
    noises = [_noise(edges, below, stride, by_count=spread, clear=not spread) for stride in strides]
    if min(strides) > 1:
        noises.append(_noise(edges, below, 1, by_count=True, clear=True))
    return float(np.clip(max(noises), 1, most))


def _noise(edges: Floats, below: Floats, stride: int, *, by_count: bool, clear: bool) -> float:
    """Return the variance over the mean of counts in runs of `stride` cells, by differencing."""
    if edges.size < _MIN_GROUPS * stride:
        return 1.0
    counts = (below[stride:] - below[:-stride]).clip(1e-9)
    logs = np.log(counts / (edges[stride:] - edges[:-stride]))
    counts, logs = (sliding_window_view(v, 3 * stride + 1)[:, ::stride] for v in (counts, logs))
    squares = (logs @ [1, -3, 3, -1]) ** 2 / (1 / counts @ [1, 9, 9, 1])
    filled = counts.min(axis=1) > 0.99
    if filled.sum() < _MIN_GROUPS * stride:
        return 1.0
    weights = filled * (counts.sum(axis=1) if by_count else 1.0)
    median = np.quantile(squares, 0.4999, weights=weights, method="inverted_cdf")
    error = np.sqrt(stride * weights @ weights) / weights.sum()
    return float(median / _MEDIAN_CHI_SQUARE / (1 + 6 * error * clear))


def _exceeds(counts: Floats, expected: Floats) -> np.ndarray:
    limit = _PEER_RATIO * expected
    return counts > limit + 3 * np.sqrt(limit + 1)


def _by_rounding(cells: Histogram, grid: Grid | None) -> tuple[Floats, Floats]:
    """Return the most copies that the neighbours on the grid suggest, and their mean count."""
    if grid is None:
        return np.zeros(cells.values.size), np.zeros(cells.values.size)
    x, on_grid = cells.values, grid.holds(cells.values)
    near, far = (
        np.array([grid.count_at(x + side * k * grid.step, x, cells.repeats) for side in (-1, 1)])
        for k in (1, 2)
    )
    growth = np.maximum(near / (far + 1), 1)  # a steep flank goes on rising
    # Where the tally has merged values, it knows only their mean count.
    others = (cells.counts - cells.repeats) / np.maximum((cells.upper - cells.lower) / grid.step, 1)
    most = np.maximum((near * growth).max(axis=0), maximum_filter1d(others, 3))
    return on_grid * most, on_grid * near.mean(axis=0)


def _halfway(x: Floats) -> Floats:
    """Return how far each point reaches down and up: not across a real gap, nor into a spike."""
    gaps = np.diff(x)
    usual = np.median(sliding_window_view(np.pad(gaps, _NEARBY // 2, "reflect"), _NEARBY), axis=1)
    real = gaps > 4.01 * usual
    halves = np.where(real, usual, np.maximum(gaps, usual / 2)) / 2
    down, up = np.append(halves[0], halves), np.append(halves, halves[-1])
    sides = np.array([np.append(False, real), np.append(real, False)])
    return np.where(sides, np.minimum(down, up), [down, up])


def _total_below(lower: Floats, upper: Floats, counts: Floats, cuts: Floats) -> Floats:
    """Return the count up to each of `cuts`, which include the ends of every box."""
    first, last, wide = cuts.searchsorted(lower), cuts.searchsorted(upper), lower < upper
    first, last, at = first[wide], last[wide], first[~wide]
    density, boxes = (
        (np.bincount(first, amounts, cuts.size) - np.bincount(last, amounts, cuts.size)).cumsum()
        for amounts in (counts[wide] / (upper - lower)[wide], None)
    )
    density = np.where(boxes > 0, density.clip(0), 0)[:-1]  # rounding error would fill a wide gap
    exact = np.bincount(at, counts[~wide], cuts.size)
    return np.append(0, np.cumsum(density * np.diff(cuts))) + exact.cumsum()

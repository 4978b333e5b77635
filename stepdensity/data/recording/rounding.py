"""Ties, and the step to which values were rounded."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stepdensity.data.counting.histogram import Histogram
from stepdensity.models.arrays import Floats

_MIN_TIED_SHARE = 0.05  # with fewer ties than this, rounding is too fine to matter
_MAX_STRAY_SHARE = 0.01
_MANY_TIES = 5
_NEIGHBOURHOOD = 9
_FEW_LEVELS = 12
_MAX_VARIANTS = 64


class Grid(NamedTuple):
    """The values `origin + k × step`, for whole k, give or take `noise`."""

    origin: float
    step: float
    noise: float = 0.0

    def nearest(self, x: Floats) -> Floats:
        """Return the k of the nearest point."""
        return np.floor((x - self.origin) / self.step + 0.5)

    def holds(self, x: Floats) -> np.ndarray:
        """Say which of `x` are points of the grid."""
        return np.abs(x - self.origin - self.nearest(x) * self.step) <= self._tolerance(x)

    def count_at(self, x: Floats, values: Floats, counts: Floats) -> Floats:
        """Return the count of the sorted `values` at each of `x`; zero where there is none."""
        tolerance = self._tolerance(x)
        index = values.searchsorted(x - tolerance).clip(max=values.size - 1)
        return np.where(np.abs(values[index] - x) <= tolerance, counts[index], 0.0)

    def cells(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """Widen ranges of rounded values to take in all that would round to them."""
        return (
            self.origin + (self.nearest(lower) - 0.5) * self.step,
            self.origin + (self.nearest(upper) + 0.5) * self.step,
        )

    def _tolerance(self, x: Floats) -> Floats:
        return 2 * self.noise + self.step / 2**20 + 4 * np.spacing(np.abs(x))


def precision(x: Floats) -> float:
    """Return the relative size of the last digit of `x`: none for integers, more for float32."""
    if (x == np.round(x)).all() and np.abs(x).max() < 2**53:
        return 0.0
    single = (x.astype(np.float32) == x).all() if np.abs(x).max() < 1e38 else False
    # Halves and quarters fit in a float32 too, but leave its last bits empty.
    if single and (x.astype(np.float32).view(np.uint32) & 3).any():
        return float(np.finfo(np.float32).eps)
    return float(np.finfo(float).eps)


def join_near_ties(cells: Histogram) -> Histogram:
    """Treat values as tied where they differ only by floating-point error."""
    x, eps = cells.values, precision(cells.values)
    gaps = cells.lower[1:] - cells.upper[:-1]
    # The error of a difference, such as 0.1 + 0.2 − 0.3, goes with the size of its terms.
    size = np.maximum(np.abs(x[1:]), np.quantile(np.abs(x), 0.75, method="higher"))
    apart = gaps > max(4 * eps, 1e-12 if eps else 0) * size
    if apart.all():
        return cells
    first = np.flatnonzero(np.append(True, apart))
    last = np.append(first[1:], x.size) - 1
    width, around = cells.upper[last] - cells.lower[first], np.pad(gaps, 1, constant_values=np.inf)
    room = np.minimum(around[first], around[last + 1])
    if first.size == 1:
        room = 8e4 * eps * np.abs(x[:1])
    joined = (width <= 1e-4 * room) & (last > first) & (last - first < _MAX_VARIANTS)
    is_joined = np.repeat(joined, last - first + 1)
    starts = np.flatnonzero(np.append(True, apart) | ~is_joined)
    pooled = cells.pooled(starts)
    one = is_joined[starts]
    return pooled._replace(
        lower=np.where(one, pooled.values, pooled.lower),
        upper=np.where(one, pooled.values, pooled.upper),
        repeats=np.where(one, pooled.counts, pooled.repeats),
    )


def find_grid(cells: Histogram) -> Grid | None:
    """Return the coarsest grid that holds nearly every value, if it has left many of them tied."""
    if cells.counts.size < 2:
        return None
    padded = np.pad(cells.counts, 1)
    counts = np.minimum(cells.counts, np.maximum(padded[:-2], padded[2:]) + 1)  # without atoms
    gaps = cells.lower[1:] - cells.upper[:-1]
    common = np.minimum(counts[1:], counts[:-1])
    levels = [0.5, 0.25, 0.1, 0.02, 0]
    typical = np.unique(np.quantile(gaps, levels, weights=common, method="inverted_cdf"))[::-1]
    for gap in typical:
        at = int(np.argmax(common * (np.abs(gaps - gap) < 0.01 * gap)))
        noise = 2 * precision(cells.lower) * max(abs(cells.upper[at]), abs(cells.lower[at + 1]))
        if gap < max(50 * noise, typical[0] / 2**12):
            break
        grid = _refined(Grid(float(cells.upper[at]), float(gap), noise), cells.lower)
        on_grid = grid.holds(cells.lower) & grid.holds(cells.upper)
        strays = np.sort(counts[~on_grid])
        strays = strays[:-1] if counts.size > _FEW_LEVELS else strays  # one may be an atom
        if strays.sum() <= _MAX_STRAY_SHARE * counts.sum():
            points = 1 + grid.nearest(cells.upper) - grid.nearest(cells.lower)
            ties = (counts - points).clip(0).sum()
            return through_zero(grid) if ties >= max(2, _MIN_TIED_SHARE * counts.sum()) else None
    return None


def stated_grid(cells: Histogram, step: float) -> Grid:
    """Return the grid of a given step through the commonest value."""
    origin = float(cells.values[np.argmax(cells.repeats)])
    noise = 2 * precision(cells.lower) * float(np.abs(cells.values).max())
    return through_zero(Grid(origin, step, min(noise, step / 50)))


def through_zero(grid: Grid) -> Grid:
    """Move the origin to zero, if that is a point of the grid."""
    return grid._replace(origin=0.0) if grid.holds(np.zeros(1))[0] else grid


def spread_ties(cells: Histogram, step: float) -> tuple[Floats, Floats] | None:
    """Return cells that reach halfway to their neighbours, if most values are in lone ties.

    Such ties come from rounding in other units, or before a transformation. Taken as exact, each
    would be a spike.
    """
    gaps = cells.lower[1:] - cells.upper[:-1]
    if not gaps.size:
        return None
    left, right = np.append(gaps[0], gaps), np.append(gaps, gaps[-1])
    nearest = np.minimum(left, right)
    lone = (cells.repeats >= _MANY_TIES) & (cells.lower == cells.upper) & (nearest > 1.5 * step)
    if cells.counts[lone].sum() < cells.counts.sum() / 2:
        return None
    # A gap counts as often as its rarer end occurs, so those between outliers hardly do.
    common = np.pad(np.minimum(cells.counts[1:], cells.counts[:-1]), 1, mode="edge")
    wider, weights = (
        sliding_window_view(np.pad(column, _NEIGHBOURHOOD // 2, mode="reflect"), _NEIGHBOURHOOD)
        for column in (np.maximum(left, right), np.where(left > right, common[:-1], common[1:]))
    )
    usual = np.quantile(wider, 0.5, axis=1, weights=weights, method="inverted_cdf")
    # Not across a real gap in the data, and not so narrow that two close values make a spike.
    widest = np.where(cells.repeats >= _MANY_TIES, 10 * usual, 2 * usual)
    below, above = (np.where(gap > widest, usual, gap.clip(usual / 2)) / 2 for gap in (left, right))
    return cells.lower - below, cells.upper + above


def _refined(grid: Grid, x: Floats) -> Grid:
    """Sharpen a step that came from one gap, by values ever further from the origin."""
    origin, step, noise = grid
    distance = np.abs(x - origin)
    eps, steps = precision(x), 1.0
    while True:
        reach = steps * step / (10 * noise) if noise else 0  # where whole steps are still sure
        k = np.round(distance / step)
        error = (noise + 2 * eps * distance) * (1 + k / steps)
        sure = (k > steps) & (k <= reach) & (np.abs(distance - k * step) <= error)
        sure &= eps * distance <= 8 * noise
        if not sure.any():
            break
        far = np.argmax(k * sure)
        step, steps = float(distance[far] / k[far]), float(k[far])
    short = (float(f"{step:.{digits}e}") for digits in range(17))
    step = next(tidy for tidy in short if abs(tidy - step) <= 8 * noise / steps)
    return Grid(origin, step, min(2 * eps * float(np.abs(x).max()) + noise, step / 50))

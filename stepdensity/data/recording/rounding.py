"""Ties, and the step to which values were rounded."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stepdensity.data.counting.histogram import Histogram
from stepdensity.models.arrays import Floats

_MAX_STRAY_SHARE = 0.01
_CHANCE, _MAX_REPEATS = 0.02, 6
_DIGITS = 6  # a grid finer than this, beside the gaps between values, changes no answer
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

    def point(self, k: Floats) -> Floats:
        """Return the points, as they would be typed: 0.3, and not 3 × 0.1."""
        per_unit = np.round(1 / self.step)
        if per_unit > 1 and abs(per_unit * self.step - 1) < 1e-15:
            return self.origin + k / per_unit
        return self.origin + k * self.step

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
    """Return the coarsest grid that holds nearly every value, and not by chance."""
    if cells.counts.size < 2:
        return None
    padded = np.pad(cells.counts, 1)
    counts = np.minimum(cells.counts, np.maximum(padded[:-2], padded[2:]) + 1)  # without atoms
    decimal = next((grid for grid in _decimal_grids(cells) if _fits(grid, cells, counts)), None)
    further = (counts.size - 2) * min(counts.mean(), _MAX_REPEATS)
    for grid in _grids_of_gaps(cells, counts):
        # Any two values lie on a grid. Each further one does so with a chance of this ratio, and
        # counts for more if it is repeated.
        ratio = (decimal.step if decimal else grid.noise) / grid.step
        if ratio < 1 and ratio**further < _CHANCE and _fits(grid, cells, counts):
            return through_zero(grid)
    return decimal


def stated_grid(cells: Histogram, step: float) -> Grid:
    """Return the grid of a given step through the commonest value."""
    origin = float(cells.values[np.argmax(cells.repeats)])
    noise = 2 * precision(cells.lower) * float(np.abs(cells.values).max())
    return through_zero(Grid(origin, step, min(noise, step / 50)))


def through_zero(grid: Grid) -> Grid:
    """Move the origin to zero, if that is a point of the grid."""
    return grid._replace(origin=0.0) if grid.holds(np.zeros(1))[0] else grid


def _fits(grid: Grid, cells: Histogram, counts: Floats) -> bool:
    strays = np.sort(counts[~(grid.holds(cells.lower) & grid.holds(cells.upper))])
    strays = strays[:-1] if counts.size > _FEW_LEVELS else strays  # one may be an atom
    return bool(strays.sum() <= _MAX_STRAY_SHARE * counts.sum())


def _decimal_grids(cells: Histogram) -> Iterator[Grid]:
    """Yield the powers of ten, from the size of a typical gap down to that of rounding error."""
    size = float(np.abs(cells.values).max())
    noise = 2 * precision(cells.lower) * size
    gap = np.quantile(np.diff(cells.values), 0.5, method="lower")
    coarsest = int(np.floor(np.log10(gap) + 1e-3))
    for power in range(coarsest, coarsest - _DIGITS, -1):
        if (step := float(f"1e{power}")) > 50 * noise:
            yield Grid(0.0, step, noise)


def _grids_of_gaps(cells: Histogram, counts: Floats) -> Iterator[Grid]:
    """Yield grids whose step is a gap between well-filled neighbours, widest first."""
    gaps = cells.lower[1:] - cells.upper[:-1]
    common = np.minimum(counts[1:], counts[:-1])
    levels = [0.5, 0.25, 0.1, 0.02, 0]
    typical = np.unique(np.quantile(gaps, levels, weights=common, method="inverted_cdf"))[::-1]
    for gap in typical:
        at = int(np.argmax(common * (np.abs(gaps - gap) < 0.01 * gap)))
        noise = 2 * precision(cells.lower) * max(abs(cells.upper[at]), abs(cells.lower[at + 1]))
        if gap < max(50 * noise, typical[0] / 2**12):
            return
        yield _refined(Grid(float(cells.upper[at]), float(gap), noise), cells.lower)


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

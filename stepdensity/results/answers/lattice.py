"""The values that can be recorded, and the true values that each one stands for."""

import numpy as np

from stepdensity.data.recording.rounding import Grid
from stepdensity.models.arrays import Floats


class Exact:
    """Any value can be recorded, and stands for itself."""

    def boundary(self, x: Floats) -> Floats:
        """Return the true value up to which the recorded ones are at most `x`."""
        return x

    def rounded(self, true: Floats) -> Floats:
        """Return what is recorded of true values."""
        return true

    def cells(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the range of the true values that are recorded as `x`."""
        return x, x


class Lattice(Exact):
    """The points of a grid between two `ends`. Those among the `seen` values keep every digit."""

    def __init__(self, grid: Grid, seen: Floats, ends: Floats) -> None:
        self._grid = grid
        seen = seen[grid.holds(seen)]
        self._seen, self._indices = np.append(seen, np.nan), np.append(grid.nearest(seen), np.inf)
        first, last = (ends - grid.origin) / grid.step
        slack = 1e-6 + 2 * grid.noise / grid.step
        self._first, self._last = np.ceil(first - slack), np.floor(last + slack)

    def boundary(self, x: Floats) -> Floats:
        k = self._grid.nearest(x).clip(self._first - 1, self._last + 1)
        return self._above(k - (x < self._point(k)))

    def rounded(self, true: Floats) -> Floats:
        k = np.ceil((true - self._grid.origin) / self._grid.step - 0.5 - 1e-7)
        return self._point(k.clip(self._first, self._last)) + 0.0

    def cells(self, x: Floats) -> tuple[Floats, Floats]:
        k = self._grid.nearest(x)
        with np.errstate(invalid="ignore"):
            return self._above(k - self._grid.holds(x)), self._above(k)

    def _above(self, k: Floats) -> Floats:
        inner = self._grid.origin + (k + 0.5) * self._grid.step
        return np.where(k < self._first, -np.inf, np.where(k >= self._last, np.inf, inner))

    def _point(self, k: Floats) -> Floats:
        at = self._indices.searchsorted(k).clip(max=self._seen.size - 1)
        return np.where(self._indices[at] == k, self._seen[at], self._grid.point(k))

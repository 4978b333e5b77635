"""A density that is quadratic on each of a few fixed pieces of every bin."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stepdensity.models.arrays import Floats

# The short pieces beside each edge let the density fall steeply there without overshooting.
_PARTS = np.array([1, 3, 46, 46, 3, 1])
PIECES = _PARTS / _PARTS.sum()
_STARTS = PIECES.cumsum() - PIECES
_PIECE_OF_PART = np.append(np.repeat(np.arange(_PARTS.size), _PARTS), _PARTS.size - 1)
_BATCH = 16_384  # points evaluated at once, to stay in cache


class SplineDensity:
    """A quadratic spline density, as `smooth_estimate` returns it.

    Every method is vectorised and gives NaN for NaN. Points are placed relative to their own bin,
    and each tail is summed from its own end, so neither an offset nor a far tail loses digits.

    Parameters
    ----------
    edges : shape (k + 1,)
    ordinates : shape (3, 6k)
        The Bernstein coefficients of the density on each piece.
    """

    def __init__(self, edges: Floats, ordinates: Floats) -> None:
        self.edges = edges
        self._widths = np.diff(edges)
        self._lengths = np.outer(self._widths, PIECES).ravel()
        below = np.append(0, np.cumsum(self._lengths * ordinates.mean(axis=0)))
        self._below, self._ordinates = below / below[-1], ordinates / below[-1]

    def pdf(self, x: ArrayLike) -> Floats:
        """Return the density, which is zero outside the edges."""
        return _in_batches(self._pdf, x)

    def cdf(self, x: ArrayLike) -> Floats:
        """Return P(X ≤ x)."""
        return _in_batches(self._cdf, x)

    def sf(self, x: ArrayLike) -> Floats:
        """Return P(X > x)."""
        return self._mirror.cdf(-np.asarray(x, dtype=float))

    def ppf(self, q: ArrayLike) -> Floats:
        """Return the quantiles; NaN where `q` is outside [0, 1]."""
        return _in_batches(self._ppf, q)

    def isf(self, q: ArrayLike) -> Floats:
        """Return the inverse of `sf`."""
        return 0.0 - self._mirror.ppf(q)

    @cached_property
    def _mirror(self) -> "SplineDensity":
        return SplineDensity(-self.edges[::-1], self._ordinates[::-1, ::-1].copy())

    def _pdf(self, x: Floats) -> Floats:
        piece, t = self._locate(x)
        values = _quadratic(self._ordinates.take(piece, axis=1), t)
        return np.where((x < self.edges[0]) | (x > self.edges[-1]), 0.0, values)

    def _cdf(self, x: Floats) -> Floats:
        piece, t = self._locate(x)
        inside = self._lengths[piece] * _integral(self._ordinates.take(piece, axis=1), t)
        values = np.minimum(self._below[piece] + inside, self._below[piece + 1])
        return np.where(x >= self.edges[-1], 1.0, values)

    def _ppf(self, q: Floats) -> Floats:
        q = np.where((q >= 0) & (q <= 1), q, np.nan)
        piece = np.searchsorted(self._below[1:-1], q)
        ordinates = self._ordinates.take(piece, axis=1)
        t = _invert(ordinates, (q - self._below[piece]) / self._lengths[piece])
        bins, own = np.divmod(piece, PIECES.size)
        x = self.edges[bins] + self._widths[bins] * (_STARTS[own] + t * PIECES[own])
        return np.where(q == 1, self.edges[-1], np.minimum(x, self.edges[bins + 1]))

    def _locate(self, x: Floats) -> tuple[NDArray[np.intp], Floats]:
        """Return each point's piece, and its place in that piece from 0 to 1."""
        x = x.clip(self.edges[0], self.edges[-1])
        bins = np.searchsorted(self.edges[1:-1], x, side="right")
        place = (x - self.edges[bins]) / self._widths[bins]
        own = _PIECE_OF_PART[(np.fmin(place, 1) * _PARTS.sum()).astype(np.intp)]
        t = np.where(place == 1, 1.0, (place - _STARTS[own]) / PIECES[own])
        return bins * PIECES.size + own, t.clip(0, 1)


def _in_batches(function: Callable[[Floats], Floats], x: ArrayLike) -> Floats:
    points = np.asarray(x, dtype=float)
    batches = np.array_split(points.ravel(), points.size // _BATCH + 1)
    return np.concatenate([function(batch) for batch in batches]).reshape(points.shape)[()]


def _quadratic(ordinates: Floats, t: Floats) -> Floats:
    first, middle, last = ordinates
    rest = 1 - t
    return rest * (rest * first + 2 * t * middle) + t * t * last


def _integral(ordinates: Floats, t: Floats) -> Floats:
    first, middle, last = ordinates
    rest = 1 - t
    return t * (rest * (rest * first + t * (first + middle)) + t * t * (first + middle + last) / 3)


def _invert(ordinates: Floats, area: Floats) -> Floats:
    """Return where each quadratic's integral reaches `area`, by Newton's method in log t."""
    t = (area / ordinates.mean(axis=0)).clip(0, 1)
    todo = np.flatnonzero(t > 0)
    for _ in range(100):
        own, now, wanted = ordinates.take(todo, axis=1), t[todo], area[todo]
        reached = np.maximum(_integral(own, now), np.finfo(float).smallest_subnormal)
        misfit = np.log(wanted / reached)
        power = np.maximum(now * _quadratic(own, now) / reached, np.abs(misfit) ** 0.5 / 2)
        t[todo] = np.minimum(now * np.exp(misfit / np.maximum(power, 1e-8)), 1)
        todo = todo[(np.abs(misfit) > 1e-8) & (t[todo] != now) & (t[todo] > 0)]
        if not todo.size:
            break
    return t

"""The graphs of a density whose logarithm is linear between knots. Steps are a case of it."""

from typing import Any, NamedTuple, Self

import numpy as np
import pytensor.tensor as pt

from stepdensity.models.arrays import Floats, midpoints

_TINY = 1e-300
_TAIL = 1e6  # the length of a tail in end bins, over each of which it falls by one nat


class Pieces(NamedTuple):
    """Between each two `knots`, the log density runs from `start` to `stop`.

    Their last dimension runs over the pieces, and any before it broadcast against the values.
    """

    knots: Any
    start: Any
    stop: Any

    @classmethod
    def of(cls, edges: Floats, heights: Any, *, smooth: bool, tails: tuple[bool, bool]) -> Self:
        """Return steps, or if `smooth` lines between their midpoints, normalised."""
        knots, bins = edges, np.arange(edges.size - 1)
        pieces = [(i, i, 0.0, 0.0) for i in bins]  # the bins at its ends, and the drops from them
        if smooth:
            knots = np.r_[edges[0], midpoints(edges), edges[-1]]
            pieces = [pieces[0], *((i, i + 1, 0.0, 0.0) for i in bins[:-1]), pieces[-1]]
        if tails[0]:
            knots = np.r_[edges[0] - _TAIL * (edges[1] - edges[0]), knots]
            pieces.insert(0, (bins[0], bins[0], _TAIL, 0.0))
        if tails[1]:
            knots = np.r_[knots, edges[-1] + _TAIL * (edges[-1] - edges[-2])]
            pieces.append((bins[-1], bins[-1], 0.0, _TAIL))
        first, last, start_drop, stop_drop = map(np.array, zip(*pieces, strict=True))
        logs = pt.log(heights + _TINY)
        raw = cls(pt.as_tensor(knots), logs[..., first] - start_drop, logs[..., last] - stop_drop)
        log_total = pt.log(raw.masses().sum(axis=-1, keepdims=True))
        return cls(raw.knots, raw.start - log_total, raw.stop - log_total)

    def masses(self) -> Any:
        """Return the probability of each piece."""
        return pt.diff(self.knots) * pt.exp(_log_mean(self.start, self.stop))

    def reflected(self) -> Self:
        """Return the density of −X."""
        return type(self)(-self.knots[::-1], self.stop[..., ::-1], self.start[..., ::-1])

    def logp(self, z: Any) -> Any:
        """Return the log density."""
        inside = (z >= self.knots[0]) & (z <= self.knots[-1])
        return pt.switch(inside, self._locate(z)[2], -np.inf)

    def logcdf(self, z: Any) -> Any:
        """Return the log of the distribution function."""
        piece, distance, level = self._locate(z)
        within = pt.log(distance + _TINY) + _log_mean(_take(self.start, piece), level)
        before = _take(pt.log(self.masses().cumsum(axis=-1) + _TINY), pt.maximum(piece - 1, 0))
        total = pt.switch(piece > 0, pt.logaddexp(before, within), within)
        return pt.switch(z <= self.knots[0], -np.inf, pt.minimum(total, 0.0))

    def icdf(self, q: Any) -> Any:
        """Return the quantiles."""
        masses = self.masses()
        below = masses.cumsum(axis=-1)
        piece = (below[..., :-1] < pt.shape_padright(q)).sum(axis=-1)
        share = (q - _take(below - masses, piece)) / _take(masses + _TINY, piece)
        rise = _take(self.stop - self.start, piece)
        # Measured from the piece's higher end, so that nothing overflows.
        fall, share = pt.maximum(pt.abs(rise), 1e-12), pt.switch(rise > 0, 1 - share, share)
        away = pt.minimum(-pt.log1p(share.clip(0, 1) * pt.expm1(-fall)) / fall, 1)
        return self.knots[piece] + pt.diff(self.knots)[piece] * pt.switch(rise > 0, 1 - away, away)

    def _locate(self, z: Any) -> tuple[Any, Any, Any]:
        """Return the piece that holds z, how far into it z is, and the log density there."""
        z = z.clip(self.knots[0], self.knots[-1])
        piece = pt.searchsorted(self.knots[1:-1], z.ravel(), side="right")
        piece = pt.specify_shape(piece.reshape(z.shape, ndim=z.ndim), z.type.shape)
        distance, slopes = z - self.knots[piece], (self.stop - self.start) / pt.diff(self.knots)
        return piece, distance, _take(self.start, piece) + distance * _take(slopes, piece)


def _log_mean(start: Any, stop: Any) -> Any:
    """Return the log of the mean of exp over a line, with a gradient even where it is level."""
    fall = pt.sqrt((stop - start) ** 2 + 1e-12)
    return (start + stop + fall) / 2 + pt.log(-pt.expm1(-fall) / fall)


def _take(table: Any, piece: Any) -> Any:
    """Index the last axis, broadcasting the others against `piece`."""
    if table.ndim == 1:
        return table[piece]
    rows = pt.arange(0, table.size, table.shape[-1]).reshape(table.shape[:-1], ndim=table.ndim - 1)
    return table.ravel()[pt.specify_shape(rows, table.type.shape[:-1]) + piece]

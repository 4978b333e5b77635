"""What the order of the rows says about how many independent values they are worth."""

from typing import Any, NamedTuple, Self

import numpy as np

from stepdensity.data.counting.histogram import Histogram
from stepdensity.data.counting.values import floats
from stepdensity.data.options import Options
from stepdensity.models.arrays import Floats

_GLANCE = 2**14  # rows, where nobody has said that they are dependent
_WINDOW = 2**20  # rows, where somebody has
_MIN_ROWS = 8
_CLEAR_SCORE = 4


class Order(NamedTuple):
    """Sums over the batches of rows that have been counted.

    Attributes
    ----------
    examined : float
        How many rows the dependence was measured on.
    inflated : float
        Their number, with each batch's multiplied by its autocorrelation time.
    repeats : int
        Rows of a dependent series that repeat the one before. They add weight, not count.
    """

    examined: float = 0.0
    inflated: float = 0.0
    repeats: int = 0

    @property
    def inflation(self) -> float:
        """How many rows are worth one independent value."""
        return self.inflated / self.examined if self.examined else 1.0

    def merged(self, other: "Order") -> Self:
        """Return the sums over both."""
        return type(self)(
            self.examined + other.examined,
            self.inflated + other.inflated,
            self.repeats + other.repeats,
        )

    def extended(self, column: Any, chains: int, options: Options) -> Self:
        """Take in a column that holds `chains` series of one length, end to end."""
        if self.examined >= _GLANCE and not options.dependent:
            return self
        length = column.shape[0] // chains
        window = min(length, max((_WINDOW if options.dependent else _GLANCE) // chains, _MIN_ROWS))
        starts = range(0, chains * length, length)
        series = [options.blanked(floats(column, "x", start, start + window)) for start in starts]
        series = [chain[np.isfinite(chain)] for chain in series]
        shortest = min(chain.size for chain in series)
        x = np.array([chain[:shortest] for chain in series])
        if shortest < _MIN_ROWS:
            return self
        if options.period:
            angles = 2 * np.pi * x / options.period
            x = np.angle(np.exp(1j * angles) * np.exp(-1j * angles).sum())
        rows = column.shape[0] if options.dependent else x.size
        measured = options.dependent or _shows_dependence(x.ravel())
        return self.merged(Order(rows, rows * (_autocorrelation_time(x) if measured else 1.0)))


def runs(rows: Histogram) -> Histogram:
    """Count each run of one value once, with all its weight: a chain that stays put is no tie."""
    if not rows.values.size:
        return rows
    pooled = rows.pooled(np.flatnonzero(np.append(True, np.diff(rows.values) != 0)))
    return pooled._replace(counts=np.ones(pooled.counts.size), repeats=np.ones(pooled.counts.size))


def _shows_dependence(x: Floats) -> bool:
    """Say whether neighbours are clearly alike, in a column that is not simply sorted."""
    if (x[1:] >= x[:-1]).all() or (x[1:] <= x[:-1]).all():
        return False
    _, level, counts = np.unique(x, return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - counts / 2)[level] - x.size / 2
    return bool(ranks[1:] @ ranks[:-1] > _CLEAR_SCORE * (ranks @ ranks) / np.sqrt(x.size))


def _autocorrelation_time(x: Floats) -> float:
    """Return the longer of the times for location and for spread, given (chain, draw)."""
    from arviz_stats.base import array_stats  # slow to import

    x = x / (np.abs(x).max() or 1)
    varying = [series for series in (x, np.abs(x - np.median(x))) if np.ptp(series)]
    sizes = [float(array_stats.ess(series, method="bulk")) for series in varying]
    return x.size / max(np.nanmin([x.size, *sizes]), 2)

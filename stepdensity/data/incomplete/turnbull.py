"""The nonparametric estimate for censored and truncated values (Turnbull, 1976).

With right censoring alone, or with late entry too, it is Kaplan and Meier's.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stepdensity.models.arrays import Floats
from stepdensity.models.likelihood import Intervals
from stepdensity.models.observations import Cells

_TOLERANCE = 1e-7  # in the distribution function
_MAX_WORK = 3e7  # iterations × pieces


@dataclass(frozen=True)
class FollowUp:
    """Every row as it was recorded, and the windows of any that are truncated.

    Equal ends are an exact value, and other rows leave out their lower end.
    """

    values: Cells
    windows: Cells

    @cached_property
    def steps(self) -> Cells:
        """The points and stretches that hold the estimate's mass, each with its probability."""
        return _turnbull(self.values, self.windows)

    def at_risk(self, times: Floats) -> Floats:
        """Return how many values are known to reach each time, of those under watch by then."""
        reaching = self.values.counts @ (self.values.lower[:, None] >= times)
        # Those who enter at the very first time are shown at it, and not as a zero.
        entries = np.where(
            self.windows.lower > self.windows.lower.min(initial=np.inf),
            self.windows.lower,
            np.nextafter(self.windows.lower, -np.inf),
        )
        return reaching - self.windows.counts @ (entries[:, None] >= times)


def _turnbull(values: Cells, windows: Cells) -> Cells:
    ends = np.unique(np.concatenate([[-np.inf, np.inf], *values[:2], *windows[:2]]))
    size = 2 * ends.size - 1  # the even pieces are the ends themselves

    def rows(cells: Cells) -> Intervals:
        last = 2 * ends.searchsorted(cells.upper)
        first = np.minimum(2 * ends.searchsorted(cells.lower) + 1, last)
        return Intervals(first, last, 1.0, 1.0 * (first < last), cells.counts)

    seen, possible = rows(values), rows(windows)
    unlimited = max(values.counts.sum() - windows.counts.sum(), 0)
    # Mass can lie only where a row starts and the next end to come is a row's last.
    opens, closes = np.zeros((2, size + 1), bool)
    opens[seen.first] = opens[possible.last + 1] = True
    closes[seen.last] = closes[possible.first - 1] = True
    marks = np.flatnonzero(opens[:-1] | closes[:-1])
    masses = np.zeros(size)
    masses[marks[opens[marks] & (closes[marks] | np.append(~opens[marks[1:]], False))]] = 1
    masses /= masses.sum()
    for _ in range(int(np.clip(_MAX_WORK / size, 100, 5000))):
        gain, loss = (
            own.spread(own.counts / (own.masses(masses) + 1e-100), size) for own in (seen, possible)
        )
        moved = masses * gain.clip(0) / np.maximum(unlimited / masses.sum() + loss, 1e-100)
        before, masses = masses, moved / moved.sum()
        if np.abs(np.cumsum(masses - before)).max() < _TOLERANCE:
            break
    held = np.flatnonzero(masses > 0)
    stops = np.flatnonzero(closes[:-1])
    return Cells(ends[held // 2], ends[(stops[stops.searchsorted(held)] + 1) // 2], masses[held])

"""Which values get a probability of their own in a plot."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from stepdensity.models.arrays import Floats
from stepdensity.results.answers.questions import Answers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FEW_LEVELS = 12
_FEW_INTEGERS, _FEW_COUNTS = 30, 100  # counts start at about zero
_MAX_SHOWN = 500
_LEFT_OFF = 0.002


def are_counts(fits: Sequence[Answers]) -> bool:
    """Say whether the fits are best shown by probabilities: they have few levels, or are counts."""
    sides = [fit.distribution for fit in fits]
    if not all(side.tied or not side.continuous for side in sides):
        return False
    if np.unique(np.concatenate([side.predictive.values for side in sides])).size <= _FEW_LEVELS:
        return True
    if not all(side.grid and side.grid.step == 1 for side in sides):
        return False
    x = possible_values(fits)
    well_filled = min(_FEW_COUNTS, min(fit.n for fit in fits) / 10) if 0 <= x[0] <= 1 else 0
    return bool(np.ptp(x) < max(well_filled, _FEW_INTEGERS))


def possible_values(fits: Sequence[Answers]) -> Floats:
    """Return the likeliest values, without the far tails of many."""
    shown = []
    for fit in fits:
        distribution = fit.distribution
        x, grid = distribution.predictive.values, distribution.grid
        low, high = fit.ppf([_LEFT_OFF / 2, 1 - _LEFT_OFF])
        if x.size > _FEW_LEVELS:
            margin = 0.3 * (high - low)
            x = x[(x >= low - margin) & (x <= high + margin)]
        if grid and high - low < grid.step * (4 * x.size or _MAX_SHOWN):
            between = np.arange(low, high + grid.step / 2, grid.step)
            x = np.union1d(x, distribution.lattice.rounded(between))
        if not x.size:
            raise ValueError("no value has a probability of its own; plot the density")
        shown.append(x[np.argsort(-fit.pmf(x))[:_MAX_SHOWN]])
    return np.unique(np.concatenate(shown))


def observed_shares(fit: Answers, x: Floats) -> Floats:
    """Return the share of the data at each of the sorted values `x`."""
    recording, totals = fit.recording, np.zeros(x.size)
    parts = [recording.atoms[:2]]
    if (sample := recording.sample) is not None:
        parts.append((sample.values, sample.weights * sample.repeats / sample.counts))
    for values, weights in parts:
        at = x.searchsorted(values).clip(max=x.size - 1)
        totals += np.bincount(at, weights * (x[at] == values), x.size)
    return totals / recording.parts[0].sum()


def set_axis(ax: "Axes", x: Floats) -> None:
    """Fit a linear axis to the values `x`, with ticks only where values can be."""
    from matplotlib.ticker import MaxNLocator  # slow to import

    margin = max(0.03 * np.ptp(x), 0.7 * np.diff(x).min()) if x.size > 1 else 1.0
    whole = (np.abs(x - x.round()) < 0.45).all() and np.ptp(x) >= 1
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=whole))
    if x.size <= _FEW_LEVELS and np.diff(x).min(initial=np.inf) >= np.ptp(x) / 15:
        ax.set_xticks(x)
    ax.set_xlim(x[0] - margin, x[-1] + margin)

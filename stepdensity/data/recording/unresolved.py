"""Stretches where the data say how much mass there is, but not where in them it lies."""

from typing import NamedTuple, Self

import numpy as np

from stepdensity.data.counting.histogram import Histogram
from stepdensity.models.arrays import Floats

_NEGLIGIBLE = 0.25  # of the sampling error in the distribution function


class Unresolved(NamedTuple):
    """Disjoint, increasing stretches, and the share of each one's mass that may be anywhere in it.

    The first may start at −∞ and the last end at ∞, with a share of 1.
    """

    lower: Floats
    upper: Floats
    shares: Floats

    @classmethod
    def nowhere(cls) -> Self:
        """Return no stretches."""
        return cls(*np.zeros((3, 0)))

    @classmethod
    def open_ends(cls, lower: Floats, upper: Floats) -> Self:
        """Return the stretches that the open ones among some cells cover."""
        low = upper[np.isinf(lower)].max(initial=-np.inf)
        high = lower[np.isinf(upper)].min(initial=np.inf)
        ends = np.array([[-np.inf, low], [max(low, high), np.inf]])[np.isfinite([low, high])]
        return cls(ends[:, 0], ends[:, 1], np.ones(len(ends)))

    @classmethod
    def of(cls, cells: Histogram) -> Self:
        """Return the cells whose insides their neighbours do not reveal.

        Where the log density is nearly straight and not steep, a cell is part of a smooth curve.
        The more it bends or falls, the more of the mass may lie anywhere; beside a gap, all of it.
        """
        lower, upper = cells.lower, cells.upper
        spread = cells.weights * (1 - cells.repeats / cells.counts)
        with np.errstate(divide="ignore", invalid="ignore"):
            before = np.append(0, spread[:-1] / (lower[1:] - lower[:-1]))
            after = np.append(spread[1:] / (upper[1:] - upper[:-1]), 0)
            ratios = np.nan_to_num(np.array([before, after]) * (upper - lower) / spread)
            bend, fall = np.sqrt(ratios).prod(axis=0), ratios.min(axis=0).clip(max=1)
            shares = np.maximum((1 - np.minimum(bend, 1 / bend)) ** 2, (1 - fall) ** 8)
        ranks = cells.weights.cumsum() - cells.weights / 2
        error = np.sqrt(ranks * (1 - ranks / cells.weights.sum()))
        shares[np.isinf(upper - lower)] = 1
        kept = (lower < upper) & (shares * spread > _NEGLIGIBLE * error) | np.isinf(upper - lower)
        return cls(lower[kept], upper[kept], shares[kept])

    @property
    def known(self) -> tuple[float, float]:
        """Beyond these ends lie the open stretches."""
        return (
            float(self.upper[np.isinf(self.lower)].max(initial=-np.inf)),
            float(self.lower[np.isinf(self.upper)].min(initial=np.inf)),
        )

"""Roughly where the values lie: all that the choice of a partition may read from the data."""

import numpy as np
from numpy.typing import ArrayLike

from stepdensity.errors import DataError
from stepdensity.models.arrays import Floats
from stepdensity.models.observations import Cells

_AS_IF_OPEN = 3  # an outermost cell this many times wider than all the rest says as little
_OUTER_SHARE = 0.1  # open cells that start further in than this leave the end in view


class OrderStatistics:
    """The data's quantile function, with each cell's values spread evenly across it.

    An open cell, such as a censored value, stands as one value at its finite end.

    Attributes
    ----------
    values, ranks
        Its knots. Ranks run from 0 to `n`.
    blur
        Between neighbouring knots, their distance if a cell covers it and zero otherwise.
    unplaced
        How many values lie in open cells that hide the left end (−1) and the right end (1).
    """

    def __init__(self, cells: Cells) -> None:
        seen = (cells.counts > 0) & (np.isfinite(cells.lower) | np.isfinite(cells.upper))
        lower, upper, counts = (column[seen] for column in cells)
        below, above = _is_open(-upper, -lower), _is_open(lower, upper)
        lower, upper = np.where(below, upper, lower), np.where(above, lower, upper)
        placed, wide = np.where(below | above, counts.clip(max=1), counts), lower < upper
        self.values, at = np.unique([lower, upper], return_inverse=True)
        if self.values.size < 2:
            raise DataError(
                "the data have no spread to estimate a density from: need two distinct values, "
                "or a count in a bin with two finite edges"
            )
        size, gaps = self.values.size, np.diff(self.values)

        def covering(amounts: Floats) -> Floats:
            opened, ended = (np.bincount(end[wide], amounts, size) for end in at)
            return np.cumsum(opened - ended)[:-1]

        self.blur = np.where(covering(np.ones(wide.sum())) > 0, gaps, 0)
        spread = covering(placed[wide] / (upper - lower)[wide]).clip(0) * self.blur
        exact = np.bincount(at[0][~wide], placed[~wide], size)
        self.ranks = np.append(0, np.cumsum(spread + (exact[:-1] + exact[1:]) / 2))
        self.n = float(self.ranks[-1])
        outer = np.abs(self.rank(lower) / self.n - [[0], [1]]) < _OUTER_SHARE
        self.unplaced = {-1: counts[below & outer[0]].sum(), 1: counts[above & outer[1]].sum()}

    def __call__(self, ranks: ArrayLike) -> Floats:
        return np.interp(np.asarray(ranks), self.ranks, self.values)

    def rank(self, x: Floats) -> Floats:
        """Return about how many values lie below `x`."""
        return np.interp(x, self.values, self.ranks)

    def outermost(self, side: int, depths: ArrayLike) -> Floats:
        """Return the values that have `depths` others beyond them."""
        return self(depths if side < 0 else self.n - np.asarray(depths))


def _is_open(lower: Floats, upper: Floats) -> np.ndarray:
    """Say which cells leave open how far to the right their values lie."""
    ends = np.append(lower, upper)
    ends = ends[np.isfinite(ends)]
    last = ends.max(initial=-np.inf)
    inner = ends[ends < last]
    rest = np.ptp(inner) if inner.size else 0.0
    vast = (upper == last) & (lower == inner.max(initial=-np.inf)) & (rest > 0)
    return np.isinf(upper) | (vast & (upper - lower > _AS_IF_OPEN * rest))

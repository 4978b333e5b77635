"""The data's order statistics."""

import numpy as np
from numpy.typing import ArrayLike

from stepdensity.errors import DataError
from stepdensity.models import Observations
from stepdensity.models.arrays import Floats


class OrderStatistics:
    """The data's quantile function, with each cell's values spread evenly across it.

    Attributes
    ----------
    values, ranks
        Its knots. Ranks run from 0 to `n`.
    blur
        Between neighbouring knots, their distance if a cell covers it and zero otherwise.
    in_open_buckets
        How many values lie in an open bucket on the left (−1) and on the right (1).
    """

    def __init__(self, observations: Observations) -> None:
        seen = observations.counts > 0
        lower, upper = observations.lower[seen], observations.upper[seen]
        counts = observations.counts[seen]
        below, above = np.isinf(lower), np.isinf(upper)
        self.in_open_buckets = {-1: counts[below].sum(), 1: counts[above].sum()}
        # Of an open bucket, only its finite end has a place here.
        lower, upper = np.where(below, upper, lower), np.where(above, lower, upper)
        counts, wide = np.where(below | above, 0.0, counts), lower < upper
        self.values, at = np.unique([lower, upper], return_inverse=True)
        if self.values.size < 2 or not counts.any():
            raise DataError(
                "the data have no spread to estimate a density from: need two distinct values, "
                "or a count in a bin with two finite edges"
            )
        size, gaps = self.values.size, np.diff(self.values)

        def covering(amounts: Floats) -> Floats:
            opened, ended = (np.bincount(end[wide], amounts, size) for end in at)
            return np.cumsum(opened - ended)[:-1]

        self.blur = np.where(covering(np.ones(wide.sum())) > 0, gaps, 0)
        spread = covering(counts[wide] / (upper - lower)[wide]).clip(0) * self.blur
        exact = np.bincount(at[0][~wide], counts[~wide], size)
        self.ranks = np.append(0, np.cumsum(spread + (exact[:-1] + exact[1:]) / 2))
        self.n = float(self.ranks[-1])

    def __call__(self, ranks: ArrayLike) -> Floats:
        return np.interp(np.asarray(ranks), self.ranks, self.values)

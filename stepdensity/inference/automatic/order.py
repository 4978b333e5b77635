"""The data's order statistics, and what the outermost ones say about each tail."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import boxcox, softmax

from stepdensity.models import Observations
from stepdensity.models.arrays import Floats

_TAIL_SPACINGS = 30
_SHARP_SHAPE = -0.65
_LEAST_SHAPE = 0.15  # so that no tail ends, or dies as fast as an exponential
_MARGIN_ODDS = 8  # the margin reaches to where the expected count beyond has fallen this much


@dataclass(frozen=True)
class Tail:
    """A generalised Pareto tail that starts a `margin` beyond the outermost value."""

    margin: float
    scale: float
    shape: float
    log_mass_sd: float = 0.7

    def log_heights(self, distances: Floats) -> Floats:
        """Return the log mean density between `distances`, relative to that at the start."""
        survival = (1 + self.shape * distances / self.scale) ** (-1 / self.shape)
        return np.log(-np.diff(survival) * self.scale / np.diff(distances) + 1e-200)


class OrderStatistics:
    """The data's quantile function, with each cell's values spread evenly across it.

    Attributes
    ----------
    values, ranks
        Its knots. Ranks run from 0 to `n`.
    blur
        Between neighbouring knots, their distance if a cell covers it and zero otherwise.
    """

    def __init__(self, observations: Observations) -> None:
        seen = observations.counts > 0
        lower, upper = observations.lower[seen], observations.upper[seen]
        counts = observations.counts[seen]
        below, above = np.isinf(lower), np.isinf(upper)
        self._open = {-1: counts[below].sum(), 1: counts[above].sum()}
        # Of an open bucket, only its finite end has a place here.
        lower, upper = np.where(below, upper, lower), np.where(above, lower, upper)
        counts, wide = np.where(below | above, 0.0, counts), lower < upper
        self.values, at = np.unique([lower, upper], return_inverse=True)
        if self.values.size < 2 or not counts.any():
            raise ValueError(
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

    def tail(self, side: int) -> Tail:
        """Fit the left (−1) or right (+1) tail to the spacings of the outermost values.

        The i-th spacing has a mean proportional to i^−(1 + shape). The shape is −1 at a sharp
        edge, 0 for an exponential tail, and more for a heavy one.
        """
        i = np.arange(1, np.clip(self.n // 4, 2, _TAIL_SPACINGS) + 1)
        depths = np.append(0, i) * min(1, self.n / 4)
        outermost = self(depths if side < 0 else self.n - depths)
        rounding = 4 * np.spacing(np.abs(outermost).max()) + 1e-100 * np.ptp(self.values)
        spacings = np.maximum(np.abs(np.diff(outermost)), rounding)
        if self._open[side]:
            return Tail(0.0, self._open[side] * spacings.mean(), 0.25, log_mass_sd=3.0)
        shapes = np.linspace(-1, 1, 21)
        log_scales = np.log(np.mean(spacings * i ** (1 + shapes[:, None]), axis=1))
        posterior = softmax((1 + shapes) * np.log(i).sum() - i.size * log_scales - shapes**2)
        shape, scale = posterior @ shapes, np.exp(posterior @ log_scales)
        if shape < _SHARP_SHAPE:
            # The density holds its level up to the last value, and one more is due beyond it.
            return Tail(spacings.mean() / 10, spacings.mean(), _LEAST_SHAPE, log_mass_sd=0.8)
        margin = scale * boxcox(_MARGIN_ODDS, min(shape, 0.5))
        return Tail(margin, scale + shape * margin, max(shape, _LEAST_SHAPE))

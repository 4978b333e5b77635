"""How far the answers follow the smooth fit F, and how far the sample itself.

The recorded distribution is G ~ Dirichlet process(α, F), so its posterior mean is
a F + (1 − a) × the sample, with a = α / (α + n). The ties weigh α: none leave G = F, and lumpy data
leave the Bayesian bootstrap.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import betaln, expit, gammaln, softmax

from stepdensity.data.counting.histogram import Histogram
from stepdensity.models.arrays import Floats
from stepdensity.results.answers.lattice import Exact, Lattice
from stepdensity.smoothing.spline import SplineDensity

_LOG_ODDS = np.linspace(-14, 14, 57)  # of a, whose prior is uniform
_CHANCE_SCORE = 3.0  # what the largest gap between a right fit and its sample seldom passes
_KNOTS = 9
_BEYOND = 0.5  # observations' worth past each extreme, as Jeffreys's prior has


class Blend(NamedTuple):
    """The posterior mean of G, in three parts that add up to one.

    Attributes
    ----------
    levels : shape (knots,)
        Values of F's distribution function, from 0 to 1. The next two are linear between them.
    carried, filled : shape (knots,)
        The mass up to each level that comes from F, and that which comes from untied values and
        buckets, which is spread as F spreads it.
    values, jumps : shape (values,)
        The mass that recorded values hold of their own.
    weight : float
        a.
    """

    levels: Floats
    carried: Floats
    filled: Floats
    values: Floats
    jumps: Floats
    weight: float

    @classmethod
    def smooth(cls) -> Self:
        """Return G = F."""
        ends = np.array([0.0, 1.0])
        return cls(ends, ends, 0 * ends, np.zeros(0), np.zeros(0), 1.0)

    @classmethod
    def of(cls, smooth: SplineDensity, lattice: Exact, sample: Histogram, trust: float) -> Self:
        """Weigh the fit against its sample. `trust` is a factor of a."""
        size, on_grid = sample.weights.sum(), isinstance(lattice, Lattice)
        starts = smooth.cdf(lattice.boundary(np.nextafter(sample.lower, -np.inf)))
        stops = smooth.cdf(lattice.boundary(sample.upper))
        masses = np.diff(smooth.cdf(np.array(lattice.cells(sample.values))), axis=0)[0]
        tied = (sample.repeats > 1).any()
        by_ties = _weight_by_ties(sample, masses) if tied else 1.0
        by_misfit = trust * _adequacy(sample, starts, stops, masses, trust * by_ties)
        weight = max(by_ties * by_misfit, min(by_ties, 1 / (size + 1)))
        if weight == 1:
            return cls.smooth()

        # Past the extremes the sample says nothing, so some of F's tails are always kept.
        beyond = np.minimum([starts[0], 1 - stops[-1]], _BEYOND / (size + 2))
        own = (1 - weight) * (1 - beyond.sum()) * sample.weights / size
        jumps = own * sample.repeats / sample.counts
        if not on_grid:  # a misfit is no reason to expect a lone value again
            jumps[sample.repeats == 1] *= (1 - by_ties) / (1 - weight)
        knots = _knots(smooth, lattice, sample, starts, stops)
        levels = np.maximum.accumulate(np.r_[0, knots.ravel(), 1])
        totals = np.append(0, np.cumsum((own - jumps).clip(0)))
        filled = np.r_[
            0, np.linspace(totals[:-1], totals[1:], knots.shape[1], axis=1).ravel(), totals[-1]
        ]
        tails = np.full(levels.size, beyond[0])
        tails[[0, -1]] = 0, beyond.sum()
        carried = weight * levels + (1 - weight) * tails
        return cls(levels, carried, filled, sample.values[jumps > 0], jumps[jumps > 0], weight)

    @property
    def variance(self) -> float:
        """What share of the sample's variance G has around F.

        F was fitted to the same sample, and brings a² of it.
        """
        return 1 - self.weight**2


def _knots(
    smooth: SplineDensity, lattice: Exact, sample: Histogram, starts: Floats, stops: Floats
) -> Floats:
    """Return levels of F for each cell, between which equal shares of its untied mass lie."""
    wide = sample.lower < sample.upper
    knots = np.linspace(starts, stops, _KNOTS if wide.any() else 2, axis=1)
    if not isinstance(lattice, Lattice):  # a lone value reaches halfway to its neighbours
        midway = (stops[:-1] + starts[1:]) / 2
        knots[1:, 0] = np.where(wide[1:], starts[1:], midway)
        knots[:-1, -1] = np.where(wide[:-1], stops[:-1], midway)
    # The tally's own cells are narrow, and more surely even than F is right inside them.
    merged = wide & (sample.repeats > 0)
    even = np.linspace(sample.lower[merged], sample.upper[merged], knots.shape[1], axis=1)
    knots[merged, 1:-1] = smooth.cdf(lattice.boundary(even[:, 1:-1]))
    return knots


def _weight_by_ties(sample: Histogram, masses: Floats) -> float:
    """Return the posterior mean of a, from the Dirichlet-multinomial likelihood of the counts."""
    n, tied = sample.counts.sum(), sample.repeats > 1
    copies, alpha = sample.repeats[tied], n * np.exp(_LOG_ODDS)
    # Where the weights are large, fewer rows are expected.
    masses = (masses / sample.scales)[tied] / np.average(1 / sample.scales, weights=sample.weights)
    pairs, times = np.unique([copies, masses.clip(1e-100)], axis=1, return_counts=True)
    evidence = np.array([times @ _log_rising(value * pairs[1], pairs[0]) for value in alpha])
    evidence += np.log(alpha) * (n - copies.sum()) - _log_rising(alpha, n)
    weights = expit(_LOG_ODDS)
    return float(softmax(evidence + np.log(weights * (1 - weights))) @ weights)


def _log_rising(start: Floats, count: Floats | float) -> Floats:
    return gammaln(count) - betaln(start, count)


def _adequacy(
    sample: Histogram, starts: Floats, stops: Floats, masses: Floats, weight: float
) -> float:
    """Return 1 if the blend is within sampling error of the sample, and a likelihood ratio if not.

    A partition cannot resolve everything, and a large enough sample shows where it fails.
    """
    size = sample.weights.sum()
    shares, squares = sample.weights / size, sample.weights * sample.scales / size
    below, spent = np.append(0, shares.cumsum()), np.append(0, squares.cumsum())
    scale_below = np.append(sample.scales[0], spent[1:] / below[1:])
    scale_above = squares[::-1].cumsum() / shares[::-1].cumsum()
    scale_above = np.append(scale_above[::-1], sample.scales[-1])
    worst = 0.0
    for fitted, side in (starts, slice(-1)), (stops, slice(1, None)):
        seen = below[side]
        left = np.maximum(fitted, seen) * scale_below[side]
        right = (1 - np.minimum(fitted, seen)) * scale_above[side]
        variance = ((1 - seen) ** 2 * left + seen**2 * right + 1 / size) / size
        worst = max(worst, np.max((weight * (fitted - seen)) ** 2 / variance) - _CHANCE_SCORE**2)
    own = shares * sample.repeats / sample.counts
    variance = (np.maximum(masses, own) + 1 / size) * sample.scales / size
    squared = (weight * (masses - own)) ** 2 / variance * (sample.repeats > 1)
    worst = max(worst, squared.max() - 2 * np.log(own.size) - _CHANCE_SCORE**2 / 2)
    return float(np.exp(-worst / 2))

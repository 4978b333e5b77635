"""Values that come in batches: repeats are no evidence of detail in a continuous density."""

from dataclasses import replace

import numpy as np

from stepdensity.models import Observations, Partition
from stepdensity.models.arrays import midpoints
from stepdensity.priors.automatic.order import OrderStatistics
from stepdensity.priors.automatic.partition import Layout, choose_partitions

_MEDIAN_CHI_SQUARE = 0.455


def batch_size(observations: Observations) -> float:
    """Return how many observations should count as one while the prior is chosen."""
    repeats, noise = _repeats(observations), _overdispersion(observations)
    return noise if noise > 2 * repeats else repeats


def lay_out(observations: Observations, batch: float) -> tuple[OrderStatistics, list[Layout]]:
    """Return the order statistics and the partitions, with `batch` observations counted as one."""
    order = OrderStatistics(replace(observations, counts=observations.counts / batch))
    return order, choose_partitions(observations, order)


def _overdispersion(observations: Observations) -> float:
    """Return how much more a typical bin's count strays from its neighbours' than chance allows.

    Values that come in batches, as resampled ones do, make every bin noisy; real detail leaves
    most bins alone. On a lattice, each point's own frequency is detail that users ask for.
    """
    n, cells = observations.counts.sum(), np.count_nonzero(observations.counts)
    if observations.step or cells < 50 or n < 2 * cells:
        return 1.0
    _, (partition, *_) = lay_out(observations, n / cells)  # so that a bin holds several batches
    widths, centres = np.diff(partition.edges), midpoints(partition.edges)
    counts = observations.on(Partition(partition.edges)).expected(widths)
    heights, share = counts / widths, np.diff(centres)[:-1] / (centres[2:] - centres[:-2])
    stray = counts[1:-1] - widths[1:-1] * ((1 - share) * heights[:-2] + share * heights[2:])
    local = (counts[:-3] + counts[1:-2] + counts[2:-1] + counts[3:]) / 4
    # Differencing again takes out the curvature, and leaves five times a count's variance.
    squares = np.diff(stray)[local > 3] ** 2 / (5 * local[local > 3])
    noise = np.median(squares) / _MEDIAN_CHI_SQUARE if squares.size >= 30 else 1.0
    # The median is rough. If it is nearer to one batch a cell than to none, take it to be that.
    return min(max(noise, n / cells) if noise > max(2, np.sqrt(n / cells)) else noise, n / 50)


def _repeats(observations: Observations) -> float:
    """Return how many times a typical exact value occurs, but not for one huge tie alone."""
    counts, n = observations.counts, observations.counts.sum()
    exact = counts[observations.lower == observations.upper]
    return max(min(1 + exact @ (exact - 1) / n, 3 * n / np.count_nonzero(counts)), 1.0)

"""Weights and dependence: how much a unit of weight is worth, at each place along the axis.

Where the weights have the scale s = Σw²/Σw, a total weight W varies as s × Poisson(W/s) does. So
W/s are counts from a density in proportion to f/s, and 1/s is a row of T in the likelihood.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stepdensity.data.counting.histogram import Histogram
from stepdensity.data.counting.tally import Tally
from stepdensity.models.arrays import Floats
from stepdensity.models.likelihood import Likelihood
from stepdensity.models.observations import Cells
from stepdensity.models.partition import Partition

_MAX_STRETCHES, _MIN_ROWS = 64, 30


def in_effective_units(tally: Tally) -> Histogram:
    """Return the cells with weights that add up to the effective sample size."""
    cells, total = tally.histogram, tally.histogram.weights.sum()
    if tally.weight_norm:
        kish = (total / tally.weight_norm) ** 2
        cells = cells._replace(
            weights=cells.weights / total * kish, scales=cells.scales / total * kish
        )
    if tally.options.dependent:
        cells = cells._replace(weights=cells.weights / tally.order.inflation)
    return cells


def with_local_scales(cells: Histogram) -> Histogram:
    """Pool the scales over stretches that hold enough rows to show them."""
    if not cells.counts.size or not np.ptp(cells.scales):
        return cells
    n = cells.counts.sum()
    stretches = np.clip(n // _MIN_ROWS, 1, _MAX_STRETCHES)
    stretch = ((cells.counts.cumsum() - cells.counts / 2) * stretches / n).astype(int)
    squares, totals = (np.bincount(stretch, cells.weights * s)[stretch] for s in (cells.scales, 1))
    return cells._replace(scales=squares / totals)


def evenness(cells: Histogram) -> float:
    """Return Kish's efficiency of the local scales: 1 unless the weights depend on the value.

    Where few rows carry much weight, a smooth fit leans on the other rows, and few can check it.
    """
    mean, inverse = (np.average(s, weights=cells.weights) for s in (cells.scales, 1 / cells.scales))
    return round(float(1 / (mean * inverse)), 9)  # so that equal scales give exactly 1


@dataclass(frozen=True)
class Selection:
    """A row of T: the `count` values were seen with a chance that changes at each of `cuts`."""

    cuts: Floats
    chances: Floats
    count: float

    @classmethod
    def of(cls, cells: Histogram) -> Self | None:
        """Return the row for cells with local scales, unless those are all the same."""
        if np.ptp(cells.scales) <= 1e-9 * cells.scales.max():
            return None
        changes = np.flatnonzero(np.diff(cells.scales))
        cuts = (cells.upper[changes] + cells.lower[changes + 1]) / 2
        scales = cells.scales[np.append(0, changes + 1)]
        return cls(cuts, 1 / scales, float(np.sum(cells.weights / cells.scales)))

    @property
    def cells(self) -> Cells:
        """None, since the row holds no values of its own."""
        return Cells(*np.zeros((3, 0)))

    def at(self, x: Floats) -> Floats:
        """Return the chance at `x`, up to a factor."""
        return self.chances[self.cuts.searchsorted(x)]

    def on(self, partition: Partition) -> Likelihood:
        """Return the row: the mean chance in each bin."""
        edges = partition.edges
        cuts = np.union1d(edges, self.cuts.clip(edges[0], edges[-1]))
        amounts = np.diff(cuts) * self.at((cuts[:-1] + cuts[1:]) / 2)
        means = np.add.reduceat(amounts, cuts.searchsorted(edges[:-1])) / partition.widths
        return Likelihood.of_kernels(means[None] / means.max(), np.array([-self.count]))

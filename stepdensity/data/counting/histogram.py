"""A histogram of bounded size that needs no range in advance, and can be merged."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stepdensity.models.arrays import Floats

MAX_CELLS = 2**16

type Indices = NDArray[np.intp]


class Histogram(NamedTuple):
    """Values in sorted cells, which hold one distinct value each while there are few.

    Values share a cell when they agree in all but their last `shift` bits, and `shift` is the least
    that leaves `MAX_CELLS` cells or fewer. So a cell's width is in proportion to its distance from
    zero, an outlier costs one cell, and the cells do not depend on the order of the values.

    Attributes
    ----------
    lower, upper : shape (cells,)
        The least and the greatest value seen in each cell.
    counts, weights : shape (cells,)
        How many values each cell holds, and their total weight.
    values, repeats : shape (cells,)
        The commonest value in each cell and its count, which keep atoms and heaps. Copies are
        missed only in a block where the value does not fill half of its cell, or is too
        rare to be tied in the sample that `count_untied` takes.
    scales : shape (cells,)
        Σw²/Σw in each cell: the variance of its total weight, over that total.
    shift : int
    """

    lower: Floats
    upper: Floats
    counts: Floats
    weights: Floats
    values: Floats
    repeats: Floats
    scales: Floats
    shift: int = 0

    @classmethod
    def empty(cls) -> Self:
        """Return the histogram of no values."""
        none = np.zeros(0)
        return cls(none, none, none, none, none, none, none)

    @classmethod
    def of_sorted(cls, x: Floats, breaks: Floats, shift: int) -> Self:
        """Count sorted values. A new cell starts at each of `breaks`, and `shift` is a floor."""
        if not x.size:
            return cls.empty()
        starts, shift = _cell_starts(x, breaks, shift)
        stops = np.append(starts[1:], x.size)
        lower, upper, counts = x[starts], x[stops - 1], (stops - starts).astype(float)
        middle = (starts + stops) // 2  # a value that fills half of a cell is its median
        tied = (x[middle] == x[middle - 1]) & (lower < upper)
        values = np.where(tied, x[middle], lower)
        repeats = np.where(lower < upper, 1.0, counts)
        repeats[tied] = x.searchsorted(values[tied], "right") - x.searchsorted(values[tied])
        return cls(lower, upper, counts, counts, values, repeats, np.ones(counts.size), shift)

    def merged(self, other: "Histogram", breaks: Floats) -> Self:
        """Return the histogram of both sets of values. The cells of `other` may be in any order."""
        if not other.values.size:
            return self
        order = np.argsort(np.concatenate([self.values, other.values]), kind="stable")
        columns = (np.concatenate(pair)[order] for pair in zip(self[:-1], other[:-1], strict=True))
        both = self._with(columns)._replace(shift=max(self.shift, other.shift))
        starts, shift = _cell_starts(both.values, breaks, both.shift)
        return both.pooled(starts)._replace(shift=shift)

    def pooled(self, starts: Indices) -> Self:
        """Join each run of cells that begins at one of `starts`."""
        cell = np.repeat(np.arange(starts.size), np.diff(starts, append=self.values.size))
        distinct = np.append(0, np.cumsum(self.values[1:] != self.values[:-1]))
        repeats = np.bincount(distinct, self.repeats)[distinct]
        most = _per_cell(np.maximum, repeats, cell, starts)
        commonest = np.where(repeats == most[cell], self.values, np.inf)
        weights = np.bincount(cell, self.weights)
        return type(self)(
            _per_cell(np.minimum, self.lower, cell, starts),
            _per_cell(np.maximum, self.upper, cell, starts),
            np.bincount(cell, self.counts),
            weights,
            _per_cell(np.minimum, commonest, cell, starts),
            most,
            np.bincount(cell, self.scales * (self.weights / weights[cell])),
            self.shift,
        )

    def select(self, which: NDArray[np.bool_] | Indices) -> Self:
        """Return some of the cells."""
        return self._with(column[which] for column in self[:-1])

    def without(self, taken: Floats) -> tuple[Self, Floats]:
        """Take copies of each cell's commonest value. Return what is left, and the weight taken."""
        weight = self.weights * (taken / self.counts)
        rest = self._replace(
            counts=self.counts - taken, weights=self.weights - weight, repeats=self.repeats - taken
        )
        return rest.select(rest.counts > 0), weight

    def quantile(self, q: float) -> float:
        """Return the lower end of the cell that holds the `q` quantile, ignoring weights."""
        return float(np.quantile(self.lower, q, weights=self.counts, method="inverted_cdf"))

    def _with(self, columns: Iterable[Floats]) -> Self:
        lower, upper, counts, weights, values, repeats, scales = columns
        return type(self)(lower, upper, counts, weights, values, repeats, scales, self.shift)


def _per_cell(extreme: np.ufunc, column: Floats, cell: Indices, starts: Indices) -> Floats:
    result = column[starts]
    extreme.at(result, cell, column)  # much faster than reduceat over short runs
    return result


def _cell_starts(x: Floats, breaks: Floats, shift: int) -> tuple[Indices, int]:
    """Return where the cells of sorted values start, and the shift that keeps them few."""
    bits = x.view(np.uint64)
    change = np.empty_like(bits)
    np.bitwise_xor(bits[1:], bits[:-1], out=change[1:])
    forced = np.append(0, x.searchsorted(breaks))
    change[forced[forced < x.size]] = np.iinfo(np.uint64).max
    is_start = change >= 1 << shift
    if np.count_nonzero(is_start) > MAX_CELLS:
        largest_to_join = np.partition(change[is_start], -MAX_CELLS - 1)[-MAX_CELLS - 1]
        shift = int(largest_to_join).bit_length()
        is_start = change >= 1 << shift
    return np.flatnonzero(is_start), shift

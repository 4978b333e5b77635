"""Counted pairs of numbers, in a table of bounded size that can be merged."""

from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from stepdensity.models.arrays import Floats, Indices

type Grouping = Callable[[Floats, Floats, int], tuple[np.ndarray, np.ndarray]]

MAX_PAIRS = 2**15


class Pairs(NamedTuple):
    """Distinct pairs while there are few, and after that the means of pairs that are alike.

    Attributes
    ----------
    first, second : shape (pairs,)
    counts, weights, scales : shape (pairs,)
        How many rows each stands for, their total weight Σw, and Σw²/Σw.
    coarseness : int
        How unlike the rows of one pair may be; 0 where they are equal.
    """

    first: Floats
    second: Floats
    counts: Floats
    weights: Floats
    scales: Floats
    coarseness: int = 0

    @classmethod
    def empty(cls) -> Self:
        """Return the table of no rows."""
        none = np.zeros(0)
        return cls(none, none, none, none, none)

    def merged(self, other: "Pairs", grouping: Grouping) -> Self:
        """Return both tables as one. `grouping` gives rows the keys that make them alike."""
        if not other.counts.size:
            return self
        first, second, counts, weights, scales = map(
            np.concatenate, zip(self[:-1], other[:-1], strict=True)
        )

        def groups(coarseness: int) -> Indices:
            return group_numbers(
                *(grouping(first, second, coarseness) if coarseness else (first, second))
            )

        coarseness = max(self.coarseness, other.coarseness)
        if (group := groups(coarseness)).max() >= MAX_PAIRS:
            coarseness = bisect_left(
                range(64), True, coarseness + 1, key=lambda c: bool(groups(c).max() < MAX_PAIRS)
            )
            group = groups(coarseness)
        first, second, scales = (group_means(group, x, weights) for x in (first, second, scales))
        columns = first, second, np.bincount(group, counts), np.bincount(group, weights), scales
        return type(self)(*columns, coarseness).select(np.lexsort((second, first)))

    def select(self, which: np.ndarray) -> Self:
        """Return some of the pairs."""
        return self._replace(**{name: getattr(self, name)[which] for name in self._fields[:-1]})

    def scaled(self, unit: float) -> Self:
        """Return the pairs with their weights in another unit."""
        return self._replace(weights=self.weights * unit, scales=self.scales * unit)


def by_leading_bits(first: Floats, second: Floats, coarseness: int) -> tuple[Indices, Indices]:
    """Group as the histogram of values does, so that a gap or an outlier is never averaged over."""
    shift = min(coarseness, 52)  # an infinite end stays apart from every finite one
    return first.view(np.int64) >> shift, second.view(np.int64) >> shift


def group_numbers(first: np.ndarray, second: np.ndarray) -> Indices:
    """Number the distinct pairs of keys from zero."""
    from pandas import factorize  # by hashing, which is faster than sorting

    return factorize(factorize(first)[0] * first.size + factorize(second)[0])[0]


def group_means(group: Indices, x: Floats, weights: Floats) -> Floats:
    """Return each group's weighted mean, which is exact where its values are equal or infinite."""
    member = np.empty(group.max() + 1)
    member[group] = x
    gaps = np.subtract(x, member[group], out=np.zeros(x.size), where=x != member[group])
    return member + np.bincount(group, weights / np.bincount(group, weights)[group] * gaps)

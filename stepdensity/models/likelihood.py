"""The one likelihood: Σⱼ cⱼ log (Ap)ⱼ − Σₗ tₗ log (Tp)ₗ, for bin masses p.

A row of A says what was seen, as a weight on each bin, and a row of T what could have been seen.
Both are held alike, with the count −t for a row of T. Each kind of data is a way to build rows.
"""

from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any, NamedTuple, Self

import numpy as np

from stepdensity.models.arrays import Floats
from stepdensity.models.partition import Partition

_FEW_ROWS = 64
_TINY = 1e-300  # a hopeless density must not leave a row with no mass at all


class Intervals(NamedTuple):
    """Rows that hold a share `head` of the bin `first`, `tail` of `last`, and all between."""

    first: Any
    last: Any
    head: Any
    tail: Any
    counts: Any

    def masses(self, p: Any, xp: ModuleType = np) -> Any:
        """Return Ap along the last axis of `p`, in O(k + rows)."""
        below, inner = xp.cumsum(p, axis=-1).T, xp.maximum(self.last - 1, self.first)
        between = (below[inner] - below[self.first]).T
        return between + self.head * p.T[self.first].T + self.tail * p.T[self.last].T

    def spread(self, amounts: Floats, k: int) -> Floats:
        """Return Aᵀ `amounts`."""
        inner = np.maximum(self.last - 1, self.first)
        # Summed from the right, so that a far tail's large amounts cancel before the bulk's come.
        steps = np.bincount(inner, amounts, k) - np.bincount(self.first, amounts, k)
        ends = np.bincount(self.first, self.head * amounts, k)
        return steps[::-1].cumsum()[::-1] + ends + np.bincount(self.last, self.tail * amounts, k)


class Kernels(NamedTuple):
    """Rows of any shape: `weights` has the dimensions (row, bin)."""

    weights: Any
    counts: Any

    def masses(self, p: Any, xp: ModuleType = np) -> Any:
        """Return Ap along the last axis of `p`."""
        return p @ self.weights.T

    def spread(self, amounts: Floats, k: int) -> Floats:
        """Return Aᵀ `amounts`."""
        return amounts @ self.weights


type Rows = Intervals | Kernels


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The data on one partition. Adding two gives the likelihood of both.

    Attributes
    ----------
    exact : shape (k,)
        The observations known to lie in one bin: the c of Lemma 3.1. Only they are conjugate, and
        with any other rows the log likelihood need not be concave.
    rows : tuple
        The other rows: at most one `Intervals` and one `Kernels`, neither of them empty.
    """

    exact: Any
    rows: tuple[Rows, ...] = ()

    @classmethod
    def of_intervals(
        cls, partition: Partition, lower: Floats, upper: Floats, counts: Floats
    ) -> Self:
        """Return rows that give each bin its share of an interval. Equal ends are exact."""
        edges, widths = partition.edges, partition.widths
        lower, upper = lower.clip(edges[0], edges[-1]), upper.clip(edges[0], edges[-1])
        slack = 1e-6 * np.minimum(upper - lower, widths.min())  # ends and edges differ by rounding
        slack = np.minimum(slack + 4 * np.spacing(np.abs([lower, upper])), (upper - lower) / 4)
        first = partition.bins(lower + slack[0])
        last = np.maximum(np.searchsorted(edges[1:-1], upper - slack[1]), first)
        head = ((np.minimum(edges[first + 1], upper) - lower) / widths[first]).clip(max=1)
        tail = ((upper - edges[last]) / widths[last]).clip(max=1) * (first < last)
        known = (first == last) & (counts >= 0)
        exact = np.bincount(first[known], counts[known], partition.k).astype(float)
        rows = _kept(Intervals(first, last, head, tail, counts), ~known & (counts != 0))
        return cls(exact, tuple(_merged(own, partition.k) for own in rows))

    @classmethod
    def of_kernels(cls, weights: Floats, counts: Floats) -> Self:
        """Return rows of `weights`, whose dimensions are (row, bin)."""
        return cls(np.zeros(weights.shape[1]), _kept(Kernels(weights, counts), counts != 0))

    def __add__(self, other: "Likelihood") -> Self:
        rows = []
        for kind in Intervals, Kernels:
            if alike := [own for own in self.rows + other.rows if isinstance(own, kind)]:
                rows.append(kind(*map(np.concatenate, zip(*alike, strict=True))))
        return type(self)(self.exact + other.exact, tuple(rows))

    def __mul__(self, power: float) -> Self:
        rows = tuple(own._replace(counts=power * own.counts) for own in self.rows)
        return type(self)(power * self.exact, rows)

    @cached_property
    def n(self) -> float:
        """The number of observations, Σc."""
        return float(self.exact.sum() + sum(own.counts.clip(0).sum() for own in self.rows))

    @cached_property
    def degree(self) -> float:
        """Σc − Σt: scaling the masses scales the likelihood by this power."""
        return float(self.exact.sum() + sum(own.counts.sum() for own in self.rows))

    def log(self, log_heights: Any, masses: Any, xp: ModuleType = np) -> Any:
        """Return the log likelihood along the last axis, in NumPy or PyTensor.

        It is linear in `log_heights`, so a change in them may stand in their place. Then the terms
        of size n, which nearly cancel, never meet.
        """
        total = log_heights @ self.exact
        for own in self.rows:
            total = total + xp.log(own.masses(masses, xp) + _TINY) @ own.counts
        return total

    def score(self, masses: Floats) -> Floats:
        """Return the gradient of `log` by the log of each mass."""
        return self._shared_out(masses, least=-np.inf)

    def expected(self, masses: Floats) -> Floats:
        """Return each bin's count, with the rows of A shared out in proportion to `masses`."""
        return self._shared_out(masses, least=0).clip(0)

    def information(self, masses: Floats, basis: Floats, tilt: float, *, safe: bool) -> Floats:
        """Return the negative Hessian of `log` − `tilt` log Σp, along the columns of `basis`.

        The columns must have a mean of zero under `masses`. Not knowing where in a row its values
        lie loses information; with `safe`, no bin loses more than it has.
        """
        weights = tilt * masses
        if self.rows:
            weights = weights - (self.score(masses) - self.exact)
        matrix = (basis.T * (weights.clip(0) if safe else weights)) @ basis
        for own in self.rows:
            means = own.masses(basis.T * masses) / (own.masses(masses) + _TINY)
            matrix += (means * own.counts) @ means.T
        return matrix

    def split_buckets(self) -> tuple[Self, tuple[Rows, ...]]:
        """Return the rest, and the intervals of whole bins that no other row meets."""
        if [type(own) for own in self.rows] != [Intervals]:
            return self, ()
        (own,) = self.rows
        assert isinstance(own, Intervals)
        touching = own._replace(head=1.0, tail=1.0 * (own.first < own.last))
        shared = (touching.spread(np.ones(own.counts.size), self.exact.size) > 1) | (self.exact > 0)
        alone = (touching.masses(shared) == 0) & (np.minimum(own.head, own.tail) > 1 - 1e-6)
        alone &= own.counts > 0
        return type(self)(self.exact, _kept(own, ~alone)), _kept(own, alone)

    def _shared_out(self, masses: Floats, least: float) -> Floats:
        counts, masses = self.exact, masses + 1e-200 if self.rows else masses
        for own in self.rows:
            amounts = own.counts.clip(least) / (own.masses(masses) + _TINY)
            counts = counts + masses * own.spread(amounts, masses.size)
        return counts


def _merged(rows: Any, k: int) -> Intervals:
    """Put their mean in place of many rows whose ends agree to a fraction of a bin."""
    if rows.counts.size <= _FEW_ROWS:
        return rows
    parts = _FEW_ROWS // k + 1
    head, tail = (np.ceil(share * parts - 1e-9).astype(int) for share in (rows.head, rows.tail))
    places = rows.first, rows.last, head, tail, rows.counts > 0
    keys = np.ravel_multi_index(places, (k, k, parts + 1, parts + 1, 2))
    _, member, group = np.unique(keys, return_index=True, return_inverse=True)
    counts = np.bincount(group, rows.counts)
    head, tail = (
        np.bincount(group, share * rows.counts) / counts for share in (rows.head, rows.tail)
    )
    return Intervals(rows.first[member], rows.last[member], head, tail, counts)


def _kept(rows: Rows, which: np.ndarray) -> tuple[Rows, ...]:
    return (type(rows)(*(column[which] for column in rows)),) if which.any() else ()

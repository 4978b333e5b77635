"""Counts that come already binned."""

from typing import Any, NamedTuple, Self

import numpy as np

from stepdensity.data.counting.values import as_column, floats
from stepdensity.data.options import check_flag
from stepdensity.errors import DataError
from stepdensity.models.arrays import Floats, check_counts

MAX_BUCKETS = 2**20


class Buckets(NamedTuple):
    """How many values lie between each `lower` and `upper`. An outer end may be infinite."""

    lower: Floats
    upper: Floats
    counts: Floats

    @classmethod
    def empty(cls) -> Self:
        """Return no buckets."""
        return cls(np.zeros(0), np.zeros(0), np.zeros(0))

    @classmethod
    def checked(cls, counts: Any, edges: Any, *, cumulative: bool | None = None) -> Self:
        """Return the buckets of a histogram, refusing what is not one."""
        check_flag(cumulative, "cumulative")
        counts = floats(as_column(counts, "counts"), "counts")
        edges = floats(as_column(edges, "edges"), "edges").copy()
        if edges.size != counts.size + 1 or not counts.size:
            raise DataError(
                f"there must be one more edge than counts, and counts come first; got "
                f"{counts.size:,} counts and {edges.size:,} edges. An open bucket ends at np.inf"
            )
        if counts.size > MAX_BUCKETS:
            raise DataError(f"{counts.size:,} bins is over the limit of {MAX_BUCKETS:,}")
        if (unsorted := np.flatnonzero(~(edges[:-1] < edges[1:]))).size:
            i = unsorted[0]
            raise DataError(
                f"edges must be sorted and strictly increasing, but edges[{i}] is {edges[i]:g} "
                f"and edges[{i + 1}] is {edges[i + 1]:g}"
            )
        if np.isfinite(edges).sum() < 2:
            raise DataError("at least two edges must be finite, or the counts show no scale")
        counts = _in_each(check_counts(counts, counts.size), edges, cumulative)
        area = counts @ np.nan_to_num(np.diff(edges), posinf=0)
        if (counts % 1).any() and np.isclose([area, counts.sum()], 1).any():
            raise DataError(
                "these look like densities or shares, which do not say how many values there "
                "were; give counts, as np.histogram does without density=True"
            )
        return cls(edges[:-1], edges[1:], counts)

    def merged(self, other: "Buckets") -> Self:
        """Return both sets of buckets, adding the counts of any that are the same."""
        if not other.counts.size:
            return self
        lower, upper, counts = (np.concatenate(pair) for pair in zip(self, other, strict=True))
        ends, index = np.unique(np.stack([lower, upper]), axis=1, return_inverse=True)
        return type(self)(ends[0], ends[1], np.bincount(index.ravel(), counts))


def _in_each(counts: Floats, edges: Floats, cumulative: bool | None) -> Floats:
    """Return each bucket's own count."""
    rises = np.diff(counts, prepend=0)
    falls = np.flatnonzero(rises < 0)
    if cumulative and falls.size:
        i = falls[0]
        raise DataError(
            f"cumulative counts cannot decrease, but counts[{i - 1}] is {counts[i - 1]:g} and "
            f"counts[{i}] is {counts[i]:g}; give cumulative=False if each is a bucket's own"
        )
    if cumulative is None and not falls.size and np.isinf(edges[-1]) and counts[:-1].any():
        raise DataError(
            "the counts never decrease and end in an open bucket, so they may be running totals, "
            "as Prometheus's are; give cumulative=True if so, and otherwise cumulative=False"
        )
    return rises if cumulative else counts


def is_binned(x: Any) -> bool:
    """Say whether `x` is a pair of counts and edges, as `np.histogram` returns."""
    return (
        isinstance(x, tuple)
        and len(x) == 2
        and all(np.ndim(part) == 1 for part in x)
        and len(x[1]) == len(x[0]) + 1
    )

"""Array types, and the checks that every partition and count vector passes."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Seed = int | np.random.Generator | None

MAX_BINS = 5_000


def finite_array(values: ArrayLike, name: str) -> Floats:
    """Return a read-only copy of `values` as floats, refusing NaN and infinities."""
    try:
        array = np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be numbers: {error}") from None
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite; found {array[~np.isfinite(array)][0]}")
    array.flags.writeable = False
    return array


def check_edges(edges: ArrayLike) -> Floats:
    """Return the edges t₀ < t₁ < … < tₖ of a partition."""
    array = finite_array(edges, "edges")
    if array.ndim != 1 or array.size < 2:
        raise ValueError(f"edges must be a list of at least two numbers; got shape {array.shape}")
    if array.size > MAX_BINS + 1:
        raise ValueError(f"{array.size - 1:,} bins is over the limit of {MAX_BINS:,}; use fewer")
    unsorted = np.flatnonzero(np.diff(array) <= 0)
    if unsorted.size:
        i = unsorted[0]
        raise ValueError(
            f"edges must be sorted and strictly increasing, but edges[{i}] is {array[i]:g} "
            f"and edges[{i + 1}] is {array[i + 1]:g}"
        )
    return array


def check_counts(counts: ArrayLike | None, k: int) -> Floats:
    """Return one non-negative count for each of `k` bins; None stands for no data."""
    array = finite_array(np.zeros(k) if counts is None else counts, "counts")
    if array.shape != (k,):
        raise ValueError(f"counts must have shape ({k},), one for each bin; got {array.shape}")
    if (array < 0).any():
        i = int(np.argmax(array < 0))
        raise ValueError(f"counts must not be negative, but counts[{i}] is {array[i]:g}")
    return array


def midpoints(edges: Floats) -> Floats:
    """Return the centre of each bin."""
    return edges[:-1] + np.diff(edges) / 2


def bin_labels(edges: Floats) -> Floats:
    """Return the centres, rounded to a hundredth of each bin's width or finer, for ArviZ."""
    digits = 2 - np.floor(np.log10(np.diff(edges))).astype(int)
    return np.array(list(map(round, midpoints(edges).tolist(), digits.tolist()))) + 0.0

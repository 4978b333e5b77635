"""Data from which no honest density can be had."""

import numpy as np

from stepdensity.data.counting.histogram import Histogram
from stepdensity.data.counting.tally import Tally
from stepdensity.data.recording.notes import count_of, number
from stepdensity.errors import DataError
from stepdensity.models.arrays import Floats

MAX_MAGNITUDE = 1e100

_MIN_FLOATS_ACROSS = 2**16


def check_seen(tally: Tally) -> None:
    """Refuse a tally with no values, or with values outside the stated bounds."""
    cells, buckets = tally.histogram, tally.buckets
    if not tally.n:
        cause = "the data are empty"
        if tally.missing:
            cause = f"all {tally.missing:,} are missing"
        elif buckets.counts.size or tally.weight_norm is not None:
            cause = f"all the {'counts' if buckets.counts.size else 'weights'} are zero"
        raise DataError(f"there are no values to fit: {cause}")
    low, high = tally.options.bounds or (-np.inf, np.inf)
    bounds = f"the bounds [{number(low)}, {number(high)}]"
    if tally.first_outside is not None:
        outside = cells.counts[(cells.upper < low) | (cells.lower > high)].sum()
        raise DataError(
            f"{count_of(outside, 'value lies', 'values lie')} outside {bounds}; the first is "
            f"{tally.first_outside!r}. Widen the bounds, or remove those values; "
            "a code for a missing value can be named with --missing, or missing= in Python"
        )
    beyond = (buckets.counts > 0) & ((buckets.upper <= low) | (buckets.lower >= high))
    if tally.options.period:  # a bin may cross the join, but not go further
        beyond |= (buckets.lower < 2 * low - high) | (buckets.upper > 2 * high - low)
    if beyond.any():
        raise DataError(
            f"{count_of(buckets.counts[beyond].sum(), 'value lies', 'values lie')} in bins outside "
            f"{bounds}; the first bin is from {number(buckets.lower[beyond][0])} to "
            f"{number(buckets.upper[beyond][0])}. Change the bounds, or remove those bins"
        )
    ends = np.concatenate([cells.lower[:1], cells.upper[-1:], buckets.lower, buckets.upper])
    largest = np.abs(ends[np.isfinite(ends)]).max(initial=0)
    if largest > MAX_MAGNITUDE or 0 < largest < 1 / MAX_MAGNITUDE:
        raise DataError(
            f"the data reach a size of {largest:.3g}, outside the limits of {1 / MAX_MAGNITUDE:g} "
            f"to {MAX_MAGNITUDE:g}; rescale them or take logarithms"
        )
    if not np.isfinite(cells.weights.sum()):
        raise DataError("the weights are too large to add up; divide them all by the largest")


def check_variety(cells: Histogram) -> None:
    """Refuse values that are all the same."""
    if cells.counts.size == 1:
        n, value = cells.counts[0], number(cells.values[0])
        cause = f"there is only one value ({value})"
        if n > 1:
            cause = f"all {n:,.0f} values are identical ({value})"
        raise DataError(f"{cause}; a density needs at least two distinct values")


def check_range(lower: Floats, upper: Floats) -> None:
    """Refuse a range too narrow for floating point to divide into bins."""
    ends = np.concatenate([lower, upper])
    ends = ends[np.isfinite(ends)]
    span, size = np.ptp(ends), np.abs(ends).max()
    if span < max(_MIN_FLOATS_ACROSS * np.spacing(size), 1 / MAX_MAGNITUDE):
        raise DataError(
            f"the values span only {span:.3g} at a size of {size:.3g}, which floating point "
            "cannot divide into bins; subtract an offset, as in x - x.min(), or rescale them"
        )

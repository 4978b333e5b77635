"""Counting without a sort, which is needed only to find ties and to split cells at breaks."""

import numpy as np

from stepdensity.data.counting.histogram import MAX_CELLS, Histogram
from stepdensity.models.arrays import Floats

_SAMPLE = 2 * MAX_CELLS
MIN_VALUES = 32 * _SAMPLE
MAX_VALUES = 128 * _SAMPLE  # so that the smallest atom, of 0.01%, has 13 copies in the sample

_SLOTS = 4 * MAX_CELLS  # for each sign
_CHUNK = 2**15  # stays in the processor's cache


def count_untied(x: Floats, breaks: Floats, shift: int) -> Histogram | None:
    """Return cells for `Histogram.merged`, without the NaNs, or None if `x` must be sorted."""
    stride = x.size // _SAMPLE
    jitter = np.random.default_rng(0).integers(stride, size=_SAMPLE)  # ties may be periodic
    sample = np.sort(x[stride * np.arange(_SAMPLE) + jitter])
    sample = sample[: sample.searchsorted(np.nan)]
    if sample.size <= MAX_CELLS or (sample[1:] == sample[:-1]).any():
        return None
    shift = Histogram.of_sorted(sample, breaks, shift).shift  # all of x needs at least this
    lower, upper, counts = _scatter(x, shift)
    shared = (lower.view(np.uint64) ^ upper.view(np.uint64)) >> shift > 0
    split = breaks.searchsorted(lower, "right") != breaks.searchsorted(upper, "right")
    if (shared | split).any() or not upper.all():  # −0.0 belongs with 0.0
        return None
    repeats = np.where(lower < upper, 1.0, counts)
    return Histogram(lower, upper, counts, counts, lower, repeats, np.ones(counts.size), shift)


def _scatter(x: Floats, shift: int) -> tuple[Floats, Floats, Floats]:
    """Return the extremes and the count of each slot in use. Far-apart cells may share a slot."""
    limits = np.iinfo(np.int64)
    least, most, counts = (np.full(2 * _SLOTS, start) for start in (limits.max, limits.min, 0))
    for start in range(0, x.size, _CHUNK):
        chunk = x[start : start + _CHUNK]
        if (missing := np.isnan(chunk)).any():
            chunk = chunk[~missing]
        bits = chunk.view(np.int64)  # integers compare faster, in the order of the floats' sizes
        slots = bits >> shift
        slots &= _SLOTS - 1
        slots |= (bits >> 63) & _SLOTS
        np.minimum.at(least, slots, bits)
        np.maximum.at(most, slots, bits)
        np.add.at(counts, slots, 1)
    used = np.flatnonzero(counts)
    ends = least[used].view(float), most[used].view(float)
    return np.minimum(*ends), np.maximum(*ends), counts[used].astype(float)

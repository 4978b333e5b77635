"""What lies beyond the partition: each draw's tails go on as its outermost bins do.

A tail has the index α if the probability beyond x falls as x^−α. The expectation of a function that
grows as x^p is infinite unless α > p.
"""

from collections.abc import Callable

import numpy as np

from stepdensity.models.arrays import Floats

_LEAST_RATIO = 1.4  # of neighbouring widths, in bins that were laid out to show a tail


def remainder(edges: Floats, heights: Floats, f: Callable[[Floats], Floats], side: int) -> Floats:
    """Return each draw's integral of `f` beyond one end of the partition, which may be infinite.

    It is zero unless the outermost three bins grow by one ratio, as the automatic partition's do
    where no bound stops them. Then the integrals over further such bins form a geometric series.
    """
    outward = edges[::side]
    widths = np.abs(np.diff(outward[-4:]))
    ratios = widths[1:] / widths[:-1]
    if ratios.size < 2 or ratios[1] < _LEAST_RATIO or np.ptp(ratios) > 0.02 * ratios[1]:
        return np.zeros(len(heights))
    inner, last = (heights[:, ::side][:, -2:] * widths[1:]).T
    middles = outward[-2] + side * widths[-1] * np.array([1, 2 + ratios[1]]) / 2
    here, next_ = f(middles)  # in the last bin, and in the one that would follow it
    if np.isnan(next_) or not here * next_ > 0:
        return np.zeros(len(heights))
    with np.errstate(all="ignore"):
        growth = np.inf if np.isinf(next_) else next_ / here
        ratio = np.where(last > 0, last / inner * growth, 0)
        return np.where(ratio < 1, last * np.nan_to_num(here) * ratio / (1 - ratio), here * np.inf)

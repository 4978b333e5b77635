"""Values that stand far apart from the data, as codes for a missing value do."""

import re

import numpy as np

from stepdensity.data.counting.histogram import Histogram
from stepdensity.models.arrays import Floats

_NINES = re.compile(r"-?99+[5-8]?(\.9+)?|-[19]")
_MAX_TOGETHER = 4  # such as 997, 998 and 999
_MIN_OTHERS = 10
_FEW_LEVELS = 4
_MIN_SPACINGS = 10
_MIN_REACHES = 2


def looks_like_code(value: float) -> bool:
    """Say whether a value is one of the customary codes, such as -1, -999 or 9998."""
    return bool(_NINES.fullmatch(f"{value:.7g}" if value % 1 else f"{value:.0f}"))


def find_codes(cells: Histogram) -> Floats:
    """Return the count of each cell that is one value, repeated or a customary code, and far off.

    No density puts identical values alone in a wide gap, however common ties are elsewhere.
    """
    kept = np.arange(cells.counts.size)
    while True:
        before = kept.size
        for side in 1, -1:
            inwards = kept[::side]
            kept = inwards[_far_off(cells, inwards) :][::side]
        if kept.size == before:
            taken = cells.counts.copy()
            taken[kept] = 0
            return taken


def _far_off(cells: Histogram, inwards: np.ndarray) -> int:
    """Return how many of the first cells are far from the rest, given their order from one end."""
    x, counts = cells.values[inwards], cells.counts[inwards]
    for size in range(1, min(_MAX_TOGETHER, x.size - 2) + 1):
        outer, rest = inwards[:size], x[size:]
        customary = all(map(looks_like_code, x[:size]))
        identical = (cells.lower[outer] == cells.upper[outer]).all()
        if not (
            identical and (customary or (size == 1 and counts[0] > 1 and rest.size > _FEW_LEVELS))
        ):
            break
        gap, reach = abs(rest[0] - x[size - 1]), abs(np.median(rest) - rest[0])
        alone = gap > _MIN_SPACINGS * np.median(np.abs(np.diff(rest)))
        only_negative = customary and x[size - 1] < 0 <= rest[0]
        far = only_negative or gap > _MIN_REACHES * reach
        if alone and far and counts[size:].sum() >= _MIN_OTHERS:
            return size
    return 0

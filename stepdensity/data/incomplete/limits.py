"""What censored rows can and cannot say about the ends of a distribution."""

import numpy as np

from stepdensity.errors import DataError
from stepdensity.models import Observations
from stepdensity.models.arrays import Floats
from stepdensity.models.observations import Cells


def check_informative(rows: Cells, *, infer: bool) -> None:
    """Refuse rows that give no value a place, or that show no spread."""
    for side, ends in ("right", rows.upper), ("left", rows.lower):
        if np.isinf(ends).all():
            raise DataError(
                f"every row is censored on the {side}, so the data give no value a place. True "
                "means censored: if the column marks events instead, negate it"
            )
    if infer and rows.lower.max() <= rows.upper.min():
        raise DataError(
            f"every row allows a value at or next to {rows.upper.min():g}, so the data show no "
            "spread; a density needs at least two rows that do not meet"
        )


def outermost(rows: Cells) -> tuple[float, float]:
    """Return the limits beyond which there are values, but none whose place is known at all."""
    mirrored = Cells(-rows.upper, -rows.lower, rows.counts)
    return -_last_follow_up(mirrored), _last_follow_up(rows)


def support(exact: Observations, lower: Floats, upper: Floats) -> tuple[float, float]:
    """Keep the bounds of the exact values that no row crosses. Zero bounds what is all positive."""
    (low, high), starts = exact.support, lower[np.isfinite(lower)]
    if np.isinf(low) or (upper <= low).any() or (starts < low).any():
        positive = (upper > 0).all() and (starts >= 0).all() and (exact.lower >= 0).all()
        low = 0.0 if positive and (lower <= 0).any() else -np.inf
    return low, np.inf if (upper > high).any() else high


def _last_follow_up(rows: Cells) -> float:
    last, is_open = rows.lower.max(), np.isinf(rows.upper)
    outlived = is_open[rows.lower == last].any() and (rows.upper[~is_open] <= last).all()
    return float(last) if outlived else np.inf

"""The sentences that tell the user what was made of incomplete rows."""

from typing import Any

import numpy as np

from stepdensity.data.incomplete.pairs import Pairs
from stepdensity.data.incomplete.rows import Incomplete


def count_kinds(exact: float, rows: Incomplete) -> dict[str, int]:
    """Return how many rows there are of each kind that occurs. Truncated ones count twice."""
    intervals, windows = rows.intervals, rows.windows
    left, right = np.isinf(intervals.first), np.isinf(intervals.second)
    counts: dict[str, Any] = {
        "exact": exact,
        "right-censored": intervals.counts @ right,
        "left-censored": intervals.counts @ left,
        "interval-censored": intervals.counts @ ~(left | right),
        "noisy": rows.readings.counts.sum(),
        "truncated": windows.counts @ (np.isfinite(windows.first) | np.isfinite(windows.second)),
    }
    return {kind: round(count) for kind, count in counts.items() if count}


def kinds(counts: dict[str, int], noise: str | None) -> str:
    """Count each kind."""
    parts = ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if kind != "truncated")
    text = f"The rows are {parts}"
    if "truncated" in counts:
        text += f"; {counts['truncated']:,} of them are truncated"
    if "noisy" in counts:
        return f"{text}. The answers are about the true values behind their {noise} noise."
    return f"{text}."


def reach(windows: Pairs) -> str:
    """Say what the answers are conditional on."""
    sides = {"below": windows.first.min(), "above": windows.second.max()}
    ends = " or ".join(f"{side} {end:.12g}" for side, end in sides.items() if np.isfinite(end))
    return f"No value {ends} could have been seen, so the answers are about the others alone."


def unresolved(below: float, above: float) -> str:
    """Say where the limits are one-sided."""
    sides = {"Below": below, "Above": above}
    return " ".join(
        f"{side} {end:.12g} the data say how much probability there is but not where, so limits "
        "there are one-sided."
        for side, end in sides.items()
        if np.isfinite(end)
    )

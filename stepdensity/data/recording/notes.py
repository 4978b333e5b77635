"""The sentences that tell the user what was found. Each is empty where there is nothing to say."""

import numpy as np

from stepdensity.data.counting.histogram import Histogram
from stepdensity.data.recording.codes import looks_like_code
from stepdensity.data.recording.rounding import Grid
from stepdensity.models.arrays import Floats

_MAX_LISTED = 6
_OUTLIER_GAP = 20
_ROUND_SHARE = 0.7
_NOTABLE_INFLATION = 1.5
_NOTABLE_TIES = 0.05


def number(x: float) -> str:
    """Write a value of the data without floating-point noise."""
    return f"{x:.12g}"


def count_of(n: float, one: str, many: str) -> str:
    """Write a count, and the words that agree with it."""
    return f"{n:,.0f} {one if n == 1 else many}"


def missing(n: int) -> str:
    """Count the missing values."""
    return f"{count_of(n, 'missing value was', 'missing values were')} left out." if n else ""


def weighted(effective: float, n: float) -> str:
    """Give the effective sample size."""
    return (
        f"With their weights, the {n:,.0f} values have an effective sample size of "
        f"{effective:,.0f}. The bands are wider where the weights are larger."
    )


def atoms(counts: dict[float, float], total: float, *, alone: bool) -> str:
    """List the point masses, largest first."""
    if not counts:
        return ""
    largest = sorted(counts, key=lambda value: -counts[value])[:_MAX_LISTED]
    parts = [f"{number(value)} ({100 * counts[value] / total:.3g}%)" for value in sorted(largest)]
    if len(counts) > len(largest):
        parts.append(f"{len(counts) - len(largest)} more")
    if alone:
        return f"The data are all atoms (point masses), so there is no density: {_listed(parts)}."
    kind = "is an atom (point mass)" if len(counts) == 1 else "are atoms (point masses)"
    return f"There {kind} at {_listed(parts)}. The density describes the other values."


def codes(values: list[float]) -> str:
    """Point out the atoms that may stand for missing values, and say how to leave them out."""
    if not values:
        return ""
    texts = [number(value) for value in sorted(values)]
    are = "are likely" if all(map(looks_like_code, values)) else "may be"
    return (
        f"The values at {_listed(texts)} lie far from the rest, and {are} a missing-value "
        "code. They count in the mean and the quantiles; to leave them out, give "
        f"--missing {' '.join(texts)}, or missing=[{', '.join(texts)}] in Python."
    )


def piles(atoms: Floats, cells: Histogram) -> str:
    """Say how to state a limit, where an atom other than zero ends the data."""
    ends = {
        ("largest", "a timeout or a top code", "right"): atoms[atoms >= cells.upper[-1]][-1:],
        ("smallest", "a detection limit", "left"): atoms[atoms <= cells.lower[0]][:1],
    }
    return " ".join(
        f"Many values equal the {end}, {number(at[0])}, and the answers describe them as recorded. "
        f"If it is {cause}, mark those rows with --{side}-censored, or {side}_censored= in Python."
        for (end, cause, side), at in ends.items()
        if at.any()
    )


def support(low: float, high: float) -> str:
    """Say which bounds were inferred."""
    sides = {"above": low, "below": high}
    ends = [f"{side} {number(end)}" for side, end in sides.items() if np.isfinite(end)]
    if not ends:
        return ""
    return (
        f"The density may lie only {_listed(ends)}, as the data come near and do not cross; "
        "they weigh that. Set bounds if it is certain."
    )


def rounding(grid: Grid, cells: Histogram, *, inferred: bool) -> str:
    """Give the step that was found, and count the values that are not on it."""
    step = number(grid.step)
    strays = cells.counts[~grid.holds(cells.values)].sum()
    sentences = []
    if inferred and (cells.repeats - 1).sum() >= max(2, _NOTABLE_TIES * cells.counts.sum()):
        kind = "integers" if grid[:2] == (0, 1) else "rounded"
        sentences.append(
            f"The values are {kind}, with a step of {step}. Probabilities and quantiles are of "
            "such values; the density is of what lies underneath."
        )
    if strays:
        were = count_of(strays, "value was", "values were")
        sentences.append(f"{were} off the grid of step {step}, and counted at its nearest point.")
    return " ".join(sentences)


def ties(heaps: Histogram, grid: Grid | None) -> str:
    """Describe values that are repeated more than rounding explains."""
    if not heaps.values.size:
        return ""
    finest = grid.step if grid else np.ptp(heaps.values) / 1e4
    powers = 10 ** np.floor(np.log10(finest or 1) + np.arange(5))
    steps = [
        step
        for step in np.outer(powers, [1, 5]).ravel()
        if step > 1.5 * finest
        and heaps.repeats @ Grid(0.0, step).holds(heaps.values) > _ROUND_SHARE * heaps.repeats.sum()
    ]
    found = "Many values are tied, beyond what rounding to one step explains"
    if steps and heaps.values.size > 3:
        found = f"The values are heaped at multiples of {number(steps[-1])}"
    return f"{found}. The probabilities and quantiles keep the ties; the density smooths over them."


def dependence(inflation: float, n: float, *, allowed_for: bool) -> str:
    """Say what the order of the rows shows."""
    worth = f"the {n:,.0f} values are worth about {n / inflation:,.0f} independent ones"
    if allowed_for:
        return f"As a dependent series, {worth}, which sets the width of the bands."
    if inflation < _NOTABLE_INFLATION:
        return ""
    return (
        f"neighbouring rows are alike. If they are a series or a chain, {worth}, and the intervals "
        "are too narrow: give --dependent, or dependent=True in Python. If the rows were only "
        "sorted or grouped, the intervals are right"
    )


def outliers(cells: Histogram) -> str:
    """Point out a few values that lie very far from all the others."""
    n, low, high = cells.counts.sum(), cells.lower, cells.upper
    if n < 10:
        return ""
    few, below = max(1, n / 50), np.cumsum(cells.counts)
    first, last = below.searchsorted(few, "right"), below.searchsorted(n - few)
    gaps = low[1:] - high[:-1]
    top = np.flatnonzero(gaps[last:] > _OUTLIER_GAP * (high[last:-1] - low[first])) + last
    bottom = np.flatnonzero(gaps[:first] > _OUTLIER_GAP * (high[last] - low[1 : first + 1]))
    far = np.ones(low.size, bool)
    far[bottom[-1] + 1 if bottom.size else 0 : top[0] + 1 if top.size else None] = False
    if first >= last or not far.any():
        return ""
    furthest = number(high[-1] if top.size else low[0])
    count = cells.counts[far].sum()
    if count == 1:
        return f"1 outlier, at {furthest}, lies far from the other values. It is kept in the fit."
    return (
        f"{count:,.0f} outliers, as far out as {furthest}, lie far from the other values. "
        "They are kept in the fit."
    )


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))

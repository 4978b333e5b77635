"""Whether zeros at the end of rounded data are an atom, or just the first of the counts."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import chdtrc, softmax, xlogy

from stepdensity.data.counting.histogram import Histogram
from stepdensity.data.recording.rounding import Grid
from stepdensity.models.arrays import Floats

_MIN_ZEROS = 5
_MIN_RATIO = 1.3  # no family is exact, so a slight excess is no atom in a sample of any size
_CLEAR_SCORE = 3.2
_ORDINARY_SCORE = 1.5
_FEW_STEPS = 15
_MIN_OTHERS = 50  # fewer would agree with any number of zeros
_MIN_STEPS, _MAX_STEPS = 4, 512
_POOL_STARTS = np.unique(np.geomspace(1, _MAX_STEPS, 19).round()).astype(int)


def zeros_are_atom(cells: Histogram, grid: Grid) -> bool | None:
    """Judge the zeros in data of one sign. Return None where the other values do not settle it.

    Only counts per step are used, so the answer is the same in any unit.
    """
    k = np.abs(grid.nearest(cells.values))
    zero = k == 0
    if grid.origin or zero[0] == zero[-1] or np.count_nonzero(zero) > 1:
        return None
    counts = np.bincount(k.clip(max=_MAX_STEPS).astype(int), cells.counts, _MAX_STEPS)
    if cells.repeats[zero][0] < max(_MIN_ZEROS, counts[1], 1e-4 * counts.sum()):
        return None
    k, others = k[~zero], cells.counts[~zero]
    median, last = np.quantile(k, [0.5, 0.99], weights=others, method="inverted_cdf")
    near, far = (others[k <= stop].sum() / stop for stop in (max(1, median // 4), median))
    limit = 2.5 * counts[1:3].mean()
    if near < far / 2 and counts[0] >= _MIN_ZEROS + limit + 2 * np.sqrt(limit):
        return True  # the others fall away towards zero, and the zeros stand alone
    score = _excess_score(counts[: int(np.clip(last + 1, _MIN_STEPS + 1, _MAX_STEPS))])
    if score > _CLEAR_SCORE:
        return True
    ordinary = score < _ORDINARY_SCORE and median <= _FEW_STEPS and others.sum() >= _MIN_OTHERS
    return False if ordinary else None


def _excess_score(counts: Floats) -> float:
    """Return by how many standard errors the zeros exceed those of a negative binomial.

    It is fitted to as long a run of the first counts as it can describe. The score is NaN if there
    is no such run.
    """
    while counts[1:].sum() >= _MIN_ZEROS:
        starts = _POOL_STARTS[counts.size > _POOL_STARTS]
        misfit, shape = _fit_counts(counts, starts)
        if chdtrc(max(1, starts.size - 3), misfit) > 0.01:
            if counts[0] * shape[1:].sum() < _MIN_RATIO * shape[0] * counts[1:].sum():
                return 0.0
            with_zeros, _ = _fit_counts(counts, np.append(0, starts))
            return float(np.sqrt(max(0, with_zeros - misfit)))
        if counts.size <= _MIN_STEPS + 1:
            break
        counts = counts[: max(counts.size // 2, _MIN_STEPS + 1)]
    return np.nan


def _fit_counts(counts: Floats, starts: np.ndarray) -> tuple[float, Floats]:
    """Fit a negative binomial to the runs that begin at `starts`. Return its deviance and shape."""
    seen, k = np.add.reduceat(counts, starts), np.arange(counts.size - 1)
    shares = seen / seen.sum()

    def shape(point: Floats) -> Floats:
        size, tilt = np.exp(point[0]), point[1]  # a large size gives a Poisson; one, a geometric
        log_ratios = tilt + np.log((k + size) / (k + 1) / (1 + size / counts.size))
        return softmax(np.append(0, np.cumsum(log_ratios))) + 1e-300

    def divergence(point: Floats) -> float:
        expected = np.add.reduceat(shape(point * scale), starts)
        return float(xlogy(shares, shares * expected.sum() / expected).sum())

    scale = np.array([1, 1 / counts.size])
    bounds = [(-7, 12), (-8 * counts.size, 8 * counts.size)]
    best = minimize(divergence, np.zeros(2), method="SLSQP", bounds=bounds, tol=1e-10)
    return 2 * seen.sum() * max(0, best.fun), shape(best.x * scale)

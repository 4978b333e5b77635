"""Where two recorded distributions differ."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from stepdensity.results.answers.questions import Answers

_MAX_RUNS, _VALUES_IN_RUN = 40, 10


class Region(NamedTuple):
    """A stretch where two distributions credibly differ. At an atom, `start` equals `end`.

    Attributes
    ----------
    start, end : float
    sign : int
        1 where the first distribution is the higher, and −1 where the second is.
    """

    start: float
    end: float
    sign: int


def recorded_regions(
    a: Answers, b: Answers, rows: tuple[np.ndarray, np.ndarray], prob: float
) -> list[Region]:
    """Compare the probabilities of all stretches of values at once. `rows` pair the draws."""
    pair = a.distribution, b.distribution
    sizes = np.array([fit.recording.parts[0].sum() for fit in (a, b)])
    seen = [side.atoms for side in pair] + [side.sample.upper for side in pair if side.sample]
    values = np.unique(np.concatenate([*seen, *(s.cuts[1:-1] for s in pair if not s.sample)]))
    pooled = np.average([side.cdf(values) for side in pair], axis=0, weights=sizes)
    runs = int(np.clip(sizes.min() / _VALUES_IN_RUN, 2, _MAX_RUNS))
    large = np.flatnonzero(np.diff(pooled, prepend=0) >= 1 / runs)  # each is a run by itself
    lasts = np.r_[pooled.searchsorted(np.arange(1, runs) / runs), large, large - 1]
    lasts = np.unique(lasts[(lasts >= 0) & (lasts < values.size - 1)])
    cuts = np.r_[-np.inf, values[lasts], np.inf]

    begin, stop = np.triu_indices(cuts.size, 1)  # every stretch of whole runs
    below = np.array([side.cdf(cuts) for side in pair])
    masses, drawn = below[:, stop] - below[:, begin], pair[0].cdf_draws(cuts)[rows[0]]
    drawn = drawn - pair[1].cdf_draws(cuts)[rows[1]]
    gap, shared = masses[0] - masses[1], np.average(masses, axis=0, weights=sizes).clip(0, 1)
    strays = drawn[:, stop] - drawn[:, begin] - gap
    # A stretch that one sample lacks by chance is no surer than if both had it.
    error = np.maximum(strays.std(axis=0), np.sqrt(shared * (1 - shared) * np.sum(1 / sizes)))
    error = error.clip(1e-12)
    reach = np.quantile(np.abs(strays / error).max(axis=1), prob)
    signs = np.zeros(cuts.size - 1, dtype=int)
    for sign in -1, 1:
        credible = sign * gap > reach * error
        signs += sign * _in_shortest(begin[credible], stop[credible], signs.size)

    starts, ends = values[np.append(0, lasts + 1)], values[np.append(lasts, -1)]
    is_atom = (starts == ends) & np.isin(starts, np.append(pair[0].atoms, pair[1].atoms))
    alike = groupby(range(signs.size), lambda i: (signs[i], i if is_atom[i] else None))
    joined = [(int(sign), list(members)) for (sign, _), members in alike if sign]
    return [Region(float(starts[run[0]]), float(ends[run[-1]]), sign) for sign, run in joined]


def _in_shortest(begin: np.ndarray, stop: np.ndarray, runs: int) -> np.ndarray:
    """Say which runs lie in one of the stretches that holds no other."""
    shortest = ((begin[:, None] <= begin) & (stop[:, None] >= stop)).sum(axis=1) == 1
    run = np.arange(runs)[:, None]
    return ((begin[shortest] <= run) & (run < stop[shortest])).any(axis=1)

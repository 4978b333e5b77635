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
    """Compare the probabilities of runs of values, all at once. `rows` pair the two fits' draws."""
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

    masses = np.array([np.diff(side.cdf(cuts)) for side in pair])
    first, second = (np.diff(side.cdf_draws(cuts))[r] for side, r in zip(pair, rows, strict=True))
    gap, shared = masses[0] - masses[1], np.average(masses, axis=0, weights=sizes)
    # A run that one sample lacks by chance is no surer than if both had it.
    error = np.maximum(
        (first - second).std(axis=0), np.sqrt(shared * (1 - shared) * np.sum(1 / sizes))
    )
    error = error.clip(1e-300)
    reach = np.quantile(np.abs((first - second - gap) / error).max(axis=1), prob)
    signs = np.sign(gap) * (np.abs(gap) > reach * error)

    starts, ends = values[np.append(0, lasts + 1)], values[np.append(lasts, -1)]
    is_atom = (starts == ends) & np.isin(starts, np.append(pair[0].atoms, pair[1].atoms))
    alike = groupby(range(signs.size), lambda i: (signs[i], i if is_atom[i] else None))
    joined = [(int(sign), list(members)) for (sign, _), members in alike if sign]
    return [Region(float(starts[run[0]]), float(ends[run[-1]]), sign) for sign, run in joined]

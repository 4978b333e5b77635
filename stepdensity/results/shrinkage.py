"""Each unit's true value, given its own reading and the distribution of all of them."""

from typing import Any

import numpy as np

from stepdensity.data.counting.values import as_column, floats
from stepdensity.data.incomplete.noise import NOISES, Noise, bin_probabilities
from stepdensity.data.incomplete.rows import as_readings, is_blank
from stepdensity.errors import DataError
from stepdensity.inference.bands import check_band
from stepdensity.models.arrays import Floats
from stepdensity.results.answers.distribution import Distribution
from stepdensity.results.answers.estimate import Estimate

_DRAWS = 200
_BATCH = 2_000  # readings at once


def true_values(distribution: Distribution, x: Any, prob: float, **stated: Any) -> Estimate:
    """Return the posterior of each reading's true value; see `Fit.true_values`."""
    check_band(prob)
    given = [key for key, noise in NOISES.items() if stated[noise.column] is not None]
    if len(given) != 1:
        raise TypeError("give exactly one of error, trials and exposure")
    if distribution.atoms.size or distribution.periodic:
        raise DataError("true values need a fit with no atoms and no period")
    noise, shape = NOISES[given[0]], np.shape(x)
    x, amounts = (
        floats(as_column(c, name), name)
        for name, c in (("x", x), (noise.column, stated[noise.column]))
    )
    if amounts.size not in (1, x.size):
        raise DataError(
            f"{noise.column} must be a number, or have one entry for each of the {x.size:,} values"
        )
    missing = is_blank({"x": x, noise.column: amounts})
    values, dispersions = as_readings(
        given[0], np.where(missing, 0, x), np.where(missing, 1, amounts)
    )
    rows, index = np.unique(values + 1j * dispersions, return_inverse=True)
    answers = np.tile(rows.real, (3, 1))
    heights = distribution.height_draws[:: max(1, len(distribution.height_draws) // _DRAWS)]
    noisy = np.flatnonzero(rows.imag > 0)
    for batch in (noisy[start : start + _BATCH] for start in range(0, noisy.size, _BATCH)):
        own = rows.real[batch], rows.imag[batch]
        answers[:, batch] = _posterior(noise, *own, distribution.edges, heights, prob)
    parts: Any = [np.where(missing, np.nan, part[index]).reshape(shape[:1])[()] for part in answers]
    return Estimate(*parts)


def _posterior(
    noise: Noise, values: Floats, dispersions: Floats, edges: Floats, heights: Floats, prob: float
) -> Floats:
    """Within a bin the prior is flat, so there the posterior has the likelihood's own shape."""
    likelihood = noise.likelihood(values, dispersions)
    areas = bin_probabilities(likelihood, edges)
    if (lost := ~(areas @ heights.min(axis=0) > 0)).any():
        raise DataError(
            f"no value that the fit allows could have given the reading {values[lost][0]:g}"
        )
    scaled = areas / areas.max(axis=1, keepdims=True)
    masses = scaled * (1 / (scaled @ heights.T) @ heights) / len(heights)

    inside = edges.clip(*noise.support)
    pull = -np.diff(noise.stein(inside, dispersions[:, None]) * likelihood.pdf(inside))
    means = (likelihood.mean() + pull / (areas + 1e-300)).clip(edges[:-1], edges[1:])

    below, levels = masses.cumsum(axis=1), np.array([1 - prob, 1 + prob]) / 2
    bins = (below[:, :, None] < levels).sum(axis=1).clip(max=edges.size - 2)
    top, mass, area = (np.take_along_axis(part, bins, axis=1) for part in (below, masses, areas))
    rest, stop = (top - levels) / mass * area, edges[bins + 1]
    from_left, from_right = likelihood.cdf(stop) - rest, likelihood.sf(stop) + rest
    limits = np.where(
        from_left < 0.5, likelihood.ppf(from_left.clip(0)), likelihood.isf(from_right.clip(max=1))
    )
    lower, upper = limits.clip(edges[bins], stop).T
    mean = np.vecdot(masses, means)
    return np.stack([mean, np.minimum(lower, mean), np.maximum(upper, mean)])

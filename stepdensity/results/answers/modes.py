"""Peaks of the estimate, and how often the posterior's draws have them."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stepdensity.models.arrays import Floats, midpoints
from stepdensity.results.answers.distribution import Distribution

MIN_DIP = 0.1
MIN_PROBABILITY = 0.1
_DRAWS = 1000


class Mode(NamedTuple):
    """A peak of the density.

    Attributes
    ----------
    location : float
    probability : float
        The share of draws with a prominent peak between the valleys on either side of it.
    """

    location: float
    probability: float


def find_modes(distribution: Distribution, n: float, known: tuple[float, float]) -> list[Mode]:
    """Return the modes from left to right, for a density estimated from `n` values.

    Outside `known` the data say nothing of the shape, so the density there may be any height.
    """
    if not distribution.continuous:
        return []
    edges, mean = distribution.edges, distribution.mean_heights / distribution.share
    min_mass = float(np.clip(5 / max(n, 1), 0.001, 0.02))

    untold = (edges[1:] > known[1]) | (edges[:-1] < known[0])

    def peaks(heights: Floats, mass: float) -> tuple[np.ndarray, np.ndarray]:
        walled = np.where(untold, 2 * heights.max(axis=1, keepdims=True), heights)
        rows, bins = _prominent_peaks(distribution, walled, mass)
        return rows[~untold[bins]], bins[~untold[bins]]

    # Averaging flattens a small peak whose place is uncertain.
    tops = np.sort(peaks(mean[None], min_mass / 4)[1])
    if not tops.size:
        return []
    draws = distribution.height_draws[:: max(1, len(distribution.height_draws) // _DRAWS)]
    rows, bins = peaks(draws / distribution.share, min_mass)
    seen = np.zeros((len(draws), tops.size), dtype=bool)
    seen[rows, _basins(mean, tops, distribution.periodic)[bins]] = True
    return [
        Mode(_summit(distribution, top), float(probability))
        for top, probability in zip(tops, seen.mean(axis=0), strict=True)
        if probability >= MIN_PROBABILITY
    ]


def _prominent_peaks(
    distribution: Distribution, heights: Floats, mass: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the row and the bin of each prominent peak in rows of `heights`.

    It must stand above its saddle by a share `MIN_DIP`, which leaves out ripples on a plateau,
    and have `mass` above the saddle, which leaves out those in the tails.
    """
    from scipy.signal import peak_prominences, peak_widths  # slow to import

    edges, k = distribution.edges, heights.shape[1]
    starts = np.zeros(len(heights), dtype=int)
    masses = heights * np.diff(edges)
    if distribution.periodic:  # cut each circle open at its lowest bin
        starts, edges = heights.argmin(axis=1), np.append(edges, edges[1:] + np.ptp(edges))
        turned = np.arange(len(heights))[:, None], (starts[:, None] + np.arange(k)) % k
        heights, masses = heights[turned], masses[turned]
    # The rows are searched as one line. A slight tilt breaks ties, zeros let a peak lie at an end
    # of the support, and an infinite wall keeps each row from the next.
    padded = np.pad(heights * np.linspace(1, 1 + 1e-12, k), [(0, 0), (1, 2)])
    if distribution.periodic:  # a circle has no ends to fall to, so a flat one has no peak
        padded[:, [0, -2]] = (1 - 1e-12) * heights[:, :1]
    highest = padded.max(axis=1)
    padded[:, -1] = np.inf
    middle, line = padded[:, 1:-2], padded.ravel()
    rows, bins = np.nonzero((middle > padded[:, :-3]) & (middle > padded[:, 2:-1]))
    origins = rows * (k + 3)
    tops = origins + bins + 1
    shape = peak_prominences(line, tops)
    _, saddles, left, right = peak_widths(line, tops, 1 - 1e-9, shape)
    first, stop = left.astype(int) - origins, np.ceil(right).astype(int) - 1 - origins
    below = np.pad(masses.cumsum(axis=1), [(0, 0), (1, 0)])
    widths = edges[starts[rows] + stop] - edges[starts[rows] + first]
    excess = below[rows, stop] - below[rows, first] - saddles * widths
    kept = (shape[0] >= MIN_DIP * line[tops]) & ((excess >= mass) | (line[tops] == highest[rows]))
    return rows[kept], (bins + starts[rows])[kept] % k


def _basins(heights: Floats, tops: np.ndarray, periodic: bool) -> np.ndarray:
    """Say which of the `tops` each bin belongs to, by cutting at the valleys between them."""
    valleys = [a + heights[a:b].argmin() for a, b in pairwise(tops)]
    bins = np.arange(heights.size)
    basins = np.searchsorted(valleys, bins)
    if periodic:
        seam = np.r_[bins[tops[-1] :], bins[: tops[0]]]
        valley = heights[seam].argmin()
        basins[seam[:valley]], basins[seam[valley:]] = tops.size - 1, 0
    return basins


def _summit(distribution: Distribution, top: int) -> float:
    """Return the highest point between the centres of the bins on either side of `top`."""
    edges = distribution.edges
    centres = np.r_[edges[0], midpoints(edges), edges[-1]]
    x = np.linspace(centres[top], centres[top + 2], 301)
    return float(x[distribution.pdf(x).argmax()])

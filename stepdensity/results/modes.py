"""Peaks of the estimate, and how often the posterior's draws have them."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stepdensity.models.arrays import Floats
from stepdensity.results.distribution import Distribution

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


def find_modes(distribution: Distribution, n: float) -> list[Mode]:
    """Return the modes from left to right, for a density estimated from `n` values."""
    if not distribution.continuous:
        return []
    edges, mean = distribution.edges, distribution.mean_heights / distribution.share
    min_mass = float(np.clip(5 / max(n, 1), 0.001, 0.02))

    def peaks(heights: Floats, mass: float = min_mass) -> np.ndarray:
        start = int(heights.argmin()) if distribution.periodic else 0
        heights, widths = np.roll(heights, -start), np.roll(np.diff(edges), -start)
        found = _prominent_peaks(heights, widths, mass)
        return np.sort((found + start) % heights.size)

    tops = peaks(mean, min_mass / 4)  # averaging flattens a small peak whose place is uncertain
    basins = _basins(mean, tops, distribution.periodic)
    draws = distribution.height_draws[:: max(1, len(distribution.height_draws) // _DRAWS)]
    seen = np.zeros((len(draws), tops.size), dtype=bool)
    for row, heights in zip(seen, draws, strict=True):
        row[basins[peaks(heights / distribution.share)]] = True
    low, high = distribution.known  # the data say nothing of the shape inside an open bucket
    return [
        Mode(_summit(distribution, top), float(probability))
        for top, probability in zip(tops, seen.mean(axis=0), strict=True)
        if probability >= MIN_PROBABILITY and edges[top] < high and edges[top + 1] > low
    ]


def _prominent_peaks(heights: Floats, widths: Floats, mass: float) -> np.ndarray:
    """Return the peaks that stand above their saddle by a share `MIN_DIP`, with `mass` above it.

    The first condition leaves out ripples on a plateau, and the second those in the tails.
    """
    from scipy.signal import find_peaks  # slow to import

    # A slight tilt breaks ties; the zeros let a peak lie at an end of the support.
    padded = np.concatenate([[0], heights * np.linspace(1, 1 + 1e-12, heights.size), [0]])
    tops, shape = find_peaks(padded, prominence=MIN_DIP * padded, width=0, rel_height=1 - 1e-9)
    first, stop = shape["left_ips"].astype(int), np.ceil(shape["right_ips"]).astype(int) - 1
    excess = [
        (heights[a:b] - saddle) @ widths[a:b]
        for a, b, saddle in zip(first, stop, shape["width_heights"], strict=True)
    ]
    return tops[(np.array(excess) >= mass) | (padded[tops] == padded.max())] - 1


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
    edges = distribution.edges
    x = np.linspace(edges[max(top - 1, 0)], edges[min(top + 2, edges.size - 1)], 301)
    return float(x[distribution.pdf(x).argmax()])

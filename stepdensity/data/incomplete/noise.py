"""Readings that scatter about each unit's true value, by a known law.

A reading is a value whose mean is the true one, θ, and whose variance is a dispersion φ times V(θ):

| noise | value | φ | V(θ) |
| normal | x | s² | 1 |
| binomial | k/n | 1/n | θ(1 − θ) |
| Poisson | k/t | 1/t | θ |
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from stepdensity.data.incomplete.pairs import group_means, group_numbers
from stepdensity.models import Likelihood, Partition
from stepdensity.models.arrays import Floats, Indices, midpoints
from stepdensity.models.observations import Cells

_FEW_ROWS = 300
_PILOT_BINS, _PILOT_VALUES = 200, 2000
_VALUE_STEP = 0.75  # in standard errors, of the readings that one pair of rows stands for
_SPREAD_STEP = 0.15  # in the log of the standard error


class Noise(NamedTuple):
    """A law of readings.

    Attributes
    ----------
    column : str
        The argument that gives each reading's dispersion.
    support : (float, float)
        Of the true values.
    stabilised : callable
        A scale on which the variance is φ.
    truth : callable
        Given `scipy.stats`, values and φ: the likelihood of θ, as a distribution.
    stein : callable
        Given θ and φ: the τ for which (θ − mean) × that density is the slope of −τ × the density.
    """

    column: str
    support: tuple[float, float]
    stabilised: Callable[[Floats], Floats]
    truth: Callable[[Any, Floats, Floats], Any]
    stein: Callable[[Floats, Floats], Floats]

    def likelihood(self, values: Floats, dispersions: Floats) -> Any:
        """Return the likelihood of each reading's true value, along the first of two axes."""
        from scipy import stats  # slow to import

        return self.truth(stats, values[:, None], dispersions[:, None])

    def grouping(
        self, values: Floats, dispersions: Floats, coarseness: int
    ) -> tuple[Floats, Floats]:
        """Return keys for readings within a share of a standard error, which grows by √2 a step."""
        step = 2 ** (coarseness / 2 - 10)
        return self.keys(values, np.sqrt(dispersions), step, min(step, _SPREAD_STEP))

    def keys(
        self, values: Floats, errors: Floats, value_step: float, spread_step: float
    ) -> tuple[Floats, Floats]:
        """Return keys for readings with like `errors` on the stabilised scale, and like values."""
        spreads = np.round(np.log(errors) / spread_step)
        return np.round(
            self.stabilised(values) / np.exp(spreads * spread_step) / value_step
        ), spreads


NOISES = {
    "normal": Noise(
        "error",
        (-np.inf, np.inf),
        lambda x: x,
        lambda stats, x, phi: stats.norm(x, np.sqrt(phi)),
        lambda theta, phi: phi + 0 * theta,
    ),
    "binomial": Noise(
        "trials",
        (0.0, 1.0),
        lambda x: 2 * np.arcsin(np.sqrt(x)),
        lambda stats, x, phi: stats.beta(x / phi + 1, (1 - x) / phi + 1),
        lambda theta, phi: theta * (1 - theta) / (1 / phi + 2),
    ),
    "Poisson": Noise(
        "exposure",
        (0.0, np.inf),
        lambda x: 2 * np.sqrt(x),
        lambda stats, x, phi: stats.gamma(x / phi + 1, scale=phi),
        lambda theta, phi: theta * phi,
    ),
}


def bin_probabilities(likelihood: Any, edges: Floats) -> Floats:
    """Return the integral of each row's `Noise.likelihood` over each bin."""
    below, above, widths = likelihood.cdf(edges), likelihood.sf(edges), np.diff(edges)
    areas = np.where(below[:, 1:] < 0.5, np.diff(below), -np.diff(above))
    narrow = widths < 1e-4 * likelihood.std()  # the difference has lost its digits
    return (
        np.where(narrow, widths * likelihood.pdf(edges[:-1] + widths / 2), areas)
        if narrow.any()
        else areas
    )


@dataclass(frozen=True)
class Readings:
    """Rows of A for noisy values: the law of the noise, averaged over each bin."""

    noise: str
    values: Floats
    dispersions: Floats
    counts: Floats
    support: tuple[float, float]

    @cached_property
    def cells(self) -> Cells:
        """Values at the quantiles of a pilot estimate, which lays the bins where the truth is.

        The pilot is √n steps of EM, which narrow it to about the least spread that n readings can
        show. Readings at a bound, such as counts of zero, can show far less, so it starts with
        bins as narrow as their pooled likelihood.
        """
        noise, (low, high), n = NOISES[self.noise], self.support, self.counts.sum()
        values, dispersions, _ = self._compressed(np.sqrt(self.dispersions))
        likelihood = noise.likelihood(values, dispersions)
        spread = likelihood.std().min()
        edges = np.unique(likelihood.ppf(np.linspace(0.02, 0.98, _PILOT_BINS // 4)).clip(low, high))
        edges = edges[(_fine_at_ends(_PILOT_BINS) * (edges.size - 1)).astype(int)]
        for bound, inward in (low, 1), (high, -1):
            if np.isfinite(bound) and (inward * (values - bound) < 2 * spread).any():
                edges = np.append(
                    edges, bound + inward * spread * np.r_[0, np.geomspace(0.03 / n, 1, 40)]
                )
        partition = Partition(np.unique(edges.clip(low, high)))
        rows, masses = self.on(partition), np.full(partition.k, 1 / partition.k)
        for _ in range(int(np.clip(np.sqrt(n), 5, 300))):
            masses = rows.expected(masses) / n
        size = int(np.clip(n, 10, _PILOT_VALUES))
        levels = _fine_at_ends(size) if n > size else np.linspace(0, 1, size + 1)
        points = np.interp(midpoints(levels), np.append(0, masses.cumsum()), partition.edges)
        return Cells(points, points, n * np.diff(levels))

    def on(self, partition: Partition) -> Likelihood:
        """Return the rows, whose number grows with the bins and not with the readings."""
        noise = NOISES[self.noise]
        widths = np.diff(noise.stabilised(partition.edges.clip(*noise.support)))
        blur = np.hypot(np.sqrt(self.dispersions), widths[partition.bins(self.values)] / 2)
        values, dispersions, counts = self._compressed(blur)
        areas = bin_probabilities(noise.likelihood(values, dispersions), partition.edges)
        return Likelihood.of_kernels(areas / partition.widths, counts)

    def _compressed(self, errors: Floats) -> tuple[Floats, Floats, Floats]:
        """Put two rows in place of like readings, with the same mean and variance."""
        if self.counts.size <= _FEW_ROWS:
            return self.values, self.dispersions, self.counts
        noise = NOISES[self.noise]
        group: Indices = group_numbers(*noise.keys(self.values, errors, _VALUE_STEP, _SPREAD_STEP))
        means, dispersions = (
            group_means(group, x, self.counts) for x in (self.values, self.dispersions)
        )
        spreads = np.sqrt(group_means(group, (self.values - means[group]) ** 2, self.counts))
        counts, two = np.bincount(group, self.counts), spreads > 0
        values = np.append(means - spreads, (means + spreads)[two]).clip(*noise.support)
        counts = counts / (1 + two)
        return values, np.append(dispersions, dispersions[two]), np.append(counts, counts[two])


def _fine_at_ends(steps: int) -> Floats:
    return np.sin(np.linspace(0, np.pi / 2, steps + 1)) ** 2

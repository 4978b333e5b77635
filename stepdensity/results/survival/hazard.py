"""The hazard of the smooth density: the estimate's, times a ratio for each bin in each draw."""

from functools import cached_property

import numpy as np

from stepdensity.errors import DataError
from stepdensity.inference.bands import BandKind, check_band
from stepdensity.models.arrays import Floats, midpoints
from stepdensity.results.answers.density import band_around
from stepdensity.results.answers.distribution import Distribution


class Hazard:
    """f(t) / P(X > t), for the values before they were rounded. Methods take arrays of floats."""

    def __init__(self, distribution: Distribution, seen: tuple[float, float]) -> None:
        if distribution.periodic or not distribution.continuous:
            raise DataError("a hazard needs a density on a line; this fit has none")
        self._distribution, self._seen = distribution, seen

    def __call__(self, t: Floats) -> Floats:
        """Return the estimate, which is NaN where nothing survives."""
        distribution = self._distribution
        beyond = distribution.atom_masses @ (distribution.atoms[:, None] > t.ravel())
        survival = distribution.share * distribution.smooth.sf(t) + beyond.reshape(t.shape)
        with np.errstate(divide="ignore", invalid="ignore"):
            return distribution.pdf(t) / np.where(survival > 0, survival, np.nan)

    def ratios_at(self, t: Floats) -> Floats:
        """Return each draw's hazard over the estimate's, with shape (draws, *t.shape)."""
        return self._distribution.between_centres(self._ratios, t)

    def band(self, t: Floats, prob: float, kind: BandKind) -> tuple[Floats, Floats]:
        """Return a band. A simultaneous one holds the curve over the range of the data."""
        check_band(prob, kind)
        if kind == "ball":
            raise ValueError("a hazard has no credible ball; use kind='simultaneous'")
        edges, ones = self._distribution.edges, np.ones(self._ratios.shape[1])
        limits = band_around(
            ones, self._ratios, prob, "pointwise" if kind == "simultaneous" else kind
        )
        if kind == "simultaneous":
            inside = (edges[1:] > self._seen[0]) & (edges[:-1] < self._seen[1])
            limits[:, inside] = band_around(ones[inside], self._ratios[:, inside], prob, kind)
        lower, upper = self(t) * self._distribution.between_centres(limits, t)
        untold = self.untold(t)
        return np.where(untold, 0.0, lower), np.where(untold, np.inf, upper)

    def untold(self, t: Floats) -> np.ndarray:
        """Say which times lie where the data give the mass and nothing of its shape."""
        lower, upper, shares = self._distribution.unresolved
        return ((t[..., None] > lower) & (t[..., None] < upper) & (shares == 1)).any(axis=-1)

    @cached_property
    def _ratios(self) -> Floats:
        distribution = self._distribution
        masses = distribution.height_draws * np.diff(distribution.edges)
        survival = masses[:, ::-1].cumsum(axis=1)[:, ::-1] - masses / 2 + 1e-300
        survival += distribution.atom_draws @ (
            distribution.atoms[:, None] > midpoints(distribution.edges)
        )
        return distribution.ratios * survival.mean(axis=0) / survival

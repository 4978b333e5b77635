"""The smooth density underneath the recorded values, and the posterior's draws around it."""

from functools import cached_property
from typing import Any, Literal

import numpy as np

from stepdensity.inference.bands import BandKind, check_band, credible_band
from stepdensity.models.arrays import Floats, midpoints
from stepdensity.smoothing import smooth_estimate
from stepdensity.smoothing.spline import SplineDensity


class Density:
    """A draw is the estimate times a ratio for each bin. Methods take arrays of floats.

    Parameters
    ----------
    edges : shape (k + 1,)
        Empty where there are only atoms.
    heights : shape (draws, k)
        Each draw integrates to one.
    atoms : shape (atoms,)
        Increasing.
    atom_masses : shape (atoms,)
    atom_draws : shape (draws, atoms)
    periodic : bool
    """

    def __init__(
        self,
        edges: Floats,
        heights: Floats,
        atoms: Floats,
        atom_masses: Floats,
        atom_draws: Floats,
        *,
        periodic: bool = False,
    ) -> None:
        self.edges, self.periodic = edges, periodic
        self.atoms, self.atom_masses, self.atom_draws = atoms, atom_masses, atom_draws
        self.continuous = edges.size > 0
        self.share = float(1 - atom_masses.sum()) if self.continuous else 0.0
        self.unit_heights = heights
        self._limits: dict[tuple[str, float, str], Floats] = {}

    @cached_property
    def mean_heights(self) -> Floats:
        """The step estimate, which integrates to `share`."""
        return self.share * self.unit_heights.mean(axis=0)

    @cached_property
    def height_draws(self) -> Floats:
        """Draws of the heights, each scaled to what its atoms leave."""
        if not self.atoms.size:
            return self.unit_heights
        return self.unit_heights * (1 - self.atom_draws.sum(axis=1, keepdims=True)).clip(0)

    @cached_property
    def ratios(self) -> Floats:
        """Each draw's heights over the mean heights."""
        mean = self.mean_heights
        return np.divide(
            self.height_draws, mean, out=np.ones_like(self.unit_heights), where=mean > 0
        )

    @cached_property
    def smooth(self) -> SplineDensity:
        """The estimate without its atoms, which integrates to one."""
        return smooth_estimate(self.edges, self.unit_heights.mean(axis=0), periodic=self.periodic)

    def pdf(self, x: Floats) -> Floats:
        """Return the density, which integrates to `share`."""
        if not self.continuous:
            return np.where(np.isnan(x), np.nan, 0.0)
        return self.share * np.asarray(self.smooth.pdf(self.wrap(x)[1] if self.periodic else x))

    def wrap(self, x: Floats) -> tuple[Floats, Floats]:
        """Split `x` into whole periods and a point of the first; the period's end stays put."""
        start, end = self.edges[[0, -1]]
        outside = np.isfinite(x) & ((x < start) | (x > end))
        turns = np.where(outside, np.floor((x - start) / (end - start)), 0)
        return turns, np.where(outside, (x - turns * (end - start)).clip(start, end), x)

    def pdf_draws(self, x: Floats) -> Floats:
        """Return each draw's density at the points `x`, with shape (draws, points)."""
        if not self.continuous:
            return np.zeros((len(self.atom_draws), x.size))
        return self.pdf(x) * self.between_centres(self.ratios, x)

    def pdf_band(self, x: Floats, prob: float, kind: BandKind) -> tuple[Floats, Floats]:
        """Return the limits of a credible band for the density at `x`."""
        if not self.continuous:
            check_band(prob, kind)
            return self.pdf(x), self.pdf(x)
        if kind == "ball":  # the ball is a set of step densities
            inside = (x >= self.edges[0]) & (x <= self.edges[-1])
            bins = np.searchsorted(self.edges[1:-1], x, side="right")
            lower, upper = self.limits("heights", prob, kind)[:, bins] * inside
            return lower, upper
        lower, upper = self.pdf(x) * self.between_centres(self.limits("ratios", prob, kind), x)
        return lower, upper

    def limits(self, of: Literal["heights", "ratios"], prob: float, kind: BandKind) -> Floats:
        """Return a band for the bins' heights or ratios."""
        check_band(prob, kind)
        if (of, prob, kind) not in self._limits:
            centre, draws = self.mean_heights, self.height_draws
            if of == "ratios":
                centre, draws = np.ones_like(centre), self.ratios
            self._limits[of, prob, kind] = band_around(centre, draws, prob, kind)
        return self._limits[of, prob, kind]

    def between_centres(self, rows: Floats, x: Floats) -> Floats:
        """Interpolate rows of values, one for each bin, between the bins' centres.

        At an edge, each neighbour counts by its mass. Otherwise an unsure sliver beyond a cliff
        would give the band a horn.
        """
        mode: Any = "wrap" if self.periodic else "edge"
        rows = np.pad(rows, [(0, 0), (1, 1)], mode=mode)
        masses = np.pad(self.mean_heights * np.diff(self.edges), 1, mode=mode) + 1e-300
        knots = np.insert(self.edges, range(1, self.edges.size), midpoints(self.edges))
        columns = np.arange(1, knots.size + 1) / 2
        columns[::2] += masses[1:] / (masses[:-1] + masses[1:]) - 0.5
        x = self.wrap(x)[1] if self.periodic else x
        if len(rows) <= 2:  # few rows and perhaps millions of points
            return np.array([np.interp(x, knots, row) for row in at_positions(rows, columns)])
        return at_positions(rows, np.interp(x, knots, columns))


def band_around(centre: Floats, draws: Floats, prob: float, kind: BandKind) -> Floats:
    """Return a band that holds `centre`, and is not negative."""
    lower, upper = credible_band(draws, prob=prob, kind=kind)
    return np.stack([lower.clip(0, centre), np.maximum(upper, centre)])


def at_positions(rows: Floats, positions: Floats) -> Floats:
    """Interpolate each row at fractional column numbers."""
    left = np.asarray(positions).astype(int)
    right = np.minimum(left + 1, rows.shape[1] - 1)
    return rows[:, left] + (positions - left) * (rows[:, right] - rows[:, left])

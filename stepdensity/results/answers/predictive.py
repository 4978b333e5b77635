"""The distribution of the next row: the posterior mean of the recorded distribution."""

from functools import cached_property

import numpy as np

from stepdensity.data.recording.rounding import precision
from stepdensity.models.arrays import Floats
from stepdensity.results.answers.blend import Blend
from stepdensity.results.answers.density import Density
from stepdensity.results.answers.lattice import Exact


class Predictive:
    """A smooth part put through the lattice, and jumps at the atoms and the ties.

    Attributes
    ----------
    values, jumps : shape (values,)
    """

    def __init__(self, density: Density, lattice: Exact, blend: Blend) -> None:
        self._density, self._lattice, self._levels = density, lattice, blend.levels
        self.values, index = np.unique(np.append(density.atoms, blend.values), return_inverse=True)
        masses = np.append(density.atom_masses, density.share * blend.jumps)
        self.jumps = np.bincount(index, masses).astype(float)
        self._jumped = np.append(0, self.jumps.cumsum())
        self._spread = density.share * (blend.carried + blend.filled)

    @cached_property
    def ends(self) -> tuple[float, float]:
        """The least and greatest possible values."""
        edges = self._density.edges
        points = np.r_[self._lattice.rounded(np.append(edges[:1], edges[-1:])), self.values]
        return float(points.min()), float(points.max())

    def cdf(self, x: Floats) -> Floats:
        """Return P(X ≤ x)."""
        mass = self._smooth_below(self._lattice.boundary(x))
        if self.values.size:
            mass = mass + self._jumped[self.values.searchsorted(x, "right")]
        return np.where(x >= self.ends[1], 1.0, np.minimum(mass, 1))

    def sf(self, x: Floats) -> Floats:
        """Return P(X > x)."""
        mass = self._smooth_above(self._lattice.boundary(x))
        if self.values.size:
            mass = mass + (self._jumped[-1] - self._jumped[self.values.searchsorted(x, "right")])
        return np.where(x < self.ends[0], 1.0, np.minimum(mass, 1))

    def between(self, a: Floats, b: Floats) -> Floats:
        """Return P(a < X ≤ b), from whichever end keeps more digits."""
        start = self.cdf(a)
        return np.where(start > 0.5, self.sf(a) - self.sf(b), self.cdf(b) - start)

    def smooth_between(self, a: Floats, b: Floats) -> Floats:
        """Return the smooth part's mass between two true values."""
        start = self._smooth_below(a)
        upper = self._smooth_above(a) - self._smooth_above(b)
        return np.where(start > self._spread[-1] / 2, upper, self._smooth_below(b) - start).clip(0)

    def pmf(self, x: Floats) -> Floats:
        """Return P(X = x), for any x that differs from a value only by floating-point error."""
        mass = self.smooth_between(*self._lattice.cells(x))
        if not self.values.size:
            return mass
        at = ((self.values[1:] + self.values[:-1]) / 2).searchsorted(x)
        tolerance = 4 * max(precision(self.values), np.finfo(float).eps) * np.abs(self.values[at])
        return mass + self.jumps[at] * (np.abs(x - self.values[at]) <= tolerance)

    def ppf(self, q: Floats) -> Floats:
        """Return the least x with P(X ≤ x) ≥ q."""
        passed = self._tops.searchsorted(q - 1e-15)
        x = np.append(self.values, self.ends[1])[passed]
        if self._density.continuous:
            level = np.interp(q - self._jumped[passed], self._spread, self._levels)
            inside = self._lattice.rounded(np.asarray(self._density.smooth.ppf(level)))
            floor = np.append(-np.inf, self.values)[passed]
            at_jump = q - 1e-15 > np.append(self._tops - self.jumps, np.inf)[passed]
            x = np.where(at_jump, x, np.clip(inside, floor, x))
        return np.where((q >= 0) & (q <= 1), x, np.nan)

    @cached_property
    def _tops(self) -> Floats:
        return self.cdf(self.values)

    def _smooth_below(self, true: Floats) -> Floats:
        if not self._density.continuous:
            return np.where(np.isnan(true), np.nan, 0.0)
        return np.interp(self._density.smooth.cdf(true), self._levels, self._spread)

    def _smooth_above(self, true: Floats) -> Floats:
        if not self._density.continuous:
            return np.where(np.isnan(true), np.nan, 0.0)
        levels, spread = 1 - self._levels[::-1], self._spread[-1] - self._spread[::-1]
        return np.interp(self._density.smooth.sf(true), levels, spread)

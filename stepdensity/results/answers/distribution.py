"""The estimated distribution, and the posterior's draws around it.

Cut the line into pieces: the bins, split at the atoms, and the atoms themselves. A draw is the
estimate with each piece's probability changed to the drawn one. So its distribution function is
G(F(x)), where F is the estimate's and G is piecewise linear, and every answer agrees with every
other by construction.
"""

from functools import cached_property
from typing import Any, Literal

import numpy as np

from stepdensity.inference.bands import BandKind, check_band, credible_band
from stepdensity.models.arrays import Floats, midpoints
from stepdensity.results.answers.estimate import Estimate
from stepdensity.smoothing import smooth_estimate

type Curve = Literal["pdf", "cdf"]


class Distribution:
    """A smooth density with atoms, and its posterior draws. Methods take arrays of floats.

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
    known : (float, float)
        Beyond these ends lie open buckets, where the data say how much mass there is but not where.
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
        known: tuple[float, float] = (-np.inf, np.inf),
    ) -> None:
        self.edges, self.periodic, self.known = edges, periodic, known
        self.atoms, self.atom_masses, self.atom_draws = atoms, atom_masses, atom_draws
        self.continuous = edges.size > 0
        self.share = float(1 - atom_masses.sum()) if self.continuous else 0.0
        self._heights = heights
        self._atoms_below = np.append(0, atom_masses.cumsum())
        self._limits: dict[tuple[str, float, str], Floats] = {}

    @cached_property
    def mean_heights(self) -> Floats:
        """The step estimate, which integrates to `share`."""
        return self.share * self._heights.mean(axis=0)

    @cached_property
    def height_draws(self) -> Floats:
        """Draws of the heights, each scaled to what its atoms leave."""
        if not self.atoms.size:
            return self._heights
        return self._heights * (1 - self.atom_draws.sum(axis=1, keepdims=True)).clip(0)

    @cached_property
    def ratios(self) -> Floats:
        """Each draw's heights over the mean heights."""
        mean = self.mean_heights
        return np.divide(self.height_draws, mean, out=np.ones_like(self._heights), where=mean > 0)

    @cached_property
    def _smooth(self) -> Any:
        return smooth_estimate(self.edges, self._heights.mean(axis=0), periodic=self.periodic)

    def pdf(self, x: Floats) -> Floats:
        """Return the density of the continuous part."""
        return self._continuous_part("pdf", self.wrap(x)[1] if self.periodic else x)

    def wrap(self, x: Floats) -> tuple[Floats, Floats]:
        """Split `x` into whole periods and a point of the first; the period's end stays put."""
        start, end = self.edges[[0, -1]]
        outside = np.isfinite(x) & ((x < start) | (x > end))
        turns = np.where(outside, np.floor((x - start) / (end - start)), 0)
        return turns, np.where(outside, (x - turns * (end - start)).clip(start, end), x)

    def cdf(self, x: Floats) -> Floats:
        """Return P(X ≤ x)."""
        mass = self._continuous_part("cdf", x)
        if self.atoms.size:
            mass = mass + self._atoms_below[np.searchsorted(self.atoms, x, side="right")]
            mass = np.where(x >= self.ends[1], 1.0, np.minimum(mass, 1))
        return mass

    def sf(self, x: Floats) -> Floats:
        """Return P(X > x)."""
        mass = self._continuous_part("sf", x)
        if self.atoms.size:
            passed = self._atoms_below[np.searchsorted(self.atoms, x, side="right")]
            mass = np.minimum(mass + (self._atoms_below[-1] - passed), 1)
        return mass

    def ppf(self, q: Floats) -> Floats:
        """Return the least x with P(X ≤ x) ≥ q."""
        if not self.atoms.size:
            return np.asarray(self._smooth.ppf(q))
        tops = self.cdf(self.atoms)
        passed = np.searchsorted(tops, q - 1e-15)
        x = np.append(self.atoms, self.ends[1])[passed]
        if self.continuous:
            inside = self._smooth.ppf(((q - self._atoms_below[passed]) / self.share).clip(0, 1))
            floor = np.append(-np.inf, self.atoms)[passed]
            at_atom = q - 1e-15 > np.append(tops - self.atom_masses, np.inf)[passed]
            x = np.where(at_atom, x, np.clip(inside, floor, x))
        return np.where((q >= 0) & (q <= 1), x, np.nan)

    @property
    def levels(self) -> Floats:
        """The estimate's probability up to the end of each piece, where a cdf's `limits` are."""
        return self._cumulative[0]

    @cached_property
    def ends(self) -> tuple[float, float]:
        """The least and greatest possible values."""
        points = np.concatenate([self.edges, self.atoms])
        return float(points.min()), float(points.max())

    def atom_estimates(self, prob: float) -> dict[float, Estimate]:
        """Return the probability of each atom."""
        columns = zip(self.atoms.tolist(), self.atom_masses, self.atom_draws.T, strict=True)
        return {value: Estimate.from_draws(mass, draws, prob) for value, mass, draws in columns}

    def pdf_draws(self, x: Floats) -> Floats:
        """Return each draw's density at the points `x`, with shape (draws, points)."""
        if not self.continuous:
            return np.zeros((len(self.atom_draws), x.size))
        return self.pdf(x) * self._between_centres(self.ratios, x)

    def cdf_draws(self, x: Floats) -> Floats:
        """Return each draw's P(X ≤ x), with shape (draws, *x.shape)."""
        levels, drawn = self._cumulative
        return _at_positions(drawn, np.interp(self.cdf(x), levels, np.arange(levels.size)))

    def ppf_draws(self, q: Floats) -> Floats:
        """Return each draw's quantiles, with shape (draws, *q.shape)."""
        levels, drawn = self._cumulative
        inverted = np.array([np.interp(q, row, levels) for row in drawn])
        return self.ppf(inverted)

    def band(self, x: Floats, prob: float, kind: BandKind, of: Curve) -> tuple[Floats, Floats]:
        """Return the limits of a credible band at `x`."""
        check_curve(of)
        if of == "cdf":
            levels, value = self.levels, self.cdf(x)
            limits = self.limits("cdf", prob, kind)
            # Inside an open bucket, all that is known is the distribution function at its end.
            low, high = self.known
            reached = self.cdf(np.asarray(self.known))
            least = np.where(x < low, 0, np.minimum(value, reached[1]))
            most = np.where(x > high, 1, np.maximum(value, reached[0]))
            lower, upper = np.interp(least, levels, limits[0]), np.interp(most, levels, limits[1])
            return np.minimum(lower, value), np.maximum(upper, value)
        if not self.continuous:
            check_band(prob, kind)
            return self.pdf(x), self.pdf(x)
        if kind == "ball":  # the ball is a set of step densities
            inside = (x >= self.edges[0]) & (x <= self.edges[-1])
            bins = np.searchsorted(self.edges[1:-1], x, side="right")
            lower, upper = self.limits("heights", prob, kind)[:, bins] * inside
            return lower, upper
        lower, upper = self.pdf(x) * self._between_centres(self.limits("ratios", prob, kind), x)
        return lower, upper

    def limits(
        self, of: Literal["heights", "ratios", "cdf"], prob: float, kind: BandKind
    ) -> Floats:
        """Return a band for the bins' heights or ratios, or for the cumulative probabilities."""
        check_band(prob, kind)
        if (of, prob, kind) not in self._limits:
            if of == "cdf":
                centre, draws = self._cumulative
            elif of == "heights":
                centre, draws = self.mean_heights, self.height_draws
            else:
                centre, draws = np.ones_like(self.mean_heights), self.ratios
            lower, upper = credible_band(draws, prob=prob, kind=kind)
            lower, upper = lower.clip(0, centre), np.maximum(upper, centre)
            if of == "cdf":
                lower = np.maximum.accumulate(lower)
                upper = np.minimum.accumulate(upper[::-1])[::-1].clip(max=1)
            self._limits[of, prob, kind] = np.stack([lower, upper])
        return self._limits[of, prob, kind]

    @cached_property
    def _cumulative(self) -> tuple[Floats, Floats]:
        """The estimate's and each draw's probability up to the end of each piece, from 0 to 1."""
        masses = self.mean_heights * np.diff(self.edges)
        ratios = self.ratios
        if self.atoms.size:
            cuts = np.union1d(self.edges, self.atoms) if self.continuous else self.edges
            bins = np.searchsorted(self.edges[1:-1], cuts[:-1], side="right")
            masses = np.diff(self._continuous_part("cdf", cuts)).clip(0)
            before = np.searchsorted(cuts[:-1], self.atoms)
            masses = np.insert(masses, before, self.atom_masses)
            order = np.insert(bins, before, ratios.shape[1] + np.arange(self.atoms.size))
            ratios = np.hstack([ratios, self.atom_draws / self.atom_masses])[:, order]
        totals = np.pad(np.vstack([masses, ratios * masses]).cumsum(axis=1), [(0, 0), (1, 0)])
        totals /= totals[:, -1:]
        return totals[0], totals[1:]

    def _continuous_part(self, curve: str, x: Floats) -> Floats:
        if not self.continuous:
            return np.where(np.isnan(x), np.nan, 0.0)
        return self.share * np.asarray(getattr(self._smooth, curve)(x))

    def _between_centres(self, rows: Floats, x: Floats) -> Floats:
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
            return np.array([np.interp(x, knots, row) for row in _at_positions(rows, columns)])
        return _at_positions(rows, np.interp(x, knots, columns))


def check_curve(of: str) -> None:
    """Refuse a band of anything but the density or the distribution function."""
    if of not in ("pdf", "cdf"):
        raise ValueError(f"of must be 'pdf' or 'cdf'; got {of!r}")


def _at_positions(rows: Floats, positions: Floats) -> Floats:
    """Interpolate each row at fractional column numbers."""
    left = np.asarray(positions).astype(int)
    right = np.minimum(left + 1, rows.shape[1] - 1)
    return rows[:, left] + (positions - left) * (rows[:, right] - rows[:, left])

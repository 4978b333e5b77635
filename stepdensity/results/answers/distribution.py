"""The recorded distribution, and the posterior's draws around its estimate.

Cut the line into pieces: the bins, and the larger jumps. A draw is the estimate with each piece's
probability changed to the drawn one. So its distribution function is H(Ḡ(x)), where Ḡ is the
estimate's and H is piecewise linear, and every answer agrees with every other by construction.
"""

from functools import cached_property
from typing import Literal

import numpy as np

from stepdensity.data.counting.histogram import Histogram
from stepdensity.data.recording.rounding import Grid
from stepdensity.data.recording.unresolved import Unresolved
from stepdensity.data.recording.weights import evenness
from stepdensity.inference.bands import BandKind, check_band
from stepdensity.models.arrays import Floats
from stepdensity.results.answers.blend import Blend
from stepdensity.results.answers.density import Density, at_positions, band_around
from stepdensity.results.answers.estimate import Estimate
from stepdensity.results.answers.lattice import Exact, Lattice
from stepdensity.results.answers.predictive import Predictive

type Curve = Literal["pdf", "cdf"]
type Bracket = tuple[Floats, Floats]

_TIED_SHARE = 0.1
_OWN_PIECES = 200  # for the largest jumps, and as many again to share out the rest


class Distribution(Density):
    """A density with atoms, as it is recorded.

    Parameters
    ----------
    edges, heights, atoms, atom_masses, atom_draws, periodic
        As for `Density`.
    grid : Grid, optional
        To which all but the atoms are rounded.
    sample : Histogram, optional
        The values that are not atoms. With it, they come from a Dirichlet process around the draws.
    unresolved : Unresolved, optional
        Where answers are only bracketed.
    censored_side : int
        As for `Recording`.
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
        grid: Grid | None = None,
        sample: Histogram | None = None,
        unresolved: Unresolved | None = None,
        censored_side: int = 0,
    ) -> None:
        super().__init__(edges, heights, atoms, atom_masses, atom_draws, periodic=periodic)
        self.grid, self.sample, self.censored_side = grid, sample, censored_side
        self.unresolved = Unresolved.nowhere() if unresolved is None else unresolved
        self.known = self.unresolved.known
        seen = atoms if sample is None else np.union1d(atoms, sample.values)
        self.lattice = Lattice(grid, seen, edges[[0, -1]]) if grid else Exact()

    @cached_property
    def blend(self) -> Blend:
        """How the estimate weighs the density against the sample."""
        if self.sample is None:
            return Blend.smooth()
        # Kaplan and Meier's scales come from the censoring, which F's likelihood holds already.
        trust = 1.0 if self.censored_side else evenness(self.sample)
        return Blend.of(self.smooth, self.lattice, self.sample, trust)

    @cached_property
    def predictive(self) -> Predictive:
        """The estimate."""
        return Predictive(self, self.lattice, self.blend)

    @property
    def discrete(self) -> bool:
        """Whether values other than the atoms have mass."""
        return bool(self.grid or self.blend.jumps.size)

    @property
    def tied(self) -> bool:
        """Whether so many values are tied that their probabilities say more than the density."""
        if self.sample is None:
            return False
        return bool((self.sample.repeats - 1).sum() > _TIED_SHARE * self.sample.counts.sum())

    @property
    def ends(self) -> tuple[float, float]:
        """The least and greatest possible values."""
        return self.predictive.ends

    def cdf(self, x: Floats) -> Floats:
        """Return the estimate's P(X ≤ x)."""
        return self.predictive.cdf(x)

    def ppf(self, q: Floats) -> Floats:
        """Return the estimate's quantiles."""
        return self.predictive.ppf(q)

    @cached_property
    def cuts(self) -> Floats:
        """Each piece runs from above one cut up to the next. The first is −∞ and the last ∞."""
        jumps = self.atoms
        cuts = [self.edges[1:-1], *(ends[:_OWN_PIECES] for ends in self.unresolved[:2])]
        if self.blend.weight < 1:
            jumps = np.append(jumps, self.blend.values[np.argsort(-self.blend.jumps)[:_OWN_PIECES]])
            assert self.sample is not None
            # Evenly spaced in the root of the mass beyond, as the sampling error is.
            ranks = self.sample.counts.cumsum()
            wanted = ranks[-1] * np.sin(np.linspace(0, np.pi / 2, _OWN_PIECES)) ** 2
            cuts += [self.sample.upper[ranks.searchsorted(wanted).clip(max=ranks.size - 1)]]
            cuts += [np.nextafter(self.sample.lower[:1], -np.inf)]
        inner = np.unique(np.concatenate([*cuts, jumps, np.nextafter(jumps, -np.inf)]))
        if self.grid:  # drop a cut that has no value between it and the last
            true = self.lattice.boundary(inner)
            own = np.isin(
                inner, [self.predictive.values, np.nextafter(self.predictive.values, -np.inf)]
            )
            inner = inner[(true > np.append(-np.inf, true[:-1])) | own]
        return np.r_[-np.inf, inner[np.isfinite(inner)], np.inf]

    @cached_property
    def levels(self) -> Floats:
        """The estimate's probability up to each cut."""
        return np.maximum.accumulate(self.cdf(self.cuts))

    @cached_property
    def mass_draws(self) -> Floats:
        """Each draw's probability of each piece, with shape (draws, pieces)."""
        masses = np.zeros((len(self.atom_draws), self.cuts.size - 1))
        if self.continuous:
            masses = self._without_atoms() * (1 - self.atom_draws.sum(axis=1, keepdims=True)).clip(
                0
            )
        masses[:, self.cuts.searchsorted(self.atoms) - 1] += self.atom_draws
        return masses

    def atom_estimates(self, prob: float) -> dict[float, Estimate]:
        """Return each atom's own mass, without what the density adds there by rounding."""
        columns = zip(self.atoms.tolist(), self.atom_masses, self.atom_draws.T, strict=True)
        return {value: Estimate.from_draws(mass, column, prob) for value, mass, column in columns}

    def mass_estimates(self, x: Floats, prob: float) -> dict[float, Estimate]:
        """Return the probability of recording each of `x`."""
        columns = zip(x.tolist(), self.predictive.pmf(x), self.pmf_draws(x).T, strict=True)
        return {value: Estimate.from_draws(mass, column, prob) for value, mass, column in columns}

    def pmf_draws(self, x: Floats) -> Floats:
        """Return each draw's P(X = x), with shape (draws, *x.shape)."""
        before = np.nextafter(x, -np.inf)
        return self.with_detail(self.cdf_draws(x) - self.cdf_draws(before), before, x)

    def with_detail(self, draws: Floats, a: Floats, b: Floats) -> Floats:
        """Add to draws of P(a < X ≤ b) the Dirichlet process's variation inside the end pieces."""
        if self.blend.weight == 1:
            return draws
        ends = np.array([self.cdf(a), self.cdf(b)])
        at = self.levels[1:-1].searchsorted(ends)
        cut_off, sizes = ends - self.levels[at], np.diff(self.levels)[at].clip(1e-300)
        same = at[0] == at[1]
        cut_off[1] = np.abs(cut_off[1] - same * cut_off[0])
        cut_off[0] *= ~same
        variance = (self._scales[at] * cut_off * (1 - cut_off / sizes)).sum(axis=0)
        if not (variance > 1e-12 * self._scales.min() ** 2).any():
            return draws
        # Of the smaller side, so that the draws stay between 0 and 1.
        flipped = np.mean(draws, axis=0) > 0.5
        small = np.where(flipped, 1 - draws, draws).clip(0)
        scale = (variance / small.mean(axis=0).clip(1e-300)).clip(1e-100)
        small = np.random.default_rng(1).gamma(small / scale, scale).clip(max=1)
        return np.where(flipped, 1 - small, small)

    def cdf_draws(self, x: Floats) -> Floats:
        """Return each draw's P(X ≤ x), with shape (draws, *x.shape)."""
        return self._at_levels(self.cdf(x))

    def ppf_draws(self, q: Floats) -> Floats:
        """Return each draw's quantiles, with shape (draws, *q.shape)."""
        return self.ppf(self._levels_of(q))

    def cdf_bracket(self, x: Floats) -> Bracket:
        """Return the least and greatest that each draw's P(X ≤ x) may be."""
        least, most = self._level_bracket(x)
        draws = self._at_levels(least)
        return draws, draws if most is least else self._at_levels(most)

    def quantile_bracket(self, q: Floats) -> Bracket:
        """Return the least and greatest that each draw's quantiles may be."""
        level, (lower, upper, shares) = self._levels_of(q), self.unresolved
        draws = self.ppf(level)
        if not shares.size:
            return draws, draws
        bottoms, tops = self.cdf(lower), self.cdf(upper)
        at = tops.searchsorted(level).clip(max=shares.size - 1)
        share, bottom, top = shares[at], bottoms[at], tops[at]
        inside = (level >= bottom) & (level <= top)
        early, late = ((level - share * end) / (1 - share).clip(1e-12) for end in (top, bottom))
        least = np.where(early <= bottom, lower[at], self.ppf(early.clip(0, level)))
        most = np.where(late >= top, upper[at], self.ppf(late.clip(level, 1)))
        return np.where(inside, least, draws), np.where(inside, most, draws)

    def band(self, x: Floats, prob: float, kind: BandKind, of: Curve) -> tuple[Floats, Floats]:
        """Return the limits of a credible band at `x`."""
        check_curve(of)
        if of == "pdf":
            return self.pdf_band(x, prob, kind)
        (least, most), (lower, upper) = self._level_bracket(x), self.cdf_limits(prob, kind)
        lower, upper = np.interp(least, self.levels, lower), np.interp(most, self.levels, upper)
        return np.minimum(lower, least), np.maximum(upper, most)

    def cdf_limits(self, prob: float, kind: BandKind) -> Floats:
        """Return a band for the probability up to each cut."""
        check_band(prob, kind)
        if ("cdf", prob, kind) not in self._limits:
            lower, upper = band_around(self.levels, self._drawn_levels, prob, kind)
            upper = np.minimum.accumulate(upper[::-1])[::-1].clip(max=1)
            self._limits["cdf", prob, kind] = np.stack([np.maximum.accumulate(lower), upper])
        return self._limits["cdf", prob, kind]

    def _without_atoms(self) -> Floats:
        """Return each draw's probability of each piece, given that the value is no atom."""
        blend, smooth, mean = self.blend, self.smooth, self.unit_heights.mean(axis=0)
        true = self.lattice.boundary(self.cuts).clip(self.edges[0], self.edges[-1])
        middles, reached = true[:-1] + np.diff(true) / 2, smooth.cdf(true)
        ratios = np.divide(
            self.unit_heights, mean, out=np.ones_like(self.unit_heights), where=mean > 0
        )
        ratios = ratios[:, self.edges[1:-1].searchsorted(middles)]
        if blend.weight == 1:
            masses = ratios * self.predictive.smooth_between(true[:-1], true[1:])
            return masses / masses.sum(axis=1, keepdims=True)
        carried, own = (
            np.diff(np.interp(reached, blend.levels, part)).clip(0)
            for part in (blend.carried, blend.filled)
        )
        own += np.bincount(self.cuts.searchsorted(blend.values) - 1, blend.jumps, own.size)
        scales = self._scales
        # A fixed seed, so that a loaded fit answers as the original did.
        rng, means = np.random.default_rng(0), ratios * carried + own
        masses = rng.gamma(means / scales, scales) + 1e-300
        if side := self.censored_side:
            # Each piece's hazard is known from those at risk there, whatever is censored later.
            masses, means, scales = masses[:, ::side], means[:, ::side], scales[::side]
            later = (means[:, ::-1].cumsum(axis=1)[:, ::-1] - means).clip(0)
            hazards = masses / (masses + rng.gamma(later / scales, scales))
            survival = np.pad(1 - hazards[:, :-1], [(0, 0), (1, 0)], constant_values=1).cumprod(
                axis=1
            )
            masses = (hazards * survival)[:, ::side]
        return masses / masses.sum(axis=1, keepdims=True)

    @cached_property
    def _scales(self) -> Floats:
        """The variance of each piece's probability under the Dirichlet process, over its mean."""
        assert self.sample is not None
        nearest = self.sample.upper.searchsorted(self.cuts[1:], "right").clip(1) - 1
        return self.blend.variance * self.sample.scales[nearest] / self.sample.weights.sum()

    @cached_property
    def _drawn_levels(self) -> Floats:
        totals = np.pad(self.mass_draws, [(0, 0), (1, 0)]).cumsum(axis=1)
        return totals / totals[:, -1:]

    def _at_levels(self, level: Floats) -> Floats:
        positions = np.interp(level, self.levels, np.arange(self.levels.size))
        return at_positions(self._drawn_levels, positions)

    def _levels_of(self, q: Floats) -> Floats:
        return np.array([np.interp(q, row, self.levels) for row in self._drawn_levels])

    def _level_bracket(self, x: Floats) -> Bracket:
        """Return the estimate's P(X ≤ x), with what is unresolved as late and early as can be."""
        level, (lower, upper, shares) = self.cdf(x), self.unresolved
        if not shares.size:
            return level, level
        at = upper.searchsorted(x).clip(max=shares.size - 1)
        share = shares[at] * ((x > lower[at]) & (x < upper[at]))
        least, most = (level + share * (self.cdf(end)[at] - level) for end in (lower, upper))
        return least, most


def check_curve(of: str) -> None:
    """Refuse a band of anything but the density or the distribution function."""
    if of not in ("pdf", "cdf"):
        raise ValueError(f"of must be 'pdf' or 'cdf'; got {of!r}")

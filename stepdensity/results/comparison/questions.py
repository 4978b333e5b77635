"""The questions that a comparison of two fits answers."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stepdensity.inference.bands import BandKind, check_band, credible_band
from stepdensity.models.arrays import Floats, midpoints
from stepdensity.results.answers.distribution import Bracket, Curve, check_curve
from stepdensity.results.answers.estimate import Estimate, format_number
from stepdensity.results.answers.functionals import probability_bracket
from stepdensity.results.answers.questions import (
    Answers,
    as_interval,
    as_levels,
    as_points,
)
from stepdensity.results.answers.summary import (
    QUANTILES,
    Summary,
    quantile_label,
    split_quantiles,
    tail_probabilities,
    tail_rows,
)
from stepdensity.results.answers.turning import turned
from stepdensity.results.comparison.extrapolation import beyond_the_data
from stepdensity.results.comparison.regions import Region, recorded_regions


class Comparison:
    """The part of `Difference` that computes. `paired` draws come from one joint posterior."""

    def __init__(
        self, a: Answers, b: Answers, names: tuple[str, str] = ("A", "B"), *, paired: bool = False
    ) -> None:
        self.a, self.b, self.names = a, b, names
        self._pair = a.distribution, b.distribution
        # Fits with one seed share their noise draw by draw, so pair each draw with a distant one.
        sizes = [len(side.atom_draws) for side in self._pair]
        rows = [np.arange(max(sizes)) * size // max(sizes) for size in sizes]
        self._rows = rows[0], np.roll(rows[1], 0 if paired else int(0.382 * max(sizes)))
        self._bands: dict[tuple[str, float, str], Floats] = {}

    def pdf(self, x: ArrayLike) -> Any:
        """Return the difference of the densities."""
        return self.a.pdf(x) - self.b.pdf(x)

    def pmf(self, x: ArrayLike) -> Any:
        """Return the difference of the probabilities of recording exactly `x`."""
        return self.a.pmf(x) - self.b.pmf(x)

    def cdf(self, x: ArrayLike) -> Any:
        """Return the difference of the distribution functions."""
        return self.a.cdf(x) - self.b.cdf(x)

    def band(
        self, x: ArrayLike, *, prob: float = 0.95, kind: BandKind = "pointwise", of: Curve = "pdf"
    ) -> tuple[Any, Any]:
        """Return the lower and upper limits of a band for the difference, as `Fit.band` does."""
        check_curve(of)
        points = as_points(x)
        limits = self._limits(of, prob, kind)[:, : self._grid.size]
        on_grid = (
            self._pair[0].wrap(points)[1] if of == "pdf" and self._pair[0].periodic else points
        )
        lower, upper = (np.interp(on_grid, self._grid, limit) for limit in limits)
        if of == "cdf":
            value, scale = self.cdf(points), 1.0
        else:
            first, second = self.a.pdf(points), self.b.pdf(points)
            value, scale = first - second, first + second
        return (value + scale * lower)[()], (value + scale * upper)[()]

    def regions(self, *, prob: float = 0.95) -> list[Region]:
        """Return where the simultaneous band for the densities and atoms leaves out zero.

        Where many values are tied, the band is for the probabilities of the recorded values, in
        runs. An empty list means that no difference was found, not that there is none.
        """
        if any(side.tied for side in self._pair):
            check_band(prob)
            return recorded_regions(self.a, self.b, self._rows, prob)
        x = np.unique(np.linspace(self._grid[:-1], self._grid[1:], 9))
        lower, upper = self.band(x, prob=prob, kind="simultaneous")
        signs = (lower > 0).astype(int) - (upper < 0)
        runs = np.split(np.arange(x.size), np.flatnonzero(np.diff(signs)) + 1)
        found = [
            Region(float(x[run[0]]), float(x[run[-1]]), int(signs[run[0]]))
            for run in runs
            if run.size
        ]
        # What is narrower than a bin is the smoothing's doing, and not the data's.
        centres = np.concatenate([midpoints(side.edges) for side in self._pair])
        found = [r for r in found if ((centres >= r.start) & (centres <= r.end)).any()]
        offsets = self._limits("pdf", prob, "simultaneous")[:, self._grid.size :]
        for value, mass, (down, up) in zip(
            self._atoms, self.pmf(self._atoms), offsets.T, strict=True
        ):
            found.append(Region(value, value, int(mass + down > 0) - int(mass + up < 0)))
        return sorted(region for region in found if region.sign)

    def quantile(self, q: ArrayLike, *, prob: float = 0.95) -> Estimate:
        """Estimate the shift in the `q` quantile; on a circle, the shorter way round."""
        levels, (a, b) = as_levels(q), (self.a.centred, self.b.centred)
        least, most = a.quantile_bracket(levels)
        first = least + self._turn, most + self._turn
        value, second = a.ppf(levels) + self._turn - b.ppf(levels), b.quantile_bracket(levels)
        return self._estimate(value, first, second, prob=prob, discrete=a.discrete and b.discrete)

    def probability_greater(self, *, prob: float = 0.95) -> Estimate:
        """Estimate P(A > B) for a new value from each. A tie does not count."""
        a, b = self._pair
        if a.periodic:  # cut open opposite the data of both
            start = (self.a.centred.edges[0] + self._turn + self.b.centred.edges[0]) / 2
            a, b = (turned(side, start, np.ptp(side.edges)) for side in (a, b))
        knots = np.unique(np.r_[a.cuts[1:-1], b.cuts[1:-1], a.ends, b.ends])
        x = np.r_[-np.inf, np.unique(np.linspace(knots[:-1], knots[1:], 2 + 400 // knots.size))]
        first, second = (
            np.vstack([side.cdf(x), side.cdf_draws(x)[rows]])
            for side, rows in zip((a, b), self._rows, strict=True)
        )
        # Two values in one stretch are in either order alike, unless they are tied.
        values = np.union1d(a.predictive.values, a.lattice.rounded(x[1:]))
        both = a.predictive.pmf(values) * b.predictive.pmf(values)
        ties = np.bincount(x.searchsorted(values) - 1, both, x.size - 1)
        untied = (1 - ties / (np.diff(first[0]) * np.diff(second[0])).clip(1e-300)).clip(0)
        below = second[:, :-1] + np.diff(second) * untied / 2
        totals = (np.diff(first) * below).sum(axis=1).clip(0, 1)
        return Estimate.from_draws(totals[0], totals[1:], prob)

    def probability(
        self, a: ArrayLike | None = None, b: ArrayLike | None = None, *, prob: float = 0.95
    ) -> Estimate:
        """Estimate the difference in P(a < X ≤ b), with ends as in `Fit.probability`."""
        (first, one), (second, other) = (
            probability_bracket(side, *as_interval(a, b)) for side in self._pair
        )
        return self._estimate(first - second, one, other, prob=prob)

    def summary(
        self,
        *,
        prob: float = 0.95,
        quantiles: ArrayLike = (),
        above: ArrayLike = (),
        below: ArrayLike = (),
    ) -> Summary:
        """Return the shifts, P(A > B) and the regions as text, which is a table in a notebook.

        The other options add rows, as for `Fit.summary`.
        """
        levels = np.union1d(QUANTILES, as_levels(quantiles)).tolist()
        shifts = split_quantiles(levels, self.quantile(levels, prob=prob))
        tails = tail_probabilities(self, above, below, prob)
        greater, regions = self.probability_greater(prob=prob), self.regions(prob=prob)
        estimates = [(f"shift in {quantile_label(q)}", shift) for q, shift in shifts.items()]
        first, second = self.names
        remarks = [
            f"{first if sign > 0 else second} is more likely "
            + (f"at {start:.12g}" if start == end else _stretch(start, end))
            for start, end, sign in regions
        ] or ["The distributions do not credibly differ anywhere."]
        values = {"quantiles": shifts, "probability_greater": greater, "regions": regions}
        return Summary.of(
            f"{first} (first fit, n = {self.a.n:,}) minus {second} (second fit, n = {self.b.n:,})",
            [*estimates, *tail_rows(tails, "change in "), (f"P({first} > {second})", greater)],
            prob,
            remarks=[f"A shift is positive where {first} has the larger quantile.", *remarks],
            values={"names": self.names, **values, **tails},
        )

    @property
    def atoms(self) -> dict[float, Estimate]:
        """The difference in each point mass, with a 95% interval."""
        return self.mass_estimates(None, 0.95)

    def mass_estimates(self, x: Floats | None, prob: float) -> dict[float, Estimate]:
        """Return the difference in the probability of each of `x`; by default, of the atoms."""
        x = np.array(self._atoms) if x is None else x
        gaps, draws = self._mass_gaps(x)
        return {
            value: Estimate.from_draws(gap, column, prob)
            for value, gap, column in zip(x.tolist(), gaps, draws.T, strict=True)
        }

    def _estimate(
        self, value: Floats, first: Bracket, second: Bracket, *, prob: float, discrete: bool = False
    ) -> Estimate:
        rows, others = self._rows
        bracket = first[0][rows] - second[1][others], first[1][rows] - second[0][others]
        return Estimate.from_draws(value, bracket[0], prob, extremes=bracket, discrete=discrete)

    def _limits(self, of: Curve, prob: float, kind: BandKind) -> Floats:
        """Return a band's offsets from the estimate on the grid, and for "pdf" at the atoms too.

        For densities they are in units of the two densities' sum, which interpolates well.
        """
        check_band(prob, kind)
        if kind == "ball":
            raise ValueError("a difference has no credible ball; use kind='simultaneous'")
        if (of, prob, kind) not in self._bands:
            compute = self._pdf_limits if of == "pdf" else self._cdf_limits
            lower, upper = compute(prob, kind)
            self._bands[of, prob, kind] = np.stack([lower.clip(max=0), upper.clip(min=0)])
        return self._bands[of, prob, kind]

    def _cdf_limits(self, prob: float, kind: BandKind) -> Floats:
        (a, b), (rows, others), x = self._pair, self._rows, self._grid
        (a_least, a_most), (b_least, b_most) = a.cdf_bracket(x), b.cdf_bracket(x)
        lower = credible_band(a_least[rows] - b_most[others], prob=prob, kind=kind)[0]
        upper = credible_band(a_most[rows] - b_least[others], prob=prob, kind=kind)[1]
        return np.stack([lower, upper]) - self.cdf(x)

    def _pdf_limits(self, prob: float, kind: BandKind) -> Floats:
        (a, b), (rows, others), x = self._pair, self._rows, self._grid
        total = a.pdf(x) + b.pdf(x)
        scale = np.where(total > 0, total, 1)
        gaps, gap_draws = self._mass_gaps(np.array(self._atoms))
        value = np.append(self.pdf(x) / scale, gaps)
        draws = np.hstack([(a.pdf_draws(x)[rows] - b.pdf_draws(x)[others]) / scale, gap_draws])
        lower, upper = credible_band(draws, prob=prob, kind=kind)
        untold = beyond_the_data(self.a, self.b, x, self._atoms)
        lower[untold], upper[untold] = lower[untold].clip(max=-1e-9), upper[untold].clip(min=1e-9)
        return np.stack([lower, upper]) - value

    @cached_property
    def _atoms(self) -> list[float]:
        return np.union1d(*(side.atoms for side in self._pair)).tolist()

    def _mass_gaps(self, x: Floats) -> tuple[Floats, Floats]:
        first, second = (
            side.pmf_draws(x)[rows] for side, rows in zip(self._pair, self._rows, strict=True)
        )
        return self.pmf(x), first - second

    @cached_property
    def _turn(self) -> float:
        """The whole periods that bring the first fit's median nearest to the second's."""
        if not self._pair[0].periodic:
            return 0.0
        period, half = np.ptp(self.a.edges), np.array(0.5)
        return -period * round(float(self.a.centred.ppf(half) - self.b.centred.ppf(half)) / period)

    @cached_property
    def _grid(self) -> Floats:
        """Both partitions' centres, and both sides of every jump."""
        jumps = np.concatenate([[*side.ends, *side.atoms, *side.known] for side in self._pair])
        jumps = jumps[np.isfinite(jumps)]
        around = np.nextafter(jumps, -np.inf), jumps, np.nextafter(jumps, np.inf)
        centres = (midpoints(side.edges) for side in self._pair)
        return np.unique(np.concatenate([*around, *centres]))


def _stretch(start: float, end: float) -> str:
    return f"from {format_number(start, end - start)} to {format_number(end, end - start)}"

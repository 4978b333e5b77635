"""How two fitted distributions differ."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stepdensity.inference.bands import BandKind, check_band, credible_band
from stepdensity.models.arrays import Floats, midpoints
from stepdensity.results.answers.distribution import Curve, check_curve
from stepdensity.results.answers.estimate import Estimate, format_number
from stepdensity.results.answers.extrapolation import beyond_the_data
from stepdensity.results.answers.functionals import (
    Bracket,
    cdf_bracket,
    probability_bracket,
    quantile_bracket,
)
from stepdensity.results.answers.questions import (
    Answers,
    as_interval,
    as_levels,
    as_points,
)
from stepdensity.results.answers.summary import QUANTILES, Summary, quantile_label, split_quantiles
from stepdensity.results.plots.groups import plot_difference

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Region(NamedTuple):
    """A stretch where two distributions credibly differ. At an atom, `start` equals `end`.

    Attributes
    ----------
    start, end : float
    sign : int
        1 where the first distribution is the higher, and −1 where the second is.
    """

    start: float
    end: float
    sign: int


class Difference:
    """The first of two independent fits, `a`, minus the second, `b`. Made by `compare`."""

    def __init__(self, a: Answers, b: Answers, names: tuple[str, str] = ("A", "B")) -> None:
        self.a, self.b, self.names = a, b, names
        self._pair = a.distribution, b.distribution
        # Fits with one seed share their noise draw by draw, so pair each draw with a distant one.
        sizes = [len(side.atom_draws) for side in self._pair]
        rows = [np.arange(max(sizes)) * size // max(sizes) for size in sizes]
        self._rows = rows[0], np.roll(rows[1], int(0.382 * max(sizes)))
        self._bands: dict[tuple[str, float, str], Floats] = {}

    def pdf(self, x: ArrayLike) -> Any:
        """Return the difference of the densities."""
        return self.a.pdf(x) - self.b.pdf(x)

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

        An empty list means that no difference was found, not that there is none.
        """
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
        for value, mass, (down, up) in zip(self._atoms, self._atom_gaps[0], offsets.T, strict=True):
            found.append(Region(value, value, int(mass + down > 0) - int(mass + up < 0)))
        return sorted(region for region in found if region.sign)

    def quantile(self, q: ArrayLike, *, prob: float = 0.95) -> Estimate:
        """Estimate the shift in the `q` quantile."""
        levels = as_levels(q)
        brackets = [quantile_bracket(side, levels) for side in self._pair]
        return self._estimate(self.a.ppf(levels) - self.b.ppf(levels), *brackets, prob=prob)

    def probability_greater(self, *, prob: float = 0.95) -> Estimate:
        """Estimate P(A > B) for a new value from each. A tie at an atom does not count."""
        knots = np.union1d(self._grid, np.concatenate([side.edges for side in self._pair]))
        x = np.unique(np.linspace(knots[:-1], knots[1:], 2 + 400 // knots.size))
        first, second = (
            np.vstack([side.cdf(x), side.cdf_draws(x)[rows]])
            for side, rows in zip(self._pair, self._rows, strict=True)
        )
        at_atom = np.isin(x[1:], self._atoms)
        below = np.where(at_atom, second[:, :-1], (second[:, :-1] + second[:, 1:]) / 2)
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

    def summary(self, *, prob: float = 0.95) -> Summary:
        """Return the shifts, P(A > B) and the regions as text, which is a table in a notebook."""
        shifts = split_quantiles(QUANTILES, self.quantile(QUANTILES, prob=prob))
        greater, regions = self.probability_greater(prob=prob), self.regions(prob=prob)
        estimates = [(f"shift in {quantile_label(q)}", shift) for q, shift in shifts.items()]
        first, second = self.names
        remarks = [
            f"{first if sign > 0 else second} is more likely "
            + (f"at {start:.12g}" if start == end else _stretch(start, end))
            for start, end, sign in regions
        ] or ["The densities do not credibly differ anywhere."]
        values = {"quantiles": shifts, "probability_greater": greater, "regions": regions}
        return Summary.of(
            f"{first} (first fit, n = {self.a.n:,}) minus {second} (second fit, n = {self.b.n:,})",
            [*estimates, (f"P({first} > {second})", greater)],
            prob,
            remarks=[f"A shift is positive where {first} has the larger quantile.", *remarks],
            values={"names": self.names, **values},
        )

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        prob: float = 0.95,
        log: bool | None = None,
        color: Any = None,
    ) -> "Axes":
        """Draw the difference of densities with both bands, mark the `regions`, return the axes."""
        return plot_difference(self, ax, prob=prob, log=log, color=color)

    @property
    def atoms(self) -> dict[float, Estimate]:
        """The difference in each point mass, with a 95% interval."""
        return self.atom_estimates(0.95)

    def atom_estimates(self, prob: float) -> dict[float, Estimate]:
        """Return `atoms` with intervals of another probability."""
        gaps, draws = self._atom_gaps
        return {
            value: Estimate.from_draws(gap, column, prob)
            for value, gap, column in zip(self._atoms, gaps, draws.T, strict=True)
        }

    def __repr__(self) -> str:
        return f"<Difference: {self.a!r} minus {self.b!r}>"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _estimate(self, value: Floats, first: Bracket, second: Bracket, *, prob: float) -> Estimate:
        rows, others = self._rows
        bracket = first[0][rows] - second[1][others], first[1][rows] - second[0][others]
        return Estimate.from_draws(value, bracket[0], prob, extremes=bracket)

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
        (a_least, a_most), (b_least, b_most) = cdf_bracket(a, x), cdf_bracket(b, x)
        lower = credible_band(a_least[rows] - b_most[others], prob=prob, kind=kind)[0]
        upper = credible_band(a_most[rows] - b_least[others], prob=prob, kind=kind)[1]
        return np.stack([lower, upper]) - self.cdf(x)

    def _pdf_limits(self, prob: float, kind: BandKind) -> Floats:
        (a, b), (rows, others), x = self._pair, self._rows, self._grid
        total = a.pdf(x) + b.pdf(x)
        scale = np.where(total > 0, total, 1)
        gaps, gap_draws = self._atom_gaps
        value = np.append(self.pdf(x) / scale, gaps)
        draws = np.hstack([(a.pdf_draws(x)[rows] - b.pdf_draws(x)[others]) / scale, gap_draws])
        lower, upper = credible_band(draws, prob=prob, kind=kind)
        untold = beyond_the_data(self.a, self.b, x, self._atoms)
        lower[untold], upper[untold] = lower[untold].clip(max=-1e-9), upper[untold].clip(min=1e-9)
        return np.stack([lower, upper]) - value

    @cached_property
    def _atoms(self) -> list[float]:
        return np.union1d(*(side.atoms for side in self._pair)).tolist()

    @cached_property
    def _atom_gaps(self) -> tuple[Floats, Floats]:
        gaps = np.zeros((1 + self._rows[0].size, len(self._atoms)))
        for side, rows, sign in zip(self._pair, self._rows, (1, -1), strict=True):
            masses = np.vstack([side.atom_masses, side.atom_draws[rows]])
            gaps[:, np.searchsorted(self._atoms, side.atoms)] += sign * masses
        return gaps[0], gaps[1:]

    @cached_property
    def _grid(self) -> Floats:
        """Both partitions' centres, and both sides of every jump."""
        jumps = np.concatenate([[*side.ends, *side.atoms, *side.known] for side in self._pair])
        jumps = jumps[np.isfinite(jumps)]
        around = np.nextafter(jumps, -np.inf), jumps, np.nextafter(jumps, np.inf)
        centres = (midpoints(side.edges) for side in self._pair)
        return np.unique(np.concatenate([*around, *centres]))


def compare(a: Answers, b: Answers, *, names: Iterable[object] | None = None) -> Difference:
    """Compare the fits of two independent samples, as `a` minus `b`. Their partitions may differ.

    The summary and the plot call them by the two `names`: by default their own names if those
    differ, and otherwise A and B.

    Examples
    --------
    >>> difference = sd.compare(sd.fit(treated), sd.fit(control))  # doctest: +SKIP
    >>> difference.quantile(0.5), difference.regions()  # doctest: +SKIP
    """
    for fit in (a, b):
        if not isinstance(fit, Answers):
            raise TypeError(
                f"compare takes two fits; call sd.fit on the {type(fit).__name__} first"
            )
    periods = [np.ptp(f.edges) if f.distribution.periodic else 0 for f in (a, b) if f.edges.size]
    if periods and not np.isclose(periods[0], periods[-1], rtol=1e-9, atol=0):
        raise ValueError("the two fits have different periods; fit both with the same period=")
    if names is None:
        names = (a.name, b.name) if a.name and b.name and a.name != b.name else ("A", "B")
    pair = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else []
    if len(pair) != 2:
        raise ValueError(f"names must be a pair, such as ('treated', 'control'); got {names!r}")
    return Difference(a, b, (str(pair[0]), str(pair[1])))


def _stretch(start: float, end: float) -> str:
    return f"from {format_number(start, end - start)} to {format_number(end, end - start)}"

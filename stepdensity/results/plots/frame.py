"""The data's axis in a plot: its limits, its scale, and what a density on it is per."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from stepdensity.models.arrays import Floats
from stepdensity.models.observations import Cells
from stepdensity.progress import printable
from stepdensity.results.answers.questions import Answers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_HEAVY = 16  # the span of the data, in interquartile ranges
_LEVELS = 0.001, 0.02, 0.25, 0.5, 0.75, 0.98, 0.999


@dataclass(frozen=True)
class Frame:
    """A stretch of the line, and how it is laid along an axis.

    The "asinh" scale is logarithmic on both sides of zero, and linear within `width` of it.
    """

    low: float
    high: float
    scale: Literal["linear", "log", "asinh"] = "linear"
    width: float = 1.0

    @classmethod
    def around(cls, fits: Sequence[Answers], ax: "Axes | None", log: bool | None) -> Self:
        """Frame the bulk of each fit's data. Axes that are in use keep their scale."""
        scale, in_use = (ax.get_xscale(), ax.has_data()) if ax else ("linear", False)
        marks = np.array([_landmarks(fit) for fit in fits])
        spread = (marks[:, 4] - marks[:, 2]).min()
        first, last = marks[:, 0].min(), marks[:, -1].max()
        atoms = np.concatenate([fit.distribution.atoms for fit in fits])
        positive = min(first, atoms.min(initial=np.inf)) > 0
        heavy = spread > 0 and (np.ptp(marks, axis=1) > _HEAVY * (marks[:, 4] - marks[:, 2])).any()
        heavy &= not any(fit.distribution.periodic for fit in fits)
        near_zero = np.abs(marks[:, 3]).min() < 5 * spread
        if log is None:
            log = scale != "linear" or bool(heavy and near_zero and not in_use)

        frame = cls(first, last)
        if log and ax and scale == "asinh":
            frame = cls(first, last, "asinh", ax.xaxis.get_transform().linear_width)  # type: ignore[attr-defined]
        elif log and positive:
            frame = cls(first, last, "log")
        elif log:
            one_sided = first >= 0 or last <= 0
            width = np.abs(marks[:, 1:-1]).min() if one_sided else spread / 2 or last - first
            frame = cls(first, last, "asinh", 10 ** np.round(np.log10(width or 1.0)))
        elif heavy:
            first, last = marks[:, 1].min(), marks[:, -2].max()
        low, high = frame._with_margins(first, last, fits)
        if all(fit.edges.size for fit in fits):  # an atom far away, such as a code, is left off
            left, right = frame.forward(np.array([low, high]))
            atoms = atoms[np.abs(frame.forward(atoms) - (left + right) / 2) < 4 * (right - left)]
        if atoms.size:
            ends = frame.forward(np.array([atoms.min(), atoms.max(), low, high]))
            margin = 0.04 * np.ptp(ends) or 1.0
            left, right = frame.inverse(ends[:2] + np.array([-margin, margin]))
            low, high = min(low, left), max(high, right)
        if ax and in_use:
            low, high = min(low, ax.get_xlim()[0]), max(high, ax.get_xlim()[1])
            low = low if frame.scale != "log" or low > 0 else first
        return cls(float(low), float(high), frame.scale, frame.width)

    def forward(self, x: Floats) -> Floats:
        """Return positions along the axis, in decades unless it is linear."""
        if self.scale == "log":
            return np.log10(np.maximum(x, np.finfo(float).tiny))
        return x if self.scale == "linear" else np.arcsinh(x / self.width) / np.log(10)

    def inverse(self, u: Floats) -> Floats:
        """Undo `forward`."""
        if self.scale == "log":
            return 10.0**u
        return u if self.scale == "linear" else self.width * np.sinh(u * np.log(10))

    def stretch(self, x: Floats) -> Floats:
        """Return the factor that makes area on the page probability."""
        if self.scale == "linear":
            return np.ones_like(x)
        return np.log(10) * np.hypot(x, self.width if self.scale == "asinh" else 0)

    def even(self, size: int) -> Floats:
        """Return points evenly spaced on the page."""
        left, right = self.forward(np.array([self.low, self.high]))
        x = self.inverse(np.linspace(left, right, size))
        x[[0, -1]] = self.low, self.high
        return x

    def round_points(self, most: int) -> Floats:
        """Return round numbers that are about evenly spaced on the page."""
        x = self.even(most)
        steps = np.gradient(x)
        if self.scale == "linear":
            sizes = 10 ** np.floor(np.log10(steps[0])) * np.array([1, 2, 5, 10])
            step = sizes[sizes.searchsorted(steps[0] * (1 - 1e-9))]
            x = step * np.arange(np.ceil(self.low / step), np.floor(self.high / step) + 1)
            steps = np.full(x.size, step)
        places = np.ceil(-np.log10(steps)).astype(int)
        return np.unique(list(map(round, x.tolist(), places.tolist()))) + 0.0

    def points(self, fit: Answers) -> Floats:
        """Return points that resolve every bin and jump of `fit`, outside its open buckets."""
        edges, (low, high) = fit.distribution.edges, fit.distribution.known
        cuts = fit.distribution.cuts[1:-1]
        jumps = np.r_[edges, cuts, fit.distribution.lattice.rounded(self.even(400))]
        inside = np.linspace(edges[:-1], edges[1:], 5).ravel()
        x = np.unique(np.r_[self.even(400), inside, jumps, np.nextafter(jumps, -np.inf)])
        return x[(x >= max(self.low, low)) & (x <= min(self.high, high))]

    def density_label(self, what: str = "Density") -> str:
        """Say what a density on this axis is per."""
        if self.scale == "linear":
            return what
        linear = f"\n(axis linear within ±{self.width:g})" if self.scale == "asinh" else ""
        return f"{what} per decade{linear}"

    def apply(self, ax: "Axes", name: str | None) -> None:
        """Set the horizontal axis of `ax`."""
        from matplotlib import ticker  # slow to import, and a table needs a frame too

        if self.scale == "log":
            ax.set_xscale("log")
            if self.high > 30 * self.low:
                ax.xaxis.set_major_formatter(_power_of_ten)
        elif self.scale == "asinh":
            ax.set_xscale("asinh", linear_width=self.width)
            decades = np.log10(max(-self.low, self.high, self.width) / self.width)
            powers = self.width * 10 ** np.arange(0, decades + 1, 1 + decades // 6)
            ax.xaxis.set_major_locator(ticker.FixedLocator([*-powers[::-1], 0, *powers]))
            ax.xaxis.set_minor_locator(ticker.NullLocator())
            ax.xaxis.set_major_formatter(_power_of_ten)
        elif isinstance(ax.xaxis.get_major_locator(), ticker.AutoLocator):
            ax.locator_params(axis="x", nbins=5 if max(-self.low, self.high) > 1e4 else 7)
        ax.set_xlim(self.low, self.high)
        if name or not ax.get_xlabel():
            ax.set_xlabel(printable(name or "Value"), parse_math=False)

    def _with_margins(self, first: float, last: float, fits: Sequence[Answers]) -> Floats:
        """Widen the bulk to the data's range if that is near, and then to where the tails fade."""
        smooth = [fit for fit in fits if fit.edges.size]
        if not smooth:
            return np.array([first, last])
        side = np.array([-1, 1])

        def outermost(pairs: list) -> Floats:
            return (side * self.forward(np.array(pairs, dtype=float))).max(axis=0)

        ends = outermost([(first, last)])
        span = ends.sum()
        seen = outermost([fit.seen for fit in smooth])
        ends = np.where(seen < ends + 0.3 * span, seen, ends)
        faded = outermost([fit.distribution.smooth.ppf([0.002, 0.998]) for fit in smooth])
        ends = faded.clip(
            ends + 0.04 * span, ends + (0.12 + 2 / (2 + min(f.n for f in smooth))) * span
        )
        reach = [_reach(fit) for fit in smooth]
        return self.inverse(side * np.minimum(ends, outermost(reach)))


def _reach(fit: Answers) -> Floats:
    """Return how far an axis may run: not into an open bucket, nor past a likely bound."""
    distribution, observations = fit.distribution, fit.recording.observations
    ends = np.clip(distribution.edges[[0, -1]], *distribution.known)
    if observations is None or observations.periodic:
        return ends
    return ends.clip(*observations.support)


def histogram(fit: Answers, frame: Frame) -> tuple[Floats, Floats]:
    """Return the heights and edges of a histogram whose bars do not split the data's cells."""
    observations, grid = fit.recording.observations, fit.recording.grid
    assert observations is not None
    support = (
        tuple(fit.distribution.edges[[0, -1]]) if observations.periodic else observations.support
    )
    cells = fit.recording.cells
    lower, upper, counts = _closed(cells)
    # Scott's rule in kind, with the mean density standing in for the spread.
    x = frame.even(2000)
    density = fit.pdf(x) * frame.stretch(x)
    peakedness = np.mean((density / (density.mean() or 1)) ** 2)
    bars = int(np.clip(1.5 * peakedness * counts.sum() ** (1 / 3), 8, 150))
    # The bars span the data alone, or the last at a cliff would be part empty.
    low, high = max(frame.low, lower.min()), min(frame.high, upper.max())
    spanned = replace(frame, low=low, high=high) if low < high else frame
    edges = np.unique(spanned.even(bars + 1))
    if grid:
        if frame.scale == "linear":
            width = grid.step * max(1, round((edges[1] - edges[0]) / grid.step))
            edges = np.arange(edges[0], edges[-1] + 0.999 * width, width)
        edges = grid.origin + grid.step * (np.unique(grid.nearest(edges + grid.step / 4)) - 0.5)
        edges = np.unique(edges.clip(max=upper.max()))
        if edges.size > 3 and edges[-1] - edges[-2] < (edges[-2] - edges[-3]) / 2:
            edges = np.delete(edges, -2)  # one value would make a sliver of a bar tall
    elif (lower < upper).all() and lower.size <= 200 and not fit.recording.kinds:
        edges = np.union1d(observations.lower, observations.upper)
        edges = edges[np.isfinite(edges)]
    edges = np.unique(edges.clip(*support))
    exact = lower == upper
    totals = np.histogram(lower[exact], edges, weights=counts[exact])[0]
    lower, upper, counts = lower[~exact], upper[~exact], counts[~exact]
    totals += np.diff([((edge - lower) / (upper - lower)).clip(0, 1) @ counts for edge in edges])
    share = fit.distribution.share / cells.counts.sum()
    return share * totals / np.diff(frame.forward(edges)).clip(np.finfo(float).tiny), edges


def _power_of_ten(x: float, _: float) -> str:
    if x == 0 or 1e-3 <= abs(x) <= 1e3:
        return f"{x:g}".replace("-", "\N{MINUS SIGN}")
    return rf"$\mathdefault{{{'-' if x < 0 else ''}10^{{{np.log10(abs(x)):.0f}}}}}$"


def _closed(cells: Cells) -> tuple[Floats, Floats, Floats]:
    lower, upper, counts = cells
    kept = np.isfinite(upper - lower) & (counts > 0)
    return lower[kept], upper[kept], counts[kept]


def _landmarks(fit: Answers) -> Floats:
    """Return quantiles of the continuous data, which no guess at the tails can move."""
    observations = fit.recording.observations
    if observations is None or not (cells := _closed(fit.recording.cells))[2].size:
        return np.linspace(*fit.seen, len(_LEVELS))
    lower, upper, counts = cells
    thirds = np.concatenate([lower + share * (upper - lower) for share in (0.1, 0.5, 0.9)])
    marks = np.quantile(thirds, _LEVELS, weights=np.tile(counts, 3), method="inverted_cdf")
    if marks[0] == marks[-1]:
        return np.linspace(*fit.distribution.ends, len(_LEVELS))
    for end, bound in zip((0, -1), observations.support, strict=True):
        is_close = abs(bound - marks[end]) < 2 * (marks[4] - marks[2])
        if is_close and (bound != 0 or np.ptp(marks) < _HEAVY * (marks[4] - marks[2])):
            marks[end] = bound
    if observations.periodic:
        marks[[0, -1]] = fit.distribution.edges[[0, -1]]
    return marks

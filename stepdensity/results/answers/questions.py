"""The questions that a fit answers."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from stepdensity.data import Recording
from stepdensity.data.incomplete.limits import outermost
from stepdensity.data.recording.circle import turns_to
from stepdensity.errors import DataError
from stepdensity.inference.bands import BandKind
from stepdensity.models import Observations
from stepdensity.models.arrays import Floats, Seed, check_edges, finite_array
from stepdensity.results.answers.distribution import Curve, Distribution
from stepdensity.results.answers.estimate import Estimate
from stepdensity.results.answers.functionals import (
    Function,
    Integrals,
    probability_bracket,
)
from stepdensity.results.answers.modes import Mode, find_modes
from stepdensity.results.answers.turning import turned


class Answers:
    """The part of `Fit` that computes. Nothing is worked out until it is asked for."""

    def __init__(self, idata: xr.DataTree, recording: Recording) -> None:
        self.idata, self.recording = idata, recording
        self.n, self.name = recording.n, recording.name

    @classmethod
    def from_draws(cls, idata: xr.DataTree, *, name: str | None = None) -> Self:
        """Wrap a result of `stepdensity.inference.sample`, whether of a posterior or a prior."""
        if not has_heights(idata):
            raise TypeError(
                "idata must be a result of stepdensity.inference.sample, with posterior/heights, "
                "constant_data/edges and observed_data/counts"
            )
        edges = np.asarray(idata["constant_data/edges"])
        counts = np.asarray(idata["observed_data/counts"])
        observations = Observations(edges[:-1], edges[1:], counts, (edges[0], edges[-1]))
        n = round(float(counts.sum()))
        return cls(idata, Recording(observations, n, name=name))

    @classmethod
    def from_heights(cls, heights: ArrayLike, edges: ArrayLike, *, name: str | None = None) -> Self:
        """Wrap draws of a step density from any model.

        Parameters
        ----------
        heights : array_like, shape (chain, draw, bin)
            Each draw integrates to one.
        edges : array_like, shape (bin + 1,)
        name : str, optional
        """
        edges, heights = check_edges(edges), finite_array(heights, "heights")
        if heights.ndim != 3 or heights.shape[2] != edges.size - 1 or not heights.size:
            raise DataError(
                f"heights must have the shape (chain, draw, {edges.size - 1}), with one for each "
                f"bin; got {heights.shape}"
            )
        areas = heights @ np.diff(edges)
        if (heights < 0).any() or not np.allclose(areas, 1, rtol=1e-3):
            raise DataError(
                "heights must not be negative, and each draw must integrate to one; divide masses "
                "by the bins' widths"
            )
        groups: dict[str, Any] = {
            "posterior": {"heights": (("chain", "draw", "bin"), heights / areas[..., None])},
            "constant_data": {"edges": ("edge", edges)},
            "observed_data": {"counts": ("bin", np.zeros(edges.size - 1))},
        }
        idata = xr.DataTree.from_dict({key: xr.Dataset(group) for key, group in groups.items()})
        return cls.from_draws(idata, name=name)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What was found in the data, and what was done about it."""
        return self.recording.notes

    @cached_property
    def unrounded(self) -> Self:
        """The same answers, about the values before they were rounded or tied.

        They are those of the smooth density and the atoms.
        """
        return type(self)(self.idata, replace(self.recording, unrounded=True))

    @property
    def edges(self) -> Floats:
        """The partition, in the data's units. Empty where the data are all atoms."""
        return self._stored("constant_data", "edges")

    @property
    def counts(self) -> Floats:
        """The values in each bin, without the atoms. Wider cells are shared out among the bins."""
        return self._stored("observed_data", "counts")

    @property
    def atoms(self) -> dict[float, Estimate]:
        """The mass of each value that stands apart from the density, with a 95% interval."""
        return self.distribution.atom_estimates(0.95)

    def pdf(self, x: ArrayLike) -> Any:
        """Return the density under any rounding. It integrates to 1 minus the atoms' mass."""
        return self.distribution.pdf(as_points(x))[()]

    def logpdf(self, x: ArrayLike) -> Any:
        """Return the log of `pdf`."""
        with np.errstate(divide="ignore"):
            return np.log(self.pdf(x))

    def pmf(self, x: ArrayLike) -> Any:
        """Return the probability of recording exactly `x`."""
        distribution, points = self.distribution, as_points(x)
        if distribution.periodic:
            with np.errstate(invalid="ignore"):
                turns = turns_to(points, distribution.edges[0], self._period)
            points = points + np.where(np.isinf(turns), 0, turns)
        return distribution.predictive.pmf(points)[()]

    def log_score(self, x: ArrayLike) -> Any:
        """Return the log of `pmf` where that is positive, and elsewhere `logpdf`."""
        mass = self.pmf(x)
        with np.errstate(divide="ignore"):
            return np.log(np.where(mass > 0, mass, self.pdf(x)))[()]

    def cdf(self, x: ArrayLike) -> Any:
        """Return P(X ≤ x), for X as it is recorded."""
        return self.distribution.cdf(as_points(x))[()]

    def sf(self, x: ArrayLike) -> Any:
        """Return P(X > x), without the rounding error of 1 − `cdf`."""
        return self.distribution.predictive.sf(as_points(x))[()]

    def ppf(self, q: ArrayLike) -> Any:
        """Return the least x with `cdf(x)` ≥ q. As in SciPy, it is NaN for q outside [0, 1]."""
        return self.distribution.ppf(as_points(q, "q"))[()]

    def rvs(self, size: int | tuple[int, ...] | None = None, *, seed: Seed = None) -> Any:
        """Return new rows drawn from the estimate, as they would be recorded."""
        return self.ppf(np.random.default_rng(seed).random(size))

    def band(
        self, x: ArrayLike, *, prob: float = 0.95, kind: BandKind = "pointwise", of: Curve = "pdf"
    ) -> tuple[Any, Any]:
        """Return a band for the "pdf" or the "cdf", as `SurvivalAnswers.band` describes."""
        lower, upper = self.distribution.band(as_points(x), prob, kind, of)
        return lower[()], upper[()]

    def quantile(self, q: ArrayLike, *, prob: float = 0.95) -> Estimate:
        """Estimate the `q` quantile. The value is `ppf(q)`.

        A limit is infinite where the quantile may lie in an open bucket. With a period, quantiles
        are instead counted from the point opposite the data, with the median inside the period.
        """
        levels, distribution = as_levels(q), self.centred
        bracket, discrete = distribution.quantile_bracket(levels), distribution.discrete
        value = distribution.ppf(levels)
        return Estimate.from_draws(value, bracket[0], prob, extremes=bracket, discrete=discrete)

    def probability(
        self, a: ArrayLike | None = None, b: ArrayLike | None = None, *, prob: float = 0.95
    ) -> Estimate:
        """Estimate P(a < X ≤ b). An end that is left out, or None, is infinite.

        With a period, the interval may pass the seam, as 22 to 2 o'clock does.
        """
        value, bracket = probability_bracket(self.distribution, *as_interval(a, b))
        return Estimate.from_draws(value, bracket[0], prob, extremes=bracket)

    def expectation(self, f: Function, *, prob: float = 0.95) -> Estimate:
        """Estimate E f(X). The value is the integral of `f` against the estimate itself.

        A limit is infinite where a tail may be too heavy for the expectation to exist. The value is
        then the posterior median.
        """
        if not callable(f):
            raise TypeError(f"f must be a function, such as np.log; got {type(f).__name__}")
        return self.integrals.expectation(f, prob)

    def mean(self, *, prob: float = 0.95) -> Estimate:
        """Estimate the mean, as `expectation` does. With a period, it is the mean direction."""
        mean = self.integrals.mean(prob)
        if self.distribution.periodic:
            shift = turns_to(np.array(mean.value), self._start, self._period)
            return Estimate(*(np.array(mean) + shift).tolist())
        return mean

    def std(self, *, prob: float = 0.95) -> Estimate:
        """Estimate the standard deviation. With a period, it is the circular one."""
        return self.integrals.std(prob)

    def entropy(self, *, prob: float = 0.95) -> Estimate:
        """Estimate the entropy of `pdf` in nats. An atom of mass p adds −p log p."""
        return self.integrals.entropy(prob)

    def modes(self) -> list[Mode]:
        """Return the density's peaks from left to right, each with the probability that it is real.

        A peak counts in a draw if it stands 10% above the saddle that joins it to a higher one,
        and holds about five observations above that saddle (0.1% to 2% of the probability). Left
        out are atoms, peaks with a probability under 0.1, and lesser ripples of the estimate.
        """
        return list(self._modes)

    @cached_property
    def distribution(self) -> Distribution:
        """The estimate and the draws around it, which every answer comes from."""
        posterior, recording = self.idata["posterior"], self.recording
        size = posterior.sizes["chain"] * posterior.sizes["draw"]
        weights, atoms = recording.parts[0], recording.atoms.values
        grid, sample = recording.grid, recording.sample
        if recording.unrounded and (grid or (sample and (sample.repeats > 1).any())):
            grid = sample = None
        distribution = Distribution(
            self.edges,
            self._stored("posterior", "heights").reshape(size, -1),
            atoms,
            (weights / weights.sum())[: atoms.size],
            self._stored("posterior", "atom_masses").reshape(size, -1),
            periodic=recording.observations is not None and recording.observations.periodic,
            grid=grid,
            sample=sample,
            censored_side=recording.censored_side,
            unresolved=recording.unresolved,
        )
        if not distribution.periodic:
            return distribution
        return turned(distribution, self._start, self._period)

    @cached_property
    def centred(self) -> Distribution:
        """`distribution`, but on a circle cut open opposite the data."""
        if not self.distribution.periodic or self._as_first_saved:
            return self.distribution
        start = self.mean().value - self._period / 2
        if self.recording.start is not None and self.edges[0] != self.recording.start:
            start = self.edges[0]  # in a gap between the values
        around = turned(self.distribution, start, self._period)
        shift = float(turns_to(around.ppf(np.array(0.5)), self._start, self._period))
        return turned(self.distribution, start + shift, self._period) if shift else around

    @cached_property
    def seen(self) -> tuple[float, float]:
        """The range of the data, without atoms and open buckets; with none, of the partition."""
        observations, sample = self.recording.observations, self.distribution.sample
        if observations is None or observations.periodic or not observations.cells.counts.any():
            return self.distribution.ends
        lower, upper, counts = observations.cells if sample is None else sample[:3]
        ends = np.stack([lower, upper])[:, counts > 0]
        ends = ends[np.isfinite(ends)]
        return float(ends.min()), float(ends.max())

    @property
    def _as_first_saved(self) -> bool:
        """Whether to answer as a file of format 1 did when it was saved."""
        return self.recording.unrounded and self.recording.first_format

    @property
    def _start(self) -> float:
        return float(self.edges[0]) if self.recording.start is None else self.recording.start

    @property
    def _period(self) -> float:
        return float(f"{np.ptp(self.edges):.14g}")

    @cached_property
    def integrals(self) -> Integrals:
        """Each draw's expectations."""
        return Integrals(
            self.distribution, self.seen, float(self.counts.sum()), held=self._as_first_saved
        )

    @cached_property
    def _modes(self) -> list[Mode]:
        rows = self.recording.follow_up
        known = outermost(rows.values) if rows else self.distribution.known
        modes = find_modes(self.distribution, float(self.counts.sum()), known)
        cells = self.recording.observations
        if cells is not None and cells.periodic:
            at = np.array([mode.location for mode in modes])
            at += turns_to(at, self._start, self._period)
            return sorted(
                Mode(x, mode.probability) for x, mode in zip(at.tolist(), modes, strict=True)
            )
        if cells is None or not cells.step:
            return modes
        # Counts that fall away from zero peak at 0, and not at the edge of its cell, −½.
        low, high = cells.upper.min() - cells.step / 2, cells.lower.max() + cells.step / 2
        return [Mode(float(min(max(location, low), high)), p) for location, p in modes]

    def _stored(self, group: str, name: str) -> Floats:
        variables: Any = self.idata.children.get(group, {})
        values = variables[name].values.view() if name in variables else np.zeros(0)
        values.flags.writeable = False
        return values


def has_heights(idata: object) -> bool:
    """Say whether `idata` is laid out as a result of `sample` is."""
    needed = {"posterior": "heights", "constant_data": "edges", "observed_data": "counts"}
    return isinstance(idata, xr.DataTree) and all(
        name in idata.children.get(group, {}) for group, name in needed.items()
    )


def as_points(x: ArrayLike, name: str = "x") -> Floats:
    """Return `x` as floats, with NaN for masked entries."""
    try:
        if getattr(getattr(x, "dtype", None), "kind", "") in ("m", "M"):
            raise TypeError("convert times to numbers in the units of the fit")
        if isinstance(x, np.ma.MaskedArray):
            return np.ma.filled(x.astype(float), np.nan)
        return np.asarray(x, dtype=float)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be numbers: {error}") from None


def as_levels(q: ArrayLike) -> Floats:
    """Return `q` as probabilities."""
    levels = as_points(q, "q")
    if not np.all((levels >= 0) & (levels <= 1)):
        raise ValueError(
            f"q must lie between 0 and 1, such as 0.99 for the 99th percentile; got {levels}"
        )
    return levels


def as_interval(a: ArrayLike | None, b: ArrayLike | None) -> tuple[Floats, Floats]:
    """Return the ends of intervals, with infinities for None."""
    low, high = np.broadcast_arrays(
        as_points(-np.inf if a is None else a, "a"), as_points(np.inf if b is None else b, "b")
    )
    if np.isnan([low, high]).any():
        raise ValueError("a and b must not be NaN; leave an end out to make it infinite")
    return low, high

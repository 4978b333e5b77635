"""The questions that a fit answers."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from stepdensity.data import Reading
from stepdensity.inference.bands import BandKind
from stepdensity.models import Observations
from stepdensity.models.arrays import Floats, Seed
from stepdensity.results.answers.distribution import Curve, Distribution
from stepdensity.results.answers.estimate import Estimate
from stepdensity.results.answers.functionals import (
    Function,
    Integrals,
    probability_bracket,
    quantile_bracket,
)
from stepdensity.results.answers.modes import Mode, find_modes


class Answers:
    """The part of `Fit` that computes. Nothing is worked out until it is asked for."""

    def __init__(self, idata: xr.DataTree, reading: Reading) -> None:
        self.idata = idata
        self.reading = reading
        self.n, self.name, self.notes = reading.n, reading.name, tuple(reading.notes)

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
        return cls(idata, Reading(observations=observations, atoms={}, n=n, notes=(), name=name))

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
        """The probability of each point mass, with a 95% interval."""
        return self.distribution.atom_estimates(0.95)

    def pdf(self, x: ArrayLike) -> Any:
        """Return the smooth estimate of the density. It integrates to 1 minus the atoms' mass."""
        return self.distribution.pdf(as_points(x))[()]

    def logpdf(self, x: ArrayLike) -> Any:
        """Return the log of `pdf`."""
        with np.errstate(divide="ignore"):
            return np.log(self.pdf(x))

    def cdf(self, x: ArrayLike) -> Any:
        """Return P(X ≤ x), atoms included."""
        return self.distribution.cdf(as_points(x))[()]

    def sf(self, x: ArrayLike) -> Any:
        """Return P(X > x), without the rounding error of 1 − `cdf`."""
        return self.distribution.sf(as_points(x))[()]

    def ppf(self, q: ArrayLike) -> Any:
        """Return the least x with `cdf(x)` ≥ q. As in SciPy, it is NaN for q outside [0, 1]."""
        return self.distribution.ppf(as_points(q, "q"))[()]

    def rvs(self, size: int | tuple[int, ...] | None = None, *, seed: Seed = None) -> Any:
        """Return new values drawn from the estimate, atoms included."""
        return self.ppf(np.random.default_rng(seed).random(size))

    def band(
        self, x: ArrayLike, *, prob: float = 0.95, kind: BandKind = "pointwise", of: Curve = "pdf"
    ) -> tuple[Any, Any]:
        """Return the lower and upper limits of a credible band at `x`.

        Parameters
        ----------
        x : array_like
        prob : float
        kind : {"pointwise", "simultaneous", "hdi", "ball"}
            "pointwise" and "hdi" hold the curve at each x, with equal tails or the least width.
            "simultaneous" holds the whole curve at once. "ball" is the paper's credible ball
            about the step estimate, in the sup norm.
        of : {"pdf", "cdf"}
        """
        lower, upper = self.distribution.band(as_points(x), prob, kind, of)
        return lower[()], upper[()]

    def quantile(self, q: ArrayLike, *, prob: float = 0.95) -> Estimate:
        """Estimate the `q` quantile. The value is `ppf(q)`.

        A limit is infinite where the quantile may lie in an open bucket.
        """
        levels = as_levels(q)
        bracket = quantile_bracket(self.distribution, levels)
        return Estimate.from_draws(self.ppf(levels), bracket[0], prob, extremes=bracket)

    def probability(
        self, a: ArrayLike | None = None, b: ArrayLike | None = None, *, prob: float = 0.95
    ) -> Estimate:
        """Estimate P(a < X ≤ b). An end that is left out, or None, is infinite.

        With a period, the interval may pass the seam, as 22 to 2 o'clock does.
        """
        value, bracket = probability_bracket(self.distribution, *as_interval(a, b))
        return Estimate.from_draws(value, bracket[0], prob, extremes=bracket)

    def expectation(self, f: Function, *, prob: float = 0.95) -> Estimate:
        """Estimate E f(X) by its posterior median.

        Far beyond the data, where less than a tenth of one observation is expected, `f` is held
        constant, so that the prior's guess at the tails cannot rule the answer.
        """
        if not callable(f):
            raise TypeError(f"f must be a function, such as np.log; got {type(f).__name__}")
        return self._integrals.expectation(f, prob)

    def mean(self, *, prob: float = 0.95) -> Estimate:
        """Estimate the mean, as `expectation` does. With a period, it is the mean direction."""
        return self._integrals.mean(prob)

    def std(self, *, prob: float = 0.95) -> Estimate:
        """Estimate the standard deviation. With a period, it is the circular one."""
        return self._integrals.std(prob)

    def entropy(self, *, prob: float = 0.95) -> Estimate:
        """Estimate the differential entropy in nats. An atom of mass p adds −p log p."""
        return self._integrals.entropy(prob)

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
        posterior, observations = self.idata["posterior"], self.reading.observations
        size = posterior.sizes["chain"] * posterior.sizes["draw"]
        heights = self._stored("posterior", "heights").reshape(size, -1)
        atom_draws = self._stored("posterior", "atom_masses").reshape(size, -1)
        weights = dirichlet_weights(self.reading)
        known = -np.inf, np.inf
        if observations is not None:
            lower, upper = observations.lower, observations.upper
            known = (
                upper[np.isinf(lower)].max(initial=-np.inf),
                lower[np.isinf(upper)].min(initial=np.inf),
            )
        return Distribution(
            self.edges,
            heights,
            np.array(sorted(self.reading.atoms), dtype=float),
            (weights / weights.sum())[: len(self.reading.atoms)],
            atom_draws,
            periodic=observations is not None and observations.periodic,
            known=known,
        )

    @cached_property
    def seen(self) -> tuple[float, float]:
        """The range of the data, without atoms and open buckets; with none, of the partition."""
        observations = self.reading.observations
        if observations is None or not observations.counts.any():
            return self.distribution.ends
        ends = np.stack([observations.lower, observations.upper])[:, observations.counts > 0]
        ends = ends[np.isfinite(ends)]
        return float(ends.min()), float(ends.max())

    @cached_property
    def _integrals(self) -> Integrals:
        return Integrals(self.distribution, self.seen, float(self.counts.sum()))

    @cached_property
    def _modes(self) -> list[Mode]:
        modes = find_modes(self.distribution, float(self.counts.sum()))
        cells = self.reading.observations
        if cells is None or cells.periodic or not cells.step:
            return modes
        # Counts that fall away from zero peak at 0, and not at the edge of its cell, −½.
        low, high = self.seen[0] + cells.step / 2, self.seen[1] - cells.step / 2
        return [Mode(min(max(location, low), high), p) for location, p in modes]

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


def dirichlet_weights(reading: Reading) -> Floats:
    """Return the Dirichlet posterior of the atoms' masses, in order, and then of the rest.

    The prior adds nothing to a count, so the mean is the observed share. Only a part that was never
    seen gets half an observation, since it is not known to be impossible.
    """
    counts = [reading.atoms[value] for value in sorted(reading.atoms)]
    if reading.observations is not None:
        counts.append(reading.observations.counts.sum())
    return np.array([count or 0.5 for count in counts], dtype=float)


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

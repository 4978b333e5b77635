"""The survival curve, the hazard and the restricted mean, of one fit and between two."""

from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from stepdensity.inference.bands import BandKind, check_band, credible_band
from stepdensity.models.arrays import Floats
from stepdensity.results.answers.distribution import Bracket
from stepdensity.results.answers.estimate import Estimate
from stepdensity.results.answers.questions import Answers, as_points
from stepdensity.results.comparison.questions import Comparison
from stepdensity.results.survival.hazard import Hazard

type Curve = Literal["pdf", "cdf", "sf", "hazard"]


class SurvivalAnswers(Answers):
    """The part of `Fit` that treats the values as lifetimes. They need not be censored."""

    def hazard(self, t: ArrayLike) -> Any:
        """Return the rate of events among those that have survived to `t`: `pdf` / `sf`."""
        return self.hazard_curve(as_points(t, "t"))[()]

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
        of : {"pdf", "cdf", "sf", "hazard"}
        """
        if _checked(of) == "hazard":
            lower, upper = self.hazard_curve.band(as_points(x), prob, kind)
            return lower[()], upper[()]
        lower, upper = super().band(x, prob=prob, kind=kind, of="pdf" if of == "pdf" else "cdf")
        return (1 - upper, 1 - lower) if of == "sf" else (lower, upper)

    def restricted_mean(self, t: ArrayLike, *, prob: float = 0.95) -> Estimate:
        """Estimate E min(X, t): for lifetimes, the area under the survival curve up to `t`."""
        value, bracket = _restricted(self, t)
        return Estimate.from_draws(value, bracket[0], prob, extremes=bracket)

    @cached_property
    def hazard_curve(self) -> Hazard:
        """The hazard, and the draws around it."""
        return Hazard(self.distribution, self.seen)


class SurvivalComparison(Comparison):
    """The part of `Difference` that compares two arms."""

    def sf(self, x: ArrayLike) -> Any:
        """Return the difference of the survival curves."""
        return self.a.sf(x) - self.b.sf(x)

    def band(
        self, x: ArrayLike, *, prob: float = 0.95, kind: BandKind = "pointwise", of: Curve = "pdf"
    ) -> tuple[Any, Any]:
        """Return the limits of a band for the difference of "pdf", "cdf" or "sf"."""
        if _checked(of) == "hazard":
            raise ValueError("hazards are compared by their ratio; use hazard_ratio")
        lower, upper = super().band(x, prob=prob, kind=kind, of="pdf" if of == "pdf" else "cdf")
        return (-upper, -lower) if of == "sf" else (lower, upper)

    def restricted_mean(self, t: ArrayLike, *, prob: float = 0.95) -> Estimate:
        """Estimate the difference in E min(X, t)."""
        (first, one), (second, other) = (_restricted(fit, t) for fit in (self.a, self.b))
        return self._estimate(first - second, one, other, prob=prob)

    def hazard_ratio(
        self, t: ArrayLike, *, prob: float = 0.95, kind: BandKind = "pointwise"
    ) -> Estimate:
        """Estimate the first hazard over the second at each of `t`.

        With `kind="simultaneous"`, the intervals hold at all the times at once.
        """
        check_band(prob, kind)
        times = as_points(t, "t")
        first, second = (Hazard(fit.distribution, fit.seen) for fit in (self.a, self.b))
        with np.errstate(divide="ignore", invalid="ignore"):
            value = first(times) / second(times)
        one, other = (
            np.log(own.ratios_at(times.ravel())[rows] + 1e-300)
            for own, rows in zip((first, second), self._rows, strict=True)
        )
        lower, upper = np.exp(credible_band(one - other, prob=prob, kind=kind)).reshape(
            2, *times.shape
        )
        untold = first.untold(times) | second.untold(times)
        lower = np.where(untold, 0.0, value * np.minimum(lower, 1))
        upper = np.where(untold, np.inf, value * np.maximum(upper, 1))
        limits: Any = value[()], lower[()], upper[()]
        return Estimate(*limits)


def _restricted(fit: Answers, t: ArrayLike) -> tuple[Floats, Bracket]:
    """Return the estimate of E min(X, t), and the least and greatest it may be in each draw."""
    times = as_points(t, "t")
    if not np.isfinite(times).all():
        raise ValueError(f"t must be finite; for no limit, use mean. Got {times}")
    functions = [partial(np.minimum, end) for end in times.ravel()]
    values = np.reshape([fit.expectation(f).value for f in functions], times.shape)
    brackets = np.array([fit.integrals.draws_and_bracket(f)[1] for f in functions])
    least, most = np.moveaxis(brackets, 0, -1).reshape(2, -1, *times.shape)
    return values, (least, most)


def _checked(of: Curve) -> Curve:
    if of not in ("pdf", "cdf", "sf", "hazard"):
        raise ValueError(f"of must be 'pdf', 'cdf', 'sf' or 'hazard'; got {of!r}")
    return of

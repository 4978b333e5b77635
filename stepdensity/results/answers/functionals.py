"""Numbers that depend on the whole distribution, one for each draw."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import xlogy

from stepdensity.models.arrays import Floats
from stepdensity.results.answers.distribution import Distribution
from stepdensity.results.answers.estimate import Estimate

type Function = Callable[[Any], Any]
type Bracket = tuple[Floats, Floats]

_NODES = 16_000  # enough that a jump in the integrand is placed well within sampling error


def quantile_bracket(distribution: Distribution, q: Floats) -> Bracket:
    """Return the least and greatest that each draw's quantiles may be, given open buckets."""
    low, high = distribution.known
    draws = distribution.ppf_draws(q)
    least = np.where(draws < low, -np.inf, np.minimum(draws, high))
    return least, np.where(draws > high, np.inf, np.maximum(draws, low))


def cdf_bracket(distribution: Distribution, x: Floats) -> Bracket:
    """Return the least and greatest that each draw's P(X ≤ x) may be, given open buckets."""
    low, high = distribution.known
    least = np.where(x < low, -np.inf, np.where(x < np.inf, np.minimum(x, high), x))
    most = np.where(x > high, np.inf, np.where(x > -np.inf, np.maximum(x, low), x))
    return distribution.cdf_draws(least), distribution.cdf_draws(most)


def probability_bracket(distribution: Distribution, a: Floats, b: Floats) -> tuple[Floats, Bracket]:
    """Return the estimate of P(a < X ≤ b), and the least and greatest it may be in each draw."""
    turns: Any = 0
    if distribution.periodic:
        (first, a), (last, b), backwards = distribution.wrap(a), distribution.wrap(b), a > b
        turns = np.where(backwards, a > b, last - first)
    elif (a > b).any():
        raise ValueError(f"a must be at most b; got a={a}, b={b}")
    start, stop = cdf_bracket(distribution, a), cdf_bracket(distribution, b)
    least, most = (turns + stop[0] - start[1]).clip(0, 1), (turns + stop[1] - start[0]).clip(0, 1)
    cdf, sf = distribution.cdf, distribution.sf
    value = turns + np.where(cdf(a) > 0.5, sf(a) - sf(b), cdf(b) - cdf(a))
    return value.clip(0, 1), (least, np.where(a == b, least, most))


class Integrals:
    """Expectations under each draw: its probabilities times the integrand's mean in each bin.

    Parameters
    ----------
    distribution : Distribution
    seen : (float, float)
        The range of the continuous data.
    n : float
        How many values they are worth.
    """

    def __init__(self, distribution: Distribution, seen: tuple[float, float], n: float) -> None:
        self._distribution, self._seen, self._n = distribution, seen, n

    def expectation(self, f: Function, prob: float) -> Estimate:
        """Estimate E f(X)."""
        return summarise(self.draws(f), prob, self._bracket(f))

    def moment(self, power: int) -> tuple[Floats, Bracket]:
        """Return draws of a moment of (X − centre) / scale, and their bracket."""

        def f(x: Floats) -> Floats:
            return ((x - self.centre) / self.scale) ** power

        return self.draws(f), self._bracket(f)

    def std(self, prob: float) -> Estimate:
        """Estimate the standard deviation; on a circle, the circular one."""
        if self._distribution.periodic:
            radians = np.sqrt(-2 * np.log(np.abs(self._resultants).clip(max=1)))
            return summarise(radians * self._per_radian, prob)
        (first, _), (second, (_, most)) = self.moment(1), self.moment(2)
        draws = self.scale * np.sqrt((second - first**2).clip(0))
        least = draws
        if np.isinf(most).any():  # the spread is least with an open bucket's values at its end

            def pulled_in(x: Floats) -> Floats:
                return (x.clip(*self._distribution.known) - self.centre) / self.scale

            variance = self.draws(lambda x: pulled_in(x) ** 2) - self.draws(pulled_in) ** 2
            least = self.scale * np.sqrt(variance.clip(0))
        return summarise(draws, prob, (least, np.where(np.isinf(most), np.inf, draws)))

    def mean(self, prob: float) -> Estimate:
        """Estimate the mean; on a circle, the mean direction."""
        if not self._distribution.periodic:
            return Estimate(*(self.centre + self.scale * end for end in self._scaled_mean(prob)))
        overall = self._resultants.mean()
        turns = np.angle(overall) % (2 * np.pi) + np.angle(self._resultants * overall.conjugate())
        return summarise(self._distribution.edges[0] + turns * self._per_radian, prob)

    def entropy(self, prob: float) -> Estimate:
        """Estimate −E log f(X), where f is the density, or the probability at an atom."""
        distribution = self._distribution
        draws = -xlogy(distribution.atom_draws, distribution.atom_draws).sum(axis=1)
        if distribution.continuous:
            nodes, weights = self._quadrature
            log_density = xlogy(weights, distribution.pdf(nodes).clip(np.finfo(float).tiny))
            draws -= self._masses @ log_density.sum(axis=1)
            draws -= xlogy(self._masses, distribution.ratios).sum(axis=1)
        unbounded = np.full_like(draws, np.inf)
        is_open = np.isfinite(distribution.known).any()
        return summarise(draws, prob, (-unbounded, unbounded) if is_open else None)

    def draws(self, f: Function) -> Floats:
        """Return E f(X) for each draw."""
        distribution = self._distribution
        total = distribution.atom_draws @ _finite(f, distribution.atoms)
        if distribution.continuous:
            total += self._masses @ (self._values(f) * self._quadrature[1]).sum(axis=1)
        return total

    @cached_property
    def centre(self) -> float:
        """A value in the middle, to take moments about without cancellation."""
        return float(self._distribution.ppf(np.array(0.5)))

    @cached_property
    def scale(self) -> float:
        """A length that keeps moments from overflowing."""
        return float(np.ptp(self._distribution.ends)) or 1.0

    def _scaled_mean(self, prob: float) -> Estimate:
        draws, bracket = self.moment(1)
        return summarise(draws, prob, bracket)

    def _values(self, f: Function) -> Floats:
        """Evaluate `f` at the nodes. Past the data it need not be defined, as log is not at −1."""
        nodes = self._quadrature[0].clip(*self._reach)
        values = _evaluate(f, nodes)
        undefined = ~np.isfinite(values)
        if undefined.any():
            values[undefined] = _finite(f, nodes[undefined].clip(*self._seen))
        return values

    def _bracket(self, f: Function) -> Bracket:
        """Return each draw's E f(X) with the values in open buckets placed at their worst."""
        low, high = self._distribution.known
        if np.isinf([low, high]).all():
            draws = self.draws(f)
            return draws, draws
        least = most = self.draws(lambda x: f(np.clip(x, low, high)))
        below, upto = self._distribution.cdf_draws(np.array([low, high])).T
        for end, side, mass in ((low, -1, below), (high, 1, 1 - upto)):
            if np.isfinite(end):
                steps = np.r_[0, self.scale * np.geomspace(1e-9, 1e9, 400), np.inf]
                values = _evaluate(f, end + side * steps)
                mass = mass.clip(np.finfo(float).tiny)
                least = least + mass * np.nanmin(values - values[0])
                most = most + mass * np.nanmax(values - values[0])
        return least, most

    @cached_property
    def _reach(self) -> tuple[float, float]:
        """Where integrands stop growing: far past the data, the tails are the prior's guess."""
        if not self._n:
            return self._distribution.ends
        tail = 0.1 / (self._n + 1)
        low, high = self._distribution.ppf(np.array([tail, 1 - tail]))
        return min(low, self._seen[0]), max(high, self._seen[1])

    @cached_property
    def _masses(self) -> Floats:
        return self._distribution.height_draws * np.diff(self._distribution.edges)

    @cached_property
    def _quadrature(self) -> tuple[Floats, Floats]:
        """Nodes in each bin, and weights that follow the estimate and sum to one in each."""
        edges = self._distribution.edges
        panels = _NODES // (4 * edges.size) + 1
        roots, weights = np.polynomial.legendre.leggauss(4)
        fractions = (np.arange(panels)[:, None] + (roots + 1) / 2).ravel() / panels
        nodes = edges[:-1, None] + np.diff(edges)[:, None] * fractions
        density = self._distribution.pdf(nodes)
        top = density.max(axis=1, keepdims=True)
        shape = np.divide(density, top, out=np.ones_like(density), where=top > 0)
        weights = np.tile(weights, panels) * shape
        return nodes, weights / weights.sum(axis=1, keepdims=True)

    @property
    def _per_radian(self) -> float:
        return float(np.ptp(self._distribution.edges)) / (2 * np.pi)

    @cached_property
    def _resultants(self) -> np.ndarray:
        def angle(x: Floats) -> Floats:
            return (x - self._distribution.edges[0]) / self._per_radian

        return self.draws(lambda x: np.cos(angle(x))) + 1j * self.draws(lambda x: np.sin(angle(x)))


def summarise(draws: Floats, prob: float, bracket: Bracket | None = None) -> Estimate:
    """Estimate by the posterior median, which a few draws with heavy tails cannot move."""
    return Estimate.from_draws(float(np.median(draws)), draws, prob, extremes=bracket)


def _evaluate(f: Function, x: Floats) -> Floats:
    flat = x.flatten()
    with np.errstate(all="ignore"):
        try:
            values = f(flat)
        except (TypeError, ValueError):  # written for one number at a time, as math.log is
            values = [_at_one_point(f, point) for point in flat]
    values = np.array(values, dtype=float)
    if values.shape not in ((), flat.shape):
        raise ValueError(f"f must return one number for each x; got shape {values.shape}")
    return np.broadcast_to(values, flat.shape).reshape(x.shape).copy()


def _at_one_point(f: Function, x: float) -> float:
    try:
        return f(x)
    except (ValueError, ArithmeticError):
        return np.nan


def _finite(f: Function, x: Floats) -> Floats:
    values = _evaluate(f, x) if x.size else x
    if (bad := ~np.isfinite(values)).any():
        raise ValueError(
            f"f must be finite over the range of the data, but f({x[bad][0]:g}) is {values[bad][0]}"
        )
    return values

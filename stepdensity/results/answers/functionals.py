"""Numbers that depend on the whole distribution, one for each draw."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.special import xlogy

from stepdensity.models.arrays import Floats
from stepdensity.results.answers.distribution import Bracket, Distribution
from stepdensity.results.answers.estimate import Estimate
from stepdensity.results.answers.tails import remainder

type Function = Callable[[Any], Any]

_NODES = 16_000  # enough that a jump in the integrand is placed well within sampling error


def probability_bracket(distribution: Distribution, a: Floats, b: Floats) -> tuple[Floats, Bracket]:
    """Return the estimate of P(a < X ≤ b), and the least and greatest it may be in each draw."""
    turns: Any = 0
    if distribution.periodic:
        (first, a), (last, b), backwards = distribution.wrap(a), distribution.wrap(b), a > b
        turns = np.where(backwards, a > b, last - first)
    elif (a > b).any():
        raise ValueError(f"a must be at most b; got a={a}, b={b}")
    start, stop = distribution.cdf_bracket(a), distribution.cdf_bracket(b)
    least, most = (turns + stop[0] - start[1]).clip(0, 1), (turns + stop[1] - start[0]).clip(0, 1)
    value = turns + distribution.predictive.between(a, b)
    detailed = distribution.with_detail(least, a, b)
    return value.clip(0, 1), (
        detailed,
        np.where(a == b, least, detailed + (most - least)).clip(0, 1),
    )


class Integrals:
    """Expectations under each draw: its probabilities times the integrand's mean in each piece.

    Parameters
    ----------
    distribution : Distribution
    seen : (float, float)
        The range of the continuous data.
    n : float
        How many values they are worth.
    held : bool
        Whether integrands are held constant far past the data, and values are posterior medians.
    """

    def __init__(
        self, distribution: Distribution, seen: tuple[float, float], n: float, *, held: bool = False
    ) -> None:
        self._distribution, self._seen, self._n, self._held = distribution, seen, n, held

    def expectation(self, f: Function, prob: float) -> Estimate:
        """Estimate E f(X) as the estimate has it, or by the median if it may be infinite."""
        draws, bracket = self.draws_and_bracket(f)
        estimate = summarise(draws, prob, bracket)
        if self._held or not np.isfinite(estimate).all():
            return estimate
        cuts = self._distribution.cuts
        masses = self._distribution.predictive.between(cuts[:-1], cuts[1:])
        value = float(masses @ self._means(self._values(f, self._distribution.ends)))
        return Estimate.from_draws(value, draws, prob, extremes=bracket)

    def std(self, prob: float) -> Estimate:
        """Estimate the standard deviation; on a circle, the circular one."""
        if self._distribution.periodic:
            radians = np.sqrt(-2 * np.log(np.abs(self._resultants).clip(max=1)))
            return summarise(radians * self._per_radian, prob)
        first = self.draws_and_bracket(lambda x: (x - self.centre) / self.scale)[0]
        mean = self.centre + self.scale * float(np.median(first))
        second, (_, most) = self.draws_and_bracket(lambda x: ((x - mean) / self.scale) ** 2)
        squared_shift = (first - np.median(first)) ** 2
        least = draws = (second - squared_shift).clip(0)
        lower, upper, shares = self._distribution.unresolved
        if shares.size:  # the spread is least with what is unresolved as near the mean as can be
            x = (self._nodes(self._reach) - mean) / self.scale
            nearest = (np.clip(np.full(shares.size, mean), lower, upper) - mean) / self.scale
            shift, square = (self._sum(self._moved(x**power, nearest**power)) for power in (1, 2))
            least = np.minimum((square - shift**2).clip(0), draws)
        else:
            most = (most - squared_shift).clip(0)
        draws, least, most = self.scale * np.sqrt([draws, least, most])
        return summarise(draws, prob, (least, most))

    def mean(self, prob: float) -> Estimate:
        """Estimate the mean; on a circle, the mean direction."""
        if not self._distribution.periodic:
            scaled = self.expectation(lambda x: (x - self.centre) / self.scale, prob)
            return Estimate(*(self.centre + self.scale * end for end in scaled))
        overall = self._resultants.mean()
        turns = np.angle(overall) % (2 * np.pi) + np.angle(self._resultants * overall.conjugate())
        return summarise(self._distribution.edges[0] + turns * self._per_radian, prob)

    def entropy(self, prob: float) -> Estimate:
        """Estimate −E log f(X), where f is the density, or the probability at an atom."""
        distribution = self._distribution
        draws = -xlogy(distribution.atom_draws, distribution.atom_draws).sum(axis=1)
        if distribution.continuous:
            nodes, weights = _quadrature(distribution, distribution.edges)
            masses = distribution.height_draws * np.diff(distribution.edges)
            log_density = xlogy(weights, distribution.pdf(nodes).clip(np.finfo(float).tiny))
            draws -= masses @ log_density.sum(axis=1)
            draws -= xlogy(masses, distribution.ratios).sum(axis=1)
        unbounded = np.full_like(draws, np.inf)
        is_open = np.isfinite(distribution.known).any()
        return summarise(draws, prob, (-unbounded, unbounded) if is_open else None)

    @cached_property
    def centre(self) -> float:
        """A value in the middle, to take moments about without cancellation."""
        return float(self._distribution.ppf(np.array(0.5)))

    @cached_property
    def scale(self) -> float:
        """A length that keeps moments from overflowing."""
        return float(np.ptp(self._distribution.ends)) or 1.0

    def draws_and_bracket(self, f: Function) -> tuple[Floats, Bracket]:
        """Return each draw's E f(X), and the least and greatest that it may be.

        Where a draw's is infinite, only one limit is, and the rest stop short at `_reach`.
        """
        distribution = self._distribution
        whole, short = (self._values(f, limits) for limits in (distribution.ends, self._reach))
        beyond = np.zeros((2, len(distribution.atom_draws)))
        if distribution.continuous and not (distribution.periodic or self._held):
            edges, heights = distribution.edges, distribution.height_draws
            beyond[:] = [remainder(edges, heights, partial(_evaluate, f), side) for side in (-1, 1)]
        finite = np.isfinite(beyond).all(axis=0) & (not self._held)
        rest = np.where(finite, beyond, 0).sum(axis=0)
        draws, least, most = (
            np.where(finite, self._sum(all_of) + rest, self._sum(part))
            for all_of, part in zip(self._extremes(f, whole), self._extremes(f, short), strict=True)
        )
        least[np.isneginf(beyond).any(axis=0)], most[np.isposinf(beyond).any(axis=0)] = (
            -np.inf,
            np.inf,
        )
        return draws, (least, most)

    def _means(self, values: Floats) -> Floats:
        """Return the mean in each piece of a function with these values at the nodes."""
        _, pieces, weights = self._rule
        return np.bincount(pieces, weights * values, self._distribution.cuts.size - 1)

    def _sum(self, values: Floats) -> Floats:
        """Return each draw's expectation of a function with these values at the nodes."""
        finite = np.isfinite(means := self._means(values))
        return self._distribution.mass_draws @ np.where(finite, means, 0) + means[~finite].sum()

    def _nodes(self, limits: tuple[float, float]) -> Floats:
        """Return the recorded value at each node, with the smooth part kept within `limits`."""
        distribution = self._distribution
        smooth = distribution.lattice.rounded(self._rule[0].clip(*limits))
        return np.append(smooth, distribution.predictive.values)

    def _values(self, f: Function, limits: tuple[float, float]) -> Floats:
        """Evaluate `f` at the nodes. Past the data it need not be defined, as log is not at −1."""
        values = _evaluate(f, self._nodes(limits))
        undefined = ~np.isfinite(values)
        if undefined.any():
            values[undefined] = _finite(f, self._nodes(self._seen)[undefined])
        return values

    def _extremes(self, f: Function, values: Floats) -> list[Floats]:
        """Return `values`, and their least and greatest with the unresolved mass at its worst."""
        lower, upper, shares = self._distribution.unresolved
        if not shares.size:
            return [values] * 3
        closed = np.isfinite(upper - lower)
        extremes = np.empty((2, shares.size))
        if closed.any():
            inside = _evaluate(f, np.linspace(lower[closed], upper[closed], 33))
            inside[np.isinf(inside)] = np.nan  # as log is at the edge 0
            extremes[:, closed] = np.fmin.reduce(inside), np.fmax.reduce(inside)
        steps = np.r_[0, self.scale * np.geomspace(1e-12, 1e9, 500), np.inf]
        for i in np.flatnonzero(~closed):
            beyond = _evaluate(f, upper[i] - steps if np.isinf(lower[i]) else lower[i] + steps)
            extremes[:, i] = np.nanmin(beyond), np.nanmax(beyond)
        return [values, *(self._moved(values, extreme) for extreme in extremes)]

    def _moved(self, values: Floats, targets: Floats) -> Floats:
        """Move the values at the nodes toward each stretch's target, by its unresolved share."""
        lower, upper, shares = self._distribution.unresolved
        x = self._rule[0]
        at = upper.searchsorted(x).clip(max=shares.size - 1)
        inside = np.flatnonzero((x > lower[at]) & (x <= upper[at]))
        moved = values.copy()
        moved[inside] += shares[at[inside]] * (targets[at[inside]] - values[inside])
        return moved

    @cached_property
    def _reach(self) -> tuple[float, float]:
        """Where a tenth of an observation is expected beyond: the data say nothing further out."""
        if not self._n:
            return self._distribution.ends
        tail = 0.1 / (self._n + 1)
        low, high = self._distribution.ppf(np.array([tail, 1 - tail]))
        return min(low, self._seen[0]), max(high, self._seen[1])

    @cached_property
    def _rule(self) -> tuple[Floats, np.ndarray, Floats]:
        """The smooth part's nodes; and for these and then the jumps, a piece and a share of it."""
        distribution = self._distribution
        cuts, predictive = distribution.cuts, distribution.predictive
        nodes, pieces, masses = np.zeros(0), np.zeros(0, dtype=int), np.zeros(0)
        if distribution.continuous:
            true = distribution.lattice.boundary(cuts).clip(*distribution.edges[[0, -1]])
            nodes, weights = _quadrature(distribution, true)
            masses = (weights * predictive.smooth_between(true[:-1], true[1:])[:, None]).ravel()
            nodes, pieces = nodes.ravel(), np.repeat(np.arange(len(weights)), weights.shape[1])
        pieces = np.append(pieces, cuts.searchsorted(predictive.values) - 1)
        masses = np.append(masses, predictive.jumps) + 1e-300
        return nodes, pieces, masses / np.bincount(pieces, masses)[pieces]

    @property
    def _per_radian(self) -> float:
        return float(np.ptp(self._distribution.edges)) / (2 * np.pi)

    @cached_property
    def _resultants(self) -> np.ndarray:
        distribution = self._distribution
        angles = (self._nodes(distribution.ends) - distribution.edges[0]) / self._per_radian
        return self._sum(np.cos(angles)) + 1j * self._sum(np.sin(angles))


def _quadrature(distribution: Distribution, edges: Floats) -> tuple[Floats, Floats]:
    """Return nodes between the `edges`, and weights that follow the density and sum to one."""
    panels = _NODES // (4 * edges.size) + 1
    roots, weights = np.polynomial.legendre.leggauss(4)
    fractions = (np.arange(panels)[:, None] + (roots + 1) / 2).ravel() / panels
    nodes = edges[:-1, None] + np.diff(edges)[:, None] * fractions
    density = distribution.pdf(nodes)
    top = density.max(axis=1, keepdims=True)
    shape = np.divide(density, top, out=np.ones_like(density), where=top > 0)
    weights = np.tile(weights, panels) * shape
    return nodes, weights / weights.sum(axis=1, keepdims=True)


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

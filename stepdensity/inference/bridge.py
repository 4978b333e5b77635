"""The one estimator of normalising constants: bridge sampling from MCMC draws."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular
from scipy.optimize import brentq
from scipy.special import expit, gammaln

from stepdensity.inference.diagnostics import effective_size
from stepdensity.models.arrays import Floats, Seed, finite_array

MIN_DRAWS = 40
_DEGREES_OF_FREEDOM = 2.0 ** np.arange(2, 13)


@dataclass(frozen=True)
class LogEstimate:
    """A Monte Carlo estimate of the logarithm of an integral.

    Attributes
    ----------
    value : float
        The estimate, on the log scale.
    se : float
        Its standard error, which is also the integral's relative error.
    """

    value: float
    se: float

    @property
    def log_value(self) -> float:
        """The same as `value`, under a name that states its scale."""
        return self.value


def bridge_sampling(
    log_density: Callable[[Floats], Floats], draws: ArrayLike, *, seed: Seed = None
) -> LogEstimate:
    """Estimate log ∫ exp(log_density) from draws of the normalised density.

    The first half of each chain fits a Student-t proposal, and the second half is bridged to it
    (Meng and Wong's optimal bridge). The target is first averaged with its mirror image about the
    proposal's centre, which keeps its integral and removes its skew (Meng and Schilling's warp
    III). A mode that no chain visited is missed, and the standard error cannot show that.

    Parameters
    ----------
    log_density : callable
        Maps points of shape (m, d) to shape (m,). NaN counts as no mass.
    draws : array_like, shape (chain, draw, d)
        In an unconstrained space, and in the order drawn: the error allows for autocorrelation.
    seed : int or numpy.random.Generator, optional

    Returns
    -------
    LogEstimate
    """
    draws = _check_draws(draws)
    chains, length, d = draws.shape
    fitting, held_out = draws[:, : length // 2], draws[:, length // 2 :]
    proposal = _StudentT.fit(fitting)

    def log_ratio(points: Floats) -> Floats:
        mirrored = 2 * proposal.centre - points
        both = np.logaddexp(_evaluate(log_density, points), _evaluate(log_density, mirrored))
        return both - np.log(2) - proposal.logpdf(points)

    at_draws = log_ratio(held_out.reshape(-1, d)).reshape(chains, -1)
    if not np.isfinite(at_draws).all():
        raise ValueError("log_density is not finite at the draws; pass draws of this density")
    # A child stream, in case the same seed made the draws.
    rng = np.random.default_rng(seed).spawn(1)[0]
    return _bridge(at_draws, log_ratio(proposal.sample(chains * length, rng)))


def _check_draws(draws: ArrayLike) -> Floats:
    array = finite_array(draws, "draws")
    if array.ndim != 3 or 0 in array.shape:
        raise ValueError(f"draws must have shape (chain, draw, d); got {array.shape}")
    chains, length, _ = array.shape
    if length < 4 or chains * length < MIN_DRAWS:
        raise ValueError(f"need at least {MIN_DRAWS} draws, 4 in each chain; got {array.shape[:2]}")
    if not np.ptp(array[:, : length // 2], axis=(0, 1)).all():
        raise ValueError("a coordinate of the draws never varies; leave it out, or sample again")
    return array


def _evaluate(log_density: Callable[[Floats], Floats], points: Floats) -> Floats:
    with np.errstate(all="ignore"):  # the proposal's tails reach where densities overflow
        values = np.asarray(log_density(points), dtype=float)
    if values.shape != (len(points),):
        raise ValueError(f"log_density must map shape (m, d) to (m,); it returned {values.shape}")
    return np.where(np.isnan(values), -np.inf, values)


def _bridge(at_draws: Floats, at_proposals: Floats) -> LogEstimate:
    """Solve for the constant, given log(target / proposal) at the draws of each."""
    log_odds = np.log(at_draws.size / _autocorrelation_time(at_draws) / at_proposals.size)

    def terms(log_constant: float) -> tuple[Floats, Floats]:
        shift = log_odds - log_constant
        return expit(-(at_draws + shift)) * np.exp(log_odds), expit(at_proposals + shift)

    def imbalance(log_constant: float) -> float:
        from_draws, from_proposals = terms(log_constant)
        return from_draws.mean() - from_proposals.mean()

    low, high = at_draws.min() - 50, at_draws.max() + 50
    if not imbalance(low) < 0 < imbalance(high):
        raise ValueError("the draws do not overlap a Student-t fitted to them; draw more")
    value = brentq(imbalance, low, high)
    from_draws, from_proposals = terms(value)
    variance = (
        from_draws.var() * _autocorrelation_time(from_draws) / from_draws.size
        + from_proposals.var() / from_proposals.size
    )
    return LogEstimate(float(value), float(np.sqrt(variance) / from_draws.mean()))


def _autocorrelation_time(series: Floats) -> float:
    """Return how many draws, of shape (chain, draw), are worth one independent draw."""
    return max(1.0, series.size / float(effective_size(series))) if np.ptp(series) else 1.0


@dataclass(frozen=True)
class _StudentT:
    centre: Floats
    factor: Floats  # of the covariance, so that df changes the tails and not the spread
    df: float

    @classmethod
    def fit(cls, draws: Floats) -> "_StudentT":
        """Match the moments; choose the shrinkage and the tails by how well unseen draws fit."""
        early, late = (part.reshape(-1, draws.shape[2]) for part in np.array_split(draws, 2, 1))
        points = np.concatenate([early, late])
        centre, scale = points.mean(axis=0), points.std(axis=0)

        def factor(sample: Floats, shrinkage: float) -> Floats:
            standard = (sample - centre) / scale
            correlation = (1 - shrinkage) * standard.T @ standard / len(sample)
            return scale[:, None] * np.linalg.cholesky(correlation + shrinkage * np.eye(len(scale)))

        def score(trial: Floats, df: float) -> float:
            return cls(centre, trial, df).logpdf(late).sum()

        trials = {s: factor(early, s) for s in (1e-12, 0.01, 0.1, 0.3, 0.6, 0.9, 1.0)}
        shrinkage = max(trials, key=lambda s: score(trials[s], 30))
        df = max(_DEGREES_OF_FREEDOM, key=lambda df: score(trials[shrinkage], df))
        return cls(centre, factor(points, shrinkage), df)

    def logpdf(self, points: Floats) -> Floats:
        d, df = len(self.centre), self.df
        squares = (solve_triangular(self.factor, (points - self.centre).T, lower=True) ** 2).sum(0)
        constant = gammaln((df + d) / 2) - gammaln(df / 2) - d / 2 * np.log(np.pi * (df - 2))
        log_volume = np.log(np.diag(self.factor)).sum()
        return constant - log_volume - (df + d) / 2 * np.log1p(squares / (df - 2))

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        stretch = np.sqrt((self.df - 2) / rng.chisquare(self.df, (size, 1)))
        return self.centre + stretch * rng.standard_normal((size, len(self.centre))) @ self.factor.T

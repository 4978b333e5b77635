"""The marginal likelihood of Proposition 7.6, by bridge sampling."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stepdensity.inference.bridge import LogEstimate, bridge_sampling
from stepdensity.inference.sampling import sample_target
from stepdensity.models import Likelihood, SimpleRandomDensity
from stepdensity.models.arrays import Seed, check_counts
from stepdensity.models.posterior import Posterior
from stepdensity.threads import one_blas_thread

_TARGET_SE = 0.007  # of each integral, so about 0.01 for their ratio
_MAX_GROWTH = 8
_MAX_HEIGHTS = 10_000_000


@dataclass(frozen=True)
class Evidence(LogEstimate):
    """The log marginal likelihood of a sample.

    Attributes
    ----------
    value : float
    se : float
        Its Monte Carlo standard error, with the normaliser's share.
    log_normaliser : LogEstimate
        The prior's log f_S(1).
    """

    log_normaliser: LogEstimate


def log_evidence(
    prior: SimpleRandomDensity, counts: ArrayLike, *, draws: int = 1000, seed: Seed = None
) -> Evidence:
    """Estimate log E[∏ Hᵢ^cᵢ] under the prior: the log density of the sample behind `counts`.

    This is a ratio of two integrals over the hyperplane, one with the likelihood and one, f_S(1),
    without. Each is found by bridge sampling on NUTS draws.

    Parameters
    ----------
    prior : SimpleRandomDensity
    counts : array_like, shape (k,)
    draws : int
        For each of four chains. Up to eight times as many are taken, where the standard error
        would otherwise be above 0.01.
    seed : int or numpy.random.Generator, optional

    Returns
    -------
    Evidence
    """
    if not isinstance(prior, SimpleRandomDensity):
        raise TypeError(f"prior must be a SimpleRandomDensity; got {type(prior).__name__}")
    counts, rng = check_counts(counts, prior.k), np.random.default_rng(seed)
    with one_blas_thread():
        normaliser = _log_integral(Posterior(prior, Likelihood(0 * counts)), draws, rng)
        if not counts.any():
            return Evidence(0.0, 0.0, normaliser)
        joint = _log_integral(Posterior(prior, Likelihood(counts)), draws, rng)
    se = float(np.hypot(joint.se, normaliser.se))
    return Evidence(joint.value - normaliser.value, se, normaliser)


def _log_integral(posterior: Posterior, draws: int, rng: np.random.Generator) -> LogEstimate:
    """Estimate log f_S(1) plus the log evidence, from more draws if that is too uncertain."""
    if not posterior.rank:
        return LogEstimate(posterior.mode.log_integral, 0.0)

    def bridged(size: int) -> LogEstimate:
        points = np.asarray(
            sample_target(posterior.target, draws=size, seed=rng)["posterior/whitened"]
        )
        return bridge_sampling(posterior.log_density, points[..., :-1], seed=rng)

    estimate = bridged(draws)
    needed = 1.2 * (estimate.se / _TARGET_SE) ** 2
    growth = min(needed, _MAX_GROWTH, _MAX_HEIGHTS / (4 * draws * posterior.density.k))
    estimate = bridged(int(growth * draws)) if growth > 1.2 else estimate
    at_mode = posterior.mode.log_integral - posterior.rank * np.log(2 * np.pi) / 2
    return LogEstimate(at_mode + estimate.value, estimate.se)

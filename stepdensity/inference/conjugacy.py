"""Theorem 3.2, checked by simulation: NUTS on prior × likelihood against NUTS on Δ(m*, Σ)."""

from dataclasses import dataclass, field

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats
from numpy.typing import ArrayLike
from scipy.special import ndtri

from stepdensity.inference.sampling import sample
from stepdensity.models import SimpleRandomDensity
from stepdensity.models.arrays import Floats, Seed

FALSE_ALARM_RATE = 1e-4
_QUANTILES = (0.05, 0.5, 0.95)
_STATISTICS = ("mean", "sd", *(f"{prob:.0%} quantile" for prob in _QUANTILES))


@dataclass(frozen=True)
class ConjugacyCheck:
    """Whether two routes to the posterior agree within Monte Carlo error.

    Attributes
    ----------
    passed : bool
        Whether `worst` is under `limit`.
    worst : float
        The largest difference, in Monte Carlo standard errors.
    limit : float
        What chance alone exceeds once in 10,000 checks of this many quantities.
    comparison : xarray.Dataset
        For each `quantity`: the `estimate` from prior × likelihood, the `reference` from
        Δ(m*, Σ), the standard `error` of their difference, and the difference in those units, `z`.
    idata : xarray.DataTree
        The run on prior × likelihood, with `comparison` as a group.
    conjugate : xarray.DataTree
        The run on Δ(m*, Σ).
    """

    passed: bool
    worst: float
    limit: float
    comparison: xr.Dataset = field(repr=False)
    idata: xr.DataTree = field(repr=False)
    conjugate: xr.DataTree = field(repr=False)


def check_conjugacy(
    prior: SimpleRandomDensity,
    counts: ArrayLike,
    *,
    posterior: SimpleRandomDensity | None = None,
    draws: int = 1000,
    chains: int = 4,
    seed: Seed = None,
) -> ConjugacyCheck:
    """Sample prior × likelihood and Δ(m*, Σ) apart, and compare them.

    The second model sees m* and Σ alone, and has no likelihood. Each height's mean, standard
    deviation and 5%, 50% and 95% quantiles are compared.

    Parameters
    ----------
    prior : SimpleRandomDensity
    counts : array_like, shape (k,)
    posterior : SimpleRandomDensity, optional
        The closed form to check. The default is `prior.update(counts)`.
    draws, chains : int
        For each of the two runs.
    seed : int or numpy.random.Generator, optional
    """
    # One stream for both runs: with one seed each, they would share their noise.
    rng = np.random.default_rng(seed)
    idata = sample(prior, counts, draws=draws, chains=chains, seed=rng)
    posterior = prior.update(counts) if posterior is None else posterior
    if not np.array_equal(getattr(posterior, "edges", []), prior.edges):
        raise ValueError("posterior must be a SimpleRandomDensity with the prior's edges")
    conjugate = sample(posterior, draws=draws, chains=chains, seed=rng)

    (estimate, own_error), (reference, other_error) = _summarise(idata), _summarise(conjugate)
    error = np.hypot(own_error, other_error)
    z = (estimate - reference) / error
    worst, limit = float(np.abs(z).max()), float(-ndtri(FALSE_ALARM_RATE / 2 / z.size))
    passed = worst < limit
    columns = {"estimate": estimate, "reference": reference, "error": error, "z": z}
    comparison = xr.Dataset(
        {name: ("quantity", column) for name, column in columns.items()},
        {"quantity": [f"{name} of heights[{i}]" for i in range(prior.k) for name in _STATISTICS]},
        {"title": "Prior × likelihood against the closed form Δ(m*, Σ)", "passed": int(passed)},
    )
    idata["comparison"] = comparison
    return ConjugacyCheck(passed, worst, limit, comparison, idata, conjugate)


def _summarise(idata: xr.DataTree) -> tuple[Floats, Floats]:
    """Return every statistic of every height, and its Monte Carlo standard error."""
    heights = idata["posterior"].to_dataset()["heights"].transpose("bin", ...).values
    means = heights.mean(axis=(1, 2))
    # Standard units keep ArviZ from taking a narrow posterior, or small heights, for a constant.
    sds = heights.std(axis=(1, 2), ddof=1)
    varies = sds > 1e-12 * means
    scores = (heights - means[:, None, None])[varies] / sds[varies, None, None]
    errors = np.tile(1e-9 * means, (len(_STATISTICS), 1))
    if varies.any():
        errors[:, varies] = sds[varies] * [
            array_stats.mcse(scores, method="mean"),
            array_stats.mcse(scores, method="sd"),
            *(array_stats.mcse(scores, method="quantile", prob=prob) for prob in _QUANTILES),
        ]
    values = np.stack([means, sds, *np.quantile(heights, _QUANTILES, axis=(1, 2))])
    return values.T.ravel(), errors.T.ravel()

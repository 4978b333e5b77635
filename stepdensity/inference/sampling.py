"""From a prior and counts to labelled draws of the heights."""

from functools import partial
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.special import softmax

from stepdensity.errors import SamplingError
from stepdensity.inference.groups import draws_tree, prior_of, with_prior
from stepdensity.inference.samplers.gradient import compile_target
from stepdensity.inference.samplers.laplace import laplace_draws
from stepdensity.inference.samplers.metropolis import run_metropolis
from stepdensity.inference.samplers.nuts import run_nuts
from stepdensity.inference.samplers.retries import check_run_length
from stepdensity.models import Candidate, Likelihood, Partition, Prior, SimpleRandomDensity
from stepdensity.models.arrays import Floats, Seed, check_counts
from stepdensity.models.posterior import Target
from stepdensity.threads import one_blas_thread

if TYPE_CHECKING:
    import pymc as pm

type Method = Literal["nuts", "laplace", "metropolis"]

MAX_STORED_HEIGHTS = 250_000_000
MIN_ESS = 1000
_BATCH = 200_000  # masses evaluated at once, to stay in cache


def sample(
    prior: SimpleRandomDensity,
    counts: ArrayLike | None = None,
    *,
    method: Method = "nuts",
    draws: int = 1000,
    chains: int = 4,
    seed: Seed = None,
    check: bool = True,
) -> xr.DataTree:
    """Draw the heights of Δ(m, Σ), given `counts` if there are any.

    Parameters
    ----------
    prior : SimpleRandomDensity
    counts : array_like, shape (k,), optional
    method : {"nuts", "laplace", "metropolis"}
        "laplace" needs no compiling, and hands over to NUTS where its importance weights cannot
        be trusted. "metropolis" is the paper's random walk. `idata.attrs["method"]` says which ran.
    draws : int
        For each chain.
    chains : int
    seed : int or numpy.random.Generator, optional
    check : bool
        If false, a run that fails its diagnostics is returned as it is.

    Returns
    -------
    xarray.DataTree
        `posterior["heights"]` has the dimensions (chain, draw, bin).

    Raises
    ------
    SamplingError
        If the run still fails its diagnostics after retries with safer settings.
    """
    if not isinstance(prior, SimpleRandomDensity):
        raise TypeError(f"prior must be a SimpleRandomDensity; got {type(prior).__name__}")
    exact = Likelihood(check_counts(counts, prior.k))
    given = Prior(Partition(prior.edges), [Candidate(prior)], exact)
    return sample_posterior(
        given, method=method, draws=draws, chains=chains, seed=seed, check=check
    )


def sample_posterior(
    prior: Prior,
    *,
    method: Method = "nuts",
    draws: int | None = None,
    chains: int = 4,
    seed: Seed = None,
    check: bool = True,
) -> xr.DataTree:
    """Like `sample`, for any prior and likelihood. By default, NUTS runs to an ESS of `MIN_ESS`."""
    check_method(method)
    min_ess = MIN_ESS if draws is None else None
    draws = (1000 if method == "laplace" else 400) if draws is None else draws
    check_run_length(draws, chains)
    if draws * chains * prior.partition.k > MAX_STORED_HEIGHTS:
        raise SamplingError(
            f"chains × draws × bins is over the limit of {MAX_STORED_HEIGHTS:,}; take fewer draws"
        )
    rng, widths = np.random.default_rng(seed), prior.partition.widths
    with one_blas_thread():
        target, run = prior.target(), None
        finish = partial(_heights, target=target, widths=widths, rng=rng)
        if method == "laplace":
            run = laplace_draws(target, widths, draws, chains, rng)
        elif method == "metropolis":
            run = run_metropolis(target, draws, chains, rng, check, finish)
        if run is None:
            options = {"draws": draws, "chains": chains, "check": check, "min_ess": min_ess}
            run = sample_target(target, seed=rng, finish=finish, **options)
    return with_prior(run, prior)


def sample_target(target: Target, **options: Any) -> xr.DataTree:
    """Call `run_nuts` with settings that suit whitened coordinates."""
    # One core, since the calls hold Python's lock and threads would only queue for it.
    return run_nuts(compile_target(target), tune=50, maxdepth=8, cores=1, **options)


def check_method(method: str) -> None:
    """Refuse an unknown way of sampling."""
    if method not in get_args(Method.__value__):
        raise ValueError(f"method must be 'nuts', 'laplace' or 'metropolis'; got {method!r}")


def sampled_model(idata: xr.DataTree) -> "pm.Model":
    """Rebuild the PyMC model whose posterior `idata` holds."""
    from stepdensity.models.pymc.graph import whitened_model

    prior = prior_of(idata)
    return whitened_model(prior.target(), prior.partition.widths)


def _heights(
    run: xr.DataTree, target: Target, widths: Floats, rng: np.random.Generator
) -> xr.DataTree:
    """Turn draws of `whitened` into draws of the heights."""
    points = np.asarray(run["posterior/whitened"])
    u = points.reshape(-1, points.shape[-1])[:, :-1]
    heights, picks = np.empty((len(u), widths.size)), np.empty(len(u), dtype=int)
    batch = _BATCH // target.log_masses.size + 1
    for rows in (slice(start, start + batch) for start in range(0, len(u), batch)):
        log_ratio, masses = target.evaluate(u[rows])
        # The coordinate that picks the candidate is independent of the rest, so draw it afresh.
        below = softmax(log_ratio, axis=1).cumsum(axis=1)[:, :-1] < rng.random((len(masses), 1))
        picks[rows] = below.sum(axis=1)
        heights[rows] = masses[np.arange(len(masses)), picks[rows]] / widths
    shape, stats = points.shape[:2], run.children["sample_stats"].to_dataset()
    return draws_tree(heights.reshape(*shape, -1), picks.reshape(shape), stats)

"""From a prior and counts to labelled draws of the heights."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.special import ndtr, softmax

from stepdensity.inference.pointwise import add_log_likelihood
from stepdensity.inference.samplers.laplace import laplace_draws
from stepdensity.inference.samplers.nuts import check_run_length, run_nuts
from stepdensity.inference.whitened import Whitened, whiten
from stepdensity.models import Candidate, Counts, SimpleRandomDensity
from stepdensity.models.arrays import Floats, Seed, check_counts
from stepdensity.threads import one_blas_thread

if TYPE_CHECKING:
    import pymc as pm

type Method = Literal["nuts", "laplace", "metropolis"]

MAX_STORED_HEIGHTS = 250_000_000
_TUNE = 50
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
    exact = Counts.exact(check_counts(counts, prior.k))
    return sample_mixture(
        [Candidate(prior)], exact, method=method, draws=draws, chains=chains, seed=seed, check=check
    )


def sample_mixture(
    candidates: Sequence[Candidate],
    counts: Counts,
    *,
    method: Method = "nuts",
    draws: int = 1000,
    chains: int = 4,
    seed: Seed = None,
    check: bool = True,
    min_ess: float | None = None,
    pool: bool = False,
) -> xr.DataTree:
    """Like `sample`, for a mixture of simple random densities on one partition.

    Beside `posterior` and `sample_stats`, the result has the groups `observed_data` (`counts`),
    `constant_data` (`edges`, and the arrays of the model) and `candidates`. See `run_nuts` for
    `min_ess`, and `whiten` for `pool`.
    """
    check_method(method)
    check_run_length(draws, chains)
    edges, widths = candidates[0].density.edges, candidates[0].density.widths
    if draws * chains * widths.size > MAX_STORED_HEIGHTS:
        raise ValueError(
            f"chains × draws × bins is over the limit of {MAX_STORED_HEIGHTS:,}; take fewer draws"
        )
    rng = np.random.default_rng(seed)
    with one_blas_thread():
        whitened = whiten(candidates, counts, pool=pool)
        # This constant can be of size n², which would swamp the differences that samplers need.
        log_scale = whitened.offset.max()
        whitened = whitened._replace(offset=whitened.offset - log_scale)
        finish = partial(add_heights, whitened=whitened, widths=widths, rng=rng)
        idata = laplace_draws(whitened, widths, draws, chains, rng) if method == "laplace" else None
        if method == "metropolis":
            from stepdensity.inference.samplers.metropolis import run_metropolis

            idata = run_metropolis(
                whitened, widths, draws=draws, chains=chains, seed=rng, check=check, finish=finish
            )
        if idata is None:
            from stepdensity.models.pymc.graph import compile_for_nutpie  # PyMC is slow to import

            idata = run_nuts(
                compile_for_nutpie(whitened),
                draws=draws,
                chains=chains,
                tune=_TUNE,
                seed=rng,
                check=check,
                min_ess=min_ess,
                finish=finish,
                maxdepth=8,
                cores=1,  # the calls hold Python's lock, so threads would only queue for it
            )
    constants = whitened.to_dataset().assign(edges=("edge", edges), log_scale=log_scale)
    return _labelled(idata, candidates, counts, constants)


def check_method(method: str) -> None:
    """Refuse an unknown way of sampling."""
    if method not in get_args(Method.__value__):
        raise ValueError(f"method must be 'nuts', 'laplace' or 'metropolis'; got {method!r}")


def sampled_model(idata: xr.DataTree) -> "pm.Model":
    """Rebuild the PyMC model whose posterior `idata` holds."""
    from stepdensity.models.pymc.graph import whitened_model

    constants = idata.children["constant_data"].to_dataset()
    return whitened_model(Whitened.from_dataset(constants), np.diff(constants["edges"].values))


def add_heights(
    idata: xr.DataTree, whitened: Whitened, widths: Floats, rng: np.random.Generator
) -> xr.DataTree:
    """Add the model's `heights`, and the candidate behind them, to draws of `whitened`."""
    points = np.asarray(idata["posterior"]["whitened"])
    # The coordinate that picks the candidate is independent of the rest, so draw it afresh.
    points[..., -1] = rng.standard_normal(points.shape[:2])
    flat = points.reshape(-1, points.shape[-1])
    heights, picks = np.empty((len(flat), widths.size)), np.empty(len(flat), dtype=int)
    batch = _BATCH // whitened.log_masses.size + 1
    for rows in (slice(start, start + batch) for start in range(0, len(flat), batch)):
        log_ratio, masses = whitened.evaluate(flat[rows, :-1])
        masses = whitened.refine(flat[rows, :-1], masses) if whitened.pools.size else masses
        below = softmax(log_ratio, axis=1).cumsum(axis=1)[:, :-1] < ndtr(flat[rows, -1:])
        picks[rows] = below.sum(axis=1)
        heights[rows] = masses[np.arange(len(masses)), picks[rows]] / widths
    dims, shape = ("chain", "draw"), points.shape[:2]
    idata["posterior/heights"] = xr.Variable((*dims, "bin"), heights.reshape(*shape, -1))
    idata["sample_stats/candidate"] = xr.Variable(dims, picks.reshape(shape))
    return idata


def _labelled(
    run: xr.DataTree, candidates: Sequence[Candidate], counts: Counts, constants: xr.Dataset
) -> xr.DataTree:
    widths = candidates[0].density.widths
    bins = {"bin": np.arange(widths.size)}
    posterior, stats = (run.children[name].to_dataset() for name in ("posterior", "sample_stats"))
    masses = posterior["heights"].values.mean(axis=(0, 1)) * widths
    picks = stats["candidate"].values.ravel()
    columns = {
        "label": [candidate.label for candidate in candidates],
        "probability": np.bincount(picks, minlength=len(candidates)) / picks.size,
        "log_evidence": [candidate.log_evidence for candidate in candidates],
    }
    groups = {
        "posterior": posterior.assign_coords(bins),
        "sample_stats": stats,
        "observed_data": xr.Dataset({"counts": ("bin", counts.expected(masses))}, bins),
        "constant_data": constants,
        "candidates": xr.Dataset({name: ("candidate", values) for name, values in columns.items()}),
    }
    idata = xr.DataTree.from_dict({"/": xr.Dataset(attrs=run.attrs), **groups})
    add_log_likelihood(idata)
    return idata

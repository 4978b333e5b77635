"""A log likelihood for each observation, for `az.loo` and `az.compare`."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from stepdensity.models import Observations
from stepdensity.models.arrays import Floats

MAX_ENTRIES = 10_000_000  # draws × n, of the group `log_likelihood`
MAX_OBSERVATIONS = 100_000_000  # of a pointwise result
_DIMS = "chain", "draw", "observation"


def add_log_likelihood(idata: xr.DataTree, observations: Observations | None = None) -> None:
    """Give draws of the heights a `log_likelihood` group, in place, if it is small.

    Observations come in increasing order, so they line up between fits of the same data on
    different partitions. Each has the log of the mean density over its cell, or of the cell's
    probability if that is open. No group is added without data, for fractional weights, or
    above 10⁷ entries; `loo` needs none.

    Parameters
    ----------
    idata : xarray.DataTree
        As `sample` returns it.
    observations : Observations, optional
        The data, where they are not just the bins' counts. They are kept as the group `cells`,
        so a later call on a saved and reloaded tree does not need them.
    """
    if observations is not None:
        names = ("lower", "upper", "counts")
        idata["cells"] = xr.Dataset({c: ("data_cell", getattr(observations, c)) for c in names})
    idata.children = {key: node for key, node in idata.children.items() if key != "log_likelihood"}
    chains, draws, _ = idata["posterior/heights"].shape
    if 0 < chains * draws * _whole_observations(idata) <= MAX_ENTRIES:
        columns, repeats = _distinct(idata)
        idata["log_likelihood"] = _group(idata, columns.repeat(repeats, axis=-1))


def loo(idata: xr.DataTree) -> Any:
    """Return what `az.loo` would for every observation, at the cost of the bins.

    Observations in one bin share their log likelihood, so ArviZ smooths each distinct one once.
    `az.compare` takes the results for up to 10⁸ observations; beyond that, only totals are kept.
    """
    import arviz_stats  # slow to import

    if not (n := _whole_observations(idata)):
        raise ValueError("there is no observation to leave out: the data are none, or weighted")
    columns, repeats = _distinct(idata)
    groups = {
        "posterior": idata["posterior"].to_dataset(),
        "log_likelihood": _group(idata, columns),
    }
    distinct = arviz_stats.loo(xr.DataTree.from_dict(groups), pointwise=True)
    each = distinct.elpd_i.values
    elpd, in_sample = repeats @ each, repeats @ np.log(np.exp(columns).mean(axis=(0, 1)))
    pointwise = {
        name: xr.DataArray(getattr(distinct, name).values.repeat(repeats), dims=_DIMS[-1])
        if n <= MAX_OBSERVATIONS
        else None
        for name in ("elpd_i", "pareto_k")
    }
    totals = {
        "elpd": elpd,
        "se": np.sqrt(repeats @ (each - elpd / n) ** 2 * n / max(n - 1, 1)),
        "p": in_sample - elpd,
    }
    return replace(distinct, n_data_points=n, log_weights=None, **totals, **pointwise)


def _whole_observations(idata: xr.DataTree) -> int:
    counts = np.asarray(idata.children.get("cells", idata["observed_data"])["counts"])
    return 0 if (counts % 1).any() else int(counts.sum())


def _group(idata: xr.DataTree, values: Floats) -> xr.Dataset:
    return xr.Dataset({"x": (_DIMS, values)}, {dim: idata["posterior"][dim] for dim in _DIMS[:2]})


def _distinct(idata: xr.DataTree) -> tuple[Floats, np.ndarray]:
    """Return the distinct log likelihoods, as (chain, draw, column), and how often each occurs."""
    heights = np.asarray(idata["posterior/heights"])
    if "cells" in idata.children:
        weights, repeats = _cell_weights(idata["cells"], np.asarray(idata["constant_data/edges"]))
        return np.log(heights @ weights), repeats.astype(int)
    counts = np.asarray(idata["observed_data/counts"])
    return np.log(heights[..., counts > 0]), counts[counts > 0].astype(int)


def _cell_weights(cells: Any, edges: Floats) -> tuple[Floats, Floats]:
    """Return the matrix from heights to the distinct likelihoods, and how often each occurs."""
    lower, upper, counts = (cells[name].values for name in ("lower", "upper", "counts"))
    order = np.lexsort((upper, lower))
    order = order[counts[order] > 0]
    lower, upper, counts = lower[order], upper[order], counts[order]
    middles = (lower.clip(edges[0]) + upper.clip(max=edges[-1])) / 2
    bins = np.searchsorted(edges[1:-1], middles, side="right")
    spread = (lower < edges[bins]) | (upper > edges[bins + 1])
    starts = np.flatnonzero(np.r_[True, (np.diff(bins) != 0) | spread[1:] | spread[:-1]])
    covered = np.diff(edges.clip(lower[starts, None], upper[starts, None]))
    own_bin = np.arange(edges.size - 1) == bins[starts, None]
    weights = np.where(spread[starts, None], covered, own_bin)
    weights /= np.where(np.isinf(upper - lower)[starts], 1, weights.sum(axis=1))[:, None]
    return weights.T, np.add.reduceat(counts, starts)

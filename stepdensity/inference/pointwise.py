"""A log likelihood for each observation, for `az.loo` and `az.compare`, at the cost of the bins.

Observations in one bin share their log likelihood, so it is held once for each bin and repeated
only on demand. ArviZ would expand it, and smooth every repeat again, so the array that ArviZ gets
runs ArviZ's own routines on the distinct columns and repeats their results.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from stepdensity.models import Observations
from stepdensity.models.arrays import Floats

MAX_OBSERVATIONS = 100_000_000  # ArviZ's results hold several numbers for each
_MAX_WRITTEN = 10_000_000  # draws × n; above this, `to_netcdf` must not see the array
_NAME, _DIMS = "x", ("chain", "draw", "observation")


def add_log_likelihood(idata: xr.DataTree, observations: Observations | None = None) -> None:
    """Give draws of the heights a lazy `log_likelihood` group, in place.

    Observations come in increasing order, so they line up between fits of the same data on
    different partitions. Each has the log of the mean density over its cell, or of the cell's
    probability if that is open. No group is added without data, or for fractional weights.

    Parameters
    ----------
    idata : xarray.DataTree
        As `sample` returns it.
    observations : Observations, optional
        The data, where they are not just the bins' counts. They are kept as the group `cells`,
        so a later call on a saved and reloaded tree does not need them.
    """
    if observations is not None:
        columns = ("lower", "upper", "counts")
        idata["cells"] = xr.Dataset({c: ("data_cell", getattr(observations, c)) for c in columns})
    if "log_likelihood" in idata.children:
        del idata["log_likelihood"]
    counts = np.asarray(idata.children.get("cells", idata["observed_data"])["counts"])
    if not counts.any() or (counts % 1).any():
        return
    chains, draws, _ = idata["posterior"]["heights"].shape
    small = chains * draws * counts.sum() <= _MAX_WRITTEN
    idata["log_likelihood"] = _Group(_log_likelihood(idata).to_dataset() if small else None)


class _Repeated(BackendArray):
    """Columns, of shape (chain, draw, column), each repeated along the last axis."""

    def __init__(self, columns: Floats, repeats: Any) -> None:
        self.columns, self.repeats = columns, repeats
        self.shape, self.dtype = (*columns.shape[:-1], int(repeats.sum())), columns.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Floats:
        support = indexing.IndexingSupport.OUTER_1VECTOR
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> Floats:
        *samples, wanted = key
        wanted = np.arange(*wanted.indices(self.shape[-1])) if isinstance(wanted, slice) else wanted
        columns = np.searchsorted(np.cumsum(self.repeats), wanted, side="right")
        return self.columns[*samples].take(columns, axis=-1)


class _Pointwise(xr.DataArray):
    """A lazy array of repeated columns. Arrays derived from it behave like any other."""

    __slots__ = ("_repeated",)

    @classmethod
    def of(cls, columns: xr.DataArray, repeats: Any) -> "_Pointwise":
        repeated = _Repeated(columns.transpose("chain", "draw", ...).values, repeats)
        variable = xr.Variable(_DIMS, indexing.LazilyIndexedArray(repeated))
        array = cls(variable, columns.coords, name=_NAME)
        array._repeated = repeated
        return array

    def distinct(self) -> xr.DataArray:
        return xr.DataArray(self._repeated.columns, self.coords, _DIMS, name=_NAME)

    @property
    def azstats(self) -> Any:
        return _Statistics(self) if hasattr(self, "_repeated") else xr.DataArray(self).azstats


class _Statistics:
    """ArviZ's accessor, with the two methods behind `az.loo` run once for each column."""

    def __init__(self, array: _Pointwise) -> None:
        self._array, self._repeats = array, array._repeated.repeats

    def __getattr__(self, name: str) -> Any:
        return getattr(xr.DataArray(self._array).azstats, name)

    def psislw(self, dim: Any = None, **options: Any) -> tuple[xr.DataArray, xr.DataArray]:
        if self._repeats.sum() > MAX_OBSERVATIONS:
            raise ValueError(
                f"pointwise results are limited to {MAX_OBSERVATIONS:,} observations; "
                "compare the models by log_evidence"
            )
        log_weights, pareto_k = self._array.distinct().azstats.psislw(dim=dim, **options)
        return _Pointwise.of(log_weights, self._repeats), self._repeat(pareto_k)

    def loo(self, *, log_weights: Any = None, pareto_k: Any = None, **options: Any) -> Any:
        if not hasattr(log_weights, "_repeated") or options.get("log_jacobian") is not None:
            return self.__getattr__("loo")(log_weights=log_weights, pareto_k=pareto_k, **options)
        firsts = pareto_k[np.cumsum(self._repeats) - self._repeats]
        results = self._array.distinct().azstats.loo(
            log_weights=log_weights.distinct(), pareto_k=firsts, **options
        )
        return tuple(self._repeat(result) for result in results)

    def _repeat(self, array: xr.DataArray) -> xr.DataArray:
        return xr.DataArray(array.values.repeat(self._repeats), dims=_DIMS[-1], name=array.name)


class _Group(xr.DataTree):
    """The `log_likelihood` group, which derives its variable from the rest of the tree."""

    __slots__ = ()

    @property
    def data_vars(self) -> Any:
        if self.parent is None:
            return super().data_vars
        return _log_likelihood(self.parent).to_dataset().data_vars

    def get(self, key: Hashable, default: Any = None) -> Any:
        if key == _NAME and self.parent is not None:
            return _log_likelihood(self.parent)
        return super().get(str(key), default)


def _log_likelihood(idata: xr.DataTree) -> _Pointwise:
    heights = idata["posterior"].to_dataset()["heights"]
    if "cells" in idata.children:
        weights, repeats = _cell_weights(idata["cells"], np.asarray(idata["constant_data/edges"]))
        densities = heights.values @ weights
    else:
        counts = np.asarray(idata["observed_data/counts"])
        densities, repeats = heights.values[..., counts > 0], counts[counts > 0]
    coords = {dim: heights[dim] for dim in _DIMS[:2]}
    return _Pointwise.of(xr.DataArray(np.log(densities), coords, _DIMS), repeats.astype(int))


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

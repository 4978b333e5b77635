"""What ArviZ needs for each row of the data: its log likelihood, and predictions of it.

ArviZ pairs the rows of two models by position alone. So nothing here is pointwise unless the rows
were given in their own order, which counts do not have.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from stepdensity.errors import DataError
from stepdensity.models import Partition
from stepdensity.models.arrays import Floats, Indices, Seed, finite_array
from stepdensity.models.observations import Cells

MAX_ENTRIES = 100_000_000  # draws × rows
_DIMS = "chain", "draw", "observation"


def log_likelihood(idata: xr.DataTree, x: ArrayLike, *, cells: Any = None) -> xr.DataArray:
    """Return the log likelihood of each of `x`, with the dimensions (chain, draw, observation).

    An atom has its probability, and any other value its density.

    Parameters
    ----------
    idata : xarray.DataTree
        As `sample` returns it.
    x : array_like, shape (n,)
    cells : (array_like, array_like), optional
        The range that each value stands for. It then has the mean density over that range, or the
        range's probability if an end is infinite.
    """
    values = _column(x)
    if (entries := values.size * np.prod(_draws(idata))) > MAX_ENTRIES:
        raise DataError(
            f"draws × rows is {entries:,}, over the limit of {MAX_ENTRIES:,}; take fewer rows at "
            "a time, or call loo, which needs no such array"
        )
    columns, index = _distinct(idata, values, *((values, values) if cells is None else cells))
    return _labelled(idata, columns[..., index])


def add_log_likelihood(
    idata: xr.DataTree, x: ArrayLike | None = None, *, cells: Any = None
) -> None:
    """Add the group `log_likelihood` in place, for `az.loo` and `az.compare`.

    The arguments are those of `log_likelihood`, and `x` are the values that were fitted, in their
    own order. They are kept in `observed_data`, so a later call does not need them.
    """
    values = rows_of(idata, x)
    if cells is None and "atom_masses" not in idata["posterior"]:
        check_count(values, np.asarray(idata["observed_data/counts"]))
    idata["log_likelihood"] = log_likelihood(idata, values, cells=cells).to_dataset()
    observed: Any = idata.children.get("observed_data", xr.DataTree()).to_dataset()
    # ArviZ looks for a prediction of every variable here, so the counts become a coordinate.
    idata["observed_data"] = observed.set_coords(set(observed) - {"x"}).assign(
        x=(_DIMS[-1], values)
    )


def add_predictive(idata: xr.DataTree, x: ArrayLike | None = None, *, seed: Seed = None) -> None:
    """Add the groups that ArviZ's predictive and LOO-PIT plots need, in place.

    `x` is as for `add_log_likelihood`. Each draw gives one new sample of the same size.
    """
    if x is not None or "log_likelihood" not in idata.children:
        add_log_likelihood(idata, x)
    edges, heights, atoms, masses = _parts(idata)
    values = np.random.default_rng(seed).random(idata["log_likelihood/x"].shape)
    below = np.concatenate([masses, heights * np.diff(edges)], axis=-1).cumsum(axis=-1)
    lower, upper = np.append(atoms, edges[:-1]), np.append(atoms, edges[1:])
    for draw in np.ndindex(_draws(idata)):
        steps = np.append(0, below[draw] / below[draw][-1])
        part = steps.searchsorted(values[draw], side="right") - 1
        share = (values[draw] - steps[part]) / np.diff(steps)[part]
        values[draw] = lower[part] + share * (upper - lower)[part]
    idata["posterior_predictive"] = _labelled(idata, values).to_dataset()


def loo(idata: xr.DataTree, x: ArrayLike | None = None) -> Any:
    """Return what `az.loo` would for every observation, at the cost of the bins.

    `az.compare` takes the result if the rows' order is known: from `x`, the values that were
    fitted, or from an earlier `add_log_likelihood`. Otherwise `elpd_i` is None, and it refuses.
    """
    if x is not None or knows_rows(idata):
        values = rows_of(idata, x)
        check_count(values, np.asarray(idata["observed_data/counts"]))
        cells = Cells(values, values, np.ones(values.size))
        return loo_of_cells(idata, values, cells, ordered=True)
    edges, counts = (np.asarray(idata[n]) for n in ("constant_data/edges", "observed_data/counts"))
    return loo_of_cells(idata, edges[1:], Cells(edges[:-1], edges[1:], counts), ordered=False)


def loo_of_cells(idata: xr.DataTree, values: Floats, cells: Cells, *, ordered: bool) -> Any:
    """Smooth each distinct log likelihood once. If `ordered`, each of `values` is one row."""
    import arviz_stats  # slow to import

    if not (n := whole_total(cells.counts)):
        raise DataError("there is no observation to leave out: the data are none, or weighted")
    seen = cells.counts > 0
    columns, index = _distinct(idata, values[seen], cells.lower[seen], cells.upper[seen])
    repeats = np.bincount(index, cells.counts[seen]).round()
    groups = {
        "posterior": idata["posterior"].to_dataset(),
        "log_likelihood": _labelled(idata, columns).to_dataset(),
    }
    distinct = arviz_stats.loo(xr.DataTree.from_dict(groups), pointwise=True)
    each = distinct.elpd_i.values
    elpd, in_sample = repeats @ each, repeats @ np.log(np.exp(columns).mean(axis=(0, 1)))
    pointwise = {
        name: xr.DataArray(getattr(distinct, name).values[index], dims=_DIMS[-1])
        if ordered
        else None
        for name in ("elpd_i", "pareto_k")
    }
    totals = {
        "elpd": elpd,
        "se": np.sqrt(repeats @ (each - elpd / n) ** 2 * n / max(n - 1, 1)),
        "p": in_sample - elpd,
    }
    return replace(distinct, n_data_points=n, log_weights=None, **totals, **pointwise)


def knows_rows(idata: xr.DataTree) -> bool:
    """Say whether `idata` holds the values that were fitted, in their own order."""
    return "x" in idata.children.get("observed_data", {})


def rows_of(idata: xr.DataTree, x: ArrayLike | None) -> Floats:
    """Return `x`, or else the values that `idata` holds."""
    if x is None and not knows_rows(idata):
        raise DataError("the order of the rows is not known; give x, the values that were fitted")
    return _column(idata["observed_data/x"] if x is None else x)


def check_count(values: Floats, counts: Floats) -> None:
    """Refuse `values` that cannot be the rows behind `counts`."""
    if not (n := whole_total(counts)):
        raise DataError("there is no observation to leave out: the data are none, or weighted")
    if values.size != n:
        raise DataError(f"x has {values.size:,} values, but {n:,} were fitted; give those rows")


def whole_total(counts: Floats) -> int:
    """Return the number of observations, or zero if they are weighted."""
    return round(counts.sum()) if np.allclose(counts, counts.round(), rtol=1e-12) else 0


def _column(x: Any) -> Floats:
    values = finite_array(x, "x")
    if values.ndim != 1:
        raise DataError(f"x must be one column of numbers; got shape {values.shape}")
    return values


def _draws(idata: xr.DataTree) -> tuple[int, int]:
    return idata["posterior"].sizes["chain"], idata["posterior"].sizes["draw"]


def _labelled(idata: xr.DataTree, values: Floats) -> xr.DataArray:
    coords = {dim: idata["posterior"][dim].values for dim in _DIMS[:2]}
    return xr.DataArray(values, coords, _DIMS, name="x")


def _parts(idata: xr.DataTree) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the edges and heights, and the atoms and their masses. Together they sum to one."""
    posterior, none = idata["posterior"].to_dataset(), np.zeros((*_draws(idata), 0))
    edges, heights, atoms, masses = np.zeros(0), none, np.zeros(0), none
    if "atom_masses" in posterior:
        atoms, masses = posterior["atom"].values, posterior["atom_masses"].values
    if "heights" in posterior:
        edges = np.asarray(idata["constant_data/edges"])
        heights = posterior["heights"].values * (1 - masses.sum(axis=-1, keepdims=True))
    return edges, heights, atoms, masses


def _distinct(
    idata: xr.DataTree, values: Floats, lower: Floats, upper: Floats
) -> tuple[Floats, Indices]:
    """Return the distinct log likelihoods, as (chain, draw, column), and each row's column."""
    edges, heights, atoms, masses = _parts(idata)
    at_atom, k = np.isin(values, atoms), heights.shape[-1]
    keys, plain = np.zeros(values.size, dtype=int), np.zeros(values.size, dtype=bool)
    if k:
        keys = Partition(edges).bins((lower.clip(edges[0]) + upper.clip(max=edges[-1])) / 2)
        plain = (lower >= edges[keys]) & (upper <= edges[keys + 1]) & ~at_atom
    atom = np.where(at_atom, atoms.searchsorted(values), -1)
    (low, high, atom), which = np.unique(
        [lower[~plain], upper[~plain], atom[~plain]], axis=1, return_inverse=True
    )
    keys[~plain] = k + which
    covered = np.diff(edges.clip(low[:, None], high[:, None]))
    lengths = np.where((atom >= 0) | np.isinf(high - low), 1, covered.sum(axis=1))
    others = heights @ covered.T / lengths.clip(1e-300)
    others[..., atom >= 0] += masses[..., atom[atom >= 0].astype(int)]
    used = np.bincount(keys, minlength=1) > 0
    with np.errstate(divide="ignore"):
        columns = np.log(np.concatenate([heights, others], axis=-1)[..., np.flatnonzero(used)])
    return columns, (used.cumsum() - 1)[keys]

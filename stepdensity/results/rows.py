"""A fit's rows one by one, for ArviZ: from the values as they were recorded to their cells."""

from typing import Any

import numpy as np
import xarray as xr

from stepdensity.data import Recording, Tally
from stepdensity.data.counting.values import as_column, floats
from stepdensity.data.recording.circle import turns_to
from stepdensity.errors import DataError
from stepdensity.inference import pointwise
from stepdensity.models.arrays import Floats, Seed
from stepdensity.models.observations import Cells

MAX_UNASKED = 10_000_000  # draws × rows, of a `log_likelihood` group that nobody asked for


def keep_rows(idata: xr.DataTree, recording: Recording, tally: Tally, x: Any) -> None:
    """Give a new fit of the column `x` its `log_likelihood` group, if that is small."""
    draws = idata["posterior"].sizes["chain"] * idata["posterior"].sizes["draw"]
    is_lazy = hasattr(getattr(x, "data", x), "__dask_graph__")
    rereadable = hasattr(x, "__len__") and not hasattr(x, "num_censored") and not is_lazy
    if rereadable and draws * recording.n <= MAX_UNASKED and _one_each(recording):
        _add(idata, recording, _present(tally.options.blanked(_values(x))))


def restore(idata: xr.DataTree, recording: Recording) -> None:
    """Derive the `log_likelihood` group of a loaded fit that knew its rows."""
    if pointwise.knows_rows(idata):
        _add(idata, recording, pointwise.rows_of(idata, None))


def log_likelihood(idata: xr.DataTree, recording: Recording, x: Any) -> xr.DataArray:
    """Return what `Fit.log_likelihood` describes."""
    values = _values(x)
    missing = np.isnan(values)
    values = np.where(missing, 0, values)
    result = pointwise.log_likelihood(idata, values, cells=_cells(idata, recording, values))
    result[..., missing] = np.nan
    return result


def loo(idata: xr.DataTree, recording: Recording, x: Any) -> Any:
    """Return what `Fit.loo` describes."""
    if x is not None or pointwise.knows_rows(idata):
        values = _fitted(idata, recording, x)
        cells = Cells(*_cells(idata, recording, values), np.ones(values.size))
        return pointwise.loo_of_cells(idata, values, cells, ordered=True)
    _check_one_each(recording)
    (lower, upper, counts), atoms = recording.cells, recording.atoms
    shift = _turns(idata, recording, (lower + upper) / 2)
    rest = lower + shift, upper + shift, counts
    own = *_cells(idata, recording, atoms.values), atoms.weights
    cells = Cells(*map(np.append, rest, own))
    values = np.append(np.full(counts.size, np.nan), atoms.values)
    return pointwise.loo_of_cells(idata, values, cells, ordered=False)


def add_predictive(idata: xr.DataTree, recording: Recording, x: Any, seed: Seed) -> None:
    """Do what `Fit.add_predictive` describes."""
    _add(idata, recording, _fitted(idata, recording, x))
    pointwise.add_predictive(idata, seed=seed)
    new = np.asarray(idata["posterior_predictive/x"])
    if recording.start is not None:
        new += turns_to(new, recording.start, _period(idata))
    if grid := recording.grid:
        rest = ~np.isin(new, recording.atoms.values)
        new[rest] = grid.point(grid.nearest(new[rest]))


def _add(idata: xr.DataTree, recording: Recording, values: Floats) -> None:
    pointwise.add_log_likelihood(idata, values, cells=_cells(idata, recording, values))


def _values(x: Any) -> Floats:
    return floats(as_column(x, "x"), "x")


def _present(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def _fitted(idata: xr.DataTree, recording: Recording, x: Any) -> Floats:
    _check_one_each(recording)
    values = pointwise.rows_of(idata, None if x is None else _present(_values(x)))
    pointwise.check_count(values, np.array([recording.n]))
    return values


def _one_each(recording: Recording) -> bool:
    """Say whether each row added one plain term to the likelihood, so that it can be left out."""
    weights = np.append(recording.cells.counts, recording.atoms.weights)
    plain = not recording.kinds and not (recording.observations and recording.observations.rows)
    return plain and 0 < pointwise.whole_total(weights) == recording.n


def _check_one_each(recording: Recording) -> None:
    if not _one_each(recording):
        raise DataError(
            "there is no single observation to leave out, since the rows are weighted, dependent "
            "or incomplete; score rows that were held out of the fit, with log_score"
        )


def _cells(idata: xr.DataTree, recording: Recording, values: Floats) -> tuple[Floats, Floats]:
    """Return the range that each value stands for, on the partition's axis."""
    lower = upper = values
    if grid := recording.grid:
        lower, upper = np.where(grid.holds(values), grid.cells(values, values), values)
    shift = _turns(idata, recording, values)
    return lower + shift, upper + shift


def _turns(idata: xr.DataTree, recording: Recording, values: Floats) -> Floats:
    if recording.observations is None or not recording.observations.periodic:
        return np.zeros(values.size)
    return turns_to(values, float(np.asarray(idata["constant_data/edges"])[0]), _period(idata))


def _period(idata: xr.DataTree) -> float:
    return float(np.ptp(np.asarray(idata["constant_data/edges"])))

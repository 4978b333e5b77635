"""Dask arrays and series, counted where they live so that only tallies travel."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd

from stepdensity.data.counting.values import floats
from stepdensity.errors import DataError

_FAN_IN = 8


def count_where_they_live[T](
    columns: dict[str, Any], count: Callable[[dict[str, Any]], T], merge: Callable[[T, T], T]
) -> T:
    """Count each block of the columns and merge the results in order, by Dask's scheduler."""
    if len(columns) > 1:
        columns = _aligned(columns)
    blocks = zip(*(_blocks(column) for column in columns.values()), strict=True)
    tallies = [dask.delayed(count)(dict(zip(columns, b, strict=True))) for b in blocks]
    while len(tallies) > 1:
        starts = range(0, len(tallies), _FAN_IN)
        tallies = [dask.delayed(reduce)(merge, tallies[i : i + _FAN_IN]) for i in starts]
    return tallies[0].compute()


def _blocks(column: Any) -> list[Any]:
    blocks = column.to_delayed()
    return list(blocks.ravel()) if isinstance(blocks, np.ndarray) else blocks


def _aligned(columns: dict[str, Any]) -> dict[str, Any]:
    """Return the columns in blocks of the same rows."""
    partitions = {getattr(column, "npartitions", None) for column in columns.values()}
    if len(partitions) == 1 and all(hasattr(column, "divisions") for column in columns.values()):
        return columns  # series of one table; each block's lengths are compared as it is counted
    arrays = {what: _as_array(column) for what, column in columns.items()}
    for what, array in arrays.items():
        if len(array) != len(arrays["x"]):
            raise DataError(
                f"{what} must have one entry for each of the {len(arrays['x']):,} values; "
                f"got {len(array):,}"
            )
    return {what: array.rechunk({0: arrays["x"].chunks[0]}) for what, array in arrays.items()}


def _without_na(part: Any) -> pd.Series:
    return pd.Series(floats(part, "a series"), index=part.index)


def _as_array(column: Any) -> da.Array:
    if hasattr(column, "to_dask_array"):
        # Dask cannot hold pandas' NA in an array of numbers.
        plain = column.map_partitions(_without_na, meta=(None, float))
        return plain.to_dask_array(lengths=True)
    if isinstance(column, da.Array):
        return column.copy().compute_chunk_sizes() if np.isnan(column.size) else column
    return da.from_array(np.asanyarray(column))

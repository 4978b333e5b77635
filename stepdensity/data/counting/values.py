"""Any kind of column, as blocks of floats with NaN for what is missing."""

from collections.abc import Iterable, Mapping, Set
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from stepdensity.errors import DataError
from stepdensity.models.arrays import Floats

LARGEST_EXACT_INTEGER = 2**53

_TIME_RECIPES = {
    "M": "dates or times; convert them to numbers, as in "
    "(x - x.min()) / np.timedelta64(1, 'D') for days since the first",
    "m": "durations; convert them to numbers, as in x / np.timedelta64(1, 's') for seconds",
}
_TIME_KINDS = {"date": "M", "datetime": "M", "datetime64": "M", "time": "M", "timedelta": "m"}


def name_of(x: Any) -> str | None:
    """Return the name of a series, or of a table's one column."""
    columns = list(getattr(x, "columns", ()))
    name = columns[0] if len(columns) == 1 else getattr(x, "name", None)
    if hasattr(x, "chunksize"):  # a Dask array's name is its key in a graph
        return None
    return name if isinstance(name, str) and name else None


def chains_of(x: Any) -> int:
    """Return the number of chains if `x` is labelled as the draws of one variable, or else 0."""
    return x.sizes["chain"] if set(getattr(x, "dims", ())) == {"chain", "draw"} else 0


def as_column(x: Any, what: str) -> Any:
    """Return `x` as something that can be sliced by position, without copying an array."""
    if isinstance(x, str | bytes | Mapping | Set) or not (
        isinstance(x, Iterable) or hasattr(x, "__array__") or isinstance(x, Real)
    ):
        raise TypeError(
            f"{what} must be a list, array or series of numbers; got the {type(x).__name__} "
            f"{x!r:.40}"
        )
    if chains_of(x):
        x = x.transpose("chain", "draw").values.ravel()
    if hasattr(x, "dims") and hasattr(x, "data"):  # xarray, perhaps over Dask
        x = x.data
    if not hasattr(x, "shape"):
        x = _from_sequence(x)
    shape = tuple(x.shape)
    if not shape:
        return np.reshape(x, 1)
    if shape[1:] not in ((), (1,)):
        described = ", ".join(str(size) if isinstance(size, int) else "n" for size in shape)
        raise DataError(
            f"{what} must be one column of numbers, but has shape ({described}); "
            "pick one column, or pool them all with np.ravel"
        )
    return x


def holds_plain_floats(column: Any) -> bool:
    """Say whether `floats` returns slices of a column without copying them."""
    plain = type(column) in (np.ndarray, np.memmap) or hasattr(column, "iloc")
    return plain and str(getattr(column, "dtype", "")) == "float64"


def floats(column: Any, what: str, start: int = 0, stop: int | None = None) -> Floats:
    """Return a slice of a column as floats. The result may be the user's own memory."""
    part = getattr(column, "iloc", column)[start:stop]
    if hasattr(part, "columns"):
        part = part[part.columns[0]]
    masked = np.ma.getmaskarray(part).ravel() if isinstance(part, np.ma.MaskedArray) else None
    array = np.asarray(part).reshape(-1)
    kind = array.dtype.kind
    if kind in _TIME_RECIPES:
        raise TypeError(f"{what} holds {_TIME_RECIPES[kind]}")
    if kind not in "biuf":
        items = array.tolist() if masked is None else part.ravel().tolist()
        return np.array([_number(item, what, i) for i, item in enumerate(items, start)], float)
    result = array.astype(float, copy=False)
    if masked is not None:
        result = np.where(masked, np.nan, result)
    # pandas and Polars turn integers into floats themselves where some are missing.
    if "int" in str(getattr(part, "dtype", "")).lower():
        too_large = np.abs(result) >= LARGEST_EXACT_INTEGER
        if too_large.any():
            raise _inexact(what, int(array[too_large][0]))
    return result


def _from_sequence(x: Any) -> np.ndarray:
    if hasattr(x, "__array__"):
        return np.asarray(x)
    items = x if isinstance(x, list | tuple | Real) else list(x)
    if isinstance(items, Real) or {type(item) for item in items} <= {float, np.float64}:
        return np.array(items)
    return np.array(items, dtype=object)  # NumPy would turn numbers into text, or round integers


def _number(item: Any, what: str, position: int) -> float:
    kind = type(item)
    if kind is float:
        return item
    if item is None or item is np.ma.masked or kind.__name__ == "NAType":
        return np.nan
    if kind is int or (isinstance(item, Integral) and not isinstance(item, np.timedelta64)):
        if abs(int(item)) >= LARGEST_EXACT_INTEGER:
            raise _inexact(what, item)
        return float(item)
    if isinstance(item, Real | Decimal | np.bool_) and not isinstance(item, np.timedelta64):
        return float(item)
    for base in kind.__mro__:
        if time_kind := _TIME_KINDS.get(base.__name__.replace("timedelta64", "timedelta")):
            raise TypeError(f"{what} holds {_TIME_RECIPES[time_kind]}")
    raise TypeError(
        f"{what} must hold real numbers, but {what}[{position}] is the {kind.__name__} "
        f"{item!r:.40}; convert or remove it"
    )


def _inexact(what: str, example: Any) -> ValueError:
    return DataError(
        f"{what} holds integers too large for floating point to keep every digit, such as "
        f"{example}; subtract an offset first, as in x - x.min(), or convert them with "
        "x.astype(float) if the last digits do not matter"
    )

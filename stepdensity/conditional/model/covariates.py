"""What the distribution depends on: numbers, and factors whose levels are groups.

Rows of covariates are held as floats, with one column for each: a number, or a level's code.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, Self

import numpy as np
import pandas as pd

from stepdensity.errors import DataError
from stepdensity.models.arrays import Floats, Indices

MAX_NUMBERS = MAX_FACTORS = 4
UNNAMED = "given"

_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_DATES = {"datetime64", "datetime", "date"}
_WARP_COST = 0.4  # in nats a row: an axis is bent only where that spreads the rows far more evenly


@dataclass(frozen=True)
class Number:
    """A covariate along which things change smoothly. Dates are days since 1970.

    Curves are drawn on the axis asinh((x − origin) / bend), which spreads out a skewed covariate.
    """

    name: str
    low: float
    high: float
    mean: float
    std: float
    origin: float
    bend: float
    period: float = 0.0
    dates: bool = False

    @classmethod
    def of(cls, name: str, x: Floats, period: float, *, dates: bool) -> Self:
        """Describe the values `x`."""
        low, high = float(x.min()), float(x.max())
        some = np.quantile(x, np.linspace(0.005, 0.995, 100))
        axes = [(low, 1e3 * (high - low))]
        axes += [(o, (high - low) / 4**i) for o in (low, some[50], high) for i in range(1, 11)]
        evenness = [
            -np.log(np.hypot(some - origin, bend)).mean()
            - np.log(np.ptp(np.arcsinh((np.array([low, high]) - origin) / bend)))
            for origin, bend in axes
        ]
        evenness[0] += _WARP_COST
        # A bend tighter than the gaps between values would spend the curve on empty stretches.
        tightest = np.median(np.diff(np.unique(np.r_[low, some, high])))
        allowed = [bend >= tightest for _, bend in axes]
        origin, bend = axes[int(np.argmax(np.where(allowed, evenness, -np.inf)))]
        spread = float(((x - low) / (high - low)).std()) * (high - low)
        return cls(
            name, low, high, float(x.mean()), spread, float(origin), float(bend), period, dates
        )

    def read(self, column: pd.Series) -> Floats:
        """Return a column as floats, with NaN for what is missing."""
        if self.dates and _kind(column) == "label":
            column = pd.to_datetime(column, format="ISO8601", utc=True)
        if column.notna().any() and _kind(column) != ("date" if self.dates else "number"):
            raise TypeError(
                f"{self.name} must be {'dates' if self.dates else 'numbers'}, as in the fit; "
                f"got {column.dropna().iloc[0]!r:.40}"
            )
        return _floats(column, self.name, dates=self.dates)

    def unit(self, x: Floats) -> Floats:
        """Map the range of the data, or the period, to [0, 1]."""
        if self.period:
            return x / self.period % 1
        low, high = self._bent(np.array([self.low, self.high]))
        return (self._bent(x) - low) / (high - low)

    def from_unit(self, unit: Floats) -> Floats:
        """Invert `unit`."""
        if self.period:
            return unit * self.period
        low, high = self._bent(np.array([self.low, self.high]))
        return self.origin + self.bend * np.sinh(low + unit * (high - low))

    def beyond(self, x: Floats) -> Floats:
        """Return how far outside the data's range each x lies, in units of that range."""
        if self.period:
            return np.zeros_like(x)
        return (x - x.clip(self.low, self.high)) / (self.high - self.low)

    def frequencies(self, size: int) -> Floats:
        """Return the angular frequency of each of `functions`, on the unit axis."""
        return (
            2 * np.pi * (np.arange(size, dtype=float) // 2 + 1)
            if self.period
            else _quarter_waves(size)
        )

    def functions(self, x: Floats, size: int) -> Floats:
        """Return `size` waves at each x, or for a size of one the straight line."""
        if size == 1:
            return ((x - self.mean) / self.std)[:, None]
        angles = np.outer(self.unit(x).clip(0, 1), self.frequencies(size))
        if self.period:
            return np.sqrt(2) * np.sin(angles + np.pi / 2 * (np.arange(size) % 2))
        # Sines on an interval twice as long approximate a stationary process on this one.
        waves = _quarter_waves(size)
        means = (np.cos(waves / 2) - np.cos(3 * waves / 2)) / waves
        return np.sqrt(2) * (np.sin(angles + waves / 2) - means)

    def shown(self, x: Any) -> Any:
        """Return values as the user gave them."""
        return pd.to_datetime(np.round(x * 86_400_000), unit="ms") if self.dates else x

    def _bent(self, x: Floats) -> Floats:
        return np.arcsinh((x - self.origin) / self.bend)


@dataclass(frozen=True)
class Factor:
    """A covariate whose values are labels."""

    name: str
    labels: tuple[Any, ...]

    def read(self, column: pd.Series) -> Floats:
        """Return each row's level. Each new label has a negative code, which its text fixes."""
        codes, found = _levels(column)
        known = {label: code for code, label in enumerate(self.labels)}
        hashes = pd.util.hash_array(np.array([str(label) for label in found], dtype=object))
        levels = [known.get(f, -1 - int(h >> 24)) for f, h in zip(found, hashes, strict=True)]
        return np.array([*levels, np.nan])[codes]

    def shown(self, codes: Floats) -> Any:
        """Return the labels of known levels."""
        return np.array(self.labels, dtype=object)[codes.astype(int)]


type Covariate = Number | Factor


def as_frame(given: Any) -> pd.DataFrame:
    """Return a value, a column, a table or a mapping of columns as a table with text for names."""
    if hasattr(given, "npartitions") or hasattr(given, "chunksize"):
        raise TypeError("the covariates must be in memory; call .compute() on them first")
    if hasattr(given, "to_pandas"):
        given = given.to_pandas()
    try:
        if isinstance(given, Mapping):
            columns = {name: getattr(part, "array", part) for name, part in given.items()}
            frame = pd.DataFrame(columns, index=None if any(map(np.ndim, given.values())) else [0])
        elif isinstance(given, pd.DataFrame) or np.ndim(given) > 1:
            frame = pd.DataFrame(given).infer_objects()
        else:
            name = getattr(given, "name", None)
            frame = pd.Series(given if np.ndim(given) else [given]).to_frame(name or UNNAMED)
    except ValueError as error:
        raise DataError(f"the covariates must be columns of one length: {error}") from None
    frame = frame.rename(columns=str)
    if frame.columns.has_duplicates:
        raise DataError(f"the covariates need different names; got {list(frame.columns)}")
    return frame


def describe(frame: pd.DataFrame, periods: Mapping[str, float]) -> tuple[Covariate, ...]:
    """Return the covariates of a table that has no missing values."""
    found: list[Covariate] = []
    for name, column in frame.items():
        kind = _kind(column)
        if column.nunique() < 2:
            raise DataError(f"{name} has one value only, so nothing can depend on it; leave it out")
        if kind == "label":
            found.append(Factor(name, tuple(_levels(column)[1])))
        else:
            x = _floats(column, name, dates=kind == "date")
            found.append(Number.of(name, x, periods.get(name, 0.0), dates=kind == "date"))
    numbers = [own.name for own in found if isinstance(own, Number)]
    if len(numbers) > MAX_NUMBERS or len(found) - len(numbers) > MAX_FACTORS:
        raise DataError(
            f"the limit is {MAX_NUMBERS} numeric and {MAX_FACTORS} categorical covariates; got "
            f"{len(numbers)} and {len(found) - len(numbers)}. Leave some out"
        )
    if strays := set(periods) - set(numbers):
        raise DataError(f"period names {sorted(strays)}, but the numeric covariates are {numbers}")
    return tuple(found)


def encode(covariates: tuple[Covariate, ...], frame: pd.DataFrame) -> Floats:
    """Return the rows of `frame` as floats. Its other columns are ignored."""
    names = [own.name for own in covariates]
    if len(names) == frame.shape[1] == 1 and UNNAMED in (names[0], frame.columns[0]):
        frame = frame.set_axis(names, axis=1)
    if absent := [name for name in names if name not in frame]:
        raise DataError(f"give a value for each of {names}, by name; {absent} is not there")
    return np.stack([own.read(frame[own.name]) for own in covariates], axis=1)


def distinct(columns: list[Any], size: int) -> Indices:
    """Number the distinct combinations of values in `columns`, from zero."""
    ids = np.zeros(size, dtype=np.intp)
    for column in columns:
        codes, found = pd.factorize(column)
        ids = pd.factorize(ids * len(found) + codes)[0]
    return ids


def _quarter_waves(size: int) -> Floats:
    return np.pi / 2 * np.arange(1, size + 1, dtype=float)


def _kind(column: pd.Series) -> str:
    kind = pd.api.types.infer_dtype(column, skipna=True)
    if kind in ("timedelta64", "timedelta", "time", "period", "complex"):
        raise TypeError(f"{column.name} holds values of the kind {kind}; convert them to numbers")
    if kind == "mixed-integer":
        raise TypeError(f"{column.name} mixes numbers and text; make it all one or the other")
    return "number" if kind in _NUMERIC else "date" if kind in _DATES else "label"


def _floats(column: pd.Series, name: str, *, dates: bool) -> Floats:
    if dates:
        column = (pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")) / pd.Timedelta("1D")
    x = column.to_numpy(dtype=float, na_value=np.nan)
    if np.isinf(x).any():
        raise DataError(f"{name} holds infinite values; remove those rows, or make them NaN")
    return x


def _levels(column: pd.Series) -> tuple[Indices, list[Any]]:
    """Return codes, with −1 for what is missing, and labels that JSON can hold."""
    codes, found = pd.factorize(column, sort=True)
    labels = [pd.Timestamp(f) if isinstance(f, date) else f for f in found.tolist()]
    labels = [f.item() if isinstance(f, np.generic) else f for f in labels]
    return codes, [f if isinstance(f, str | int | float) else str(f) for f in labels]

"""From the user's columns to counted rows of each kind, refusing any that cannot be."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from stepdensity.data.incomplete.noise import NOISES
from stepdensity.data.incomplete.pairs import Pairs, by_leading_bits
from stepdensity.errors import DataError, RowError
from stepdensity.models.arrays import Floats

CENSORING = "upper", "right_censored", "left_censored"
TRUNCATION = "truncation[0]", "truncation[1]"
COLUMNS = *CENSORING, *TRUNCATION, *(noise.column for noise in NOISES.values())


@dataclass(frozen=True, eq=False)
class Incomplete:
    """The part of a tally that is not exact values.

    Attributes
    ----------
    intervals : Pairs
        Censored values: each is above its first end, and at most its second.
    windows : Pairs
        For every row, exact ones too, the range outside which it would not have been seen.
    at_window_start : bool
        Whether any value equals the start of its window, which shows that the windows include it.
    readings : Pairs
        Noisy values and their dispersions.
    noise : str or None
        Their law, as a key of `NOISES`.
    """

    intervals: Pairs = field(default_factory=Pairs.empty)
    windows: Pairs = field(default_factory=Pairs.empty)
    at_window_start: bool = False
    readings: Pairs = field(default_factory=Pairs.empty)
    noise: str | None = None

    @property
    def n(self) -> float:
        """The number of values that are not exact."""
        return float(self.intervals.counts.sum() + self.readings.counts.sum())

    def __bool__(self) -> bool:
        return bool(self.n or self.windows.counts.size)

    @property
    def columns(self) -> set[str]:
        """The columns whose absence from later rows would be ambiguous."""
        return {
            *TRUNCATION[: bool(self.windows.counts.size)],
            *([NOISES[self.noise].column] if self.noise else []),
        }

    def check_alike(self, columns: Iterable[str]) -> None:
        """Refuse new rows that leave unsaid what was said of the earlier ones."""
        if unsaid := self.columns.difference(columns):
            needed = min(unsaid).replace("[0]", " (--entry), if only as (None, None)")
            raise DataError(f"the new values need what the earlier ones had: give their {needed}")

    def merged(self, other: "Incomplete") -> Self:
        """Return both sets of rows."""
        noise = self.noise or other.noise
        if other.noise not in (None, noise):
            raise DataError(f"readings with {noise} and {other.noise} noise cannot be pooled")
        return type(self)(
            self.intervals.merged(other.intervals, by_leading_bits),
            self.windows.merged(other.windows, by_leading_bits),
            self.at_window_start or other.at_window_start,
            self.readings.merged(other.readings, NOISES[noise].grouping)
            if noise
            else self.readings,
            noise,
        )


def stated_columns(x: Any, truncation: Any = None, **stated: Any) -> dict[str, Any]:
    """Return "x" and whichever of `COLUMNS` are given. A number stands for a column of it."""
    if unknown := stated.keys() - COLUMNS:
        raise TypeError(f"there is no option {min(unknown)!r}")
    if hasattr(x, "num_censored"):  # scipy.stats.CensoredData
        if any(c is not None for c in stated.values()) or any(map(np.ndim, truncation or ())):
            raise DataError("CensoredData reorders its rows, so give sd.fit_intervals the columns")
        x, stated["upper"] = _ends_of(x)
    if truncation is not None:
        if not (isinstance(truncation, tuple | list) and len(truncation) == 2):
            raise TypeError(
                "truncation must be a pair (low, high), each a number, a column or None, as in "
                "truncation=(entry, None)"
            )
        for name, end, open_end in zip(TRUNCATION, truncation, (-np.inf, np.inf), strict=True):
            stated[name] = open_end if end is None else end
    return {"x": x} | {name: column for name, column in stated.items() if column is not None}


def is_blank(columns: dict[str, Floats]) -> np.ndarray:
    """Say which rows hold no value: NaN, an interval with no end, or a count of 0 out of 0."""
    x = columns["x"]
    if (upper := columns.get("upper")) is not None:
        return np.isnan(x) & np.isnan(upper) | (x == -np.inf) & (upper == np.inf)
    sizes = columns.get("trials", columns.get("exposure"))
    return np.isnan(x) if sizes is None else np.isnan(x) | (x == 0) & (sizes == 0)


def split_rows(
    columns: dict[str, Floats], counts: Floats, each: Floats, bounds: tuple[float, float] | None
) -> tuple[np.ndarray, Incomplete]:
    """Say which rows are exact, and count the others. No value is missing, nor any weight zero."""
    x, noises = columns["x"], [key for key, noise in NOISES.items() if noise.column in columns]

    def pairs(first: Floats, second: Floats, which: np.ndarray) -> Pairs:
        return Pairs(first + 0.0, second + 0.0, counts, counts * each, each).select(which)

    if noises:
        if len(columns) > 2:
            raise DataError(f"{' and '.join(sorted(set(columns) - {'x'}))} cannot be combined")
        values, dispersions = as_readings(noises[0], x, columns[NOISES[noises[0]].column])
        exact = dispersions == 0
        found = Incomplete(readings=pairs(values, dispersions, ~exact), noise=noises[0])
        return exact, Incomplete().merged(found)

    lower, upper = _intervals(columns)
    exact, (least, most) = lower == upper, bounds or (-np.inf, np.inf)
    _refuse(
        ~exact & ((upper <= least) | (lower >= most)),
        "lies from {:g} to {:g}, outside the bounds",
        lower,
        upper,
    )
    found = Incomplete(pairs(lower, upper, ~exact))
    if any(name in columns for name in TRUNCATION):
        low, high = (
            columns.get(name, np.full(x.size, end))
            for name, end in zip(TRUNCATION, (-np.inf, np.inf), strict=True)
        )
        _refuse(
            np.isnan(low) | np.isnan(high), "has a missing truncation; give -inf or inf for none"
        )
        _refuse(low >= high, "has a window from {:g} to {:g}, which is empty", low, high)
        _refuse(
            (upper < low)
            | (lower > high)
            | (~exact & ((upper == low) | (lower == high)))
            | ((lower < low) & np.isinf(upper) & np.isfinite(lower)),
            "has the value {:g}, outside its own truncation window from {:g} to {:g}",
            np.where(np.isfinite(lower), lower, upper),
            low,
            high,
        )
        intervals = pairs(np.maximum(lower, low), np.minimum(upper, high), ~exact)
        found = Incomplete(
            intervals, pairs(low, high, np.ones(x.size, bool)), bool((exact & (x == low)).any())
        )
    return exact, Incomplete().merged(found)


def as_readings(noise: str, x: Floats, amounts: Floats) -> tuple[Floats, Floats]:
    """Return values and dispersions, given errors, trials or exposures."""
    name = NOISES[noise].column
    _refuse(np.isinf(x), "has an infinite value, which is not a missing one")
    _refuse(~np.isfinite(amounts), f"has a missing or infinite {name}")
    if noise == "normal":
        _refuse(amounts < 0, "has the negative error {:g}; give a standard deviation", amounts)
        return x, amounts**2
    _refuse(
        (x < 0) | (x % 1 != 0), "has the count {:g}; give whole numbers from 0 up, not rates", x
    )
    _refuse(
        amounts <= 0,
        f"has {{:g}} as its {name}, which says nothing of a rate; leave the row out",
        amounts,
    )
    if noise == "binomial":
        _refuse(amounts % 1 != 0, "has {:g} trials; give whole numbers, or use exposure", amounts)
        _refuse(x > amounts, "has more successes ({:g}) than trials ({:g})", x, amounts)
    return x / amounts, 1 / amounts


def _intervals(columns: dict[str, Floats]) -> tuple[Floats, Floats]:
    x = columns["x"]
    if "upper" in columns:
        upper = columns["upper"]
        _refuse(
            np.isnan(x) | np.isnan(upper), "has one end missing; give -inf or inf for an open end"
        )
        _refuse(x > upper, "has a lower end of {:g}, above its upper end of {:g}", x, upper)
        _refuse(np.isinf(x) & (x == upper), "has an infinite value, which is not a missing one")
        return x, upper
    _refuse(
        np.isinf(x), "has an infinite value; give the time or the limit at which it was censored"
    )
    right, left = (columns.get(name, np.zeros(x.size)) for name in CENSORING[1:])
    for name, flags in zip(CENSORING[1:], (right, left), strict=True):
        _refuse(
            (flags != 0) & (flags != 1),
            f"has {{:g}} for {name}; give True or 1 if it is censored, and False or 0 if not",
            flags,
        )
    _refuse(right * left > 0, "is censored on both sides; give its two ends to sd.fit_intervals")
    # Just below, so that on a grid it leaves out the limit itself, as "<3" does.
    below = np.nextafter(x, -np.inf)
    return np.where(left, -np.inf, x), np.where(right, np.inf, np.where(left, below, x))


def _ends_of(data: Any) -> tuple[Floats, Floats]:
    """Return the ends of a CensoredData, which SciPy gives no public way to read."""
    exact, left, right, between = data._uncensored, data._left, data._right, data._interval
    lower = np.r_[exact, np.full(left.size, -np.inf), right, between[:, 0]]
    return lower, np.r_[
        exact, np.nextafter(left, -np.inf), np.full(right.size, np.inf), between[:, 1]
    ]


def _refuse(bad: np.ndarray, cause: str, *columns: Floats) -> None:
    if bad.any():
        row = int(bad.argmax())
        raise RowError(row, cause.format(*(column[row] for column in columns)))

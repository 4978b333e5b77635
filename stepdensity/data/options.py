"""What the user has said about the data."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np

from stepdensity.errors import DataError
from stepdensity.models.arrays import MAX_BINS, Floats, finite_array


@dataclass(frozen=True)
class Options:
    """The options of `stepdensity.fit` that describe the data. None leaves one to be inferred.

    Attributes
    ----------
    bounds, period, resolution, atoms, missing, dependent
        As for `stepdensity.fit`.
    partition : tuple of float
        The edges of an explicit prior, on which counts must be exact.
    """

    bounds: tuple[float, float] | None = None
    period: float | None = None
    resolution: float | None = None
    atoms: tuple[float, ...] | None = None
    partition: tuple[float, ...] = ()
    missing: tuple[float, ...] = ()
    dependent: bool = False

    @classmethod
    def checked(
        cls,
        *,
        bounds: Any = None,
        period: Any = None,
        resolution: Any = None,
        atoms: Any = None,
        partition: Any = (),
        missing: Any = None,
        dependent: Any = None,
    ) -> Self:
        """Return the options, refusing any that make no sense alone or together."""
        check_flag(dependent, "dependent")
        bounds = None if bounds is None else _check_bounds(bounds)
        if period is not None:
            period = _check_size(period, "period", "24 for hours of the day")
            bounds = _check_circle(bounds or (0.0, period), period)
        if resolution is not None and not (isinstance(resolution, Real) and resolution == 0):
            resolution = _check_size(resolution, "resolution", "0.1 for one decimal place")
        return cls(
            bounds,
            period,
            None if resolution is None else float(resolution),
            None if atoms is None else _check_atoms(atoms, bounds),
            tuple(map(float, partition)),
            () if missing is None else tuple(_distinct(missing, "missing").tolist()),
            bool(dependent),
        )

    def blanked(self, x: Floats) -> Floats:
        """Return `x` with NaN in place of the `missing` codes."""
        if not self.missing:
            return x
        # A code such as -999.9 or 1e20 is another number once it has been stored in 32 bits.
        inexact = [c for c in self.missing if c % 1 or 2**53 < abs(c) < 3.4028235e38]
        codes = [*self.missing, *np.array(inexact, np.float32).tolist()]
        return np.where(np.isin(x, codes), np.nan, x)

    @cached_property
    def breaks(self) -> Floats:
        """Values that must start a new cell, however many values there are."""
        closed = [*(self.atoms or ()), *(self.bounds or ()), *self.partition[-1:]]
        return np.sort(np.concatenate([self.partition, closed, np.nextafter(closed, np.inf)]))


def check_flag(flag: Any, name: str) -> None:
    """Refuse anything but True, False and None."""
    if not (flag is None or isinstance(flag, bool | np.bool_)):
        raise TypeError(f"{name} must be True or False; got {flag!r:.40}")


def _check_bounds(bounds: Any) -> tuple[float, float]:
    try:
        low, high = bounds
        low, high = float(-np.inf if low is None else low), float(np.inf if high is None else high)
    except (TypeError, ValueError):
        raise TypeError(
            f"bounds must be a pair of numbers or None, such as (0, None); got {bounds!r}"
        ) from None
    if not low < high:
        raise DataError(f"bounds must be a lower limit and then a higher one; got {bounds!r}")
    return low, high


def _check_size(size: Any, name: str, example: str) -> float:
    if isinstance(size, bool) or not isinstance(size, Real):
        raise TypeError(f"{name} must be a number, such as {example}; got {size!r}")
    if not 0 < float(size) < np.inf:
        raise DataError(f"{name} must be positive and finite, such as {example}; got {size}")
    return float(size)


def _check_circle(bounds: tuple[float, float], period: float) -> tuple[float, float]:
    low, high = bounds
    if np.isinf(high) and np.isfinite(low):
        return low, low + period
    if not np.isclose(high - low, period, rtol=1e-6, atol=0):
        raise DataError(
            f"with period={period:g}, bounds must be one period apart, such as "
            f"({-period / 2:g}, {period / 2:g}); got ({low:g}, {high:g})"
        )
    return bounds


def _distinct(values: Any, name: str) -> Floats:
    listed: Any = values if isinstance(values, Real | str) else list(values)
    return np.unique(finite_array(listed, name)) + 0.0


def _check_atoms(atoms: Any, bounds: tuple[float, float] | None) -> tuple[float, ...] | None:
    if isinstance(atoms, bool):
        return None if atoms else ()
    values = _distinct(atoms, "atoms")
    if values.size > MAX_BINS:
        raise DataError(f"{values.size:,} atoms is over the limit of {MAX_BINS:,}; give fewer")
    low, high = bounds or (-np.inf, np.inf)
    if (outside := values[(values < low) | (values > high)]).size:
        raise DataError(
            f"the atom {outside[0]:g} lies outside the bounds [{low:g}, {high:g}]; widen them"
        )
    return tuple(values.tolist())

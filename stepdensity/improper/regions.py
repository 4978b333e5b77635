"""Regions of the sample space. A region is a test set for a family when 0 < μ₀(A) < ∞."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stepdensity.models.arrays import Floats, finite_array

type Interval = tuple[float, float]


class Region(Protocol):
    """A subset of the sample space."""

    def contains(self, y: ArrayLike) -> NDArray[np.bool_]:
        """Say which points, of shape (..., n), lie in the region."""


@dataclass(frozen=True, init=False)
class Box:
    """A product of intervals.

    Parameters
    ----------
    sides : sequence of (low, high)
        One for each coordinate. An infinity or None leaves an end open.
    """

    sides: tuple[Interval, ...]

    def __init__(self, sides: Iterable[Any]) -> None:
        intervals = tuple(_interval(side, "each side of a box") for side in sides)
        if not intervals:
            raise ValueError("a box needs at least one side, as in Box([(0, 1), (2, 3)])")
        object.__setattr__(self, "sides", intervals)

    def contains(self, y: ArrayLike) -> NDArray[np.bool_]:
        """Say which points, of shape (..., n), lie in the box."""
        return _between(check_points(y, len(self.sides)), np.transpose(self.sides)).all(axis=-1)


@dataclass(frozen=True, init=False)
class Shell:
    """The points whose mean ȳ, and distance r = √Σ(yᵢ − ȳ)² from the diagonal, are in given ranges.

    Parameters
    ----------
    mean, r : (low, high)
        An infinity or None leaves an end open.
    """

    mean: Interval
    r: Interval

    def __init__(self, mean: Any, r: Any) -> None:
        object.__setattr__(self, "mean", _interval(mean, "mean"))
        object.__setattr__(self, "r", _interval(r, "r", least=0.0))

    def contains(self, y: ArrayLike) -> NDArray[np.bool_]:
        """Say which points, of shape (..., n), lie in the shell."""
        mean, r = mean_and_radius(finite_array(y, "y"))
        return _between(mean, self.mean) & _between(r, self.r)


@dataclass(frozen=True, init=False)
class Successes:
    """The binary sequences whose number of ones is among `counts`.

    Parameters
    ----------
    counts : iterable of int
    """

    counts: tuple[int, ...]

    def __init__(self, counts: Iterable[int]) -> None:
        values = finite_array(list(counts) if np.iterable(counts) else [counts], "counts")
        if values.ndim != 1 or (values < 0).any() or (values % 1).any():
            raise ValueError(f"counts must be a list of non-negative whole numbers; got {counts}")
        object.__setattr__(self, "counts", tuple(int(k) for k in np.unique(values)))

    def contains(self, y: ArrayLike) -> NDArray[np.bool_]:
        """Say which sequences, of shape (..., n), lie in the set."""
        return np.isin(finite_array(y, "y").sum(axis=-1), self.counts)


@dataclass(frozen=True, init=False)
class Ratios:
    """The points (x, y) of the positive quadrant whose ratio z = y/x is in a given range.

    Parameters
    ----------
    z : (low, high)
    x : (low, high), optional
        Selects on x too. Without that, the set has measure 0 or ∞.
    """

    z: Interval
    x: Interval

    def __init__(self, z: Any, *, x: Any = (0, None)) -> None:
        object.__setattr__(self, "z", _interval(z, "z", least=0.0))
        object.__setattr__(self, "x", _interval(x, "x", least=0.0))

    def contains(self, y: ArrayLike) -> NDArray[np.bool_]:
        """Say which points, of shape (..., 2), lie in the set."""
        first, second = np.moveaxis(check_points(y, 2), -1, 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            return _between(first, self.x) & _between(second / first, self.z)


def check_points(y: ArrayLike, n: int) -> Floats:
    """Return points of shape (..., n). An empty list is an observation with no events."""
    points = finite_array(y, "y")
    if points.shape == (0,):
        return points.reshape(0, n)
    if points.shape[-1:] != (n,):
        raise ValueError(f"y must have {n} values along its last axis; got shape {points.shape}")
    return points


def mean_and_radius(y: Floats) -> tuple[Floats, Floats]:
    """Return ȳ and r along the last axis. Tied values give r = 0 exactly."""
    offsets = y - y[..., :1]
    residuals = offsets - offsets.mean(axis=-1, keepdims=True)
    return y.mean(axis=-1), np.hypot.reduce(residuals, axis=-1)


def _between(values: Floats, limits: Any) -> NDArray[np.bool_]:
    return (limits[0] <= values) & (values <= limits[1])


def _interval(pair: Any, name: str, *, least: float = -np.inf) -> Interval:
    try:
        low, high = pair
        low, high = float(least if low is None else low), float(np.inf if high is None else high)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a pair of numbers (low, high); got {pair!r}") from None
    if not low <= high:
        raise ValueError(f"{name} must be (low, high) with low <= high; got {pair!r}")
    if low < least:
        raise ValueError(f"{name} cannot be negative; got {pair!r}")
    return low, high

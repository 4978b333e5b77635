"""The record of everything seen."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from stepdensity.models import Observations
from stepdensity.models.arrays import Floats


@dataclass(frozen=True)
class Tally:
    """Counts in cells, with the user's options."""

    lower: Floats
    upper: Floats
    counts: Floats
    bounds: tuple[float, float] = (-np.inf, np.inf)
    name: str | None = None

    def extended(self, x: Any, *, frequencies: Any = None, weights: Any = None) -> "Tally":
        """Return a tally that also holds `x`."""
        more = tally(x, frequencies=frequencies, weights=weights)
        return Tally(
            np.r_[self.lower, more.lower],
            np.r_[self.upper, more.upper],
            np.r_[self.counts, more.counts],
            self.bounds,
            self.name,
        )

    def to_dataset(self) -> xr.Dataset:
        """Return the tally in a form that netCDF holds."""
        arrays = {key: ("cell", getattr(self, key)) for key in ("lower", "upper", "counts")}
        return xr.Dataset(arrays, attrs={"bounds": list(self.bounds), "name": self.name or ""})

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> "Tally":
        """Invert `to_dataset`."""
        low, high = dataset.attrs["bounds"]
        lower, upper, counts = (dataset[key].values for key in ("lower", "upper", "counts"))
        return cls(lower, upper, counts, (low, high), dataset.attrs["name"] or None)


@dataclass(frozen=True)
class Reading:
    """What a tally means."""

    observations: Observations | None
    atoms: dict[float, float]
    n: int
    notes: tuple[str, ...]
    name: str | None


def tally(
    x: Any, *, frequencies: Any = None, weights: Any = None, bounds: Any = None, **_: Any
) -> Tally:
    """Count the values of `x`."""
    values, index = np.unique(np.asarray(x, float), return_inverse=True)
    low, high = bounds or (None, None)
    support = (-np.inf if low is None else low, np.inf if high is None else high)
    counts = np.bincount(index, frequencies).astype(float)
    return Tally(values, values, counts, support, getattr(x, "name", None))


def tally_counts(counts: Any, edges: Any) -> Tally:
    """Record counts that are already binned."""
    edges = np.asarray(edges, float)
    return Tally(edges[:-1], edges[1:], np.asarray(counts, float), (edges[0], edges[-1]))


def interpret(tally: Tally, *, infer: bool = True) -> Reading:
    """Read a tally. Pass `infer=False` with an explicit prior, to take the values as they are."""
    lower, upper, counts = tally.lower, tally.upper, tally.counts
    atom = infer & (lower == upper) & (counts > 0.2 * counts.sum())
    atoms = dict(zip(lower[atom].tolist(), counts[atom].tolist(), strict=True))
    rest = Observations(lower[~atom], upper[~atom], counts[~atom], tally.bounds)
    return Reading(None if atom.all() else rest, atoms, int(counts.sum()), (), tally.name)

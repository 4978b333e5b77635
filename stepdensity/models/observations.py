"""Data as the likelihood sees them: counts in cells, and those cells laid over a partition."""

from dataclasses import dataclass

import numpy as np

from stepdensity.errors import DataError
from stepdensity.models.arrays import Floats


@dataclass(frozen=True)
class Counts:
    """The likelihood ∏ᵢ hᵢ^cᵢ × ∏ⱼ (Ap)ⱼ^cⱼ, for heights h and bin masses p.

    Attributes
    ----------
    in_bins : shape (k,)
        Observations known to lie in one bin: the c of Lemma 3.1.
    in_cells : shape (cells,)
        Observations known only to lie in a cell that meets several bins.
    overlaps : shape (cells, k)
        A, the share of each bin that each of those cells covers.
    """

    in_bins: Floats
    in_cells: Floats
    overlaps: Floats

    @classmethod
    def exact(cls, in_bins: Floats) -> "Counts":
        """Return counts in which every observation's bin is known."""
        return cls(in_bins, np.zeros(0), np.zeros((0, in_bins.size)))

    @property
    def n(self) -> float:
        """The number of observations."""
        return float(self.in_bins.sum() + self.in_cells.sum())

    def separate_cells(self) -> np.ndarray:
        """Say which wide cells are made of whole bins that hold no other observations."""
        met = self.overlaps > 1e-6
        shared = (met.sum(axis=0) > 1) | (self.in_bins > 0)
        return ~(met & (shared | (self.overlaps < 1 - 1e-6))).any(axis=1)

    def untangled(self, masses: Floats) -> "Counts":
        """Share out the wide cells that are not separate, in proportion to `masses`."""
        kept = self.separate_cells()
        tangled = Counts(self.in_bins, self.in_cells[~kept], self.overlaps[~kept])
        return Counts(tangled.expected(masses), self.in_cells[kept], self.overlaps[kept])

    def expected(self, masses: Floats) -> Floats:
        """Return each bin's count, sharing out the wide cells in proportion to `masses`."""
        if not self.in_cells.size:
            return self.in_bins
        masses = masses + 1e-200  # a hopeless density must not leave a cell with no mass at all
        return self.in_bins + masses * (self.in_cells / (self.overlaps @ masses) @ self.overlaps)


@dataclass(frozen=True)
class Observations:
    """The continuous part of a sample: how many values lie in each cell.

    Attributes
    ----------
    lower, upper : shape (cells,)
        The cells, inside the support. An exact value has `lower == upper`; an open bucket has an
        infinite end. Cells may overlap, as heaped values do.
    counts : shape (cells,)
        Non-negative, and fractional for weighted data.
    support : (float, float)
        Where the density may be positive. Either end may be infinite.
    step : float
        Where positive, the cells are those of rounding to this step, and bins never split one.
    periodic : bool
        Whether the two ends of the support are the same point.
    """

    lower: Floats
    upper: Floats
    counts: Floats
    support: tuple[float, float] = (-np.inf, np.inf)
    step: float = 0.0
    periodic: bool = False

    def on(self, edges: Floats) -> Counts:
        """Lay the cells over a partition, refusing one that leaves any observation out."""
        seen = self.counts > 0
        lower, upper, counts = self.lower[seen], self.upper[seen], self.counts[seen]
        outside = (upper < edges[0]) | (lower > edges[-1])
        outside |= (lower < upper) & ((upper == edges[0]) | (lower == edges[-1]))
        if outside.any():
            raise DataError(
                f"{counts[outside].sum():g} values lie outside the prior's partition "
                f"[{edges[0]:g}, {edges[-1]:g}], such as {lower[outside][0]:g}; widen its edges"
            )
        k = edges.size - 1
        lower, upper = lower.clip(edges[0], edges[-1]), upper.clip(edges[0], edges[-1])
        slack = 1e-6 * (upper - lower)  # a cell's end and an edge may differ by rounding
        first = (np.searchsorted(edges, lower + slack, side="right") - 1).clip(0, k - 1)
        last = (np.searchsorted(edges, upper - slack, side="left") - 1).clip(first, k - 1)
        wide = first < last
        covered = np.minimum(upper[wide, None], edges[1:]) - np.maximum(
            lower[wide, None], edges[:-1]
        )
        return Counts(
            np.bincount(first[~wide], counts[~wide], minlength=k).astype(float),
            counts[wide],
            covered.clip(0) / np.diff(edges),
        )

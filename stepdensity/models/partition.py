"""The bins on which a step density is constant."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stepdensity.models.arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class Partition:
    """The edges t₀ < t₁ < … < tₖ, and whether the two ends are the same point."""

    edges: Floats
    periodic: bool = False

    @cached_property
    def widths(self) -> Floats:
        """The paper's d."""
        return np.diff(self.edges)

    @property
    def k(self) -> int:
        """The number of bins."""
        return self.widths.size

    @property
    def period(self) -> float:
        """The length of the circle, or zero on a line."""
        return float(np.ptp(self.edges)) if self.periodic else 0.0

    def bins(self, x: Floats) -> Indices:
        """Return the bin of each point, as `np.histogram` has it; beyond the ends, the nearest."""
        return np.searchsorted(self.edges[1:-1], x, side="right")

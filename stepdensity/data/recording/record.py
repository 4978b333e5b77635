"""How a column was recorded: all that the answers need, beside the posterior's draws."""

from dataclasses import dataclass, field

import numpy as np

from stepdensity.data.counting.histogram import Histogram
from stepdensity.data.incomplete.noise import Readings
from stepdensity.data.incomplete.turnbull import FollowUp
from stepdensity.data.recording.atoms import Atoms
from stepdensity.data.recording.rounding import Grid
from stepdensity.data.recording.unresolved import Unresolved
from stepdensity.models import Observations
from stepdensity.models.arrays import Floats
from stepdensity.models.observations import Cells


@dataclass(frozen=True)
class Recording:
    """What a tally means. Weights add up to the effective sample size.

    Attributes
    ----------
    observations : Observations or None
        What the density is fitted to; None where the data are all atoms.
    n : int
        The number of values used.
    atoms : Atoms
    sample : Histogram or None
        The other values as they were recorded, or disjoint buckets. The answers stay within
        sampling error of it. None where the rows are no such sample, or the prior is the user's.
    grid : Grid or None
        The values that can be recorded.
    unresolved : Unresolved
    start : float or None
        On a circle, where the user's period starts. The observations' starts opposite the data.
    notes, cautions : tuple of str
        What was found and done, and why the answers may be off.
    name : str or None
    unrounded : bool
        Whether the answers are to be about the values before they were rounded or tied.
    first_format : bool
        Whether the fit comes from a file of format 1.
    kinds : dict
        How many rows are "exact", "right-censored" and so on; empty where all are exact.
    follow_up : FollowUp or None
        The rows, where any is censored or truncated.
    censored_side : int
        1 or −1 where `sample` is Kaplan and Meier's, for censoring on the right or the left.
    """

    observations: Observations | None
    n: int
    atoms: Atoms = field(default_factory=Atoms.unseen)
    sample: Histogram | None = None
    grid: Grid | None = None
    unresolved: Unresolved = field(default_factory=Unresolved.nowhere)
    start: float | None = None
    notes: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    name: str | None = None
    unrounded: bool = False
    first_format: bool = False
    kinds: dict[str, int] = field(default_factory=dict)
    follow_up: FollowUp | None = None
    censored_side: int = 0

    @property
    def is_histogram(self) -> bool:
        """Whether `sample` holds the rows themselves, and not an estimate made from them."""
        return self.sample is not None and not self.censored_side

    @property
    def cells(self) -> Cells:
        """The ranges that the values other than atoms stand for, and their weights."""
        if self.observations is None:
            return Cells(*np.zeros((3, 0)))
        if self.sample is None and self.follow_up:  # as the rows would be, had all been seen
            lower, upper, masses = self.follow_up.steps
            half, support = (
                (lower == upper) * (self.grid.step / 2 if self.grid else 0.0),
                self.observations.support,
            )
            counts = self.n * masses * ~((lower == upper) & np.isin(upper, self.atoms.values))
            return Cells((lower - half).clip(*support), (upper + half).clip(*support), counts)
        for source in self.observations.rows:
            if isinstance(source, Readings):  # as they were read, with their noise
                values = np.append(self.observations.lower, source.values)
                return Cells(values, values, np.append(self.observations.counts, source.counts))
        if self.sample is None:
            return self.observations.cells
        ends = self.sample.lower, self.sample.upper
        if self.grid:
            ends = self.grid.cells(*ends)
        if not self.observations.periodic:
            ends = tuple(np.clip(ends, *self.observations.support))
        return Cells(ends[0], ends[1], self.sample.weights)

    @property
    def parts(self) -> tuple[Floats, Floats]:
        """The weight of each atom and then of the rest, and their scales.

        A part's mass is in proportion to scale × Gamma(weight / scale). The prior adds nothing to a
        weight, except half an observation for a part never seen, which is not impossible.
        """
        weights, scales = self.atoms.weights, self.atoms.scales
        if self.sample is not None:
            total = self.sample.weights.sum()
            weights = np.append(weights, total)
            scales = np.append(scales, self.sample.scales @ self.sample.weights / total)
        elif self.observations is not None:
            weights = np.append(weights, self.observations.cells.counts.sum())
            scales = np.append(scales, 1.0)
        return np.where(weights > 0, weights, 0.5), scales

"""The data before a partition is chosen: each kind is a way to build rows of the likelihood."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from stepdensity.errors import DataError
from stepdensity.models.arrays import Floats
from stepdensity.models.likelihood import Likelihood
from stepdensity.models.partition import Partition


class Cells(NamedTuple):
    """How many values lie between each `lower` and `upper`."""

    lower: Floats
    upper: Floats
    counts: Floats


class RowSource(Protocol):
    """A kind of data other than values in cells."""

    @property
    def cells(self) -> Cells:
        """Roughly where its values lie, for the choice of a partition alone."""
        ...

    def on(self, partition: Partition) -> Likelihood:
        """Return its rows."""
        ...


@dataclass(frozen=True)
class Windows:
    """Truncation: `counts` values would not have been seen outside `lower` to `upper`."""

    lower: Floats
    upper: Floats
    counts: Floats

    @property
    def cells(self) -> Cells:
        """None, since a window holds no values of its own."""
        return Cells(*np.zeros((3, 0)))

    def on(self, partition: Partition) -> Likelihood:
        """Return the rows of T."""
        return Likelihood.of_intervals(partition, self.lower, self.upper, -self.counts)


@dataclass(frozen=True)
class Observations:
    """The continuous part of a sample: how many values lie in each cell.

    Attributes
    ----------
    lower, upper : shape (cells,)
        The cells, inside the support. An exact value has `lower == upper`; an open bucket or a
        censored value has an infinite end. Cells may overlap.
    counts : shape (cells,)
        Non-negative, and fractional for weighted data.
    support : (float, float)
        Where the density may be positive. Either end may be infinite.
    step : float
        Where positive, the cells are those of rounding to this step, and bins never split one.
    periodic : bool
        Whether the two ends of the support are the same point.
    rows : tuple
        Data of other kinds, such as `Windows`.
    supposed : bool
        Whether the support was inferred from the values, so that its ends are only hypotheses.
    """

    lower: Floats
    upper: Floats
    counts: Floats
    support: tuple[float, float] = (-np.inf, np.inf)
    step: float = 0.0
    periodic: bool = False
    rows: tuple[RowSource, ...] = ()
    supposed: bool = False

    @property
    def cells(self) -> Cells:
        """Roughly where all the values lie, of whatever kind, for the choice of a partition."""
        parts = (self.lower, self.upper, self.counts), *(source.cells for source in self.rows)
        return Cells(*map(np.concatenate, zip(*parts, strict=True)))

    def on(self, partition: Partition) -> Likelihood:
        """Return the likelihood, refusing a partition that leaves any observation out."""
        lower, upper, (start, stop) = self.lower, self.upper, partition.edges[[0, -1]]
        outside = (upper < start) | (lower > stop)
        outside |= (lower < upper) & ((upper == start) | (lower == stop))
        if (outside := outside & (self.counts > 0)).any():
            raise DataError(
                f"{self.counts[outside].sum():g} values lie outside the prior's partition "
                f"[{start:g}, {stop:g}], such as {lower[outside][0]:g}; widen its edges"
            )
        own = Likelihood.of_intervals(partition, lower, upper, self.counts)
        return sum((source.on(partition) for source in self.rows), own)

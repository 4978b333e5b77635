"""Point masses, which are taken out of the counts before a density is fitted."""

from typing import NamedTuple, Self

import numpy as np

from stepdensity.data.counting.histogram import Histogram
from stepdensity.data.recording.rounding import precision
from stepdensity.models.arrays import Floats


class Atoms(NamedTuple):
    """Each atom's value, in increasing order, with its total weight and that weight's scale."""

    values: Floats
    weights: Floats
    scales: Floats

    @classmethod
    def unseen(cls, values: tuple[float, ...] = ()) -> Self:
        """Return atoms that hold nothing yet."""
        return cls(np.array(values, dtype=float), np.zeros(len(values)), np.ones(len(values)))

    def taking(self, cells: Histogram, copies: Floats, at: Floats) -> tuple[Self, Histogram]:
        """Move `copies` of each cell's commonest value to atoms `at`. Also return what is left."""
        rest, weights = cells.without(copies)
        some = copies > 0
        values, index = np.unique(np.append(self.values, at[some]), return_inverse=True)
        weights, scales = np.append(self.weights, weights[some]), cells.scales[some]
        totals = np.bincount(index, weights).astype(float)
        squares = np.bincount(index, weights * np.append(self.scales, scales))
        scales = np.divide(squares, totals, out=np.ones(totals.size), where=totals > 0)
        return type(self)(values, totals, scales), rest


def stated_atoms(cells: Histogram, values: tuple[float, ...]) -> tuple[Atoms, Histogram]:
    """Take every copy of the sorted `values`. Also return what is left."""
    atoms = Atoms.unseen(values)
    if not (values and cells.counts.size):
        return atoms, cells
    midway = (atoms.values[1:] + atoms.values[:-1]) / 2
    nearest = atoms.values[midway.searchsorted(cells.values)]
    same = np.abs(cells.values - nearest) <= 2 * precision(cells.values) * np.abs(nearest)
    return atoms.taking(cells, same * cells.repeats, nearest)

"""The bins between a pair of ends."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from stepdensity.models.arrays import Floats, midpoints
from stepdensity.models.observations import Observations
from stepdensity.models.partition import Partition
from stepdensity.priors.automatic import hyperpriors as hyper
from stepdensity.priors.automatic.layouts.beyond import Continuation, Core, continuation
from stepdensity.priors.automatic.layouts.edges import choose_edges
from stepdensity.priors.automatic.layouts.ends import End, plausible_ends
from stepdensity.priors.automatic.layouts.order import OrderStatistics

_FLANK = 6  # empty bins in which a curve falls away by itself, before a gap begins


@dataclass(frozen=True, eq=False)
class Layout:
    """A partition, and the bins of it that lie between two ends: the core.

    Attributes
    ----------
    core : slice
    ends : (End, End)
    places : shape (k + 1,)
        Of the edges, on a scale where bins of the usual size are one apart.
    ranks : shape (k + 1,)
        Of the edges: about how many values each was meant to have below it.
    gaps : shape (k,)
        Marks the bins that lie far from any value, between two groups of them.
    step : float
        Of the rounding, or zero.
    """

    partition: Partition
    core: slice
    ends: tuple[End, End]
    places: Floats
    ranks: Floats
    gaps: np.ndarray
    step: float

    @cached_property
    def edges(self) -> Floats:
        """Those of the core."""
        return self.partition.edges[self.core.start : self.core.stop + 1]

    @cached_property
    def log_widths(self) -> Floats:
        """Of all the bins."""
        return np.log(self.partition.widths)

    @cached_property
    def weights(self) -> Floats:
        """The share of the values that each bin of the core was meant to hold."""
        counts = np.diff(self.ranks)[self.core]
        counts = counts + 0.1 / counts.size
        return counts / counts.sum()

    @cached_property
    def quartiles(self) -> tuple[float, float]:
        """The median, and the distance between the other two."""
        first, median, third = np.interp(
            [0.25, 0.5, 0.75], np.append(0, self.weights.cumsum()), self.edges
        )
        return float(median), float(max(third - first, np.diff(self.edges).min()))

    @cached_property
    def roots(self) -> dict[int, float]:
        """For each side that is a slope, where the density would reach zero."""
        return {e.side: e.root(self.edges[-(e.side > 0)]) for e in self.ends if e.kind == "slope"}

    @cached_property
    def log_location_prior(self) -> float:
        """What a cliff or a slope pays for lying just where the data stop, and not elsewhere."""
        lengths = [max(end.scale, self.step) for end in self.ends if end.kind in ("cliff", "slope")]
        return float(np.log(np.minimum(np.divide(lengths, self.quartiles[1] / 1.3), 1)).sum())

    @property
    def joined(self) -> bool:
        """Whether the core goes right round a circle."""
        return self.partition.periodic and self.ends[0].kind == "bound"

    @property
    def remark(self) -> str:
        """Names any end that is neither a stated bound nor a tail."""
        named = zip(("left", "right"), (end.kind for end in self.ends), strict=True)
        return "".join(f", {side} {kind}" for side, kind in named if kind not in ("tail", "bound"))

    def extend(self, on_core: Floats) -> Floats:
        """Continue columns on the core through all the bins."""
        left, right = self._continuations
        return np.concatenate([left.rows @ on_core, self._with_gaps(on_core), right.rows @ on_core])

    def hold(self, on_core: Floats) -> Floats:
        """Continue columns on the core through all the bins, at their outermost values."""
        rows = np.arange(self.partition.k) - self.core.start
        return self._with_gaps(on_core)[rows.clip(0, len(on_core) - 1)]

    def lift(self, mean: Floats, trends: Floats) -> tuple[Floats, Floats]:
        """Return m and F on all the bins, for a log density `mean` + `trends` @ w on the core."""
        left, right = self._continuations
        mean = self.extend(mean) + left.offset + right.offset
        columns = [self.extend(trends), left.columns, right.columns]
        if self.gaps.any():
            mass = hyper.GAP_COUNT / (self.ranks[-1] + 1) / self.gaps.sum()
            mean[self.gaps] += np.log(mass) - self.log_widths[self.gaps] - self._usual_log_height
            columns.append(hyper.GAP_SD * self.gaps[:, None])
        return mean - np.logaddexp.reduce(mean + self.log_widths), np.hstack(columns)

    def _with_gaps(self, on_core: Floats) -> Floats:
        """Cut the gaps loose from the curve, which has nothing to go by there."""
        if not self.gaps.any():
            return on_core
        return np.where(self.gaps[self.core], (self.weights @ on_core)[..., None], on_core.T).T

    @cached_property
    def _usual_log_height(self) -> float:
        return float(self.weights @ (np.log(self.weights) - self.log_widths[self.core]))

    @cached_property
    def _continuations(self) -> list[Continuation]:
        median, spread = self.quartiles
        core = Core(
            self.partition.edges,
            self.core,
            self.weights,
            self.gaps,
            self.ranks[-1],
            median,
            spread,
            self._usual_log_height,
        )
        return [continuation(core, end) for end in self.ends]


def choose_layouts(observations: Observations) -> list[Layout]:
    """Return one partition that resolves the data, laid out for each pair of ends; widest last."""
    order, step = OrderStatistics(observations.cells), observations.step
    lefts, rights = (plausible_ends(observations, order, side) for side in (-1, 1))
    # Values far from where a circle is joined may as well lie on a line.
    if observations.periodic and "bound" in (lefts[-1].kind, rights[-1].kind):
        lefts, rights = (
            [End("bound", side, observations.support[side > 0], 0, 0)] for side in (-1, 1)
        )
    edges, places = choose_edges(observations, order, lefts, rights)
    partition, ranks = Partition(edges, observations.periodic), order.rank(edges)
    gaps = _gaps(partition, order)
    *narrower, widest = (
        Layout(
            partition,
            slice(*(e.nearest_edge(edges, step) for e in ends)),
            ends,
            places,
            ranks,
            gaps,
            step,
        )
        for ends in product(lefts, rights)
    )
    return [*(layout for layout in narrower if layout.weights.size > 1), widest]


def _gaps(partition: Partition, order: OrderStatistics) -> np.ndarray:
    """Mark the bins between the values that have none in the `_FLANK` bins on either side."""
    occupied = np.flatnonzero(np.bincount(partition.bins(order.values), minlength=partition.k))
    bins = np.arange(partition.k)
    after = np.searchsorted(occupied, bins).clip(1, max(occupied.size - 1, 1)) % occupied.size
    apart = np.minimum(bins - occupied[after - 1], occupied[after] - bins)
    cells = np.searchsorted(order.values, midpoints(partition.edges)).clip(1, order.blur.size) - 1
    return (apart > _FLANK) & (order.blur[cells] == 0)

"""The automatic partition: fine where the data show detail, coarse in gaps, with tails beyond."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import product

import numpy as np

from stepdensity.errors import DataError
from stepdensity.models import Observations
from stepdensity.models.arrays import MAX_BINS, Floats
from stepdensity.priors.automatic.ends import End, plausible_ends
from stepdensity.priors.automatic.order import OrderStatistics

_RESOLUTION = 40  # bins of equal mass, at n = 100
_GROWTH = 0.2  # from one bin's width to the next


@dataclass(frozen=True)
class Layout:
    """Bins between two ends (the core), and a few beyond each.

    Attributes
    ----------
    edges : shape (k + 1,)
    core : slice
        The bins whose heights the data shape.
    decay : shape (k,)
        What the ends add to each log-height. Beyond the core, it is added to the nearest bin's.
    end_columns : shape (k, columns)
        Of the prior's factor: they leave the tails' masses and the slopes' powers uncertain.
    log_prior : float
        Of this pair of ends.
    remark : str
        Names any cliff or slope.
    feet : dict
        For each side that is a slope, where the density would reach zero.
    """

    edges: Floats
    core: slice
    decay: Floats
    end_columns: Floats
    log_prior: float
    remark: str
    feet: dict[int, float]

    @classmethod
    def between(cls, edges: Floats, left: End, right: End, step: float) -> "Layout":
        """Return the partition whose core runs from one end to the other."""
        at = {end: end.nearest_edge(edges, step) for end in (left, right)}
        decays, columns = zip(*(end.log_heights(edges, i) for end, i in at.items()), strict=True)
        factor, sides = np.hstack(columns), {"left": left.kind, "right": right.kind}
        return cls(
            edges,
            slice(at[left], at[right]),
            np.add(*decays),
            factor[:, factor.any(axis=0)],
            left.log_prior(step) + right.log_prior(step),
            "".join(f", {side} {end}" for side, end in sides.items() if end in ("cliff", "slope")),
            {end.side: end.foot(edges[i]) for end, i in at.items() if end.kind == "slope"},
        )

    @property
    def core_size(self) -> int:
        """The number of bins in the core."""
        return self.core.stop - self.core.start

    @property
    def log_widths(self) -> Floats:
        """The log of each bin's width."""
        return np.log(np.diff(self.edges))

    def extend(self, on_core: Floats) -> Floats:
        """Repeat the first and last rows of the core through the tails."""
        rows = np.arange(self.decay.size) - self.core.start
        return on_core[rows.clip(0, len(on_core) - 1)]

    def log_heights(self, on_core: Floats) -> Floats:
        """Continue log-heights of the core into the tails, and normalise them."""
        extended = self.extend(on_core) + self.decay
        return extended - np.logaddexp.reduce(extended + self.log_widths)


def choose_partitions(observations: Observations, order: OrderStatistics) -> list[Layout]:
    """Return bins that resolve these data, once for each plausible pair of ends; widest last."""
    (low, high), step, span = observations.support, observations.step, np.ptp(order.values)
    lefts, rights = (plausible_ends(observations, order, side) for side in (-1, 1))
    core = _core_edges(order, lefts[-1].position, rights[-1].position, step)
    core = _with_ends(core, lefts[:-1] + rights[:-1])
    core = _on_lattice(core, observations) if step else _on_boundaries(core, observations)
    before = lefts[-1].tail_edges(core[0], low, span, step)
    edges = np.concatenate([before[::-1], core, rights[-1].tail_edges(core[-1], high, span, step)])
    *narrower, widest = (Layout.between(edges, *ends, step) for ends in product(lefts, rights))
    return [*(partition for partition in narrower if partition.core_size > 1), widest]


def _with_ends(core: Floats, ends: list[End]) -> Floats:
    """Add an edge at each end, and beyond a cliff a few more, to resolve the drop."""
    widths, added = np.gradient(core), []
    for end in ends:
        steps = end.scale * np.array([0, 0.5, 1.5, 3.5] if end.kind == "cliff" else [0])
        steps = steps[1.5 * steps < np.interp(end.position, core, widths)]
        added += [x for x in end.position + end.side * steps if core[0] < x < core[-1]]
    clear = np.abs(core[:, None] - added).min(axis=1, initial=np.inf) > widths / 3
    return np.unique([core[0], *core[clear], *added, core[-1]])


def _core_edges(order: OrderStatistics, start: float, stop: float, step: float) -> Floats:
    """Walk from `start` to `stop` in bins no wider than any nearby stretch of data asks for."""
    resolution = _RESOLUTION * (np.clip(order.n, 100, 3e6) / 100) ** (1 / 7)
    widest = (stop - start) / (0.8 * resolution)
    finest = max(0.8 * step, 1e-60 * widest)
    for coarsening in 1.25 ** np.arange(12):  # until the bins are few enough
        points, widths = _wanted_widths(order, resolution, coarsening**4)
        positions, growth = points.tolist(), _GROWTH * coarsening
        # A width asked for at one point holds elsewhere too, loosened by `growth` × the distance.
        behind = [np.inf, *np.minimum.accumulate(widths - growth * points).tolist()]
        ahead = [*np.minimum.accumulate((widths + growth * points)[::-1])[::-1].tolist(), np.inf]
        edges = [x := float(start)]
        while x < stop and len(edges) < (4 * resolution if growth < 2 else MAX_BINS / 2):
            i = bisect_right(positions, x)
            width = min(behind[i] + growth * x, (ahead[i] - growth * x) / (1 + growth), widest)
            x += max(width, finest, 2e-15 * abs(x))
            edges.append(x)
        if x >= stop:
            break
    else:
        raise DataError("the values have detail on too many scales to resolve; fit their logarithm")
    length = len(edges) - 1 - (edges[-1] - stop) / (edges[-1] - edges[-2])
    walked = np.interp(np.linspace(0, length, max(round(length), 1) + 1), range(len(edges)), edges)
    return np.append(walked[:-1], stop)


def _wanted_widths(
    order: OrderStatistics, resolution: float, blunt: float
) -> tuple[Floats, Floats]:
    """Return points in increasing order, and the bin width that the data ask for at each."""
    n = order.n
    # Everywhere, a bin holds about its share of the mass.
    pieces = int(np.clip(n / 25, 4, 2 * resolution))
    cuts = order(np.linspace(0, n, 2 * pieces + 1))
    share = (cuts[2:] - cuts[:-2]) * pieces / resolution
    wanted = [(cuts[:-2], share), (cuts[2:], share)]
    # Where neighbouring groups of equally many values differ clearly in spread, there is a peak,
    # a jump or a steep flank at about their scale.
    for groups in 2 ** np.arange(3, int(np.log2(np.clip(n / 6, 1, 2**12))) + 1):
        cuts = order(np.linspace(0, n, 2 * groups + 1))
        spreads = cuts[2:] - cuts[:-2]
        tight, loose = np.sort([spreads[:-2], spreads[2:]], axis=0)
        differ = loose > tight * np.exp(max(0.4, 4 * np.sqrt(2 * groups / n)))
        wanted.append((cuts[2:-2][differ], tight[differ].clip(share.min() / 1e4) * blunt / 3))
    points, widths = np.hstack(wanted)
    # Bins much finer than the cells would add nothing but cost.
    cell = np.searchsorted(order.values, points).clip(1, order.blur.size) - 1
    increasing = np.argsort(points)
    return points[increasing], np.maximum(widths, order.blur[cell] / 6)[increasing]


def _on_lattice(edges: Floats, observations: Observations) -> Floats:
    """Move edges to where rounding cells meet, but leave those at the ends of the support."""
    lower, step = observations.lower, observations.step
    origin = lower[np.argmin(np.abs(observations.upper - lower - step))]
    steps = (edges - origin) / step
    steps[0], steps[-1] = np.floor(steps[0] + 0.25), np.ceil(steps[-1] - 0.25)
    snapped = origin + step * np.unique(np.floor(steps + 0.49))  # halves all go one way
    for bound, side in zip(observations.support, (-1, 1), strict=True):
        snapped[side * (snapped - bound) > -step / 4] = bound
    return np.unique(snapped)


def _on_boundaries(edges: Floats, observations: Observations) -> Floats:
    """Move edges to nearby boundaries of cells, so that few cells meet more than one bin."""
    wide = observations.lower < observations.upper
    boundaries = np.unique([observations.lower[wide], observations.upper[wide]])
    if boundaries.size:
        inner, widths = edges[1:-1], np.diff(edges)
        above = np.searchsorted(boundaries, inner)
        either = boundaries[np.clip([above - 1, above], 0, boundaries.size - 1)]
        nearest = either[np.argmin(np.abs(either - inner), axis=0), np.arange(inner.size)]
        close = np.abs(nearest - inner) < 0.75 * np.minimum(widths[1:], widths[:-1])
        edges = np.concatenate([edges[:1], np.where(close, nearest, inner), edges[-1:]])
        lower, upper = observations.lower[wide], observations.upper[wide]
        if (lower[1:] >= upper[:-1]).all():  # buckets: one that is split gets both its ends
            split = np.searchsorted(edges, upper) > np.searchsorted(edges, lower, side="right")
            ends = np.append(lower[split], upper[split])
            edges = np.append(edges, ends[(ends > edges[0]) & (ends < edges[-1])])
    return np.unique(edges)

"""The automatic partition: fine where the data show detail, coarse in gaps, with tails beyond."""

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from stepdensity.inference.automatic.order import OrderStatistics, Tail
from stepdensity.models import Observations
from stepdensity.models.arrays import MAX_BINS, Floats

_TAIL_BINS = 8
_NEAR_BOUND = 7  # margins
_RESOLUTION = 40  # bins of equal mass, at n = 100
_GROWTH = 0.2  # from one bin's width to the next


@dataclass(frozen=True)
class Partition:
    """Bins over the data and a margin (the core), and a few beyond each end of it.

    Attributes
    ----------
    edges : shape (k + 1,)
    core : slice
        The bins whose heights the data shape.
    decay : shape (k,)
        Each bin's log-height relative to the nearest bin of the core.
    tail_levels : shape (k, tails)
        Columns of the prior's factor that leave the mass of each tail uncertain.
    """

    edges: Floats
    core: slice
    decay: Floats
    tail_levels: Floats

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


def choose_partition(observations: Observations, order: OrderStatistics) -> Partition:
    """Return a partition that resolves these data and leaves room for the next ones."""
    (low, high), step = observations.support, observations.step
    least, greatest = order.values[[0, -1]]
    left, right = order.tail(-1), order.tail(1)
    # A bound near the data is where the density ends; a distant one only cuts a tail short.
    near_low = observations.periodic or least - low <= _NEAR_BOUND * max(left.margin, left.scale)
    near_high = observations.periodic or high - greatest <= _NEAR_BOUND * max(
        right.margin, right.scale
    )
    start = low if near_low else least - left.margin
    stop = high if near_high else greatest + right.margin
    core = _core_edges(order, start, stop, step)
    core = _on_lattice(core, observations) if step else _on_boundaries(core, observations)

    before, left_decay = _tail_bins(left, core[0], low, greatest - least, step)
    after, right_decay = _tail_bins(right, core[-1], high, greatest - least, step)
    decay = np.concatenate([left_decay[::-1], np.zeros(core.size - 1), right_decay])
    inner, bins = slice(before.size, decay.size - after.size), np.arange(decay.size)
    levels: Floats = np.column_stack(
        [(bins < inner.start) * left.log_mass_sd, (bins >= inner.stop) * right.log_mass_sd]
    )
    edges = np.concatenate([before[::-1], core, after])
    return Partition(edges, inner, decay, levels[:, levels.any(axis=0)])


def _tail_bins(
    tail: Tail, edge: float, bound: float, span: float, step: float
) -> tuple[Floats, Floats]:
    """Return edges that grow geometrically from `edge` toward `bound`, and their log-heights."""
    room = abs(bound - edge)
    if not room:
        return np.zeros(0), np.zeros(0)
    reach = min(room, max(3 * span, 100 * tail.scale))
    first = min(reach, max(tail.scale / 2, step, 1e-6 * span, 16 * np.spacing(abs(edge))))
    distances = np.geomspace(reach, first, min(int(np.log2(reach / first)) + 1, _TAIL_BINS))
    if step:
        distances = np.ceil(distances / step - 1e-6) * step
    distances = np.unique(np.where(distances > room - step / 4, room, distances))
    edges = np.where(distances == room, bound, edge + np.sign(bound - edge) * distances)
    return edges, tail.log_heights(np.append(0, distances))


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
        raise ValueError(
            "the values have detail on too many scales to resolve; fit their logarithm"
        )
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

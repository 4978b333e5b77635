"""The automatic partition: fine where the data show detail, coarse in gaps, with tails beyond."""

from bisect import bisect_right

import numpy as np

from stepdensity.errors import DataError
from stepdensity.models.arrays import MAX_BINS, Floats
from stepdensity.models.observations import Observations
from stepdensity.priors.automatic.layouts.ends import End, stated_support
from stepdensity.priors.automatic.layouts.order import OrderStatistics

_RESOLUTION = 40  # bins of equal mass, at n = 100
_GROWTH = 0.2  # from one bin's width to the next
_POLE_VALUES = 20  # that say whether the density may be infinite at a bound
_POLE_POWER = 0.85  # it may, if the mass within d of the bound falls more slowly than d to this
_POLE_RATIO, _POLE_BINS = 2.5, 40


def choose_edges(
    observations: Observations, order: OrderStatistics, lefts: list[End], rights: list[End]
) -> tuple[Floats, Floats]:
    """Return edges that resolve these data and each of their ends.

    Returns
    -------
    edges : shape (k + 1,)
    places : shape (k + 1,)
        Each edge's place in a walk with no narrow bins added for the ends, counted in bins.
    """
    (low, high), step, span = stated_support(observations), observations.step, np.ptp(order.values)
    core = walk = _core_edges(order, lefts[-1].position, rights[-1].position, step)
    core = _with_ends(core, lefts[:-1] + rights[:-1])
    for end in lefts + rights:
        if end.kind.endswith("bound") and not observations.periodic:
            core = _with_pole(core, end, order)
    core = _on_lattice(core, observations) if step else _on_boundaries(core, observations)
    bounds = [end.extreme for end in lefts + rights if end.kind == "supposed bound"]
    before = lefts[-1].tail_edges(core[0], low, span, step)
    after = rights[-1].tail_edges(core[-1], high, span, step)
    # A vast outermost cell must still lie inside.
    cells = observations.cells
    ends = np.append(cells.lower, cells.upper)[np.tile(cells.counts > 0, 2)]
    ends = ends[np.isfinite(ends)]
    edges = np.concatenate([before, core, after, bounds])
    edges = np.union1d(edges, ends[(ends < edges.min() - span) | (ends > edges.max() + span)])
    return edges, np.interp(edges, walk, np.arange(walk.size))


def _with_pole(core: Floats, end: End, order: OrderStatistics) -> Floats:
    """Where values crowd toward a bound, follow them with ever narrower bins, and beyond."""
    depths = np.arange(min(_POLE_VALUES, int(order.n / 2)) + 1)
    distances = np.abs(order.outermost(end.side, depths) - end.extreme)
    distances = distances[distances > 0]
    inside = np.sort(end.side * (end.extreme - core))
    inside = inside[inside > 0][:3]
    if distances.size < 3 or order.blur[-(end.side > 0)]:
        return core
    inverse_power = np.log(distances[-1] / distances[:-1]).mean()
    finest = distances[0] / _POLE_VALUES ** min(inverse_power, 20)
    finest = max(finest, 64 * np.spacing(abs(end.extreme)), 1e-100 * inside[-1])
    if inverse_power * _POLE_POWER < 1 or finest > inside[0] / _POLE_RATIO:
        return core
    bins = min(int(np.log(inside[0] / finest) / np.log(_POLE_RATIO)), _POLE_BINS)
    return np.union1d(core, end.extreme - end.side * np.geomspace(finest, inside[0], bins + 1)[:-1])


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
    order: OrderStatistics, resolution: float, coarsening: float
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
        wanted.append((cuts[2:-2][differ], tight[differ].clip(share.min() / 1e4) * coarsening / 3))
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
        past = side * (snapped - bound)
        snapped[(np.abs(past) if observations.supposed else -past) < step / 4] = bound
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

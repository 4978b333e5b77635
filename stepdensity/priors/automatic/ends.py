"""How a density may end beyond its outermost value: at a cliff, down a slope, or in a tail.

A small sample seldom tells these apart, so each plausible one is kept, for the evidence to weigh.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import boxcox, softmax

from stepdensity.models import Observations
from stepdensity.models.arrays import Floats, midpoints
from stepdensity.priors.automatic.order import OrderStatistics

_SPACINGS = 30  # at n = 100
_LEAST_SHAPE = 0.15  # so that no tail stops, or dies as fast as an exponential
_MARGIN_ODDS = 20  # a tail's margin reaches to where the count beyond has fallen this much
_IMPLAUSIBLE_NATS = {"cliff": 3.0, "slope": 3.0, "tail": 7.0}
_LOG_PRIOR = {"cliff": -1.8, "slope": -1.0}
_NEAR_BOUND = {"cliff": 5, "slope": 7, "tail": 4, "bucket": 7}  # margins or scales
_TAIL_SD = {"cliff": 1.6, "bucket": 3.0}  # of the log-heights beyond the end
_POWER, _POWER_SD = 1.25, 0.55  # of a slope
_TAIL_BINS = 8


@dataclass(frozen=True)
class End:
    """Where the fitted curve stops, and the generalised Pareto tail that goes on from there.

    Attributes
    ----------
    kind : str
        At a "cliff" the density holds its level up to the last value. Down a "slope" it falls as a
        power of the distance left. In a "tail" it must die away by itself, over a wide margin. It
        may also reach a "bound", or the start of an open "bucket".
    side : int
        −1 for the left, and 1 for the right.
    extreme, spread : float
        The outermost value, and the spread of all the values.
    margin : float
        How far beyond the extreme the curve stops.
    scale, shape : float
        Of the Pareto tail.
    """

    kind: Literal["cliff", "slope", "tail", "bound", "bucket"]
    side: int
    extreme: float
    spread: float
    margin: float
    scale: float
    shape: float = _LEAST_SHAPE

    @property
    def position(self) -> float:
        """Where the curve stops."""
        return self.extreme + self.side * self.margin

    def log_prior(self, step: float) -> float:
        """Charge a cliff or a slope for being put just where the data stop."""
        if self.kind not in _LOG_PRIOR:
            return 0.0
        return _LOG_PRIOR[self.kind] + np.log(min(max(self.scale, step) / self.spread, 1))

    def tail_edges(self, edge: float, bound: float, span: float, step: float) -> Floats:
        """Return edges that grow geometrically from `edge` toward `bound`."""
        room = abs(bound - edge)
        if not room:
            return np.zeros(0)
        reach = min(room, max(3 * span, 100 * self.scale))
        first = min(reach, max(self.scale / 2, step, 1e-6 * span, 16 * np.spacing(abs(edge))))
        distances = np.geomspace(reach, first, min(int(np.log2(reach / first)) + 1, _TAIL_BINS))
        if step:
            distances = np.ceil(distances / step - 1e-6) * step
        distances = np.unique(np.where(distances > room - step / 4, room, distances))
        return np.where(distances == room, bound, edge + self.side * distances)

    def nearest_edge(self, edges: Floats, step: float) -> int:
        """Return the index of the edge that stands for this end, with all the data inside it."""
        outside = self.side * (edges - self.extreme) >= -step / 4
        return int(np.argmin(np.where(outside, np.abs(edges - self.position), np.inf)))

    def foot(self, edge: float) -> float:
        """Return where a slope that stops at `edge` would have reached zero."""
        return edge + self.side * (0.7 * self.scale + 4 * np.spacing(abs(edge)))

    def log_heights(self, edges: Floats, at: int) -> tuple[Floats, Floats]:
        """Return what ending at `edges[at]` adds to m, and the columns it adds to Σ's factor."""
        distances = np.abs(edges[at :: self.side] - edges[at])
        survival = (1 + self.shape * distances / self.scale) ** (-1 / self.shape)
        decay = np.zeros(edges.size - 1)
        outward = np.arange(distances.size - 1) * self.side + at - (self.side < 0)
        decay[outward] = np.log(-np.diff(survival) * self.scale / np.diff(distances) + 1e-200)
        # The tail's mass is uncertain. Its start is not, or the band would grow a horn there.
        sd = _TAIL_SD.get(self.kind, 0.7)
        level = sd * (decay != 0) if self.kind == "bucket" else np.minimum(-decay, sd)
        if self.kind != "slope":
            return decay, level[:, None]
        foot = self.foot(edges[at])
        to_foot = np.maximum(self.side * (foot - midpoints(edges)), abs(foot - edges[at]))
        power = -np.log1p(0.7 * self.spread / to_foot)
        return decay + _POWER * power, np.column_stack([level, _POWER_SD * power])


def plausible_ends(observations: Observations, order: OrderStatistics, side: int) -> list[End]:
    """Return the ways in which one side may end, the furthest last."""
    bound = observations.support[side > 0]
    ends: list[End] = []
    for end in _fitted_ends(order, side):
        # A bound near the data is where the density ends; a distant one only cuts a tail short.
        room = abs(bound - end.extreme)
        if observations.periodic or room <= _NEAR_BOUND[end.kind] * max(end.margin, end.scale):
            return [*ends, replace(end, kind="bound", extreme=bound, margin=0.0)]
        ends.append(end)
    return ends


def _fitted_ends(order: OrderStatistics, side: int) -> list[End]:
    """Fit each kind of end to the spacings of the outermost values, and drop those that misfit.

    The i-th spacing has a mean proportional to i^−(1 + shape). The shape is −1 at a cliff, −½ on a
    straight slope, 0 in an exponential tail, and more in a heavy one.
    """
    most = _SPACINGS * min(order.n / 100, 1e4) ** 0.2
    i = np.arange(1, int(max(min(order.n / 4, most), 2)) + 1)
    depths = np.append(0, i) * min(1, order.n / 4)
    outermost, span = order(depths if side < 0 else order.n - depths), np.ptp(order.values)
    rounding = 4 * np.spacing(np.abs(outermost).max()) + 1e-100 * span
    spacings = np.maximum(np.abs(np.diff(outermost)), rounding)
    spread = np.ptp(order([0.1 * order.n, 0.9 * order.n])) / 2.5 or span
    place = side, order.values[-(side > 0)], spread
    if order.in_open_buckets[side]:
        return [End("bucket", *place, 0.0, order.in_open_buckets[side] * spacings.mean(), 0.25)]

    shapes = np.linspace(-1, 1, 21)
    scales = np.mean(spacings * i ** (1 + shapes[:, None]), axis=1)
    fits = (1 + shapes) * np.log(i).sum() - i.size * np.log(scales) - shapes**2
    dying = shapes > -0.15
    shape, log_scale = np.stack([shapes, np.log(scales)])[:, dying] @ softmax(fits[dying])
    margin = np.exp(log_scale) * boxcox(_MARGIN_ODDS, min(shape, 0.5))
    tail = End("tail", *place, margin, np.exp(log_scale) + shape * margin, max(shape, _LEAST_SHAPE))
    straight = np.interp(-0.5, shapes, scales)
    ends = {
        End("cliff", *place, scales[0] / 10, 1.4 * scales[0]): shapes < -0.95,
        End("slope", *place, 1.3 * straight, 0.7 * straight): abs(shapes + 0.5) < 0.25,
        tail: shapes > -0.25,
    }
    return [
        end
        for end, own in ends.items()
        if fits[own].max() > fits.max() - _IMPLAUSIBLE_NATS[end.kind]
    ]

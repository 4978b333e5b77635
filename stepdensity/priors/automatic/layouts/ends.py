"""The ways in which a density may end beyond its outermost value, and where each would lie.

A small sample seldom tells them apart, so each plausible one is kept, for the evidence to weigh.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import boxcox, softmax

from stepdensity.models.arrays import Floats
from stepdensity.models.observations import Observations
from stepdensity.priors.automatic.layouts.order import OrderStatistics

type Kind = Literal["cliff", "slope", "tail", "bound", "supposed bound", "open tail", "plateau"]

_SPACINGS = 30  # that place an end, at n = 100
_MARGIN_ODDS = 20  # a tail's margin reaches to where the count beyond has fallen this much
_LONGEST_MARGIN = 8  # times the scale of the four outermost spacings
_IMPLAUSIBLE_NATS = {"cliff": 3.0, "slope": 1.0, "tail": 7.0}
_NEAR_BOUND = {"cliff": 5, "slope": 7, "tail": 4, "open tail": 1}  # margins or scales
_REACH = 1000  # of the outermost bins, in ranges of the data
# The logs of the ratios of their distances. The last few are equal, which shows a tail's index.
_TAIL_STEPS = np.array([3, 4, 5, 6, 7, 8, 8, 8, 8])


@dataclass(frozen=True)
class End:
    """Where the fitted curve stops on one side, and how the density goes on from there.

    Attributes
    ----------
    kind : str
        At a "cliff" the density holds its level up to the last value. Down a "slope" it falls as a
        power of the distance left. In a "tail" it dies away by itself. It may also reach a "bound",
        or a "supposed bound" that nobody stated. Where open cells hide the end, their values lie in
        an "open tail", or far off, as the survivors on a "plateau" do.
    side : int
        −1 for the left, and 1 for the right.
    extreme : float
        The outermost value, or the bound.
    margin : float
        How far beyond the extreme the curve stops.
    scale : float
        The length over which the density falls from there.
    """

    kind: Kind
    side: int
    extreme: float
    margin: float
    scale: float

    @property
    def position(self) -> float:
        """Where the curve stops."""
        return self.extreme + self.side * self.margin

    def tail_edges(self, edge: float, bound: float, span: float, step: float) -> Floats:
        """Return edges that grow geometrically from `edge` toward `bound`."""
        room = abs(bound - edge)
        if not room:
            return np.zeros(0)
        first = max(min(self.scale / 2, span), step, 1e-6 * span, 16 * np.spacing(abs(edge)))
        # Only a bound lets the data lie further out than the usual reach.
        reach = max(_REACH * span, 30 * first)
        distances = first * (reach / first) ** (
            np.append(0, _TAIL_STEPS.cumsum()) / _TAIL_STEPS.sum()
        )
        if step:
            distances = np.ceil(distances / step - 1e-6) * step
        distances = np.unique(np.where(distances > 0.8 * room, room, distances))
        return np.where(distances == room, bound, edge + self.side * distances)

    def nearest_edge(self, edges: Floats, step: float) -> int:
        """Return the index of the edge that stands for this end, with all the data inside it."""
        outside = self.side * (edges - self.extreme) >= -step / 4
        return int(np.argmin(np.where(outside, np.abs(edges - self.position), np.inf)))

    def root(self, edge: float) -> float:
        """Return where a slope that stops at `edge` would have reached zero."""
        return edge + self.side * (0.7 * self.scale + 4 * np.spacing(abs(edge)))


def stated_support(observations: Observations) -> tuple[float, float]:
    """Return the ends beyond which a value is impossible."""
    return (-np.inf, np.inf) if observations.supposed else observations.support


def plausible_ends(observations: Observations, order: OrderStatistics, side: int) -> list[End]:
    """Return the ways in which one side may end, the furthest last."""
    bound, supposed = stated_support(observations)[side > 0], observations.support[side > 0]
    ends: list[End] = []
    for end in _fitted_ends(order, side):
        # A bound near the data is where the density ends; a distant one only cuts a tail short.
        reach = _NEAR_BOUND.get(end.kind, 0) * max(
            end.margin, end.scale * (end.kind != "open tail")
        )
        if abs(bound - end.extreme) <= reach:
            return [*ends, replace(end, kind="bound", extreme=bound, margin=0.0)]
        ends.append(end)
    if side * supposed < side * bound:
        free, room = ends[-1], abs(supposed - ends[-1].extreme)
        # Only an atom suggests a bound far from the other values, and it leaves little doubt.
        ends = [free] if free.kind != "tail" or room < 2 * free.margin else []
        ends.append(replace(free, kind="supposed bound", extreme=supposed, margin=0.0))
    return sorted(ends, key=lambda end: side * end.position)


def _fitted_ends(order: OrderStatistics, side: int) -> list[End]:
    """Place each kind of end by the spacings of the outermost values, and drop those that misfit.

    The i-th spacing has a mean proportional to i^−(1 + shape). The shape is −1 at a cliff, −½ on a
    straight slope, 0 in an exponential tail, and more in a heavy one.
    """
    most = _SPACINGS * min(order.n / 100, 1e4) ** 0.2
    i = np.arange(1, int(max(min(order.n / 4, most), 2)) + 1)
    outermost = order.outermost(side, np.append(0, i) * min(1, order.n / 4))
    span, extreme = np.ptp(order.values), order.values[-(side > 0)]
    rounding = 4 * np.spacing(np.abs(outermost).max()) + 1e-100 * span
    spacings = np.maximum(np.abs(np.diff(outermost)), rounding)
    if order.unplaced[side]:
        scale = np.clip(order.unplaced[side] * spacings.mean(), span / 20, span)
        return [End(kind, side, extreme, 0.0, scale) for kind in ("open tail", "plateau")]

    shapes = np.linspace(-1, 1, 21)
    scales = np.mean(spacings * i ** (1 + shapes[:, None]), axis=1)
    fits = (1 + shapes) * np.log(i).sum() - i.size * np.log(scales) - shapes**2
    tails = shapes > -0.15
    shape, log_scale = np.stack([shapes, np.log(scales)])[:, tails] @ softmax(fits[tails])
    # A far group among the outermost values must not pass for a heavy tail beyond it.
    longest = _LONGEST_MARGIN * np.mean((i * spacings)[:4])
    margin = min(np.exp(log_scale) * boxcox(_MARGIN_ODDS, min(shape, 0.5)), longest)
    scale = min(np.exp(log_scale), longest) + shape * margin
    straight = np.interp(-0.5, shapes, scales)
    ends = {
        End("cliff", side, extreme, scales[0] / 10, 1.4 * scales[0]): shapes < -0.95,
        End("slope", side, extreme, 1.3 * straight, 0.7 * straight): abs(shapes + 0.55) < 0.2,
        End("tail", side, extreme, margin, scale): shapes > -0.25,
    }
    best = max(fits[own].max() for own in ends.values())
    return [
        end for end, own in ends.items() if fits[own].max() > best - _IMPLAUSIBLE_NATS[end.kind]
    ]

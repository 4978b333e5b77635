"""The working axes on which a density may be simple, and the textbook shapes on each."""

from dataclasses import dataclass, field

import numpy as np

from stepdensity.models import Observations
from stepdensity.models.arrays import Floats, midpoints
from stepdensity.priors.automatic.order import OrderStatistics
from stepdensity.priors.automatic.partition import Layout

_TREND_SD = 0.7
_POWER_SD = 2.0
_SINGULAR_LOG_PRIOR = -1.0  # for axes that let the density vanish or blow up at a bound


@dataclass(frozen=True)
class Axis:
    """A standardised coordinate t of the core's bins.

    Attributes
    ----------
    log_slope : shape (core,)
        log dt/dx up to a constant, which turns a density of t into one of x.
    trends : shape (core, q)
        Shapes of the log density that are free at any smoothness, scaled by their prior's sd.
    textbook : dict
        The parametric families that some of the trends span, each with those columns.
    orders : tuple of int
        The derivatives of the log density that are worth modelling as noise on this axis.
    mixes : bool
        Whether mixtures of normals are worth trying on it.
    period : float
        Of t, or zero.
    """

    name: str
    t: Floats
    log_slope: Floats
    trends: Floats
    textbook: dict[str, list[int]] = field(default_factory=dict)
    orders: tuple[int, ...] = (3, 2)
    mixes: bool = False
    log_prior: float = 0.0
    period: float = 0.0


def working_axes(
    observations: Observations, order: OrderStatistics, partition: Layout, masses: Floats
) -> list[Axis]:
    """Return the axes worth trying, given rough `masses` of the core's bins."""
    edges = partition.edges[partition.core.start : partition.core.stop + 1]
    x, span, flat = midpoints(edges), edges[-1] - edges[0], np.zeros(masses.size)
    low, high = observations.support
    if observations.periodic:
        angle = 2 * np.pi * (x - low) / span
        waves = 2 * _TREND_SD * np.column_stack([np.cos(angle), np.sin(angle)])
        textbook = {"von Mises": [0, 1]}
        return [Axis("circular axis", angle, flat, waves, textbook, (3, 2, 1), period=2 * np.pi)]

    def standardised(
        t: Floats, log_slope: Floats, *powers: Floats
    ) -> tuple[Floats, Floats, Floats]:
        t = (t - masses @ t) / np.ptp(t)
        t /= np.sqrt(masses @ t**2)
        trends = [_TREND_SD * t, _TREND_SD / 2 * t**2, *(_POWER_SD * power for power in powers)]
        return t, log_slope, np.column_stack(trends)

    first, median, third = order(order.n * np.array([0.25, 0.5, 0.75]))
    spread = max(third - first, np.diff(edges).min())
    scaled = (x - median) / spread
    distances = {
        side: side * (x - bound) / spread
        for side, bound, gap in ((1, low, edges[0] - low), (-1, high, high - edges[-1]))
        if gap < span
    }
    logs = [np.log(distance) for distance in distances.values()]

    axes = []
    if span < 1e4 * spread:
        textbook = {"normal": [0, 1], "exponential": [0]}
        axes.append(Axis("plain axis", *standardised(scaled, flat), textbook, (3, 2, 1), True))
        if logs:
            name, columns = "plain axis with powers", standardised(scaled, flat, *logs)
            textbook = {"beta": [2, 3]} if len(logs) == 2 else {"gamma": [0, 2]}
            axes.append(Axis(name, *columns, textbook, log_prior=_SINGULAR_LOG_PRIOR))
    wide = not axes
    if logs:
        name = "logit" if len(logs) == 2 else "log"
        t = np.sum([side * log for side, log in zip(distances, logs, strict=True)], axis=0)
        columns = standardised(t, np.logaddexp.reduce(-np.array(logs)))
        textbook = {f"{name}-normal": [0, 1]}
        axes.append(Axis(f"{name} axis", *columns, textbook, (3, 2), True, _SINGULAR_LOG_PRIOR))
    if len(logs) == 1:
        ((side, distance),) = distances.items()
        shifted = np.log1p(distance / 3)
        axes.append(
            Axis("shifted log axis", *standardised(side * shifted, -shifted), {"Lomax": [0]})
        )
    if not logs or wide:
        columns = standardised(np.arcsinh(scaled), -np.log(np.hypot(1, scaled)))
        axes.append(Axis("asinh axis", *columns, {}, (3, 2, 1) if wide else (3, 2), wide))
    for side, foot in partition.feet.items():
        t, textbook = np.log(side * (foot - x)), {"shifted log-normal": [0, 1]}
        columns = standardised(-side * t, -t)
        axes.append(Axis("slope's log axis", *columns, textbook, log_prior=_SINGULAR_LOG_PRIOR))
    if distinct := [axis for axis in axes if (np.diff(axis.t) > 1e-10).all()]:
        return distinct
    # Where scales differ too much for any of these to tell the bins apart, count bins instead.
    by_bin = standardised(np.arange(x.size, dtype=float), -np.log(np.diff(edges)))
    return [Axis("axis of bins", *by_bin, orders=(2, 1))]

"""The working axes on which a density may be simple, and the parametric families on each."""

from dataclasses import dataclass, field

import numpy as np

from stepdensity.models.arrays import Floats, midpoints
from stepdensity.priors.automatic import hyperpriors as hyper
from stepdensity.priors.automatic.layouts.layout import Layout

_PLAIN_SPAN = 1e4  # interquartile ranges; over more, the plain axis is hopeless
_LEAST_GAP = 1e-10  # between bins that a spline can tell apart


@dataclass(frozen=True, eq=False)
class Axis:
    """A standardised coordinate t of the core's bins.

    Attributes
    ----------
    log_slope : shape (core,)
        log dt/dx up to a constant, which turns a density of t into one of x.
    trends : shape (core, q)
        Shapes of the log density that are free at any smoothness, scaled by their prior's sd.
    parametric : dict
        Exponential families of t, each with its sufficient statistics.
    orders : tuple of int
        The derivatives of the log density that may be noise on this axis.
    mixes : bool
        Whether the density may be a mixture of normals on it.
    period : float
        Of t, or zero.
    """

    name: str
    t: Floats
    log_slope: Floats
    trends: Floats
    parametric: list[tuple[str, list[Floats]]] = field(default_factory=list)
    orders: tuple[int, ...] = (3, 2)
    mixes: bool = False
    period: float = 0.0


def working_axes(layout: Layout, support: tuple[float, float]) -> list[Axis]:
    """Return the axes that suit a pair of ends."""
    edges, weights = layout.edges, layout.weights
    x, span, flat = midpoints(edges), edges[-1] - edges[0], np.zeros(weights.size)
    if layout.joined:
        angle = 2 * np.pi * (x - edges[0]) / span
        waves = [np.cos(angle), np.sin(angle)]
        trends, parametric = (
            2 * hyper.TREND_SD * np.transpose(waves),
            [("flat", []), ("von Mises", waves)],
        )
        return [Axis("circle", angle, flat, trends, parametric, (3, 2, 1), period=2 * np.pi)]

    def axis(
        name: str,
        t: Floats,
        log_slope: Floats,
        families: str = "",
        *,
        orders: tuple[int, ...] = (3, 2),
        mixes: bool = False,
        powers: tuple[Floats, ...] = (),
        gamma: tuple[Floats, ...] = (),
    ) -> Axis:
        t = (t - weights @ t) / np.ptp(t)
        t /= np.sqrt(weights @ t**2)
        trends = [hyper.TREND_SD * t, hyper.TREND_SD / 2 * t**2]
        trends += [hyper.POWER_SD * power for power in powers]
        parametric = [pair for pair in _families(t) if pair[0] in families.split(", ")]
        parametric += [("gamma", list(gamma))] if gamma else []
        if np.diff(t).min() <= _LEAST_GAP:
            orders, mixes = (), False
        return Axis(name, t, log_slope, np.transpose(trends), parametric, orders, mixes)

    median, spread = layout.quartiles
    scaled, wide = (x - median) / spread, span >= _PLAIN_SPAN * spread
    distances = {
        side: side * (origin - x) / spread for side, origin in _origins(layout, support).items()
    }
    logs = tuple(np.log(distance) for distance in distances.values())
    bells = "normal, hyperbolic, Gumbel"

    axes = []
    if not wide:
        families = f"flat, exponential, {bells}"
        axes.append(axis("plain axis", scaled, flat, families, orders=(3, 2, 1), mixes=True))
        if logs:
            axes.append(axis("plain axis with powers", scaled, flat, powers=logs))
    if logs:
        t = -np.sum([side * log for side, log in zip(distances, logs, strict=True)], axis=0)
        gamma = logs if len(logs) == 2 else (*logs, scaled)  # with two bounds, the beta family
        log_slope = np.logaddexp.reduce(-np.array(logs))
        axes.append(
            axis("log axis", t, log_slope, f"exponential, {bells}", mixes=True, gamma=gamma)
        )
    if len(logs) == 1:
        ((side, distance),) = distances.items()
        shifted = np.log1p(distance / 3)
        axes.append(axis("shifted log axis", -side * shifted, -shifted, "exponential"))
    if not logs or wide:
        t, log_slope = np.arcsinh(scaled), -np.log(np.hypot(1, scaled))
        orders = (3, 2, 1) if wide else (3, 2)
        axes.append(
            axis("asinh axis", t, log_slope, "normal, hyperbolic", orders=orders, mixes=wide)
        )
    for side, root in layout.roots.items():
        t = np.log(side * (root - x))
        axes.append(axis("slope's log axis", -side * t, -t, "normal"))
    if not any(own.orders for own in axes):  # scales differ too much: count bins instead
        t = np.arange(x.size, dtype=float)
        axes.append(axis("axis of bins", t, -np.log(np.diff(edges)), orders=(2, 1)))
    return axes


def _families(t: Floats) -> list[tuple[str, list[Floats]]]:
    """Return exponential families of a standardised t. A Gumbel leans either way."""
    hyperbola, rate = np.hypot(1, t), np.pi / np.sqrt(6)
    return [
        ("flat", []),
        ("exponential", [t]),
        ("normal", [t, t**2]),
        ("hyperbolic", [t, hyperbola]),
        *(("Gumbel", [t, np.exp((side * rate * t).clip(max=10))]) for side in (-1, 1)),
    ]


def _origins(layout: Layout, support: tuple[float, float]) -> dict[int, float]:
    """Return, by side, the points near the core from which a logarithm is natural."""
    origins = {}
    for end, bound, edge in zip(layout.ends, support, layout.edges[[0, -1]], strict=True):
        if end.kind == "supposed bound":
            bound = edge
        elif np.isinf(bound) and end.side * edge < 0:
            bound = 0.0
        if abs(bound - edge) < np.ptp(layout.edges) and not layout.partition.periodic:
            origins[end.side] = bound
    return origins

"""How a log density goes on beyond each kind of end. Each is linear, so Δ(m, Σ) keeps its form."""

from typing import NamedTuple

import numpy as np

from stepdensity.models.arrays import Floats, midpoints
from stepdensity.priors.automatic import hyperpriors as hyper
from stepdensity.priors.automatic.layouts.ends import End

_OUTER_POWER = 0.35  # a tail goes on at its slope across the outermost n^0.35 values
_OUTER_BINS = 0.08  # or across this share of the bins, if that is more


class Core(NamedTuple):
    """What `Layout` knows of the bins between the ends. `edges` and `gaps` cover all the bins."""

    edges: Floats
    bins: slice
    weights: Floats
    gaps: np.ndarray
    n: float
    median: float
    spread: float
    usual_log_height: float


class Continuation(NamedTuple):
    """Log-heights z on the core give `rows @ z` beyond it.

    All the bins then gain `offset + columns @ w`, for standard normal w.
    """

    rows: Floats
    offset: Floats
    columns: Floats


def continuation(core: Core, end: End) -> Continuation:
    """Return the density beyond `end`."""
    side, sd = end.side, hyper.OVERHANG_SD.get(end.kind, 0.0)
    edge = core.edges[core.bins.stop if side > 0 else core.bins.start]
    past = side * (midpoints(core.edges) - edge)
    outside = np.zeros(past.size, dtype=bool)
    outside[slice(core.bins.stop, None) if side > 0 else slice(core.bins.start)] = True
    near, far = np.sort(np.abs([core.edges[:-1] - edge, core.edges[1:] - edge]), axis=0)[:, outside]
    rows = np.zeros((near.size, core.weights.size))
    origin = max(side * (edge - core.median), 0) + core.spread  # of a power law, behind the edge

    def pareto(index: float, scale: float) -> Floats:
        """Return the log-heights of a generalised Pareto tail that starts at a height of one."""
        inner, outer = (index * np.log1p(d / (index * scale)) for d in (near, far))
        offset = np.zeros(past.size)
        offset[outside] = np.log(-np.expm1(inner - outer) * scale / (far - near)) - inner
        return offset

    if end.kind == "bound":
        return Continuation(rows, np.zeros(past.size), np.zeros((past.size, 0)))
    if end.kind in ("supposed bound", "plateau"):  # whatever the height of the core's last bin
        mass, index, scale = hyper.PLATEAU_MASS, hyper.OPEN_TAIL_INDEX, origin
        if end.kind == "supposed bound":
            mass, index, scale = (
                hyper.EXCEPTIONS / (core.n + 1),
                hyper.OVERHANG_INDEX,
                core.spread / 10,
            )
        offset = pareto(index, scale) + outside * (np.log(mass / scale) - core.usual_log_height)
        return Continuation(rows + core.weights, offset, sd * outside[:, None])

    rows[:, -(side > 0)] = 1
    if end.kind == "open tail":  # its scale is what makes its mass match the open cells'
        index = hyper.OPEN_TAIL_INDEX
        by_scale = (index + 1) * past.clip(0) / (past.clip(0) + index * end.scale)
        return Continuation(rows, pareto(index, end.scale), sd * by_scale[:, None])
    if end.kind == "tail":
        sure = core.n / (core.n + hyper.TAIL_VALUES)
        shape = sure * min(end.scale / origin, 1) + (1 - sure) / hyper.OVERHANG_INDEX
        index = min(1 / shape, hyper.LIGHTEST_INDEX)
        logs = np.log1p(np.maximum(past / origin, 1e-12 - 1))
        logs[outside] = 0.6 * np.log1p(near / origin) + 0.4 * np.log1p(far / origin)
        outer, slope, trust = _outer_slope(core, side, logs)
        trust *= sure
        rows[:, outer - core.bins.start] += trust * np.outer(logs[outside], slope)
        offset = pareto(index, min(end.scale, origin)) + trust * (index + 1) * logs.clip(0)
        length = abs(logs[outer[-1]]) + 1e-300
        bend = (logs / length + 1).clip(0, 1) + logs.clip(0) * min(1 / length, index / 5)
        return Continuation(rows, offset, hyper.TAIL_SD * bend[:, None])

    offset = pareto(hyper.OVERHANG_INDEX, end.scale)
    # The mass beyond is uncertain. Its start is not, or the band would grow a horn there.
    level = np.minimum(-offset, sd)
    if end.kind == "cliff":
        return Continuation(rows, offset, level[:, None])
    power = -np.log1p(core.spread / 2 / (abs(end.root(edge) - edge) + (-past).clip(0)))
    columns = np.column_stack([level, hyper.SLOPE_POWER_SD * power])
    return Continuation(rows, offset + hyper.SLOPE_POWER * power, columns)


def _outer_slope(core: Core, side: int, logs: Floats) -> tuple[np.ndarray, Floats, float]:
    """Return the outermost bins, the weights that give a slope in `logs`, and the trust it earns.

    A heavy tail's outermost values span many log distances, and its index goes on unchanged. A
    light one's span few, and say little of the index.
    """
    inward = np.arange(core.bins.start, core.bins.stop)[::-side]
    size = np.searchsorted(np.cumsum(core.n * core.weights[::-side]), core.n**_OUTER_POWER) + 1
    outer = inward[: max(size, round(_OUTER_BINS * inward.size), 2)]
    if outer.size < 2:
        return outer, np.zeros(1), 0.0
    lengths = np.abs(np.gradient(logs[outer])) * ~core.gaps[outer] + 1e-300
    centred = logs[outer] - lengths @ logs[outer] / lengths.sum()
    squares = lengths @ centred**2 + 1e-300
    return outer, lengths * centred / squares, squares / (squares + hyper.TAIL_SPAN**3 / 12)

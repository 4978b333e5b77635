"""Credible intervals and bands from draws of a curve (§4)."""

from numbers import Real
from typing import Literal, get_args

import numpy as np
from arviz_stats.base import array_stats
from scipy.ndimage import gaussian_filter1d

from stepdensity.models.arrays import Floats

type BandKind = Literal["pointwise", "simultaneous", "hdi", "ball"]

_FOLDS = 10
_STEADY_LEVEL = 0.8
_SMOOTHING = 1 / 30  # of the points
_MOST_SMOOTHED = 0.4  # in the log of a limit


def credible_band(draws: Floats, *, prob: float = 0.95, kind: BandKind = "pointwise") -> Floats:
    """Return the lower and upper limits of a band, with shape (2, points).

    Parameters
    ----------
    draws : shape (draws, points)
        In the order of sampling.
    prob : float
    kind : {"pointwise", "simultaneous", "hdi", "ball"}
        "pointwise" has equal tails at each point, and "hdi" is the shortest interval at each.
        "simultaneous" holds the whole curve with probability `prob`. So does "ball", the paper's
        credible ball about the mean, here in the sup norm, which gives it one width throughout.
    """
    check_band(prob, kind)
    by_point = np.ascontiguousarray(draws.T)
    if kind == "pointwise":
        return array_stats.eti(by_point, prob).T
    if kind == "hdi":
        return array_stats.hdi(by_point, prob).T
    if kind == "ball":
        centre = draws.mean(axis=0)
        radius = np.quantile(np.abs(draws - centre).max(axis=1), prob)
        return np.stack([centre - radius, centre + radius])
    limits = np.stack([by_point.min(axis=1), by_point.max(axis=1)])
    varies = limits[1] - limits[0] > 1e-12 * np.abs(limits).max(axis=0)
    if varies.any():
        limits[:, varies] = _rank_envelope(by_point[varies], prob)
    return limits


def check_band(prob: float, kind: str = "pointwise") -> None:
    """Refuse a level that is no probability, and an unknown kind of band."""
    if not (isinstance(prob, Real) and 0 < prob < 1):
        raise ValueError(f"prob must be a number between 0 and 1, such as 0.95; got {prob!r}")
    if kind not in (kinds := get_args(BandKind.__value__)):
        raise ValueError(f"kind must be one of {', '.join(map(repr, kinds))}; got {kind!r}")


def _rank_envelope(by_point: Floats, prob: float) -> Floats:
    """Return pointwise limits at the level which a share `prob` of whole draws never passes.

    Draws fit their own envelope better than new ones do, and with many points even the outermost
    ranks fall short. So the envelope is stretched about the median until it holds that share of
    held-out draws. They are held out in runs, since neighbours in a chain are alike.
    """
    size = by_point.shape[1]
    order = np.argsort(by_point, axis=1)
    depth = np.full(size, size)
    np.minimum.at(depth, order.ravel(), np.resize(_depths(size), order.size))
    level = 1 - 2 * np.quantile(depth, 1 - prob) / (size - 1)
    ordered = np.take_along_axis(by_point, order, axis=1)
    median = ordered[:, [size // 2]]

    stretches = []
    for fold in np.array_split(np.arange(size), min(_FOLDS, size)):
        others = ordered[(order < fold[0]) | (order > fold[-1])].reshape(len(ordered), -1)
        reach = _reach(others - median, level)
        offsets = by_point[:, fold] - median
        room = np.where(offsets < 0, reach[:, :1], reach[:, 1:])
        needed = np.divide(offsets, room, out=np.zeros_like(room), where=room != 0)
        stretches.append(needed.max(axis=0))
    stretch = max(1.0, np.quantile(np.concatenate(stretches), prob))
    return (median + stretch * _reach(ordered - median, level)).T


def _reach(offsets: Floats, level: float) -> Floats:
    """Return each point's limits at `level`, which rest on so few draws that they need smoothing.

    Only their ratio to the limits at a lower level is smoothed, so they keep the curve's detail.
    """
    inner, outer = (array_stats.eti(offsets, prob) for prob in (_STEADY_LEVEL, level))
    logs = np.log(np.divide(outer, inner, out=np.ones_like(outer), where=inner * outer > 0))
    change = gaussian_filter1d(logs, len(logs) * _SMOOTHING, axis=0) - logs
    return outer * np.exp(change.clip(-_MOST_SMOOTHED, _MOST_SMOOTHED))


def _depths(size: int) -> np.ndarray:
    """Return how far each rank is from the nearer end."""
    return np.minimum(np.arange(size), np.arange(size)[::-1])

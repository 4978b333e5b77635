"""A positive function of one variable, tabulated so that it can be integrated and sampled."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from stepdensity.models.arrays import Floats

# The nodes include each panel's ends, so that no jump can hide between panels.
_NODES = chebyshev.chebpts2(17)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, 16))
_TO_INTEGRAL = chebyshev.chebint(_TO_SERIES, lbnd=-1) / 2
_WEIGHTS = _TO_INTEGRAL.sum(axis=0)
_TOLERANCE = 1e-10
_NARROWEST = 1e-13
_MAX_PANELS = 3000
_FLAT = 1e-7  # a tail that decays more slowly than this is rounding error on a constant


@dataclass(frozen=True, eq=False)
class Tabulation:
    """A function f, as a Chebyshev polynomial on each of a row of panels.

    Attributes
    ----------
    edges : ndarray, shape (panels + 1,)
    log_values : ndarray, shape (..., panels, 17)
        log f at `nodes`. Leading axes hold several functions, for `log_total` only.
    open_ends : (bool, bool)
        Whether f goes on below and above the panels. There it is taken to be exponential, as a
        power law is on a log scale, and its integral is infinite unless it decays.
    """

    edges: Floats
    log_values: Floats
    open_ends: tuple[bool, bool] = (True, True)

    @classmethod
    def fit(
        cls,
        log_f: Callable[[Floats], Floats],
        edges: Floats,
        open_ends: tuple[bool, bool] = (True, True),
    ) -> "Tabulation":
        """Halve the panels until each polynomial's error is negligible beside the integral."""
        table = cls(edges, log_f(_nodes(edges[:-1], edges[1:])), open_ends)
        while (rough := table._rough_panels()).any() and len(rough) < _MAX_PANELS:
            middles = (edges[:-1] + edges[1:])[rough] / 2
            edges = np.sort(np.concatenate([edges, middles]))
            parent = np.repeat(np.arange(len(rough)), 1 + rough)
            log_values, new = table.log_values[..., parent, :], rough[parent]
            log_values[..., new, :] = log_f(_nodes(edges[:-1][new], edges[1:][new]))
            table = cls(edges, log_values, open_ends)
        return table

    @cached_property
    def nodes(self) -> Floats:
        """Where f is tabulated: shape (panels, 17)."""
        return _nodes(self.edges[:-1], self.edges[1:])

    @cached_property
    def log_total(self) -> Floats:
        """The logarithm of the integral of f."""
        with np.errstate(divide="ignore"):
            return np.log(self._masses.sum(axis=-1)) + self._log_peak

    def times(self, log_factor: Floats) -> "Tabulation":
        """Multiply by a smooth function, given by its logarithm at `nodes`."""
        return Tabulation(self.edges, self.log_values + log_factor, self.open_ends)

    def cdf(self, t: Floats) -> Floats:
        """Return the share of the integral that lies below `t`."""
        t = np.clip(t, self.edges[0], self.edges[-1])
        panel = np.searchsorted(self.edges[1:-1], t)
        position = 2 * (t - self.edges[panel]) / np.diff(self.edges)[panel] - 1
        inside = chebyshev.chebval(position, self._antiderivatives[:, panel], tensor=False)
        return np.clip((np.cumsum(self._masses)[panel] + inside) / self._masses.sum(), 0, 1)

    def ppf(self, share: Floats) -> Floats:
        """Invert `cdf`. Quantiles beyond the panels are returned as the nearest edge."""
        below = np.cumsum(self._masses)
        panel = np.searchsorted(below[1:-2], share * below[-1], side="right")
        wanted, series = share * below[-1] - below[panel], self._antiderivatives[:, panel]
        degrees = np.arange(len(series)).reshape(-1, *[1] * np.ndim(share))
        angle, step = np.full(np.shape(share), np.pi / 2), np.pi / 4
        for _ in range(40):  # bisection on the angle, of which each Chebyshev term is a cosine
            reached = (series * np.cos(degrees * angle)).sum(axis=0)
            angle, step = angle + np.where(reached > wanted, step, -step), step / 2
        return self.edges[panel] + np.diff(self.edges)[panel] * (1 + np.cos(angle)) / 2

    @cached_property
    def _log_peak(self) -> Floats:
        return np.nan_to_num(self.log_values.max(axis=(-2, -1)), neginf=0.0)

    @cached_property
    def _scaled(self) -> Floats:
        """Values of f over its peak, times the width of their panels."""
        relative = self.log_values - self._log_peak[..., None, None]
        return np.exp(relative) * np.diff(self.edges)[:, None]

    @cached_property
    def _antiderivatives(self) -> Floats:
        return _TO_INTEGRAL @ self._scaled.T

    @cached_property
    def _masses(self) -> Floats:
        """The integrals of f over its peak: the lower tail, each panel, and the upper tail."""
        lower, upper = self._tail(0), self._tail(-1)
        return np.concatenate([lower[..., None], self._scaled @ _WEIGHTS, upper[..., None]], -1)

    def _tail(self, end: int) -> Floats:
        outer, inner = self.log_values[..., end, end], self.log_values[..., end, -1 - end]
        with np.errstate(divide="ignore", invalid="ignore"):
            decay = (inner - outer) / np.diff(self.edges)[end]
            mass = np.where(decay > _FLAT, np.exp(outer - self._log_peak) / decay, np.inf)
        # A tail this far below the peak is nothing, and its slope is lost to rounding.
        return np.where(self.open_ends[end] & (outer > self._log_peak - 1e6), mass, 0.0)

    def _rough_panels(self) -> np.ndarray:
        error = np.abs(self._scaled @ _TO_SERIES[-2:].T).sum(axis=-1)
        rough = error > _TOLERANCE * (self._scaled @ _WEIGHTS).sum(axis=-1, keepdims=True)
        return rough.reshape(-1, rough.shape[-1]).any(axis=0) & (np.diff(self.edges) > _NARROWEST)


def panel_edges(low: float, high: float, width: float) -> Floats:
    """Return evenly spaced edges, at most `width` apart."""
    return np.linspace(low, high, int((high - low) / width) + 2)


def _nodes(low: Floats, high: Floats) -> Floats:
    return low[:, None] + (high - low)[:, None] * (1 + _NODES) / 2

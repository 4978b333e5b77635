"""From draws of the coefficients to the distribution at any value of the covariates."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stepdensity.conditional.model import residuals, shapes
from stepdensity.conditional.model.covariates import Number, distinct
from stepdensity.conditional.model.design import SHARED, Design
from stepdensity.conditional.model.likelihood import log_shares
from stepdensity.conditional.model.terms import ATOMS, LOCATION, SCALE, SHAPE
from stepdensity.models.arrays import Floats, Indices

_FINE = 2 * residuals.BINS
_INNER_EDGES = residuals.residual_at(np.arange(2.0, _FINE + 1), _FINE)
_AT_ONCE = 8_000  # draws × points
_FEW_DRAWS = 200


class Local(NamedTuple):
    """Draws of the distribution at some points, each on bins of its own that suit all its draws.

    Attributes
    ----------
    centre, spread : shape (points,)
        The residual of a bin's edge is (t − centre) / spread.
    masses : shape (draws, points, bins)
        Given that the value is not an atom. The outermost bins are open.
    shares : shape (draws, points, atoms + 1)
    """

    centre: Floats
    spread: Floats
    masses: Floats
    shares: Floats

    @property
    def edges(self) -> Floats:
        """The finite edges on the working axis, with shape (points, bins − 1)."""
        return self.centre[:, None] + self.spread[:, None] * _INNER_EDGES


class Block(NamedTuple):
    """The predictive distributions of some rows. Each has its own place, and shares its shape."""

    rows: Indices
    centre: Floats
    spread: Floats
    shape: Indices
    masses: Floats
    shares: Floats

    def evaluate(self, t: Floats) -> tuple[Floats, Floats]:
        """Return each row's cdf and density on the working axis, without atoms."""
        totals, e = residuals.cumulative(self.masses), (t - self.centre) / self.spread
        cdf, pdf = residuals.evaluate(self.masses, totals, self.shape, e)
        return np.where(np.abs(t) >= residuals.FAR, t > 0, cdf.clip(0, 1)), pdf / self.spread

    def invert(self, levels: Floats) -> Floats:
        """Return each row's quantile on the working axis, without atoms."""
        z = residuals.invert(self.masses, residuals.cumulative(self.masses), self.shape, levels)
        e = residuals.residual_at(z.clip(0.01, _FINE + 1.99), _FINE)
        e = np.where(levels <= 0, -np.inf, np.where(levels >= 1, np.inf, e))
        return self.centre + self.spread * e


class Predictive:
    """The posterior's draws, with the prior's for new labels and beyond the range of a number.

    Parameters
    ----------
    design : Design
    draws : shape (draws, coefficients)
    variances : shape (coefficients,)
    family : Family
    centres : shape (cells, covariates)
    """

    def __init__(
        self,
        design: Design,
        draws: Floats,
        variances: Floats,
        family: shapes.Family,
        centres: Floats,
    ) -> None:
        self.design, self.draws, self.variances = design, draws, variances
        self.mean, self.family, self.centres = draws.mean(axis=0), family, centres
        self._numbers = {i: c for i, c in enumerate(design.covariates) if isinstance(c, Number)}

    def local(self, points: Floats, *, few: bool = False) -> Local:
        """Return the distribution at each point, in every draw or in a `few`."""
        draws = self._few if few else self.draws
        effects = self._sum(draws, points) + self._strays(points)
        centre, log_scale = self.design.place(self.mean, points)
        location, scale = effects[..., LOCATION], np.exp(effects[..., SCALE].clip(-60, 60))
        deviation = np.quantile(np.abs(location - centre), 0.68, axis=0)
        spread = np.hypot(np.exp(log_scale), deviation)
        shared = draws[:, None, SHARED]
        masses = self.family.masses(effects[..., SHAPE:ATOMS], shared)
        masses = masses.reshape(-1, residuals.BINS)
        e = ((centre - location) / scale)[..., None] + (spread / scale)[..., None] * _INNER_EDGES
        rows = np.repeat(np.arange(len(masses)), _INNER_EDGES.size)
        below = residuals.evaluate(masses, residuals.cumulative(masses), rows, e.ravel())[0]
        masses = np.diff(below.reshape(e.shape), prepend=0, append=1).clip(1e-18)
        return Local(centre, spread, masses, np.exp(log_shares(effects)))

    def blocks(self, rows: Floats) -> Iterator[Block]:
        """Yield the predictive distributions of all the rows that have no missing covariate.

        The location and the scale are each row's own. The rest, which changes slowly and costs far
        more, is that of the nearest point of a lattice.
        """
        whole, known = ~np.isnan(rows).any(axis=1), np.full(len(rows), bool(self._numbers))
        for own, x in zip(self.design.covariates, rows.T, strict=True):
            known &= own.beyond(x) == 0 if isinstance(own, Number) else x >= 0
        # Among the data there are many points, and each is so well known that a few draws will do.
        for few in (True, False):
            if (some := np.flatnonzero(whole & (known == few))).size:
                yield from self._blocks(rows[some], some, few=few)

    def _blocks(self, points: Floats, rows: Indices, *, few: bool) -> Iterator[Block]:
        centre, log_scale = self.design.place(self.mean, points)
        steps = 256 if len(self._numbers) == 1 else 48
        for column, number in self._numbers.items():
            offset = np.arcsinh(number.unit(points[:, column]) - 0.5)
            x = number.from_unit(0.5 + np.sinh(np.round(offset * steps) / steps))
            points[:, column] = x.clip(number.low, number.high) if few and not number.period else x
        shape = distinct(list(points.T), rows.size)
        order = np.argsort(shape, kind="stable")
        starts = np.searchsorted(shape[order], np.arange(shape.max() + 2))
        size = _AT_ONCE // (_FEW_DRAWS if few else len(self.draws))
        for first in range(0, starts.size - 1, size):
            bounds = starts[first : first + size + 1]
            these, own = points[order[bounds[:-1]]], order[bounds[0] : bounds[-1]]
            local, which = self.local(these, few=few), shape[own] - first
            widening = local.spread * np.exp(-self.design.place(self.mean, these)[1])
            spread = np.exp(log_scale[own]) * widening[which]
            masses, shares = local.masses.mean(axis=0), local.shares.mean(axis=0)[which]
            yield Block(rows[own], centre[own], spread, which, masses, shares)

    @cached_property
    def _few(self) -> Floats:
        some = self.draws[:: len(self.draws) // _FEW_DRAWS]
        return some - some.mean(axis=0) + self.mean

    def _strays(self, points: Floats) -> Floats:
        """Return draws of what is added to the channels beyond the data."""
        effects = np.zeros(1)
        for column, number in self._numbers.items():
            beyond = number.beyond(points[:, column])
            for side in (-1, 1):
                if (distance := (side * beyond).clip(0)).any():
                    noise = _balanced(np.random.default_rng([column, side + 1]), self._drift.shape)
                    effects = effects + (self._drift * noise)[:, None] * distance[:, None]
        return effects

    def _sum(self, draws: Floats, points: Floats) -> Floats:
        """Return draws of the channels, with shape (draws, points, channels)."""
        effects = np.zeros((len(draws), len(points), self.design.channels))
        effects[..., self.design.constant] = draws[:, None, self.design.intercepts]
        for i, (term, index) in enumerate(zip(self.design.terms, self.design.index, strict=True)):
            functions, levels = term.functions(points), term.levels(points)
            kinds = distinct(list(points[:, term.factors].T), len(points))
            for kind in range(kinds.max() + 1):
                which = np.flatnonzero(kinds == kind)
                if (level := levels[which[0]]) >= 0:
                    own = draws[:, index[level]]
                else:
                    codes = points[which[0], term.factors].astype(np.int64) % 2**62
                    own = self._new_level(index, np.random.default_rng([i, *codes]))
                own = own.reshape(len(draws), *term.shape[1:])
                effects[:, which, term.channels.start : term.channels.stop] += (
                    functions[which] @ own
                )
        return effects

    def _new_level(self, index: Indices, rng: np.random.Generator) -> Floats:
        """Draw a level as any of the known ones was drawn, allowing for how few those are."""
        size, degrees = len(self.draws) // 2, max(len(index) - 1, 2)
        variances = self.variances[index[rng.integers(len(index), size=size)]]
        variances *= degrees / rng.chisquare(degrees, (size, 1))
        scales = np.sqrt(np.repeat(variances, 2, axis=0))
        return scales * _balanced(rng, scales.shape)

    @cached_property
    def _drift(self) -> Floats:
        """How far each channel may stray, for each range's width beyond the data."""
        effects = self._sum(self.mean[None], self.centres[:: 1 + len(self.centres) // 2000])[0]
        least = np.full(self.design.channels, 0.2)
        least[LOCATION] = np.exp(effects[:, SCALE].mean())
        drift = least + np.ptp(effects, axis=0) * np.where(
            np.arange(least.size) == LOCATION, 2, 0.5
        )
        return np.broadcast_to(drift, (len(self.draws), drift.size))


def _balanced(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    """Return standard normal rows in pairs of opposite sign, so that they add no bias."""
    half = rng.standard_normal((shape[0] // 2, *shape[1:]))
    return np.stack([half, -half], axis=1).reshape(shape)

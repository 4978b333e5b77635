"""The likelihood of a table, as a function of all the coefficients."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_softmax

from stepdensity.conditional.model import residuals, shapes
from stepdensity.conditional.model.design import SHARED
from stepdensity.conditional.model.residuals import BINS
from stepdensity.conditional.model.response import Response
from stepdensity.conditional.model.table import Cells, Table
from stepdensity.conditional.model.terms import ATOMS, LOCATION, SCALE, SHAPE
from stepdensity.models.arrays import Floats

_CHUNK = 256  # cells at a time
_INSIDE = 0.2


@dataclass(frozen=True, eq=False)
class TableLikelihood:
    """A table, with what is needed to give it a probability."""

    cells: Cells
    table: Table
    response: Response
    family: shapes.Family

    def __call__(self, coefficients: Floats) -> tuple[float, Floats]:
        """Return the log likelihood and its gradient."""
        effects = self.cells.effects(coefficients)
        location, log_scale = effects[:, LOCATION].copy(), effects[:, SCALE].copy()
        gradient = np.empty_like(effects)
        total, gradient[:, LOCATION], gradient[:, SCALE], by_mass = residuals.log_likelihood(
            self.masses(coefficients, effects), location, log_scale, *self.table[:4]
        )
        gradient[:, SHAPE:ATOMS] = by_mass @ self.family.changes.T
        if self.response.atoms:
            parts, logs = self.table.parts, log_shares(effects)
            total += (parts * logs).sum()
            gradient[:, ATOMS:] = (parts - parts.sum(axis=1, keepdims=True) * np.exp(logs))[:, :-1]
        whole = self.cells.transpose @ gradient.ravel()
        whole[SHARED] = shapes.BASIS @ by_mass.sum(axis=0)
        return total, whole

    def masses(self, coefficients: Floats, effects: Floats) -> Floats:
        """Return each cell's masses."""
        return self.family.masses(effects[:, SHAPE:ATOMS], coefficients[SHARED])

    def information(self, draws: Floats) -> tuple[Floats, Floats]:
        """Return Fisher's information, where the masses are their mean over some `draws`.

        Returns
        -------
        by_cell : shape (cells, channels, shared + channels)
        shared : shape (shared, shared)
        """
        drawn = np.array([self.cells.effects(own) for own in draws])
        effects, size = drawn.mean(axis=0), SHARED.stop
        masses: Any = sum(map(self.masses, draws, drawn)) / len(draws)
        channels, parts = effects.shape[1], self.table.parts
        by_cell, shared = (
            np.zeros((len(effects), channels, size + channels)),
            np.zeros((size, size)),
        )
        for start in range(0, len(effects), _CHUNK):
            some = slice(start, start + _CHUNK)
            scores = self._scores(masses[some] + 1e-100, effects[some])
            scores *= np.sqrt(masses[some] * parts[some, -1:])[..., None]
            by_cell[some, :ATOMS, : size + ATOMS] = scores[..., size:].mT @ scores
            flat = scores.reshape(-1, size + ATOMS)[:, :size]
            shared += flat.T @ flat
        shares = np.exp(log_shares(drawn))[..., :-1, None]
        spread = (shares * np.eye(channels - ATOMS) - shares * shares.mT).mean(axis=0)
        by_cell[:, ATOMS:, size + ATOMS :] = parts.sum(axis=1)[:, None, None] * spread
        return by_cell, shared

    def _scores(self, masses: Floats, effects: Floats) -> Floats:
        """Return the score of a value in each bin: (cells, bins, shared + `ATOMS`)."""
        location, scale = effects[:, :1], np.exp(effects[:, 1:2])
        functions = np.vstack([shapes.BASIS, np.zeros((SHAPE, BINS)), self.family.changes]).T
        scores = functions - (masses @ functions)[:, None]
        # Moving or stretching the distribution carries mass across each edge.
        padded = np.pad(masses, [(0, 0), (1, 1)])
        flow = np.sqrt(padded[:, :-1] * padded[:, 1:]) * residuals.positions(shapes.EDGES, BINS)[1]
        scores[..., SHARED.stop + LOCATION] = -np.diff(flow) / masses / scale
        scores[..., SHARED.stop + SCALE] = -np.diff(flow * shapes.EDGES) / masses
        if not self.response.step or (self.table.lower == self.table.upper).all():
            return scores
        # A rounded value has the mean score of all that rounds to it.
        response = self.response
        y = response.from_axis(location + scale * shapes.CENTRES)
        y = y.clip(response.low + response.step / 4, response.high - response.step / 4)
        start, stop = (
            residuals.positions(((end - location) / scale).ravel(), BINS)[0].reshape(-1, BINS, 1)
            for end in response.cells(y)
        )
        bins = np.arange(BINS) + 1
        overlap = (np.minimum(stop, bins + 1) - np.maximum(start, bins)).clip(0)
        overlap = (overlap + 1e-9 * np.eye(BINS)) * masses[:, None]
        means = overlap @ scores / overlap.sum(axis=2, keepdims=True)
        # Bins only approximate the splines. Without some information about what lies inside a
        # rounded value, the slightest gradient there would pass for boundless evidence.
        kept = np.full(scores.shape[-1], _INSIDE)
        kept[[SHARED.stop + LOCATION, SHARED.stop + SCALE]] /= 2
        return means + kept * (scores - means)


def log_shares(effects: Floats) -> Floats:
    """Return the log probability of each atom, and then of the rest, along the last axis."""
    odds = effects[..., ATOMS:]
    return log_softmax(np.concatenate([odds, np.zeros((*odds.shape[:-1], 1))], axis=-1), axis=-1)

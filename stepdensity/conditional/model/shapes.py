"""The residual's log masses: a Student distribution, plus cosines and a slope for each tail."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from stepdensity.conditional.model.residuals import BINS, residual_at
from stepdensity.models.arrays import Floats

COSINES = 56
VARYING = 10  # how many functions may change with the covariates
DEGREES = (2.0, 4.0, 8.0, 20.0)

CENTRES = residual_at(np.linspace(1.5, BINS + 0.5, BINS))
EDGES = residual_at(np.linspace(1, BINS + 1, BINS + 1))

# The cosines are quickest where the data are.
_ANGLES = np.pi / 4 * (2 + np.linspace(-1, 1, BINS) + CENTRES / np.sqrt(CENTRES**2 + 6))
_COSINES = np.sqrt(2) * np.cos(np.outer(np.arange(1, COSINES + 1), _ANGLES))
_TAILS = np.log1p(np.outer([-1, 1], CENTRES).clip(0, 100) ** 2 / 16)
BASIS = np.vstack([_COSINES, _TAILS])


@cache
def student(degrees: float) -> Floats:
    """Return the log masses of a Student distribution with the standard normal's 80% point."""
    below = stdtr(degrees, EDGES[: BINS // 2 + 1] * stdtrit(degrees, 0.8) / 0.8416)
    half = np.log(np.diff(below) + 1e-300)
    # Far out the tail falls gently, so that one wild value cannot rule the fit.
    half = np.logaddexp(half, -11 - np.log1p(CENTRES[: BINS // 2] ** 2) / 2)
    return np.append(half, half[::-1])


def _beyond_location_and_scale(functions: Floats, degrees: float = 8.0) -> Floats:
    """Remove what would only move or stretch a bell shape, since other terms do that."""
    score = CENTRES / (degrees + CENTRES**2)
    tangents = np.stack([np.ones(BINS), score, score * CENTRES], axis=1)
    weights = np.exp(student(degrees) / 2)[:, None]
    return functions - (tangents @ np.linalg.lstsq(tangents * weights, functions.T * weights)[0]).T


_BENDS = _beyond_location_and_scale(_COSINES[2 : 2 + VARYING])
_TRADES = np.vstack([np.tanh(3 * CENTRES), _COSINES[[1, 0]], _COSINES[2 : VARYING - 1]])


class Family(NamedTuple):
    """The Student base's degrees of freedom, and how the shape changes with the covariates.

    With `trading`, mass passes between peaks that stay put. Otherwise the shape bends, and leaves
    moving and stretching to the location and the scale.
    """

    degrees: float = DEGREES[2]
    trading: bool = False

    @property
    def changes(self) -> Floats:
        """The functions whose coefficients vary, with shape (`VARYING`, bins)."""
        return _TRADES if self.trading else _BENDS

    def masses(self, varying: Floats, shared: Floats) -> Floats:
        """Return the bins' masses, given coefficients along the last axis."""
        logs = varying @ self.changes
        logs += student(self.degrees) + shared @ BASIS
        logs -= logs.max(axis=-1, keepdims=True)
        masses = np.exp(logs, out=logs)
        masses /= masses.sum(axis=-1, keepdims=True)
        return masses

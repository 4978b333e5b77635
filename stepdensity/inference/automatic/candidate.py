"""From a tuned family to one Δ(m, Σ) of low rank, with room for what the family leaves out.

Evidence favours the simplest family that fits, whose bands are too narrow if the truth is only
near it. So Σ gains terms for features too faint for n values to reveal.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag, solve_triangular
from scipy.special import softmax

from stepdensity.inference.automatic.family import LEVEL_VARIANCE
from stepdensity.models import Counts, SimpleRandomDensity
from stepdensity.models.arrays import Floats
from stepdensity.models.mode import Latent, Mode, climb

_WAVES = 16
_WAVE_RATIO = 0.07  # typically, at n = 100
_WAVE_SD = 1.6
_WAVE_DECAY = 0.45
_UNFITTED_WAVES = 12  # a family typically takes up the rest
_TAIL_COUNTS = (2, 14)
_TAIL_VARIANCE = 2.0
_DROPPED_VARIANCE = 0.003


def candidate_density(
    latent: Latent, near: Mode, edges: Floats, counts: Counts, padded: Counts, periodic: bool
) -> tuple[SimpleRandomDensity, Floats]:
    """Return the prior, and the log-heights of its posterior mode given `counts`.

    `near` is a mode of the same family, and `padded` the counts with the prior's own added.
    """
    masses, n = np.exp(near.log_masses), max(counts.n, 100)
    below = np.cumsum(masses) - masses / 2
    # The outermost few values, and few dozen, may be more or fewer than the family says.
    beyond = n * np.stack([below, 1 - below], axis=1).clip(0)
    tails = [np.exp(-beyond / count) * np.sqrt(_TAIL_VARIANCE / count) for count in _TAIL_COUNTS]
    latent, start = _with_columns(latent, near, np.hstack(tails) * (not periodic))
    mode = climb(latent, padded, start, tolerance=1e-6)

    # Waves widen the bands. They are added without climbing, so the estimate does not ripple.
    masses, log_heights = np.exp(mode.log_masses), mode.log_masses - latent.log_widths
    residuals = counts.expected(masses) - counts.n * masses
    latent, start = _with_columns(latent, mode, _waves(below, residuals, n, periodic))
    factor = _low_rank_factor(latent, climb(latent, padded, start, tolerance=np.inf))

    # The m that leaves the mode where it is. By Theorem 3.2 it takes in the padding too.
    mean = log_heights - factor @ (residuals @ factor)
    density = SimpleRandomDensity(edges, mean, factor=factor, level_variance=LEVEL_VARIANCE)
    return density, log_heights


def _waves(below: Floats, residuals: Floats, n: float, periodic: bool) -> Floats:
    """Return cosines of the cumulative mass, the larger the more of them the residuals show."""
    half_turns = np.arange(1, _WAVES + 1)
    odd = half_turns % 2 * periodic  # on a circle, these become sines of whole turns
    waves = np.cos(np.pi * (np.outer(below, half_turns + odd) - odd / 2)) * np.sqrt(2 / n)
    scores = np.linspace(-3, 3, 25)
    # Of each wave's variance to that of the noise.
    ratios = _WAVE_RATIO * (100 / n) ** _WAVE_DECAY * np.exp(_WAVE_SD * scores)
    misfit = np.sum((residuals @ waves) ** 2) / (1 + ratios) + _UNFITTED_WAVES * np.log1p(ratios)
    return waves * np.sqrt(softmax(-(misfit + scores**2) / 2) @ ratios)


def _with_columns(latent: Latent, mode: Mode, columns: Floats) -> tuple[Latent, Floats]:
    """Add columns with standard normal coefficients, and extend the mode's by zeros."""
    added = columns.shape[1]
    basis, precision = (
        np.hstack([latent.basis, columns]),
        block_diag(latent.precision, np.eye(added)),
    )
    return replace(latent, basis=basis, precision=precision), np.pad(mode.coefficients, (0, added))


def _low_rank_factor(latent: Latent, mode: Mode) -> Floats:
    """Return F, without the directions in which the posterior hardly moves any height."""
    unroot = solve_triangular(mode.root, np.eye(len(mode.root)), lower=True)
    precisions, rotation = np.linalg.eigh(unroot @ latent.precision @ unroot.T)
    masses = np.exp(mode.log_masses)
    basis = latent.basis @ (unroot.T @ rotation)  # independent a posteriori, best informed first
    basis -= masses @ basis
    remaining = np.cumsum(basis[:, ::-1] ** 2, axis=1)[:, ::-1]
    lost = (masses + 1 / masses.size) / 2 @ (remaining / (remaining[:, :1] + 1e-300))
    kept = lost > _DROPPED_VARIANCE
    return basis[:, kept] / np.sqrt(precisions[kept].clip(1e-10))

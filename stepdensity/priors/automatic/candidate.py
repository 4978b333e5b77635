"""From a tuned family to one Δ(m, Σ) of low rank, with room for what the family leaves out.

Evidence favours the simplest family that fits, whose bands are too narrow if the truth is only
near it. So Σ gains terms for features too faint for n values to reveal.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag, solve_triangular
from scipy.special import log_softmax, softmax

from stepdensity.models import Candidate, Likelihood, SimpleRandomDensity
from stepdensity.models.arrays import Floats
from stepdensity.models.mode import Latent, Mode, climb
from stepdensity.priors.automatic.family import LEVEL_VARIANCE
from stepdensity.priors.automatic.partition import Layout
from stepdensity.priors.automatic.search import Scored

_WAVES = 16
_WAVE_RATIO = 0.07  # typically, at n = 100
_WAVE_SD = 1.6
_WAVE_DECAY = 0.45
_UNFITTED_WAVES = 12  # a family typically takes up the rest
_CALM_SCALE = 0.65  # of the waves
_WARY_SCALES = 17 / np.arange(1, _WAVES + 1) ** 0.75  # short waves would make the bands lumpy
_WARY_ROUGHNESS = 2.0  # for each order, which lets it see detail e times finer
_WARY_TAIL_NATS = 1.2
_WARY_TAIL_SD = 2.5
_TAIL_COUNT = 5
_TAIL_SD = 1.4
_WIDEST_SD = 1.8  # of a log-height, a posteriori
_DROPPED_VARIANCE = 0.003


def candidate(
    family: Scored,
    g: Floats,
    share: float,
    *,
    counts: Likelihood,
    in_gaps: Floats,
    periodic: bool,
    wary: bool = False,
) -> Candidate:
    """Return `family` at the roughness `g`, weighted to take `share` of the posterior.

    A `wary` candidate is rougher, with larger waves and freer tails that all follow the data.
    With a small share, it stretches the bands toward whatever the other candidates smooth away.
    """
    partition, near, spline = family.partition, family.tuned.mode, family.tuned.roughness.family
    latent, _ = spline.given((g + wary * _WARY_ROUGHNESS * spline.order).clip(*spline.limits))
    masses, n = np.exp(near.log_masses), max(counts.n, 100)
    below = np.cumsum(masses) - masses / 2
    beyond = n * np.stack([below, 1 - below], axis=1).clip(0)

    def outermost(count: float) -> Floats:
        """Return columns that let about `count` values at each end be more or fewer."""
        return np.exp(-beyond / count) / np.sqrt(count) * (not periodic)

    dying = _dying(masses, partition, beyond) & (not periodic)
    padded = counts + Likelihood(in_gaps)
    latent, start = _with_columns(latent, near, _TAIL_SD * dying * outermost(_TAIL_COUNT))
    mode = climb(latent, padded, start, tolerance=1e-6)

    telling = n * _telling_share(counts)
    residuals = _residuals(counts, np.exp(mode.log_masses)) * np.sqrt(telling / n)
    waves = _waves(below, residuals, telling, periodic)
    if wary:
        tails = np.hstack([dying * outermost(1), dying * outermost(4), outermost(16)])
        columns = np.hstack([_WARY_SCALES * waves, _WARY_TAIL_SD * tails])
        latent, start = _with_columns(latent, mode, columns)
        mode = climb(latent, padded, start, tolerance=1e-6)
        log_masses = log_softmax(mode.log_masses + _WARY_TAIL_NATS * np.exp(-beyond / 2.5) @ dying)
    else:  # the waves are added without climbing, so the estimate does not ripple
        latent, start = _with_columns(latent, mode, _CALM_SCALE * waves)
        mode = climb(latent, padded, start, tolerance=np.inf)
        log_masses = mode.log_masses
    factor = _low_rank_factor(latent, mode)

    log_heights, residuals = log_masses - latent.log_widths, _residuals(counts, np.exp(log_masses))
    # The m that puts the mode there. By Theorem 3.2 it takes in the padding too.
    mean = log_heights - factor @ (residuals @ factor)
    density = SimpleRandomDensity(
        partition.edges, mean, factor=factor, level_variance=LEVEL_VARIANCE
    )
    # The share already counts the evidence, which sampling would count again.
    mode = climb(Latent.of(density), counts, residuals @ factor)
    log_weight = np.log(share) - mode.log_integral
    label = family.label + partition.remark + ", widened" * wary
    return Candidate(density, log_weight, label, family.tuned.log_evidence, mode)


def _residuals(counts: Likelihood, masses: Floats) -> Floats:
    return counts.score(masses) - counts.degree * masses


def _telling_share(counts: Likelihood) -> float:
    """Return the share of exact values that would show as much detail as the counts do.

    However full they are, B equal buckets show about as much as (2B)³ values.
    """
    buckets = sum(rows.counts.sum() ** 2 / (rows.counts @ rows.counts) for rows in counts.rows)
    return min(float(counts.exact.sum() + (2 * buckets) ** 3) / counts.n, 1)


def _dying(masses: Floats, partition: Layout, beyond: Floats) -> np.ndarray:
    """Say of each end whether the density dies away there, or holds its level to the last."""
    log_widths = partition.log_widths
    heights = partition.extend((masses / np.exp(log_widths - log_widths.min()))[partition.core])
    outer, inner = (masses[:, None] * np.exp(-beyond / count) + 1e-300 for count in (1, 10))
    return heights @ outer / outer.sum(axis=0) < 0.5 * heights @ inner / inner.sum(axis=0)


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
    basis = np.hstack([latent.basis, columns])
    precision = block_diag(latent.precision, np.eye(added))
    return replace(latent, basis=basis, precision=precision), np.pad(mode.coefficients, (0, added))


def _low_rank_factor(latent: Latent, mode: Mode) -> Floats:
    """Return F, without the directions in which the posterior hardly moves any height."""
    unroot = solve_triangular(mode.root, np.eye(len(mode.root)), lower=True)
    precisions, rotation = np.linalg.eigh(unroot @ latent.precision @ unroot.T)
    masses = np.exp(mode.log_masses)
    basis = latent.basis @ (unroot.T @ rotation)  # independent a posteriori, best informed first
    basis -= masses @ basis
    # Where there are no data, wider swings say no more, and would wall NUTS in.
    basis /= np.maximum(np.linalg.norm(basis, axis=1, keepdims=True) / _WIDEST_SD, 1)
    remaining = np.cumsum(basis[:, ::-1] ** 2, axis=1)[:, ::-1]
    lost = (masses + 1 / masses.size) / 2 @ (remaining / (remaining[:, :1] + 1e-300))
    kept = lost > _DROPPED_VARIANCE
    return basis[:, kept] / np.sqrt(precisions[kept].clip(1e-10))

"""Quadrature over the hyperparameters: a few Δ(m, Σ)'s stand for their whole posterior."""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import ndtri, softmax

from stepdensity.models.arrays import Floats
from stepdensity.models.density import SimpleRandomDensity
from stepdensity.models.likelihood import Kernels, Likelihood
from stepdensity.models.mode import Latent, PosteriorMode, climb
from stepdensity.models.prior import Candidate
from stepdensity.priors.automatic import discrepancy
from stepdensity.priors.automatic.evidence import Weighed
from stepdensity.priors.automatic.submodels import LEVEL_VARIANCE, widened

_CANDIDATES = 4, 10
_BUDGET = 45_000  # fine partitions get fewer candidates: they cost more, and differ less
_MOST_NODES = 3  # of one stratum
_TINY_SAMPLE = 6
_LEAST_RANK = 40
_LARGE_SCALE = 0.02
_FLATTENING = 0.7  # unlikely nodes are taken more often, with less weight: they set outer limits
_ALLOWANCE = 0.05  # the variance of each added wave, against that of the sampling noise
_DROPPED_VARIANCE = 0.003


def candidates(found: list[Weighed], likelihood: Likelihood) -> list[Candidate]:
    """Return nodes and weights, by systematic sampling from the posterior of (submodel, τ, g)."""
    log_posteriors = np.array([[weighed.log_posterior] for weighed in found])
    factors = np.array([discrepancy.log_bayes_factors(weighed, likelihood) for weighed in found])
    joint = softmax(log_posteriors + factors + discrepancy.log_prior())
    k, rank = found[joint.sum(axis=1).argmax()].submodel.latent.basis.shape
    dense = sum(rows.counts.size for rows in likelihood.rows if isinstance(rows, Kernels))
    total = int(np.clip(_BUDGET // (k * (max(rank, _LEAST_RANK) + dense)), *_CANDIDATES))

    if likelihood.n < _TINY_SAMPLE:  # its rare, very wide normals set the outer limits
        total *= 2

    # A stratum is a submodel with τ small or with τ large. Like ones are side by side.
    large = discrepancy.SCALES > _LARGE_SCALE
    strata = np.vstack([joint * ~large, joint * large])
    owners, shares = np.tile(np.arange(len(found)), 2), strata.sum(axis=1)
    # One node says all that there is to say of a stratum with no roughness to vary.
    most = np.array([_MOST_NODES if found[i].a.size else 1 for i in owners])
    rates = shares**_FLATTENING
    for _ in range(total):
        rates = np.minimum(rates * total / rates.sum(), most)
    counts = np.diff(np.floor(np.append(0, rates.cumsum()) + 0.5)).astype(int)
    chosen: list[Candidate] = []
    for i in np.flatnonzero(counts):
        below = (np.cumsum(strata[i]) - strata[i] / 2) / shares[i]
        weight = shares[i] / min(rates[i], 1) / counts[i]
        for level in (np.arange(counts[i]) + 0.5) / counts[i]:
            scale = np.exp(np.interp(level, below, np.log(discrepancy.SCALES)))
            chosen.append(_candidate(found[owners[i]], likelihood, scale, ndtri(level), weight))
    return chosen


def _candidate(
    weighed: Weighed, likelihood: Likelihood, scale: float, score: float, weight: float
) -> Candidate:
    submodel = weighed.submodel
    waves = scale * discrepancy.waves(submodel)
    latent = widened(submodel.given(weighed.rougher(score)), waves)
    start = np.append(weighed.mode.coefficients, np.zeros(waves.shape[1]))
    mode = climb(latent, likelihood, start, tolerance=1e-3)
    latent, start = _with_allowance(latent, mode, likelihood, discrepancy.waves(submodel, decay=0))
    factor, start = _low_rank(latent, climb(latent, likelihood, start, tolerance=np.inf))
    latent = replace(latent, basis=factor, precision=np.eye(start.size))
    mode = climb(latent, likelihood, start)
    edges = submodel.layout.partition.edges
    density = SimpleRandomDensity(edges, latent.mean, factor=factor, level_variance=LEVEL_VARIANCE)
    # The weight already counts the evidence, which sampling would count again.
    label = submodel.label + submodel.layout.remark
    return Candidate(density, np.log(weight) - mode.log_integral, label, weighed.log_evidence, mode)


def _with_allowance(
    latent: Latent, mode: PosteriorMode, likelihood: Likelihood, waves: Floats
) -> tuple[Latent, Floats]:
    """Add faint waves that widen the bands, and shift m so that the mode stays where it was.

    This alone is not Bayes's theorem. Real densities are not draws from the prior, and without it
    the bands hold them too seldom; docs/accuracy.md says by how much.
    """
    columns, masses = waves * np.sqrt(_ALLOWANCE / max(likelihood.n, 100)), np.exp(mode.log_masses)
    pull = (likelihood.score(masses) - likelihood.degree * masses) @ columns
    shifted = replace(latent, mean=latent.mean - columns @ pull)
    return widened(shifted, columns), np.append(mode.coefficients, pull)


def _low_rank(latent: Latent, mode: PosteriorMode) -> tuple[Floats, Floats]:
    """Return F, without the directions that hardly move any height, and the mode's coefficients."""
    unroot = solve_triangular(mode.root, np.eye(len(mode.root)), lower=True)
    precisions, rotation = np.linalg.eigh(unroot @ latent.precision @ unroot.T)
    masses = np.exp(mode.log_masses)
    # These are independent a priori and a posteriori.
    basis, at_mode = latent.basis @ (unroot.T @ rotation), mode.coefficients @ mode.root @ rotation
    squares = (basis - masses @ basis) ** 2
    shares = (
        (masses + 1 / masses.size) / 2 @ (squares / (squares.sum(axis=1, keepdims=True) + 1e-300))
    )
    harm = shares * (1 + at_mode**2) + 1 - precisions.clip(max=1) ** 0.01
    order = np.argsort(harm)
    kept = np.sort(order[harm[order].cumsum() > _DROPPED_VARIANCE])
    roots = np.sqrt(precisions[kept].clip(1e-14))
    return basis[:, kept] / roots, at_mode[kept] * roots

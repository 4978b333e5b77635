"""How large each term is, by the evidence.

A term is absent, or has one of several spectra and a half-Cauchy size; a level of a factor may be
an outlier, many times that size. Under the normal approximation, all of these can be weighed at
once. Each coefficient then takes the one prior variance that shrinks it as their mixture does.
"""

import numpy as np
from scipy.special import expit, logsumexp, softmax

from stepdensity.conditional.inference.curvature import Root
from stepdensity.conditional.model.shapes import BASIS, COSINES
from stepdensity.models.arrays import Floats, Indices

_SIZES = 10 ** np.arange(-3.5, 5, 0.1)  # in units of a typical size
_HALF_CAUCHY = _SIZES / (1 + _SIZES**2) / (_SIZES / (1 + _SIZES**2)).sum()
# Steps along the sizes, and their chances.
_OUTLIERS = {0: 0.95, 6: 0.03, 12: 0.01, 20: 0.006, 30: 0.004}

_POWERS = np.array(
    [
        (1 + (np.arange(1, COSINES + 1) / knee) ** 2) ** -order
        for knee, order in ((2, 2.0), (5, 2.0), (12, 2.0), (4, 1.25), (4, 4.0), (9, 4.0), (18, 4.0))
    ]
)
SHARED_SPECTRA = _POWERS / _POWERS.sum(axis=1, keepdims=True)
TAIL_VARIANCES = np.full(len(BASIS) - COSINES, 0.5)


def reweigh(
    root: Root,
    mean: Floats,
    variances: Floats,
    index: Indices,
    spectra: Floats,
    chance_of_none: float,
) -> tuple[Floats, float]:
    """Return new prior variances for one term, and its probability from even odds.

    Parameters
    ----------
    root, mean
        The normal approximation, under the prior `variances`.
    index : shape (levels, size)
    spectra : shape (spectra, size)
        The variances of a term of typical size.
    chance_of_none : float
    """
    # What the data and the other terms say about each level: the posterior, less its own prior.
    scale = np.sqrt(variances[index])
    precision = np.linalg.inv(root.covariance(index) / scale[:, None] / scale[..., None])
    pull = (precision @ (mean[index] / scale)[..., None])[..., 0] / scale
    precision = (precision - np.eye(index.shape[1])) / scale[:, None] / scale[..., None]

    log_evidence = np.stack([_log_evidence(precision, pull, own) for own in spectra], axis=1)
    weights, log_odds = _weigh(log_evidence)
    present = expit(log_odds + np.log((1 - chance_of_none) / (chance_of_none + 1e-300)))
    known, fitted = precision.diagonal(axis1=1, axis2=2).clip(0), []
    for spectrum, weight in zip(spectra, weights.swapaxes(0, 1), strict=True):
        options = _SIZES[:, None] ** 2 * spectrum
        kept = weight[..., None] / (1 + known[:, None] * options)
        fitted.append([(kept * options).sum(axis=1), kept.sum(axis=1)])
    spread, kept = present * np.sum(fitted, axis=0)
    return spread / (kept + (1 - present)), float(expit(log_odds))


def _log_evidence(precision: Floats, pull: Floats, spectrum: Floats) -> Floats:
    """Return the log Bayes factor of each size against none, with shape (levels, sizes)."""
    scale = np.sqrt(spectrum)
    values, vectors = np.linalg.eigh(precision * scale * scale[:, None])
    values = np.maximum(values, 1e-11 * np.abs(values).max(axis=1, keepdims=True))
    squares = ((pull * scale)[:, None] @ vectors) ** 2
    gains = 1 + _SIZES[:, None] ** 2 * values[:, None]
    return (_SIZES[:, None] ** 2 * squares / gains - np.log(gains)).sum(axis=2) / 2


def _weigh(log_evidence: Floats) -> tuple[Floats, float]:
    """Return each level's probability of each spectrum and size, and the log Bayes factor."""
    outliers = _OUTLIERS if len(log_evidence) > 1 else {0: 1.0}
    steps = [(np.arange(_SIZES.size) + step).clip(max=_SIZES.size - 1) for step in outliers]
    joint = np.stack(
        [log_evidence[..., at] + np.log(p) for at, p in zip(steps, outliers.values(), strict=True)]
    )
    by_level = np.logaddexp.reduce(joint)
    posterior = by_level.sum(axis=0) + np.log(_HALF_CAUCHY / log_evidence.shape[1])
    weights = np.zeros_like(log_evidence)
    shares = np.exp(joint - by_level) * softmax(posterior)
    for step, share in zip(outliers, shares, strict=True):
        weights[..., step:] += share[..., : _SIZES.size - step]
        weights[..., -1] += share[..., _SIZES.size - step :].sum(axis=-1)
    return weights, float(logsumexp(posterior))

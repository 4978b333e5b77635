"""A few weighted points that stand for a hyperparameter's posterior."""

import numpy as np
from scipy.optimize import brentq

from stepdensity.models.arrays import Floats

_NEGLIGIBLE = 1e-3  # the probability that may be dropped in all


def gauss_rule(grid: Floats, probabilities: Floats) -> tuple[Floats, Floats]:
    """Return the nodes and weights of the Gauss rule for a distribution on a grid of logarithms.

    Three nodes match its first five moments; a wide distribution gets five nodes.
    """
    mean = probabilities @ grid
    sd = np.sqrt(probabilities @ (grid - mean) ** 2)
    size = min(3 if sd < 0.5 else 5, int(np.sum(probabilities > 1e-9)))
    if size == 1:
        return np.array([mean]), np.ones(1)
    powers = np.vander((grid - mean) / sd, size, increasing=True)
    polynomials = np.linalg.qr(np.sqrt(probabilities)[:, None] * powers).Q
    nodes, vectors = np.linalg.eigh((polynomials.T * grid) @ polynomials)
    return nodes, vectors[0] ** 2


def thin(weights: Floats, limit: int) -> Floats:
    """Return weights of which at most `limit` are positive; they sum to one before and after.

    The negligible are dropped. If too many remain, the heavy keep their weights, and each run of
    light ones gives its weight to one member (Fearnhead and Clifford's resampling).
    """
    order = np.argsort(weights)
    kept = weights.copy()
    kept[order[np.cumsum(weights[order]) < _NEGLIGIBLE]] = 0
    if np.count_nonzero(kept) > limit:
        share = brentq(lambda s: np.minimum(kept / s, 1).sum() - limit, 1e-12, 1)
        light = kept < share
        kept[light] = share * np.diff(np.round(np.cumsum(kept[light]) / share), prepend=0)
    return kept / kept.sum()

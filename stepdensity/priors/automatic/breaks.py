"""Jumps and kinks in a log density that is otherwise smooth.

Each lies at any edge with equal probability. Its place is a hyperparameter, integrated out near
its mode: the break is averaged over the places there.
"""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp, softmax

from stepdensity.models.arrays import Floats, midpoints
from stepdensity.models.likelihood import Likelihood
from stepdensity.priors.automatic import hyperpriors as hyper
from stepdensity.priors.automatic.evidence import Weighed, added_columns
from stepdensity.priors.automatic.submodels import Submodel

KINDS = "jump", "kink"
_NEARBY = 6  # edges, on each side of the likeliest


def break_columns(submodel: Submodel) -> Floats:
    """Return each kind of break at each inner edge of the core, with shape (bins, kind, edge)."""
    t, weights = submodel.axis.t, submodel.layout.weights
    past = t[:, None] - midpoints(t)
    jumps, kinks = 1.0 * (past > 0), np.abs(past) / 2
    if period := submodel.axis.period:  # spread the way back round the circle, to leave no seam
        jumps, kinks = jumps - past / period, kinks - past**2 / (2 * period)
    columns = np.stack([hyper.JUMP_SD * jumps, hyper.KINK_SD * kinks], axis=1)
    columns -= np.tensordot(weights, columns, 1)
    return submodel.layout.hold(columns.reshape(t.size, -1)).reshape(-1, *columns.shape[1:])


def likeliest_break(weighed: Weighed, likelihood: Likelihood) -> tuple[Submodel, float]:
    """Return the submodel with its likeliest further break, and about what that gains, in nats."""
    columns = break_columns(weighed.submodel)
    k, _, edges = columns.shape
    gradient, information = added_columns(weighed, likelihood, columns.reshape(k, -1))
    precision = 1 + information.diagonal().clip(0)
    gains = ((gradient**2 / precision - np.log(precision)) / 2).reshape(-1, edges)
    odds = np.array([hyper.LOG_ODDS[kind] for kind in KINDS])
    kind, edge = np.unravel_index(np.argmax(gains + odds[:, None]), gains.shape)
    near = np.abs(np.arange(edges) - edge) <= _NEARBY
    averaged = columns[:, kind, near] @ softmax(gains[kind, near])
    log_volume = logsumexp(gains[kind, near]) - gains[kind, edge] - np.log(edges)
    submodel = replace(
        weighed.submodel.with_columns(averaged[:, None]),
        label=f"{weighed.submodel.label}, a {KINDS[kind]}",
        traits=(*weighed.submodel.traits, KINDS[kind]),
        log_volume=weighed.submodel.log_volume + log_volume,
    )
    return submodel, gains[kind, edge] + odds[kind] + log_volume

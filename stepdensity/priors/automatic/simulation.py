"""Draws from the automatic prior, hyperparameters and all."""

from collections.abc import Callable, Iterator
from functools import partial
from math import factorial
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import softmax

from stepdensity.models.arrays import Floats
from stepdensity.models.mode import cholesky
from stepdensity.priors.automatic import discrepancy
from stepdensity.priors.automatic import hyperpriors as hyper
from stepdensity.priors.automatic.axes import Axis
from stepdensity.priors.automatic.breaks import KINDS, break_columns
from stepdensity.priors.automatic.catalogue import Catalogue
from stepdensity.priors.automatic.normals import mixture_at
from stepdensity.priors.automatic.submodels import Submodel

type Generator = np.random.Generator


class Branch(NamedTuple):
    """A submodel's probability, and a way to draw it with the hyperparameters that enter m."""

    log_prior: float
    draw: Callable[[Generator], tuple[Submodel, Floats]]


def branches(catalogue: Catalogue) -> Iterator[Branch]:
    """Yield every submodel that the search could find."""
    rate = sum(np.exp(hyper.LOG_ODDS[kind]) for kind in KINDS)
    for submodel in (*catalogue.simple(), *catalogue.flexible(), *catalogue.detailed()):
        for own in [submodel, submodel.uneven()] if submodel.roughness else [submodel]:
            yield Branch(own.log_prior, partial(_broken, own, 0))
        for count in range(1, catalogue.may_break(submodel) * hyper.MOST_BREAKS + 1):
            log_odds = np.log(rate**count / factorial(count))
            yield Branch(submodel.log_prior + log_odds, partial(_broken, submodel, count))
    for kind, axis in catalogue.mixtures():
        for size in range(2, catalogue.most_normals + 1):
            typical = catalogue.near(kind, axis, mixture_at(kind, axis.t, np.zeros((3, size))))
            yield Branch(typical.log_prior, partial(_mixture, catalogue, kind, axis, size))


def draw_masses(branch: Branch, rng: Generator) -> Floats | None:
    """Return the bins' masses, or None if a tail fails to die away, which the prior rules out."""
    submodel, known = branch.draw(rng)
    latent = submodel.given(rng.standard_normal(submodel.size))
    noise = rng.standard_normal(len(latent.precision))
    coefficients = solve_triangular(cholesky(latent.precision).T, noise)
    coefficients[: known.size] = known
    waves = discrepancy.waves(submodel)
    scale = rng.choice(discrepancy.SCALES, p=np.exp(discrepancy.log_prior()))
    shape = latent.basis @ coefficients + scale * waves @ rng.standard_normal(waves.shape[1])
    masses = softmax(latent.log_widths + latent.mean + shape)
    tails = [end.kind == "tail" for end in submodel.layout.ends]
    return None if (masses[[0, -1]][tails] > hyper.OUTERMOST_MASS).any() else masses


def _broken(submodel: Submodel, count: int, rng: Generator) -> tuple[Submodel, Floats]:
    if count:
        columns = break_columns(submodel)
        kinds = rng.choice(len(KINDS), count, p=softmax([hyper.LOG_ODDS[kind] for kind in KINDS]))
        submodel = submodel.with_columns(columns[:, kinds, rng.choice(columns.shape[2], count)])
    return submodel, np.zeros(0)


def _mixture(
    catalogue: Catalogue, kind: str, axis: Axis, size: int, rng: Generator
) -> tuple[Submodel, Floats]:
    parameters = rng.standard_normal((3, size))
    return catalogue.near(kind, axis, mixture_at(kind, axis.t, parameters)), parameters.ravel()

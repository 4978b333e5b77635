"""Observations, and posteriors under the automatic prior, without the reading of a column."""

import numpy as np

from stepdensity.inference.sampling import sample_posterior
from stepdensity.models import Observations
from stepdensity.priors.choice import choose_prior


def between(lower, upper, **options):
    (lower, upper), counts = np.unique([lower, upper], axis=1, return_counts=True)
    return Observations(lower, upper, counts.astype(float), **options)


def exact(x, **options):
    return between(x, x, **options)


def cdf_draws(observations, at):
    prior = choose_prior(None, observations)
    heights = sample_posterior(prior, method="laplace", seed=0)["posterior/heights"].values
    edges, widths = prior.partition.edges, prior.partition.widths
    return np.vstack(heights) @ (np.subtract.outer(at, edges[:-1]).clip(0, widths)).T

"""Exponential ratio families under the priors that the reference values use."""

from functools import cache

import pymc as pm

from stepdensity.improper import ExponentialRatio

PRIORS = {
    "exp(-theta)": lambda: pm.Exponential.dist(1),
    "4 theta^2 exp(-2 theta)": lambda: pm.Gamma.dist(3, 2),
    "1/(1+theta)^2": lambda: pm.Pareto.dist(1, 1) - 1,
    "lognormal(0,1)": lambda: pm.LogNormal.dist(0, 1),
}


@cache
def ratio_family(q, prior="exp(-theta)"):
    return ExponentialRatio(q=q, prior=PRIORS[prior]())

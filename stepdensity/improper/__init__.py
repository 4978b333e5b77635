"""Improper mixtures as Poisson processes and as PyMC models, after McCullagh and Han (2010)."""

from stepdensity.improper.bernoulli import Bernoulli
from stepdensity.improper.events import Events
from stepdensity.improper.family import Family
from stepdensity.improper.gaussian.mixture import Gaussian
from stepdensity.improper.gaussian.sequences import (
    gosset_rule,
    pair_constant,
    version_one,
    version_two,
)
from stepdensity.improper.mass import estimate_mu0
from stepdensity.improper.propriety import ProprietyReport, check_propriety
from stepdensity.improper.ratio.mixture import ExponentialRatio
from stepdensity.improper.ratio.paradox import analysis_one, analysis_two, ratio_density
from stepdensity.improper.regions import Box, Ratios, Shell, Successes

__all__ = [
    "Bernoulli",
    "Box",
    "Events",
    "ExponentialRatio",
    "Family",
    "Gaussian",
    "ProprietyReport",
    "Ratios",
    "Shell",
    "Successes",
    "analysis_one",
    "analysis_two",
    "check_propriety",
    "estimate_mu0",
    "gosset_rule",
    "pair_constant",
    "ratio_density",
    "version_one",
    "version_two",
]

"""Bases of smooth densities, and the Bayes decision among their mixtures (§6)."""

from stepdensity.smoothing.bases import Basis, BernsteinBasis, DensityBasis, SplineBasis
from stepdensity.smoothing.decision import Decision, bayes_decision
from stepdensity.smoothing.estimate import smooth_estimate
from stepdensity.smoothing.spline import SplineDensity

__all__ = [
    "Basis",
    "BernsteinBasis",
    "Decision",
    "DensityBasis",
    "SplineBasis",
    "SplineDensity",
    "bayes_decision",
    "smooth_estimate",
]

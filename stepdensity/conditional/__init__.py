"""Distributions that depend on numbers and groups."""

from stepdensity.conditional.fitting import fit_conditional
from stepdensity.conditional.results.fit import ConditionalFit
from stepdensity.conditional.results.storage import is_saved

__all__ = ["ConditionalFit", "fit_conditional", "is_saved"]

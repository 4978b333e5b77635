"""How it is computed: the mode, NUTS and its rivals, diagnostics, evidence and the choice of prior."""

from stepdensity.inference.diagnostics import Diagnostics, SamplingError, diagnose
from stepdensity.inference.sampling import sample

__all__ = [
    "Diagnostics",
    "SamplingError",
    "diagnose",
    "sample",
]

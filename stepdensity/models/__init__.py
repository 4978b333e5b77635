"""What is assumed: partitions, covariances, Δ(m, Σ) and its PyMC models."""

from stepdensity.models.covariance import gaussian_covariance, matern_covariance
from stepdensity.models.density import SimpleRandomDensity
from stepdensity.models.mixture import Candidate, Hierarchy
from stepdensity.models.observations import Counts, Observations

__all__ = [
    "Candidate",
    "Counts",
    "Hierarchy",
    "Observations",
    "SimpleRandomDensity",
    "gaussian_covariance",
    "matern_covariance",
]


def __getattr__(name: str) -> type:
    if name == "StepHeights":  # on demand, since PyMC is slow to import
        from stepdensity.models.pymc.distribution import StepHeights

        return StepHeights
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

"""What is assumed: partitions, covariances, Δ(m, Σ) and its PyMC models."""

from stepdensity.models.covariance import gaussian_covariance, matern_covariance
from stepdensity.models.density import SimpleRandomDensity
from stepdensity.models.likelihood import Likelihood
from stepdensity.models.observations import Observations, Windows
from stepdensity.models.partition import Partition
from stepdensity.models.prior import Candidate, Hierarchy, Prior

__all__ = [
    "Candidate",
    "Hierarchy",
    "Likelihood",
    "Observations",
    "Partition",
    "Prior",
    "SimpleRandomDensity",
    "Windows",
    "gaussian_covariance",
    "matern_covariance",
]


def __getattr__(name: str) -> type:
    if name in ("StepDensity", "StepHeights"):  # on demand, since PyMC is slow to import
        from stepdensity.models.pymc import observable

        return getattr(observable, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
